foreach name : ['engine', 'records', 'rows', 'scrub']
  test('store/' + name,
    executable('test_store_' + name, 'test_' + name + '.c', dependencies: [store_dep, unit_dep]),
    protocol: 'tap', env: unit_env, suite: 'unit', timeout: 300)
endforeach
