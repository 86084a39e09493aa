# They run before a sanitizer has started, so they are built without one.
foreach name : ['count_heap', 'watch_janitor']
  shared_module(name, name + '.c', name_prefix: '', dependencies: dependency('dl'),
    override_options: ['b_sanitize=none'])
endforeach
