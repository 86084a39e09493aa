base_lib = static_library('base', 'bytes.c', 'error.c', 'parallel.c',
  include_directories: top, dependencies: threads)
base_dep = declare_dependency(link_with: base_lib, include_directories: top,
  dependencies: [libm, threads])
