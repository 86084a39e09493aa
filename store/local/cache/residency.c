#include "store/local/cache/residency.h"

#include "store/local/cache/index_file.h"

#include <malloc.h>

#define SAVE_WHEN_QUIET_SECONDS 1.0
#define SAVE_WHEN_BUSY_SECONDS 60.0
#define MAX_SAVE_SECONDS_IN_LOAD 0.1
#define SAVE_PAUSE_FACTOR 20 /* saving takes at most one part in this many of the time */
/* Whoever has just loaded an index must get to use it. */
#define IDLE_SECONDS 0.02
#define ABANDONED_SECONDS 1.0

void residency_tune_heap(void)
{
	/* Left alone, both limits rise with the largest block freed, and each thread keeps that
	 * much. */
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
	mallopt(M_TRIM_THRESHOLD, 256 << 10);
}

static int save(struct local_collection *collection)
{
	struct error err;
	int rc = index_file_save(collection, &err);

	if (rc < 0)
		report_failure(collection->store, collection, &err);
	return rc;
}

static void save_if_due(struct local_collection *collection, double now)
{
	CLEANUP(cache_release_pointer) struct search_cache *cache = cache_acquire(collection);

	if (!cache || cache->loaded_ino != ALL_LOADED)
		return;
	/* A large save holds up the writer, so it waits for a load's end. */
	if (now - collection->bulk_writer_seen < SAVE_WHEN_QUIET_SECONDS &&
	    cache->save_seconds > MAX_SAVE_SECONDS_IN_LOAD)
		return;

	bool quiet = now - collection->last_changed > SAVE_WHEN_QUIET_SECONDS &&
		     !cache_has_work(cache, 0);
	double pause = quiet ? SAVE_WHEN_QUIET_SECONDS : SAVE_WHEN_BUSY_SECONDS;
	if (now - cache->saved_at >= pause + cache->save_seconds * SAVE_PAUSE_FACTOR &&
	    save(collection) < 0)
		cache->saved_at = now + SAVE_WHEN_BUSY_SECONDS;
}

static size_t memory_of(struct local_collection *collection)
{
	lock_acquire_read(&collection->lock);
	size_t memory = cache_memory(collection->cache);
	lock_release_rwlock(&collection->lock);
	return memory;
}

static bool is_idle(struct search_cache *cache, double unused_seconds)
{
	/* The collection's reference and the caller's; any other is somebody's work. */
	if (cache->references > 2)
		return false;
	if (cache->loaded_ino != ALL_LOADED)
		return unused_seconds > ABANDONED_SECONDS;
	return unused_seconds > IDLE_SECONDS && !cache_has_work(cache, 0);
}

/* Returns the memory that it gave back. */
static size_t unload_if_idle(struct local_collection *collection)
{
	CLEANUP(cache_release_pointer) struct search_cache *cache = cache_acquire(collection);
	double used = collection->last_used;
	size_t memory = 0;

	if (!cache || !is_idle(cache, time_elapsed() - used))
		return 0;
	save(collection);
	lock_acquire_write(&collection->lock);
	if (collection->last_used == used) {
		memory = cache_memory(collection->cache);
		cache_drop(collection);
	}
	lock_release_rwlock(&collection->lock);
	return memory;
}

/* Moves the one of items[from..count) that was used longest ago to `from`. */
static struct local_collection *bring_least_recent(struct local_collection **items, size_t from,
						   size_t count)
{
	for (size_t i = from + 1; i < count; i++) {
		struct local_collection *other = items[i];

		if (other->last_used < items[from]->last_used) {
			items[i] = items[from];
			items[from] = other;
		}
	}
	return items[from];
}

/* Returns the memory that stays in use. */
static size_t fit_budget(struct local_store *live, struct collection_set *set)
{
	size_t estimate = live->resident;
	size_t memory = 0;
	size_t loaded = 0;

	for (size_t i = 0; i < set->count; i++) {
		struct local_collection *collection = set->items[i];
		size_t own = memory_of(collection);

		if (own) {
			set->items[i] = set->items[loaded];
			set->items[loaded++] = collection;
			memory += own;
		}
	}
	for (size_t i = 0; i < loaded && memory > live->base.options.memory; i++) {
		struct local_collection *collection = bring_least_recent(set->items, i, loaded);
		/* The latest would only be loaded again for its next query, so it gets longer. */
		bool spared = i + 1 == loaded &&
			      time_elapsed() - collection->last_used < ABANDONED_SECONDS;
		size_t freed = spared ? 0 : unload_if_idle(collection);

		memory -= freed < memory ? freed : memory;
	}
	/* A load that came meanwhile may be missing from this count. */
	atomic_compare_exchange_strong(&live->resident, &estimate, memory);
	return memory;
}

void residency_admit(struct local_collection *collection)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	struct local_store *live = collection->store->live;
	struct error ignored;

	/* A count visits every collection. The margin is for what has grown since the last one. */
	live->resident += memory_of(collection);
	if (live->resident > live->base.options.memory / 2 &&
	    collection_set_add_with_snapshots(&set, live, &ignored) == 0)
		fit_budget(live, &set);
}

void residency_review(struct residency *residency, struct local_store *live)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	double activity = 0;
	struct error ignored;

	residency->reviewed = time_elapsed();
	if (collection_set_add_with_snapshots(&set, live, &ignored) < 0)
		return;
	for (size_t i = 0; i < set.count; i++) {
		save_if_due(set.items[i], residency->reviewed);
		activity += set.items[i]->last_used;
	}
	activity += (double)fit_budget(live, &set);
	/* Once a burst of work is over, what it freed goes back to the system. */
	if (activity == residency->activity_seen && activity != residency->activity_trimmed) {
		malloc_trim(0);
		residency->activity_trimmed = activity;
	}
	residency->activity_seen = activity;
}
