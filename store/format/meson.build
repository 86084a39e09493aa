format_uses = [base_dep, keywords_dep, xxhash, dependency('nettle'), dependency('libutf8proc'),
  dependency('libpcre2-8')]
format_lib = static_library('format',
  'base64_run.c', 'command.c', 'command_stream.c', 'display.c', 'draft.c', 'dump.c',
  'id_set.c', 'metadata.c', 'name.c', 'record.c', 'request.c',
  'settings.c', 'value.c', 'vector.c',
  'filter/chroma_pattern.c', 'filter/filter.c', 'filter/match.c', 'filter/pattern.c',
  'filter/required_value.c', 'filter/scalar.c',
  'json/cursor.c', 'json/decimal_parse.c', 'json/decimal_print.c', 'json/encoding.c',
  'json/framer.c', 'json/grammar.c', 'json/json.c', 'json/number_run.c', 'json/text.c',
  'json/tree.c',
  dependencies: format_uses)
format_dep = declare_dependency(link_with: format_lib, dependencies: format_uses)
