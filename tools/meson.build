subdir('sync')
subdir('find')
subdir('mirror')
subdir('serve')

vecfs_sources = files(
  'cli/check.c',
  'cli/ctl.c',
  'cli/daemon.c',
  'cli/export.c',
  'cli/follow.c',
  'cli/hit_table.c',
  'cli/ls.c',
  'cli/main.c',
  'cli/migration.c',
  'cli/model.c',
  'cli/model_download.c',
  'cli/model_hub.c',
  'cli/mount.c',
  'cli/mount_options.c',
  'cli/output_file.c',
  'cli/query.c',
  'cli/serve.c',
  'cli/unmount.c',
  'common/answer.c',
  'common/child.c',
  'common/client.c',
  'common/file_record.c',
  'common/mount_point.c',
  'common/own_store.c',
  'common/pairs.c',
  'common/path.c',
  'common/stop_signals.c',
  'common/terminal.c',
  'common/wait_watch.c',
)

vecfs = executable('vecfs', vecfs_sources,
  dependencies: [
    base_dep, embed_dep, find_dep, format_dep, fs_dep, import_dep, mirror_dep,
    serve_dep, store_dep, sync_dep,
    dependency('jansson'), dependency('libutf8proc'), dependency('nettle'),
  ],
  link_depends: embed_modules + extractor + listener_module,
  install: true)
