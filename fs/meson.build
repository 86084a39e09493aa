fuse = dependency('fuse3', version: '>= 3.12')
fs_lib = static_library('fs',
  'answers.c', 'cache.c', 'call.c', 'collection.c', 'directory.c', 'dispatch_attrs.c',
  'dispatch_io.c', 'dispatch_listing.c', 'dispatch_names.c', 'dispatch_xattrs.c', 'expiry.c',
  'failures.c', 'file.c', 'file_names.c', 'folder.c', 'handle.c', 'hidden.c', 'kinds.c', 'live.c',
  'node.c', 'pieces.c', 'pin.c', 'process.c', 'query.c', 'reports.c', 'requests.c', 'scope.c', 'search.c', 'session.c',
  'site.c', 'snapshots.c', 'stage.c', 'streams.c', 'wal.c', 'watch.c',
  c_args: '-DFUSE_USE_VERSION=312',
  dependencies: [store_dep, fuse, xxhash])
fs_dep = declare_dependency(link_with: fs_lib, dependencies: [store_dep, fuse, xxhash])
