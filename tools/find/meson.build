find_needs = [decode_dep, import_dep, keywords_dep]
find_lib = static_library('find',
  'command.c', 'highlight.c', 'mcp.c', 'mcp_tools.c', 'place.c', 'print.c', 'results.c', 'search.c',
  dependencies: find_needs)
find_dep = declare_dependency(link_with: find_lib, dependencies: find_needs)
