/* Turning the bytes of a text file into a document. */
#pragma once

#include "index/base/bytes.h"

/*
 * Sets `out` to UTF-8 without a byte-order mark, with line feeds to end its lines. The bytes are in
 * the encoding of their mark; or else in UTF-8; or if they are not, in `encoding`, which may be
 * NULL. EILSEQ, with the line, if they are not text in that.
 */
int decode_text(struct span bytes, const char *encoding, struct buffer *out, struct error *err);
/* Whether the start of a file shows that it is not text, in any encoding that it could have. */
bool decode_is_binary(struct span start, const char *encoding);
bool decode_knows(const char *encoding);

/* Takes what comes before the next line break off the front of `rest`, with that break. */
struct span take_line(struct span *rest);
