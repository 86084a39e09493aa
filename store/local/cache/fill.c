#include "store/local/cache/fill.h"

#include "store/local/cache/keywords.h"
#include "store/local/cache/orders.h"

#include <stdlib.h>

#define RESTORE_BATCH_VALUES ((size_t)1 << 20)

int cache_fill_facets(struct search_cache *cache, struct db *db, uint32_t row, struct error *err)
{
	CLEANUP(record_text_finish) struct record_text text = {0};
	int rc = record_text_read(&text, db, cache->rows.items[row].key, row_id(&cache->rows, row),
				  PART_METADATA, err);

	return rc < 0 ? rc : facets_add(cache->facets, row, text.metadata, err);
}

static int add_vectors(struct search_cache *cache, struct db *db,
		       const struct mapped_vectors *table, const struct record_row *stored,
		       uint32_t row, bool saved, struct error *err)
{
	size_t dimension = cache->config.dimension;
	size_t count = stored->vector_count;

	if (!cache->index || stored->dimension != dimension)
		return record_damaged(row_id(&cache->rows, row), "dimension", err);

	CLEANUP(free_pointer) float *vectors = reallocarray(NULL, count, dimension * sizeof(float));
	if (!vectors)
		return error_nomem(err);
	int rc = vectors_fetch(db, table, stored->key, dimension, count, vectors, err);
	return rc < 0 ? record_name_in_error(row_id(&cache->rows, row), rc, err)
		      : (saved ? hnsw_restore : hnsw_add)(cache->index, row, vectors, count, err);
}

static bool read_directly(void *context, uint32_t row, float *out)
{
	const struct restore_batch *batch = context;

	return vector_load_directly(batch->table, batch->cache->rows.items[row].key,
				    batch->cache->config.dimension, out);
}

int cache_fill_flush(struct restore_batch *batch, struct db *db, struct error *err)
{
	struct search_cache *cache = batch->cache;
	struct record_row stored = {.dimension = cache->config.dimension, .vector_count = 1};
	int rc = 0;

	if (batch->count)
		hnsw_restore_many(cache->index, batch->rows, batch->count, read_directly, batch);
	for (size_t i = 0; rc == 0 && i < batch->count; i++) {
		if (batch->rows[i] == HNSW_NO_OWNER)
			continue;
		stored.key = cache->rows.items[batch->rows[i]].key;
		rc = add_vectors(cache, db, batch->table, &stored, batch->rows[i], true, err);
	}
	batch->count = 0;
	return rc;
}

static int add_or_defer(struct search_cache *cache, struct restore_batch *batch, struct db *db,
			const struct record_row *stored, uint32_t row, bool saved,
			struct error *err)
{
	const struct mapped_vectors *table = batch ? batch->table : NULL;
	size_t dimension = cache->config.dimension;

	if (!table || !saved || stored->vector_count != 1 || stored->dimension != dimension ||
	    !cache->index)
		return add_vectors(cache, db, table, stored, row, saved, err);
	batch->rows[batch->count++] = row;
	return batch->count == RESTORE_BATCH_ROWS ||
			       batch->count * dimension >= RESTORE_BATCH_VALUES
		       ? cache_fill_flush(batch, db, err)
		       : 0;
}

/* All that the cache has of a row, beside its id and its vectors. */
static int fill_the_rest(struct search_cache *cache, struct db *db, uint32_t row, bool has_passages,
			 bool has_vectors, struct error *err)
{
	int rc = keywords_update_row(cache, db, row, err);

	if (rc == 0)
		rc = orders_add_row(cache, db, row, err);
	if (rc < 0)
		return rc;
	cache->rows.items[row].has_passages = has_passages;
	cache->rows.items[row].has_vectors = has_vectors;
	return cache_is_faceted(cache, row) ? cache_fill_facets(cache, db, row, err) : 0;
}

bool cache_fill_reads_tables(const struct search_cache *cache)
{
	return cache->facets || cache->keywords || cache->id_order_rows ||
	       cache->insertion_order_rows || cache->value_rows;
}

int cache_fill_new(struct search_cache *cache, struct db *db, int64_t key, uint64_t version,
		   const struct record *record, struct error *err)
{
	struct span id = buffer_span(&record->id);
	bool has_vectors = record->vector_count > 0;
	uint32_t row;

	if (rows_lookup(&cache->rows, version) != NO_ROW)
		return record_damaged(id, "row", err);
	if (has_vectors && cache->is_indexed &&
	    (!cache->index || record->dimension != cache->config.dimension))
		return record_damaged(id, "dimension", err);

	int rc = rows_add(&cache->rows, version, cache->loaded_ino == ALL_LOADED, &row, err);
	if (rc == 0)
		rc = rows_fill(&cache->rows, row, key, id, err);
	if (rc == 0 && has_vectors && cache->is_indexed)
		rc = hnsw_add(cache->index, row, record->vectors, record->vector_count, err);
	return rc < 0 ? rc : fill_the_rest(cache, db, row, record->has_passages, has_vectors, err);
}

/* A version that the index file knew has its row already, and its place in the graph. */
int cache_fill_record(struct search_cache *cache, const struct sql *sql,
		      struct restore_batch *batch, struct error *err)
{
	struct record_row stored = record_header_read(sql);
	uint32_t row = rows_lookup(&cache->rows, stored.version);
	bool saved = row != NO_ROW;
	int rc = 0;

	if (stored.is_damaged || stored.version == 0 || (saved && row_is_filled(&cache->rows, row)))
		return record_damaged(record_row_id(sql), "row", err);
	if (!saved)
		rc = rows_add(&cache->rows, stored.version, cache->loaded_ino == ALL_LOADED, &row,
			      err);
	if (rc == 0)
		rc = rows_fill(&cache->rows, row, stored.key, record_row_id(sql), err);
	if (rc == 0 && stored.vector_count && cache->is_indexed)
		rc = add_or_defer(cache, batch, sql->db, &stored, row, saved, err);
	if (rc < 0)
		return rc;
	return fill_the_rest(cache, sql->db, row, stored.has_passages, stored.vector_count, err);
}
