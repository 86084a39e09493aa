# libmicrohttpd brings GnuTLS with it, so it sits behind a module that only a server loads.
listener_module = shared_module('vecfs-listener', 'listener.c', 'connections.c', name_prefix: '',
  gnu_symbol_visibility: 'hidden',
  dependencies: [base_dep, dependency('libmicrohttpd', version: '>= 0.9.71')],
  install: true, install_dir: module_dir)

serve_needs = [embed_dep, fs_dep, store_dep, dependency('nettle'), dependency('uuid')]
serve_lib = static_library('serve',
  'api.c', 'api_call.c', 'arguments.c', 'collections.c', 'configuration.c', 'databases.c',
  'guard.c', 'reads.c', 'schema.c', 'server.c', 'socket.c', 'where.c', 'writes.c',
  dependencies: serve_needs)
serve_dep = declare_dependency(link_with: serve_lib, dependencies: serve_needs)
