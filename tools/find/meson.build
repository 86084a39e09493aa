find_needs = [decode_dep, import_dep, keywords_dep]
find_lib = static_library('find',
  'command.c', 'highlight.c', 'mcp.c', 'mcp_tools.c', 'print.c', 'results.c', 'search.c', 'search_scope.c',
  dependencies: find_needs)
find_dep = declare_dependency(link_with: find_lib, dependencies: find_needs)
