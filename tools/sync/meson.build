decode_lib = static_library('decode', '../common/decode.c', dependencies: format_dep)
decode_dep = declare_dependency(link_with: decode_lib, dependencies: format_dep)

# libxml2 brings ICU and the C++ runtime, which must stay out of vecfs itself.
extract_needs = [decode_dep, dependency('libxml-2.0', include_type: 'system'), dependency('libzip')]
extract_lib = static_library('extract',
  'extract/html.c', 'extract/markup.c', 'extract/notebook.c', 'extract/office.c',
  dependencies: extract_needs)
extract_dep = declare_dependency(link_with: extract_lib, dependencies: extract_needs)
extractor = executable('vecfs-extract', 'extract/main.c', dependencies: extract_dep,
  install: true, install_dir: module_dir)

sync_needs = [decode_dep, import_dep, xxhash, dependency('yaml-0.1')]
sync_lib = static_library('sync',
  'command.c', 'convert.c', 'folder.c', 'front_matter.c', 'ignore.c', 'manifest.c', 'pairing.c',
  'pass.c', 'reconcile.c', 'scan.c', 'scope.c', 'source_file.c', 'watch.c',
  c_args: '-DMODULE_DIR="@0@"'.format(module_dir),
  dependencies: sync_needs)
sync_dep = declare_dependency(link_with: sync_lib, dependencies: sync_needs)
