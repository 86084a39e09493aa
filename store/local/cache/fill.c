#include "store/local/cache/fill.h"

#include <stdlib.h>

#define LOT_VALUES ((size_t)1 << 20)

int intake_facets(struct cache *cache, struct db *db, uint32_t row, struct error *err)
{
	CLEANUP(record_text_finish) struct record_text text = {0};
	int rc = record_text_read(&text, db, cache->rows.items[row].key, row_id(&cache->rows, row),
				  LOAD_METADATA, err);

	return rc < 0 ? rc : facets_add(cache->facets, row, text.metadata, err);
}

static int add_vectors(struct cache *cache, struct db *db, const struct direct *table,
		       const struct stored *stored, uint32_t row, bool saved, struct error *err)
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
	const struct lot *lot = context;

	return vector_load_directly(lot->table, lot->cache->rows.items[row].key,
				    lot->cache->config.dimension, out);
}

int intake_finish_lot(struct lot *lot, struct db *db, struct error *err)
{
	struct cache *cache = lot->cache;
	struct stored stored = {.dimension = cache->config.dimension, .vector_count = 1};
	int rc = 0;

	if (lot->count)
		hnsw_restore_many(cache->index, lot->rows, lot->count, read_directly, lot);
	for (size_t i = 0; rc == 0 && i < lot->count; i++) {
		if (lot->rows[i] == HNSW_NO_OWNER)
			continue;
		stored.key = cache->rows.items[lot->rows[i]].key;
		rc = add_vectors(cache, db, lot->table, &stored, lot->rows[i], true, err);
	}
	lot->count = 0;
	return rc;
}

static int add_or_defer(struct cache *cache, struct lot *lot, struct db *db,
			const struct stored *stored, uint32_t row, bool saved, struct error *err)
{
	const struct direct *table = lot ? lot->table : NULL;
	size_t dimension = cache->config.dimension;

	if (!table || !saved || stored->vector_count != 1 || stored->dimension != dimension ||
	    !cache->index)
		return add_vectors(cache, db, table, stored, row, saved, err);
	lot->rows[lot->count++] = row;
	return lot->count == LOT_ROWS || lot->count * dimension >= LOT_VALUES
		       ? intake_finish_lot(lot, db, err)
		       : 0;
}

/* A version that the index file knew has its row already, and its place in the graph. */
int intake_record(struct cache *cache, const struct sql *sql, struct lot *lot, struct error *err)
{
	struct stored stored = stored_header_from_row(sql);
	uint32_t row = rows_lookup(&cache->rows, stored.version);
	bool saved = row != NO_ROW;
	int rc = 0;

	if (stored.is_damaged || stored.version == 0 || (saved && row_is_filled(&cache->rows, row)))
		return record_damaged(sql_span(sql, STORED_ID), "row", err);
	if (!saved)
		rc = rows_add(&cache->rows, stored.version, cache->loaded_ino == ALL_LOADED, &row,
			      err);
	if (rc < 0 ||
	    (rc = rows_fill(&cache->rows, row, stored.key, sql_span(sql, STORED_ID), err)) < 0 ||
	    (stored.vector_count &&
	     (rc = add_or_defer(cache, lot, sql->db, &stored, row, saved, err)) < 0))
		return rc;
	cache->rows.items[row].has_passages = stored.has_passages;
	cache->rows.items[row].has_vectors = stored.vector_count > 0;
	return cache_is_faceted(cache, row) ? intake_facets(cache, sql->db, row, err) : 0;
}
