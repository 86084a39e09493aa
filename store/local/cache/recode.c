#include "store/local/cache/recode.h"

#include "store/local/cache/view.h"

/* Returns 1 once the replacement has every vector. Only this holds a reader of the database. */
static int encode_some_vectors(struct local_collection *collection, const struct cancel *cancel,
			       struct error *err)
{
	CLEANUP(view_finish) struct view view = {0};
	struct vector_source source = view_source(&view);
	int rc = view_open(&view, collection, CACHE_INDEX, cancel, err);

	if (rc < 0 || !view.cache->index || !hnsw_needs_rebuild(view.cache->index))
		return rc;
	return hnsw_rebuild_step(view.cache->index, &source, err);
}

int recode_step(struct local_collection *collection, const struct cancel *cancel, struct error *err)
{
	engine_yield_to_writers(collection->store->engine);

	int rc = encode_some_vectors(collection, cancel, err);
	if (rc <= 0)
		return rc;

	/* If the cache was replaced meanwhile, its index has no rebuild to finish. */
	lock_acquire_write(&collection->lock);
	if (collection->cache && collection->cache->index)
		hnsw_rebuild_finish(collection->cache->index);
	lock_release_rwlock(&collection->lock);
	return 0;
}
