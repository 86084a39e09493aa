forms_uses = [base_dep, dependency('nettle'), dependency('libutf8proc')]

# Without implicit include directories, or our limits.h would hide the C library's.
forms_lib = static_library('forms',
  'base64_run.c', 'cursor.c', 'decimal_parse.c', 'decimal_print.c', 'encoding.c', 'framer.c', 'grammar.c', 'json.c',
  'metadata.c', 'name.c', 'number_run.c', 'record.c', 'settings.c', 'text.c', 'tree.c',
  'vector.c',
  dependencies: forms_uses, implicit_include_directories: false)
forms_dep = declare_dependency(link_with: forms_lib, dependencies: forms_uses)

# These hold filters, which are built on the other forms, so they are part of filter_dep.
request_sources = files('command.c', 'command_stream.c', 'request.c')
