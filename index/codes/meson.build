# The kernels rely on the vectoriser, and give the same bits everywhere only if nothing is fused.
index_c_args = ['-ffp-contract=off', '-fno-math-errno']
index_options = get_option('optimization') in ['1', '2'] ? ['optimization=3'] : []

codes_lib = static_library('codes',
  'block.c', 'distance.c', 'estimator.c', 'kernels_avx2.c', 'kernels_avx512.c', 'kernels_neon.c',
  'kernels_portable.c', 'quantizer.c', 'rotated.c',
  c_args: index_c_args, override_options: index_options, dependencies: base_dep)
codes_dep = declare_dependency(link_with: codes_lib, dependencies: base_dep)
