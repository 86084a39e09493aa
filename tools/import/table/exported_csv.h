/*
 * The CSV that `vecfs export` writes, and that `vecfs import` knows by its header. Nothing in it is
 * guessed, so every record comes back as it was.
 *
 * The id, the document and the uri are text, and the other cells JSON. An empty cell is an absent
 * member. A text gets an apostrophe in front if a spreadsheet would run it, trim it or lose it. One
 * with a carriage return or another control character is an apostrophe and then a JSON string.
 */
#pragma once

#include "tools/import/reader/reader.h"

void exported_csv_add_header(struct buffer *out);
/* Appends the row for one record's canonical JSON. EFBIG if it could not be read back. */
int exported_csv_add_row(struct buffer *out, struct span record, struct error *err);

/* Whether a table has that header, and no option asks for it to be read in another way. */
bool exported_csv_recognise(const struct input *input, const struct read_options *options);
