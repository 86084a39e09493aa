# They link only in a build that is instrumented for libFuzzer, which tests/fuzz/run sets up. Any
# other compiles them all the same, for the warnings and the linter.
instrumented = '-fsanitize=fuzzer-no-link' in get_option('c_args')

fuzzers = []
foreach name, uses : {
  'chroma_index': reader_dep,
  'embedders': embed_dep,
  'filter': filter_dep,
  'framer': forms_dep,
  'graph': index_dep,
  'import_json': reader_dep,
  'index_file': store_dep,
  'name': forms_dep,
  'npy': reader_dep,
  'passages': embed_dep,
  'pickle': reader_dep,
  'record': forms_dep,
  'reply': embed_dep,
  'request': filter_dep,
  'settings': forms_dep,
  'table': reader_dep,
}
  if instrumented
    fuzzers += executable(name, name + '.c', dependencies: uses, link_args: '-fsanitize=fuzzer')
  else
    fuzzers += static_library('fuzz_' + name, name + '.c', dependencies: uses)
  endif
endforeach
alias_target('fuzzers', fuzzers)
