# They link only in a build that is instrumented for libFuzzer, which tests/fuzz/run sets up. Any
# other compiles them all the same, for the warnings and the linter.
instrumented = '-fsanitize=fuzzer-no-link' in get_option('c_args')

fuzzers = []
foreach name, uses : {
  'address': store_dep,
  'api': serve_dep,
  'by': store_dep,
  'chroma_answer': store_dep,
  'chroma_index': reader_dep,
  'chroma_pattern': format_dep,
  'embedders': embed_dep,
  'extract': extract_dep,
  'filter': store_dep,
  'framer': format_dep,
  'front_matter': sync_dep,
  'graph': index_dep,
  'import_json': reader_dep,
  'index_file': store_dep,
  'keywords': keywords_dep,
  'manifest': sync_dep,
  'model_head': embed_dep,
  'name': format_dep,
  'npy': reader_dep,
  'opensearch_answer': store_dep,
  'pages': store_dep,
  'passages': embed_dep,
  'pickle': reader_dep,
  'record': format_dep,
  'reply': embed_dep,
  'request': format_dep,
  'settings': format_dep,
  'table': reader_dep,
  'tokeniser': embed_dep,
}
  if instrumented
    fuzzers += executable(name, name + '.c', dependencies: uses, link_args: '-fsanitize=fuzzer')
  else
    fuzzers += static_library('fuzz_' + name, name + '.c', dependencies: uses)
  endif
endforeach
alias_target('fuzzers', fuzzers)
