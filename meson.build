project('vecfs', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'b_ndebug=false'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DHASH_NONFATAL_OOM=1',
  '-DVECFS_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wmissing-prototypes', '-Wformat=2', '-Wno-unused-parameter',
  language: 'c')

top = include_directories('.')
libm = cc.find_library('m')
threads = dependency('threads')
xxhash = dependency('libxxhash')

subdir('index')
subdir('store/format')
subdir('store')
subdir('fs')
subdir('tools/import')
subdir('tools')
subdir('tools/system')
subdir('docs')
if get_option('tests')
  cmocka = dependency('cmocka', required: false)
  if cmocka.found()
    subdir('tests')
  else
    message('The tests are not built without cmocka. tests/run installs what they need.')
  endif
endif
