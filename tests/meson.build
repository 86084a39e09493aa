random_lib = static_library('random', 'unit/random.c', dependencies: base_dep)
unit_dep = declare_dependency(link_with: random_lib, dependencies: cmocka)
unit_env = {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}

subdir('unit/index')
subdir('unit/embed')
subdir('unit/keywords')
subdir('unit/format')
subdir('unit/store')
subdir('unit/import')
subdir('syscalls')
subdir('files')
subdir('fuzz')
subdir('fault_injection')
subdir('harness/preload')

# For the tests of token ids. It finds modules as vecfs does, so it must be as deep in the build.
executable('tokenise', 'text/tokenise.c', dependencies: embed_dep)
