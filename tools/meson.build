vecfs_sources = files(
  'check.c',
  'client.c',
  'follow.c',
  'main.c',
  'model.c',
  'model_download.c',
  'mount.c',
  'mount_options.c',
  'mount_point.c',
  'path.c',
  'query.c',
  'table.c',
  'terminal.c',
  'unmount.c',
)

vecfs = executable('vecfs', vecfs_sources,
  dependencies: [
    base_dep, embed_dep, filter_dep, forms_dep, fs_dep, import_dep, store_dep,
    dependency('jansson'), dependency('libutf8proc'), dependency('nettle'),
  ],
  link_depends: embed_modules,
  install: true)
