#include "store/remote/chroma/page.h"

#include "store/format/json/text.h"
#include "store/format/metadata.h"
#include "store/format/vector.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

/*
 * Chroma keeps no times, and programs such as rsync take a file of the same size and time to be
 * unchanged. So a record's time is a hash of its content, within the year 2000.
 */
#define TIME_START 946771200
#define TIME_SPAN (364 * 86400)

enum column {
	IDS,
	METADATAS,
	URIS,
	DOCUMENTS,
	EMBEDDINGS,
	DISTANCES,
	COLUMNS
};

static const struct {
	const char *key;
	unsigned part;
} columns[] = {
	[IDS] = {"\"ids\"", 0},
	[METADATAS] = {"\"metadatas\"", PART_METADATA},
	[URIS] = {"\"uris\"", PART_URI},
	[DOCUMENTS] = {"\"documents\"", PART_DOCUMENT},
	[EMBEDDINGS] = {"\"embeddings\"", PART_VECTORS},
	[DISTANCES] = {"\"distances\"", 0},
};

uint64_t hash_of_id(struct span id)
{
	return XXH3_64bits(id.data, id.size);
}

static int read_distance(struct cursor *cursor, double *out, struct error *err)
{
	struct span text = cursor_at_number(cursor) ? cursor_take(cursor) : (struct span){0};
	char digits[64] = "";

	if (text.size == 0 || text.size >= sizeof(digits))
		return error_set(err, EIO, "a distance is not a number");
	memcpy(digits, text.data, text.size);
	/* They are float32 values, unless they are too large for that. */
	*out = isinf(strtof(digits, NULL)) ? strtod(digits, NULL) : strtof(digits, NULL);
	return 0;
}

static int read_vector(struct cursor *cursor, struct record *record, struct error *err)
{
	struct vectors vectors = {0};
	int rc = vectors_read(&vectors, cursor, err);

	record->dimension = vectors.dimension;
	record->vector_count = vectors.count;
	record->vectors = vectors_release(&vectors);
	return rc;
}

static int read_cell(struct cursor *cursor, enum column column, struct page_row *row,
		     struct error *err)
{
	struct record *record = &row->stored.record;

	if (column == IDS) {
		int rc = cursor_read_string(cursor, &record->id, err);

		return rc == 0 && !record->id.size ? error_set(err, EIO, "an id is empty") : rc;
	}
	if (column == DISTANCES)
		return read_distance(cursor, &row->distance, err);
	/* Another vecfs has a record with no vector where a document is blank. */
	if (column == EMBEDDINGS) {
		struct cursor empty = *cursor;

		record->has_passages = cursor_accept_null(&empty) ||
				       (cursor_accept(&empty, '[') && cursor_accept(&empty, ']'));
		if (!record->has_passages)
			return read_vector(cursor, record, err);
		*cursor = empty;
		return 0;
	}
	if (cursor_accept_null(cursor))
		return 0;
	if (column == METADATAS)
		return metadata_parse(cursor_take(cursor), &record->metadata, err);
	return cursor_read_string(cursor, column == URIS ? &record->uri : &record->document, err);
}

/* Returns how many cells the column has. */
static int read_column(struct cursor *cursor, enum column column, bool is_query, struct page *page,
		       struct error *err)
{
	int count = 0;

	if (!cursor_accept(cursor, '[') || (is_query && !cursor_accept(cursor, '[')))
		return error_set(err, EIO, "%s is not an array", columns[column].key);
	for (; cursor_next(cursor); count++) {
		if (count == RECORDS_PER_REQUEST)
			return error_set(err, EIO, "it has more records than were asked for");

		const struct buffer *id = &page->rows[count].stored.record.id;
		if (page->count == (size_t)count)
			page->count++;
		if (read_cell(cursor, column, &page->rows[count], err) < 0)
			return error_prefix(err, "record %s: ", label_of(buffer_span(id)).text);
	}
	if (is_query && cursor_next(cursor))
		return error_set(err, EIO, "it has more answers than there were queries");
	return count;
}

static int read_columns(struct span json, bool is_query, struct page *page, struct error *err)
{
	struct cursor cursor = cursor_of(json);
	int counts[COLUMNS];
	bool is_missing[COLUMNS];

	for (enum column column = IDS; column < COLUMNS; column++) {
		counts[column] = -1;
		is_missing[column] = column == IDS || (column == DISTANCES && is_query) ||
				     page->parts & columns[column].part;
	}
	for (bool is_object = cursor_accept(&cursor, '{'); is_object && cursor_next(&cursor);) {
		struct span key = cursor_take_key(&cursor);
		enum column column = IDS;

		while (column < COLUMNS && !span_equal(key, span_of(columns[column].key)))
			column++;
		if (column == COLUMNS || !is_missing[column]) {
			cursor_take(&cursor);
			continue;
		}
		is_missing[column] = false;
		counts[column] = read_column(&cursor, column, is_query, page, err);
		if (counts[column] < 0)
			return counts[column];
	}
	for (enum column column = IDS; column < COLUMNS; column++)
		if (is_missing[column] ||
		    (counts[column] >= 0 && (size_t)counts[column] != page->count))
			return error_set(err, EIO, "%s is missing or short", columns[column].key);
	return 0;
}

int page_parse(struct span json, unsigned parts, bool is_query, struct page **out,
	       struct error *err)
{
	CLEANUP(page_release) struct page *page = calloc(1, sizeof(*page));

	if (!page)
		return error_nomem(err);
	page->references = 1;
	page->parts = parts;
	page->rows = calloc(RECORDS_PER_REQUEST, sizeof(*page->rows));
	if (!page->rows)
		return error_nomem(err);
	if (read_columns(json, is_query, page, err) < 0) {
		if (err->code != ENOMEM)
			err->code = EIO;
		return error_result(err);
	}
	for (size_t i = 0; i < page->count; i++)
		page->rows[i].hash = hash_of_id(buffer_span(&page->rows[i].stored.record.id));
	*out = page_retain(page);
	return 0;
}

static uint64_t hash_more(uint64_t hash, const struct buffer *part)
{
	return XXH3_64bits_withSeed(part->data, part->size, hash + (part->data != NULL));
}

void record_describe(struct stored_record *stored, unsigned parts, uint64_t collection)
{
	const struct record *record = &stored->record;
	struct record_info *info = &stored->info;

	stored->exists = true;
	info->attrs.ino = INO_RECORD | (hash_more(collection << 1, &record->id) & (INO_RECORD - 1));
	info->attrs.mode = 0644;
	info->document_size = record->document.data ? (int64_t)record->document.size : -1;
	info->has_passages = record->has_passages;
	info->vector_count = record->has_passages ? 0 : 1;
	if ((parts & PARTS_OF_VERSION) != PARTS_OF_VERSION)
		return;
	info->version = hash_more(hash_more(hash_more(0, &record->metadata), &record->uri),
				  &record->document) |
			1;
	if (!(parts & PART_VECTORS))
		return;

	uint64_t hash = XXH3_64bits_withSeed(record->vectors, record->dimension * sizeof(float),
					     info->version);
	info->attrs.size = record_rendered_size(record) + 1;
	info->attrs.mtime = info->attrs.ctime =
		(struct timespec){TIME_START + (time_t)((uint32_t)hash % TIME_SPAN),
				  (long)((hash >> 32) % NANOSECONDS_PER_SECOND)};
}

struct page *page_retain(struct page *page)
{
	page->references++;
	return page;
}

void page_release(struct page **page)
{
	struct page *released = *page;

	*page = NULL;
	if (!released || --released->references > 0)
		return;
	for (size_t i = 0; i < released->count; i++)
		stored_record_finish(&released->rows[i].stored);
	buffer_finish(&released->absent);
	free(released->rows);
	free(released);
}

size_t page_find(const struct page *page, struct span id)
{
	uint64_t hash = hash_of_id(id);
	size_t i = 0;

	while (i < page->count && (page->rows[i].hash != hash ||
				   !span_equal(buffer_span(&page->rows[i].stored.record.id), id)))
		i++;
	return i;
}

int page_copy_record(const struct page_row *row, unsigned parts, struct stored_record *out,
		     struct error *err)
{
	const struct record *from = &row->stored.record;
	struct record *to = &out->record;

	*out = (struct stored_record){.exists = true, .info = row->stored.info};
	buffer_set(&to->id, buffer_span(&from->id));
	if (parts & PART_METADATA)
		buffer_set(&to->metadata, buffer_span(&from->metadata));
	if (parts & PART_URI)
		buffer_set(&to->uri, buffer_span(&from->uri));
	if (parts & PART_DOCUMENT)
		buffer_set(&to->document, buffer_span(&from->document));
	if (parts & PART_VECTORS)
		to->has_passages = from->has_passages;
	if (parts & PART_VECTORS && from->vector_count) {
		to->vectors = reallocarray(NULL, from->dimension, sizeof(float));
		if (!to->vectors)
			return error_nomem(err);
		memcpy(to->vectors, from->vectors, from->dimension * sizeof(float));
		to->dimension = from->dimension;
		to->vector_count = 1;
	}
	return to->id.failed || to->metadata.failed || to->uri.failed || to->document.failed
		       ? error_nomem(err)
		       : 0;
}
