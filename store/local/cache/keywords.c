#include "store/local/cache/keywords.h"

#include "store/local/sql/records.h"

#include <stdlib.h>
#include <sys/param.h>

/* Adding this much to the index keeps others from the collection for a few milliseconds. */
#define SLICE_BYTES ((size_t)512 << 10)
#define SLICE_ROWS 1024
/* A commit holds up all writers and erasure, so it leaves a longer document to the next query. */
#define BYTES_IN_A_COMMIT_MAX ((size_t)1 << 20)

/* Rows on their way into the index: the next of the building, or else one deferred row. */
struct slice {
	struct search_cache *cache; /* a reference */
	const char *language;
	uint32_t first_row, count;
	bool is_deferred, is_last;
	struct buffer documents; /* end to end */
	struct {
		uint64_t version; /* 0 for a free row */
		size_t size;
		struct counted_text counted;
	} rows[SLICE_ROWS];
};

static void slice_destroy(struct slice **pointer)
{
	struct slice *slice = *pointer;

	if (!slice)
		return;
	for (uint32_t i = 0; i < slice->count; i++)
		counted_text_finish(&slice->rows[i].counted);
	buffer_finish(&slice->documents);
	cache_release(slice->cache);
	free(slice);
}

static int read_document(const struct search_cache *cache, struct db *db, uint32_t row,
			 struct record_text *text, struct error *err)
{
	return record_text_read(text, db, cache->rows.items[row].key, row_id(&cache->rows, row),
				PART_DOCUMENT, err);
}

/* Takes a row out of the index, and off the list of those that are deferred. */
static void forget_row(struct search_cache *cache, uint32_t row)
{
	uint32_t *deferred = (uint32_t *)cache->deferred_rows.data;
	size_t count = cache->deferred_rows.size / sizeof(*deferred);

	inverted_index_remove(cache->keywords, row);
	for (size_t i = 0; i < count; i++) {
		if (deferred[i] == row) {
			deferred[i] = deferred[count - 1];
			buffer_truncate(&cache->deferred_rows, (count - 1) * sizeof(*deferred));
			return;
		}
	}
}

/* Defers a document of over `most` bytes. */
static int update_row(struct search_cache *cache, struct db *db, uint32_t row, size_t most,
		      struct error *err)
{
	CLEANUP(analyzer_finish) struct analyzer analyzer = {.language = cache->language};
	CLEANUP(counted_text_finish) struct counted_text counted = {0};
	CLEANUP(record_text_finish) struct record_text text = {0};

	forget_row(cache, row);
	if (!row_is_filled(&cache->rows, row))
		return 0;

	int rc = read_document(cache, db, row, &text, err);
	if (rc < 0)
		return rc;
	if (text.document.size > most) {
		buffer_add(&cache->deferred_rows, &row, sizeof(row));
		return buffer_check(&cache->deferred_rows, err);
	}
	rc = text_count_terms(&analyzer, text.document, &counted, err);
	return rc < 0 ? rc : inverted_index_add(cache->keywords, row, &counted, err);
}

int keywords_update_row(struct search_cache *cache, struct db *db, uint32_t row, struct error *err)
{
	if (!cache->keywords || row >= cache->keyword_rows)
		return 0;
	return update_row(cache, db, row, BYTES_IN_A_COMMIT_MAX, err);
}

void keywords_drop(struct search_cache *cache)
{
	if (!cache)
		return;
	inverted_index_destroy(cache->keywords);
	buffer_finish(&cache->deferred_rows);
	cache->keywords = NULL;
	cache->keyword_rows = 0;
}

static int copy_documents(struct local_collection *collection, struct slice *slice,
			  struct error *err)
{
	struct search_cache *cache = collection->cache;
	CLEANUP(reader_finish) struct reader reader = {0};
	int rc = collection_read(collection, &reader, err);

	cache->references++;
	slice->cache = cache;
	slice->language = settings_language(&collection->settings);
	slice->is_deferred = cache->keyword_rows == NO_ROW;
	slice->first_row = slice->is_deferred ? *(const uint32_t *)cache->deferred_rows.data
					      : cache->keyword_rows;

	uint32_t end =
		MIN(cache->rows.count, slice->first_row + (slice->is_deferred ? 1 : SLICE_ROWS));
	for (uint32_t row = slice->first_row;
	     rc == 0 && row < end && slice->documents.size < SLICE_BYTES; row++) {
		CLEANUP(record_text_finish) struct record_text text = {0};

		if (row_is_filled(&cache->rows, row))
			rc = read_document(cache, reader.db, row, &text, err);
		slice->rows[slice->count].version = cache->rows.items[row].version;
		slice->rows[slice->count++].size = text.document.size;
		buffer_add_span(&slice->documents, text.document);
	}
	slice->is_last =
		!slice->is_deferred && slice->first_row + slice->count == cache->rows.count;
	return rc < 0 ? rc : buffer_check(&slice->documents, err);
}

static int count_terms(struct slice *slice, struct error *err)
{
	CLEANUP(analyzer_finish) struct analyzer analyzer = {.language = slice->language};
	const char *next = slice->documents.data;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < slice->count; next += slice->rows[i++].size)
		rc = text_count_terms(&analyzer, (struct span){next, slice->rows[i].size},
				      &slice->rows[i].counted, err);
	return rc;
}

/*
 * A row that has changed since it was copied is read again, however long it is. So are a few that
 * have come since the last slice was copied. A steady writer could otherwise keep a query waiting.
 */
static int add_to_index(struct local_collection *collection, const struct slice *slice,
			struct error *err)
{
	struct search_cache *cache = slice->cache;
	uint32_t left = cache->rows.count - slice->first_row;
	uint32_t count = slice->is_last && left <= slice->count + SLICE_ROWS ? left : slice->count;
	int rc = cache->keywords ? 0 : inverted_index_create(&cache->keywords, err);

	cache->language = slice->language;
	for (uint32_t i = 0; rc == 0 && i < count; i++) {
		CLEANUP(reader_finish) struct reader reader = {0};
		uint32_t row = slice->first_row + i;

		if (i < slice->count && cache->rows.items[row].version == slice->rows[i].version) {
			forget_row(cache, row);
			rc = inverted_index_add(cache->keywords, row, &slice->rows[i].counted, err);
			continue;
		}
		rc = collection_read(collection, &reader, err);
		if (rc == 0)
			rc = update_row(cache, reader.db, row, SIZE_MAX, err);
	}
	if (rc < 0)
		keywords_drop(cache);
	else if (!slice->is_deferred)
		cache->keyword_rows = count == left ? NO_ROW : slice->first_row + count;
	return rc;
}

int keywords_load_slice(struct local_collection *collection, struct error *err)
{
	CLEANUP(slice_destroy) struct slice *slice = calloc(1, sizeof(*slice));
	int rc = 0;

	assert(lock_is_held(&collection->loading));
	if (!slice)
		return error_nomem(err);
	lock_acquire_read(&collection->lock);
	if (cache_is_full(collection->cache, 0) &&
	    !cache_is_full(collection->cache, CACHE_KEYWORDS))
		rc = copy_documents(collection, slice, err);
	lock_release_rwlock(&collection->lock);
	if (rc < 0 || !slice->cache)
		return rc;
	rc = count_terms(slice, err);
	if (rc < 0)
		return rc;

	/* The index may have been dropped meanwhile. */
	lock_acquire_write(&collection->lock);
	if (collection->cache == slice->cache &&
	    slice->cache->keyword_rows == (slice->is_deferred ? NO_ROW : slice->first_row) &&
	    strcmp(slice->language, settings_language(&collection->settings)) == 0)
		rc = add_to_index(collection, slice, err);
	lock_release_rwlock(&collection->lock);
	return rc;
}
