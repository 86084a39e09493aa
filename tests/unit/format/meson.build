format_link_args = {
  'allocation': ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray'],
}

foreach name : ['allocation', 'decimal', 'facets', 'filter', 'framer', 'metadata', 'name', 'record',
                'request', 'settings']
  exe = executable('test_format_' + name, 'test_' + name + '.c',
    dependencies: [store_dep, unit_dep], link_args: format_link_args.get(name, []))
  test('format_' + name, exe, protocol: 'tap', env: unit_env, suite: 'unit', timeout: 300)
endforeach
