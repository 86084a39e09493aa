/* `export`. It keeps its place by id, so each record is whole, and comes once, under any writes. */
#include "store/local/sql/records.h"
#include "store/local/state/state.h"
#include "store/special.h"

#include <stdlib.h>

#define RECORDS_PER_READER 4096

struct export
{
	struct collection *collection;
	struct buffer last_id; /* of the latest record in or before the window */
	struct buffer window;
	uint64_t window_offset;
	uint64_t records_seen, position_at_start;
};

int export_create(struct collection *collection, struct export **out, struct error *err)
{
	struct export *export = calloc(1, sizeof(*export));

	if (!export)
		return error_nomem(err);
	export->collection = collection_retain(collection);
	*out = export;
	return 0;
}

void export_rewind(struct export *export)
{
	buffer_finish(&export->last_id);
	buffer_finish(&export->window);
	export->window_offset = export->records_seen = 0;
}

void export_destroy(struct export *export)
{
	if (!export)
		return;
	export_rewind(export);
	collection_release(export->collection);
	free(export);
}

/* Extends the window toward `end`, passing over what ends before `start`. 0 at the last record. */
static int advance(struct export *export, uint64_t start, uint64_t end, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(buffer_finish) struct buffer after = {0};
	struct buffer *window = &export->window;
	int rc = collection_read(export->collection, &reader, err);

	buffer_add_span(&after, buffer_span(&export->last_id));
	if (rc < 0 || (rc = buffer_check(&after, err)) < 0)
		return rc;

	SQL(sql, reader.db, SELECT_RECORD_ROW "WHERE collection = ? AND id > ? ORDER BY id",
	    INT(export->collection->ino), BLOB(buffer_span(&after)));
	for (int count = 0;
	     count < RECORDS_PER_READER && export->window_offset + window->size < end; count++) {
		if ((rc = sql_step(&sql, err)) <= 0)
			return rc;

		struct record_row stored = record_row_read(&sql);
		buffer_set(&export->last_id, sql_span(&sql, RECORD_ROW_ID));
		export->records_seen++;
		if (!stored.is_damaged && window->size == 0 &&
		    export->window_offset + stored.attrs.size <= start) {
			export->window_offset += stored.attrs.size;
			continue;
		}
		if ((rc = record_print(reader.db, &stored, window, err)) < 0)
			return rc;
		buffer_add_text(window, "\n");
	}
	return window->failed || export->last_id.failed ? error_nomem(err) : 1;
}

/* Not at every read, or a large record would be moved again and again. */
static void drop_passed(struct export *export, uint64_t offset)
{
	struct buffer *window = &export->window;
	uint64_t passed = offset - export->window_offset;
	size_t dropped = passed < window->size ? (size_t)passed : window->size;

	if (dropped == 0 || dropped < window->size / 2)
		return;
	memmove(window->data, window->data + dropped, window->size - dropped);
	buffer_truncate(window, window->size - dropped);
	export->window_offset += dropped;
}

int export_read(struct export *export, uint64_t offset, size_t size, struct span *out,
		struct error *err)
{
	const struct buffer *window = &export->window;
	int rc = 1;

	if (offset < export->window_offset)
		export_rewind(export);
	drop_passed(export, offset);
	if (!export->last_id.data)
		export->position_at_start = collection_get_counts(export->collection).log_last;
	while (rc > 0 && export->window_offset + window->size < offset + size)
		rc = advance(export, offset, offset + size, err);
	if (rc == 0)
		rc = collection_check_scan(export->collection, export->position_at_start,
					   export->records_seen, err);
	if (rc < 0) {
		export_rewind(export);
		return rc;
	}

	uint64_t skip = offset - export->window_offset;
	*out = span_of("");
	if (skip < window->size)
		*out = (struct span){window->data + skip,
				     size < window->size - skip ? size : window->size - skip};
	return 0;
}

size_t export_memory(const struct export *export)
{
	return sizeof(*export) + export->last_id.capacity + export->window.capacity;
}

uint64_t export_size(struct collection *collection)
{
	return collection_get_counts(collection).bytes;
}
