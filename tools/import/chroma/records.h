/* The ids, documents, URIs and metadata of one of Chroma's collections. */
#pragma once

#include "store/format/record.h"
#include "tools/import/chroma/catalogue.h"

struct chroma_records {
	int64_t position; /* of the current record's last write */
	sqlite3_stmt *list, *scalars, *arrays;
};

/* Starts as {0}. Finish it after a failure too. */
int chroma_records_open(struct chroma_records *records, const struct chroma_database *database,
			const struct chroma_collection *collection, struct error *err);
void chroma_records_finish(struct chroma_records *records);

/* 1 with the next record's id alone, 0 at the end. After a failure the rest cannot be listed. */
int chroma_records_next(struct chroma_records *records, struct record *record, struct error *err);
/*
 * Adds the current record's document, URI and metadata. ERANGE means that an infinite value, which
 * err names, was left out; the record is otherwise complete.
 */
int chroma_records_fill(struct chroma_records *records, struct record *record, struct error *err);

/* Of all collections; 0 if it cannot be found. */
uint64_t chroma_records_total(const struct chroma_database *database);
