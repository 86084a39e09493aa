# The readers know nothing of a mount, so unit tests and fuzz targets link them alone.
reader_needs = [base_dep, format_dep, cc.find_library('csv')]
reader_lib = static_library('reader',
  'format.c', 'id_list.c',
  'chroma/pickle.c', 'chroma/saved_index.c',
  'json/chroma_get.c', 'json/json.c', 'json/json_reshape.c', 'json/json_scan.c',
  'matrix/fvecs.c', 'matrix/matrix.c', 'matrix/npy.c',
  'reader/binary.c', 'reader/column_names.c', 'reader/input.c', 'reader/reader.c',
  'reader/scanner.c',
  'table/column_types.c', 'table/columns.c', 'table/dialect.c', 'table/numbered_columns.c',
  'reader/numeral.c', 'table/row_reader.c', 'table/table.c', 'reader/vector_cell.c',
  dependencies: reader_needs)
reader_dep = declare_dependency(link_with: reader_lib, dependencies: reader_needs)

import_needs = [reader_dep, embed_dep, xxhash, dependency('nettle'), dependency('sqlite3')]
import_lib = static_library('import',
  'arguments.c', 'import.c', 'job.c', 'sink.c', 'target.c',
  'chroma/catalogue.c', 'chroma/command.c', 'chroma/database.c', 'chroma/locator.c',
  'chroma/queue.c', 'chroma/records.c', 'chroma/sample.c', 'chroma/transfer.c',
  dependencies: import_needs)
import_dep = declare_dependency(link_with: import_lib, dependencies: import_needs)
