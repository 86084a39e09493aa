index_fixture = static_library('index_fixture', 'fixture.c', dependencies: [index_dep, unit_dep])

wrap_allocators = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'aligned_alloc', 'mmap64']
  wrap_allocators += '-Wl,--wrap=' + name
endforeach

index_test_link_args = {
  'allocation': wrap_allocators,
  'json_tree': ['-Wl,--wrap=malloc,--wrap=realloc,--wrap=free'],
}

foreach name : ['allocation', 'bulk', 'churn', 'json_tree', 'kernels', 'lock', 'save', 'search',
                'sha256', 'shapes', 'small_codes', 'wide_shapes']
  exe = executable('test_index_' + name, 'test_' + name + '.c',
    link_with: index_fixture, dependencies: [index_dep, unit_dep, dependency('nettle')],
    link_args: index_test_link_args.get(name, []))
  test('index-' + name, exe, protocol: 'tap', env: unit_env, timeout: 600, priority: 1,
    suite: name.endswith('shapes') ? ['unit', 'large'] : 'unit')
endforeach

# It builds for itself, so a sanitizer build would only repeat it.
if host_machine.cpu_family() == 'x86_64' and get_option('b_sanitize') == 'none'
  test('index-cross-arm', find_program('cross-arm.sh'), protocol: 'tap', suite: ['unit', 'slow'],
    timeout: 900, priority: 1)
endif
