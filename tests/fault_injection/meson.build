# test_faults.py runs these.
faults = static_library('faults', 'faults.c', include_directories: top, pic: true,
  dependencies: dependency('dl'), override_options: ['b_sanitize=none'])
shared_module('preload_faults', link_whole: faults, name_prefix: '',
  override_options: ['b_sanitize=none'])
executable('fail_each', 'fail_each.c', 'workload.c', link_whole: faults, dependencies: store_dep,
  export_dynamic: true)

# test_delays.py preloads this.
shared_module('preload_delays', 'delays.c', name_prefix: '',
  dependencies: [dependency('dl'), sqlite, threads], override_options: ['b_sanitize=none'])
