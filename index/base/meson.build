jansson = dependency('jansson')
base_lib = static_library('base',
  'arena.c', 'bytes.c', 'error.c', 'json_tree.c', 'lock.c', 'parallel.c', 'region.c',
  include_directories: top, dependencies: [jansson, threads])
base_dep = declare_dependency(link_with: base_lib, include_directories: top,
  dependencies: [jansson, libm, threads])
