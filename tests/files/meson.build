# test_shared_store.py and test_optional_links.py run this.
executable('shared_store', 'shared_store.c', dependencies: fs_dep,
  link_args: ['-Wl,--wrap=store_watch,--wrap=store_unwatch',
    '-Wl,--wrap=store_can,--wrap=store_cache_seconds',
    '-Wl,--wrap=live_list_links,--wrap=live_link_is_optional'])
