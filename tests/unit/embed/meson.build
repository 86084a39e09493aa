embed_test_link_args = {'registry': ['-Wl,--wrap=malloc']}

foreach name : ['passages', 'reply', 'registry', 'wordpiece']
  exe = executable('test-' + name, 'test_' + name + '.c', dependencies: [embed_dep, unit_dep],
    link_args: embed_test_link_args.get(name, []))
  test('embed-' + name, exe, protocol: 'tap', env: unit_env, suite: 'unit')
endforeach
