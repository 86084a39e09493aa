#include "store/local/cache/follow.h"

#include "store/local/cache/fill.h"
#include "store/local/cache/keywords.h"
#include "store/local/cache/orders.h"

/* It reads nothing, since an `update` makes such changes by the thousand. */
static int follow_metadata(struct search_cache *cache, uint32_t row,
			   const struct record_change *change, struct error *err)
{
	struct span metadata = buffer_span(&change->new_metadata);
	int rc = 0;

	rows_relabel(&cache->rows, row, change->version);
	if (cache_is_faceted(cache, row)) {
		rc = facets_remove(cache->facets, row, buffer_span(&change->old_metadata), err);
		if (rc == 0)
			rc = facets_add(cache->facets, row, metadata, err);
	}
	if (rc < 0 || row >= cache->value_rows)
		return rc;
	value_index_remove(&cache->values, row);
	return value_index_add(&cache->values, row, metadata, err);
}

static int follow(struct search_cache *cache, const struct record_change *change, struct db *db,
		  struct error *err)
{
	uint32_t row =
		change->old_version ? rows_lookup(&cache->rows, change->old_version) : NO_ROW;

	if (change->is_metadata_only && row != NO_ROW && row_is_filled(&cache->rows, row))
		return follow_metadata(cache, row, change, err);

	/* A later change of the same commit may have replaced this version, and will add its own.
	 */
	CLEANUP(sql_finish) struct sql sql = record_select_header(db, change->key, change->version);
	int adds = change->version && change->ino <= cache->loaded_ino ? sql_step(&sql, err) : 0;
	int rc = 0;

	if (adds < 0)
		return adds;
	if (row == NO_ROW || !row_is_filled(&cache->rows, row))
		return adds ? cache_fill_record(cache, &sql, NULL, err) : 0;
	if (change->version == change->old_version) {
		cache->rows.items[row].key = change->key;
		return 0;
	}
	if (cache_is_faceted(cache, row))
		rc = facets_remove(cache->facets, row, buffer_span(&change->old_metadata), err);
	if (rc < 0)
		return rc;
	if (adds && change->same_vectors && cache->rows.items[row].key == change->key) {
		rows_relabel(&cache->rows, row, change->version);
		rc = cache_is_faceted(cache, row) ? cache_fill_facets(cache, db, row, err) : 0;
		if (rc == 0)
			rc = orders_update_row(cache, db, row, err);
		return rc < 0 ? rc : keywords_update_row(cache, db, row, err);
	}
	if (cache->index)
		hnsw_remove(cache->index, row);
	orders_remove_row(cache, row);
	rows_remove(&cache->rows, row);
	rc = keywords_update_row(cache, db, row, err);
	return rc == 0 && adds ? cache_fill_record(cache, &sql, NULL, err) : rc;
}

void cache_follow(const struct record_change *change, struct db *db)
{
	struct local_collection *collection = change->collection;
	struct error err;

	assert(lock_is_held_for_writing(&collection->lock));
	if (!collection->cache)
		return;
	/* An equal record that takes another inode number may cross the point of loading. */
	if (change->was_damaged ||
	    (change->renumbered && collection->cache->loaded_ino != ALL_LOADED) ||
	    ((change->version || change->old_version) &&
	     follow(collection->cache, change, db, &err) < 0))
		cache_drop(collection);
}

bool changes_only_add(const struct record_change *changes)
{
	while (changes && changes->added)
		changes = changes->next;
	return !changes;
}

bool changes_need_tables(const struct record_change *changes)
{
	for (; changes; changes = changes->next)
		if (changes->collection->cache &&
		    cache_fill_reads_tables(changes->collection->cache))
			return true;
	return false;
}

void cache_follow_addition(const struct record_change *change, struct db *db)
{
	struct search_cache *cache = change->collection->cache;
	struct error err;

	assert(lock_is_held_for_writing(&change->collection->lock));
	if (cache && change->ino <= cache->loaded_ino &&
	    cache_fill_new(cache, db, change->key, change->version, change->added, &err) < 0)
		cache_drop(change->collection);
}
