foreach name : ['json', 'pickle', 'table']
  exe = executable('test-' + name, 'test_' + name + '.c', dependencies: [reader_dep, unit_dep])
  test('import-' + name, exe, protocol: 'tap', env: unit_env, suite: 'unit')
endforeach
