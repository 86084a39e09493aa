filter_uses = [forms_dep, xxhash, dependency('libpcre2-8')]
filter_lib = static_library('filter',
  'facets.c', 'filter.c', 'match.c', 'pattern.c', 'postings.c', 'scalar.c', request_sources,
  dependencies: filter_uses)
filter_dep = declare_dependency(link_with: filter_lib, dependencies: filter_uses)
