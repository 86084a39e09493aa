text_needs = [base_dep, xxhash, dependency('libutf8proc')]
text_lib = static_library('text',
  'added_tokens.c', 'passages.c', 'token_estimate.c', 'vocabulary.c', 'wordpiece.c',
  dependencies: text_needs)
text_dep = declare_dependency(link_with: text_lib, dependencies: text_needs)
