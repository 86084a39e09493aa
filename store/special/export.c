/* `export`. It keeps its place by a cursor, so each record is whole, and comes once, under any
 * writes. */
#include "store/format/dump.h"
#include "store/records.h"
#include "store/special.h"

#include <stdlib.h>

#define PAGE_RECORDS 1024

struct export
{
	struct collection *collection;
	struct buffer cursor; /* of the latest record in or before the window */
	struct buffer window;
	uint64_t window_offset;
	uint64_t records_seen, position_at_start;
	bool is_dumping;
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

void export_set_dumping(struct export *export)
{
	export->is_dumping = true;
}

void export_rewind(struct export *export)
{
	buffer_finish(&export->cursor);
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

/* Appends what a line has before its record, and returns what it has after it. */
static const char *start_line(const struct export *export, const struct attrs *attrs,
			      struct buffer *out)
{
	if (!export->is_dumping)
		return "\n";

	bool are_known = store_can(collection_store(export->collection), STORE_KEEPS_ATTRS);
	dump_render_start(&(struct dump_attributes){are_known, attrs->mode, attrs->uid, attrs->gid,
						    attrs->mtime},
			  out);
	return DUMP_LINE_END;
}

/*
 * Extends the window toward `end`, passing over the records that end before `start`. Returns 1, or
 * 0 after the last record.
 */
static int advance(struct export *export, uint64_t start, uint64_t end, struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	struct buffer *window = &export->window;
	struct record_scan scan = {.after = buffer_span(&export->cursor), .limit = PAGE_RECORDS};
	size_t used = 0;
	int rc = 0;

	if (window->size == 0 && export->window_offset < start) {
		rc = records_scan(export->collection, &scan, &page, err);
		for (; rc == 0 && used < page.count; used++) {
			const struct record_info *info = &page.records[used].info;
			const char *line_end = start_line(export, &info->attrs, window);
			uint64_t size = window->size + info->attrs.size - 1 + strlen(line_end);

			buffer_truncate(window, 0);
			if (info->is_damaged || export->window_offset + size > start)
				break;
			export->window_offset += size;
		}
	}
	if (rc == 0 && used == 0) {
		scan.parts = PART_ALL;
		scan.byte_limit = end - export->window_offset - window->size;
		rc = records_scan(export->collection, &scan, &page, err);
		for (; rc == 0 && used < page.count; used++) {
			const struct stored_record *stored = &page.records[used];
			const char *line_end = start_line(export, &stored->info.attrs, window);

			record_render(&stored->record, window);
			buffer_add_text(window, line_end);
		}
	}
	if (rc < 0)
		return rc;
	if (used)
		buffer_set(&export->cursor, page.records[used - 1].cursor);
	export->records_seen += used;
	if (window->failed || export->cursor.failed)
		return error_nomem(err);
	return !page.is_last || used < page.count;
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
	if (!export->cursor.data)
		export->position_at_start = log_position(export->collection);
	while (rc > 0 && export->window_offset + window->size < offset + size)
		rc = advance(export, offset, offset + size, err);
	if (rc == 0)
		rc = records_check_scan(export->collection, export->position_at_start,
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
	return sizeof(*export) + export->cursor.capacity + export->window.capacity;
}

uint64_t export_size(struct collection *collection)
{
	struct collection_info info;
	struct error ignored;

	return collection_describe(collection, &info, &ignored) == 0 ? info.bytes : 0;
}
