/*
 * Keyword search. vecfs's own analyzer makes the terms, so the same words match as in a folder's
 * store. The server indexes their hashes, and ranks whole documents by BM25.
 */
#pragma once

#include "index/keywords/keyword_query.h"
#include "store/remote/opensearch/reply.h"

/* The server's BM25 leaves out this factor, k1 + 1. */
#define BM25_FACTOR 2.2F

/* Appends a comma and the member of a document that has the terms of its text. */
int words_render(struct span text, const char *language, struct buffer *out, struct error *err);

/* Parses a query to the terms that the index has. Finish it after a failure too. */
int words_parse_stable(struct keyword_query *words, const char *language, struct span text,
		       struct error *err);
/* Appends the lines of a multi-search that counts the texts, and then those with each term. */
void words_render_counts(const struct keyword_query *words, struct buffer *out);
/* Sets the terms' rarities from its reply. */
int words_read_counts(struct keyword_query *words, struct span json, struct error *err);
/* Appends the query, among the records that the query `filter` matches. Phrases need checking. */
void words_render_query(const struct keyword_query *words, struct span filter, struct buffer *out);
