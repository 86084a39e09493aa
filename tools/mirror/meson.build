mirror_needs = [import_dep, xxhash]
mirror_lib = static_library('mirror',
  'collection.c', 'command.c', 'extras.c', 'inventory.c', 'origin.c', 'rounding.c', 'side.c',
  'transfer.c', 'tree.c',
  dependencies: mirror_needs)
mirror_dep = declare_dependency(link_with: mirror_lib, dependencies: mirror_needs)
