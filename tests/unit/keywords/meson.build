foreach name : ['ranking', 'snippet']
  exe = executable('test_keywords_' + name, 'test_' + name + '.c',
    dependencies: [keywords_dep, unit_dep],
    link_args: name == 'ranking' ? ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray'] : [])
  test('keywords-' + name, exe, protocol: 'tap', env: unit_env, suite: 'unit', timeout: 120)
endforeach
