#include "store/local/cache/view.h"

#include "store/local/cache/loading.h"

#include <stdlib.h>

#define PAUSE_AFTER_SECONDS 0.05
#define FETCHES_BETWEEN_CLOCKS 256
/* Enough for a few listings of all the rows. */
#define MEMO_BYTES_PER_ROW 16
#define MEMO_BYTES_MIN ((size_t)64 << 10)

void view_close_reader(struct view *view)
{
	prefetched_clear(view->prefetched);
	reader_finish(&view->reader);
}

int view_renew_reader(struct view *view, struct error *err)
{
	view_close_reader(view);
	view->reader_opened = time_elapsed();

	int rc = collection_read(view->collection, &view->reader, err);
	if (rc == 0)
		reader_go_direct(&view->reader);
	return rc;
}

void view_leave(struct view *view)
{
	view_close_reader(view);
	if (view->collection)
		lock_release_rwlock(&view->collection->lock);
	view->collection = NULL;
}

void view_finish(struct view *view)
{
	view_leave(view);
	cache_release(view->cache);
	free(view->vector);
	free(view->prefetched);
	*view = (struct view){0};
}

/* Takes over the collection's lock, which the caller holds. */
static int enter(struct view *view, struct local_collection *collection, struct error *err)
{
	assert(lock_is_held(&collection->lock));
	view->collection = collection;
	view->opened = time_elapsed();
	collection->last_used = view->opened;
	if (!view->cache) {
		view->cache = collection->cache;
		view->cache->references++;
		view->vector = calloc(view->cache->config.dimension + 1, sizeof(float));
		view->prefetched = prefetched_create();
		if (!view->vector || !view->prefetched)
			return error_nomem(err);
	}
	return view_renew_reader(view, err);
}

int view_open(struct view *view, struct local_collection *collection, unsigned parts,
	      const struct cancel *cancel, struct error *err)
{
	for (;;) {
		lock_acquire_read(&collection->lock);
		if (cache_is_full(collection->cache, parts))
			return enter(view, collection, err);
		lock_release_rwlock(&collection->lock);

		int rc = cache_load(collection, parts, cancel, err);
		if (rc < 0)
			return rc;
	}
}

int view_return(struct view *view, struct local_collection *collection, const struct cancel *cancel,
		struct error *err)
{
	int rc = cancel_check(cancel, err);

	if (rc < 0)
		return rc;
	lock_acquire_read(&collection->lock);
	rc = enter(view, collection, err);
	if (rc < 0)
		return rc;
	if (collection->cache != view->cache)
		return error_set(err, ESTALE, "the index was replaced meanwhile; try again");
	return 1;
}

int view_pause(struct view *view, const struct cancel *cancel, struct error *err)
{
	struct local_collection *collection = view->collection;

	if (time_elapsed() - view->opened < PAUSE_AFTER_SECONDS)
		return 0;
	view_leave(view);
	return view_return(view, collection, cancel, err);
}

struct memo_result *view_recall(struct view *view, struct memo_key key)
{
	struct memo_result *result = memo_find(&view->cache->memo, key);

	if (result && result->position != view->collection->counts.log_last)
		memo_result_release(&result);
	return result;
}

void view_remember(struct view *view, struct memo_key key, struct memo_result *result)
{
	result->key = key;
	result->position = view->collection->counts.log_last;
	memo_keep(&view->cache->memo, result,
		  MEMO_BYTES_MIN + (size_t)view->cache->rows.count * MEMO_BYTES_PER_ROW);
}

static int64_t vector_key(const struct view *view, uint32_t row, uint32_t part)
{
	return view->cache->rows.items[row].key + part * vector_keys(view->cache->config.dimension);
}

static const float *fetch(void *context, uint32_t row, uint32_t part, struct error *err)
{
	struct view *view = context;
	size_t dimension = view->cache->config.dimension;
	int64_t key = vector_key(view, row, part);

	if (++view->fetches % FETCHES_BETWEEN_CLOCKS == 0 &&
	    time_elapsed() - view->reader_opened > PAUSE_AFTER_SECONDS &&
	    view_renew_reader(view, err) < 0)
		return NULL;
	if (!vector_load_prefetched(view->prefetched, key, dimension, view->vector) &&
	    vectors_fetch(view->reader.db, view->reader.vectors, key, dimension, 1, view->vector,
			  err) < 0) {
		record_name_in_error(row_id(&view->cache->rows, row), error_result(err), err);
		return NULL;
	}
	return view->vector;
}

static void prefetch(void *context, const struct hnsw_hit *likely, size_t count)
{
	struct view *view = context;
	int64_t keys[HNSW_MAX_PREFETCH];

	for (size_t i = 0; i < count; i++) {
		keys[i] = vector_key(view, likely[i].owner, likely[i].part);
		__builtin_prefetch(row_id(&view->cache->rows, likely[i].owner).data);
	}
	if (view->reader.vectors)
		vectors_prefetch(view->reader.vectors, keys, count, view->cache->config.dimension,
				 view->prefetched);
}

static int compare(void *context, uint32_t a, uint32_t b)
{
	const struct view *view = context;

	return span_compare(row_id(&view->cache->rows, a), row_id(&view->cache->rows, b));
}

struct vector_source view_source(struct view *view)
{
	return (struct vector_source){
		.fetch = fetch, .prefetch = prefetch, .compare = compare, .context = view};
}
