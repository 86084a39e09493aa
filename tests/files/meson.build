# test_shared_store.py runs this.
executable('shared_store', 'shared_store.c', dependencies: fs_dep,
  link_args: ['-Wl,--wrap=store_watch,--wrap=store_unwatch',
    '-Wl,--wrap=store_can,--wrap=store_cache_seconds'])
