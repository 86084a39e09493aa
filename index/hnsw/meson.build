hnsw_lib = static_library('hnsw',
  'beam_search.c', 'bulk.c', 'cells.c', 'exact_scan.c', 'graph.c', 'hnsw.c', 'insert.c', 'load.c', 'neighbors.c',
  'owners.c', 'probe.c', 'rebuild.c', 'refine.c', 'repair.c', 'rerank.c', 'restore.c', 'save.c', 'search.c', 'shortlist.c',
  'validate.c', 'workspace.c',
  c_args: index_c_args, override_options: index_options, dependencies: [codes_dep, xxhash])
index_dep = declare_dependency(link_with: hnsw_lib, dependencies: [codes_dep, xxhash])
