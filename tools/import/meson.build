# The readers know nothing of a mount, so unit tests and fuzz targets link them alone.
reader_needs = [base_dep, format_dep, cc.find_library('csv')]
reader_lib = static_library('reader',
  'format.c', 'id_list.c',
  'chroma/pickle.c', 'chroma/saved_index.c',
  'json/chroma_get.c', 'json/json.c', 'json/json_advice.c', 'json/json_reshape.c',
  'json/json_scan.c',
  'matrix/fvecs.c', 'matrix/matrix.c', 'matrix/npy.c',
  'reader/binary.c', 'reader/column_names.c', 'reader/input.c', 'reader/metadata_builder.c',
  'reader/nonfinite.c', 'reader/numeral.c', 'reader/reader.c', 'reader/scanner.c',
  'reader/vector_cell.c',
  'table/column_types.c', 'table/columns.c', 'table/dialect.c', 'table/exported_csv.c',
  'table/numbered_columns.c', 'table/row_reader.c', 'table/table.c', 'table/table_scan.c', 'table/totals.c',
  dependencies: reader_needs)
reader_dep = declare_dependency(link_with: reader_lib, dependencies: reader_needs)

import_needs = [reader_dep, embed_dep, xxhash, dependency('nettle'), dependency('sqlite3')]
import_lib = static_library('import',
  'arguments.c', 'file_import.c', 'import.c', 'job.c', 'model_check.c', 'precheck.c', 'seen_ids.c',
  'sink.c', 'store_rows.c', 'target.c', 'vector_file.c',
  'chroma/catalogue.c', 'chroma/command.c', 'chroma/database.c', 'chroma/locator.c',
  'chroma/queue.c', 'chroma/records.c', 'chroma/sample.c', 'chroma/transfer.c',
  dependencies: import_needs)
import_dep = declare_dependency(link_with: import_lib, dependencies: import_needs)
