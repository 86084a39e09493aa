index_fixture = static_library('index_fixture', 'fixture.c', dependencies: [index_dep, cmocka])

foreach name : ['kernels', 'churn']
  exe = executable('test_index_' + name, 'test_' + name + '.c',
    link_with: index_fixture, dependencies: [index_dep, cmocka])
  test('index-' + name, exe, protocol: 'tap', env: unit_env, suite: 'unit', timeout: 600)
endforeach
