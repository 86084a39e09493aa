keywords_needs = [base_dep, xxhash, dependency('libutf8proc'),
  cc.find_library('stemmer', has_headers: 'libstemmer.h')]
keywords_lib = static_library('keywords',
  'analyzer.c', 'bm25.c', 'inverted_index.c', 'keyword_query.c', 'language.c', 'phrase.c',
  'sections.c', 'snippet.c', 'words.c',
  dependencies: keywords_needs)
keywords_dep = declare_dependency(link_with: keywords_lib, dependencies: keywords_needs)
