#include "store/local/sql/mapped_records.h"

#include "store/local/disk/cells.h"
#include "store/local/disk/direct.h"
#include "store/local/sql/checksum.h"

#include <assert.h>
#include <stdlib.h>

#define PREFETCHED_BYTES 128 /* of a row: its numbers, its id, and a little text */

/* Positions in the table `records` of schema.c. Each three are in the order of the parts. */
enum {
	COLUMN_VERSION = 11,
	COLUMN_FIRST_TEXT_CHECKSUM = 18,
	COLUMN_FIRST_TEXT = 23,
	COLUMN_COUNT = 26,
};

struct mapped_records {
	struct direct direct;
};

int mapped_records_create(struct db *db, struct mapped_records **out, struct error *err)
{
	int64_t root;
	int rc = sql_number(db, &root, err,
			    "SELECT rootpage FROM main.sqlite_schema WHERE name = 'records'");

	if (rc < 0 || !db->has_checksums)
		return rc < 0 ? rc : 0;
	*out = malloc(sizeof(**out));
	if (!*out)
		return error_nomem(err);
	(*out)->direct =
		(struct direct){.database_file = db->database_file, .root = (uint32_t)root};
	return 0;
}

bool mapped_records_refresh(struct mapped_records *table)
{
	return table && direct_open(&table->direct);
}

static bool read_text(const struct direct_cursor *cursor, struct raw_row *row, unsigned parts,
		      struct mapped_text *text, struct arena *arena)
{
	struct span *spans[] = {&text->metadata, &text->uri, &text->document};
	struct span bytes = direct_row(cursor);
	struct cell cell = {.row_size = bytes.size, .local = bytes};
	struct error ignored;

	if (!bytes.data || raw_row_read(row, &cell, &(struct page_source){0}, &ignored) <= 0 ||
	    strlen(row->types) != COLUMN_COUNT ||
	    (uint64_t)row->columns[COLUMN_VERSION].number != text->version)
		return false;
	for (size_t part = 0; part < COUNT_OF(spans); part++) {
		struct span value = row->columns[COLUMN_FIRST_TEXT + part].bytes;

		if (!(parts & 1U << part))
			continue;
		if (row->columns[COLUMN_FIRST_TEXT_CHECKSUM + part].number !=
		    CHECKSUM(value, text->key))
			return false;
		*spans[part] = arena_copy(arena, value);
	}
	return !arena->failed;
}

void mapped_records_read(const struct mapped_records *table, struct mapped_text *texts,
			 size_t count, int64_t stride, unsigned parts, struct arena *arena)
{
	CLEANUP(raw_row_finish) struct raw_row row = {0};
	struct direct_cursor cursors[MAPPED_TEXTS_MAX];

	assert(count <= MAPPED_TEXTS_MAX);
	for (size_t i = 0; i < count; i++) {
		cursors[i] = (struct direct_cursor){.stride = stride};
		texts[i].is_found = direct_seek(&table->direct, &cursors[i], texts[i].key);
	}
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(cursors[i].leaf);
	for (size_t i = 0; i < count; i++)
		if (texts[i].is_found)
			direct_prefetch(&cursors[i], PREFETCHED_BYTES);
	for (size_t i = 0; i < count; i++)
		if (texts[i].is_found)
			texts[i].is_found = read_text(&cursors[i], &row, parts, &texts[i], arena);
}
