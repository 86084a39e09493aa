index_sources = files(
  'codec.c', 'distance.c', 'finalists.c', 'graph.c', 'hnsw.c', 'insert.c',
  'kernels_avx2.c', 'kernels_avx512.c', 'kernels_neon.c', 'kernels_portable.c',
  'links.c', 'load.c', 'owners.c', 'probe.c', 'region.c', 'repair.c', 'restore.c', 'save.c',
  'scan.c', 'search.c', 'validate.c', 'walk.c', 'walker.c')

# The kernels rely on the vectoriser, and give the same bits everywhere only if nothing is fused.
index_lib = static_library('index', index_sources,
  c_args: ['-ffp-contract=off', '-fno-math-errno'],
  override_options: get_option('optimization') == '2' ? ['optimization=3'] : [],
  dependencies: [base_dep, libm, threads, xxhash])
index_dep = declare_dependency(link_with: index_lib,
  dependencies: [base_dep, libm, threads, xxhash])
