index_fixture = static_library('index_fixture', 'fixture.c', dependencies: [index_dep, cmocka])

wrap_allocators = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'aligned_alloc', 'mmap64']
  wrap_allocators += '-Wl,--wrap=' + name
endforeach

foreach name : ['allocation', 'churn', 'kernels', 'save', 'search', 'shapes']
  exe = executable('test_index_' + name, 'test_' + name + '.c',
    link_with: index_fixture, dependencies: [index_dep, cmocka],
    link_args: name == 'allocation' ? wrap_allocators : [])
  test('index-' + name, exe, protocol: 'tap', env: unit_env, suite: 'unit', timeout: 600)
endforeach
