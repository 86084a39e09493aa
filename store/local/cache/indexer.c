#include "store/local/cache/indexer.h"

#include "index/base/parallel.h"
#include "store/local/cache/index_file.h"
#include "store/local/cache/loading.h"
#include "store/local/cache/recode.h"
#include "store/local/cache/residency.h"
#include "store/local/state/index_queue.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define SLICE_SECONDS 0.05 /* for one collection, before it goes on to the next */
#define REVIEW_SECONDS 0.25
/* After work it looks again this soon, which spares a run of writes the cost of waking it. */
#define POLL_SECONDS 0.003
#define WAIT_MICROSECONDS 2000 /* between looks at vectors that wait for more */
#define BACKLOG_PER_THREAD 64
#define BULK_WRITER_SECONDS 1.0
/* For this long after a search, a bulk writer keeps the backlog short for the next. */
#define SEARCHER_SECONDS 5.0
/* A backlog up to this is finished before the last save; more is left to the next mount. */
#define CLOSE_BACKLOG_MAX 4096

struct indexer {
	struct local_store *store;
	struct index_queue queue;
	bool worked; /* in its latest step */
	struct cancel stopping;
	struct residency residency;
};

struct linking {
	struct local_collection *collection;
	struct search_cache *cache;
	size_t backlog;	 /* stop at this */
	double deadline; /* or at this, unless it is 0 */
	bool may_wait;	 /* for more vectors, to link them in bulk */
	bool is_waiting;
	const struct cancel *cancel;
	atomic_bool failed;
	struct error err;
};

static bool was_recent(double seen, double seconds)
{
	return seen != 0 && time_elapsed() < seen + seconds;
}

/* Whether new vectors should wait to be linked in bulk, since more are coming and nobody searches.
 */
static bool waits_for_more(const struct local_collection *collection,
			   const struct search_cache *cache)
{
	return was_recent(collection->bulk_writer_seen, BULK_WRITER_SECONDS) &&
	       !was_recent(collection->search_seen, SEARCHER_SECONDS) &&
	       hnsw_suits_bulk(cache->index);
}

static bool is_patient(const struct linking *job)
{
	return job->may_wait && waits_for_more(job->collection, job->cache);
}

static bool has_work(const struct linking *job)
{
	/* The writer itself leaves bulk work to the indexer, which has the other processors. */
	if (is_patient(job))
		return job->deadline != 0 && hnsw_has_bulk_work(job->cache->index);
	return cache_has_work(job->cache, job->backlog);
}

static int link_some(struct linking *job, struct error *err)
{
	struct hnsw *index = job->cache->index;
	int rc = cancel_check(job->cancel, err);

	if (rc < 0)
		return rc;
	if (hnsw_needs_rebuild(index))
		rc = recode_step(job->collection, job->cancel, err);
	if (rc < 0)
		return rc;
	rc = is_patient(job) ? hnsw_work_in_bulk(index, err) : hnsw_work(index, err);
	if (rc == 0)
		usleep(100); /* other threads are linking the rest */
	job->cache->graph_changed = true;
	return rc;
}

static void link_until_done(void *context)
{
	struct linking *job = context;
	struct error err;

	while (!job->failed && !job->cache->dropped && has_work(job) &&
	       (job->deadline == 0 || time_elapsed() < job->deadline))
		if (link_some(job, &err) < 0 && !atomic_exchange(&job->failed, true))
			job->err = err;
}

/* Returns 1 if there is more to do. */
static int run_linking(struct linking *job, bool in_parallel, struct error *err)
{
	int rc = cache_load_until(job->collection, CACHE_INDEX, job->deadline, job->cancel, err);

	if (rc != 0)
		return rc;

	CLEANUP(cache_release_pointer) struct search_cache *cache = cache_acquire(job->collection);
	if (!cache || !cache->is_indexed || cache->loaded_ino != ALL_LOADED)
		return 1;
	if (!cache->index)
		return 0;
	job->cache = cache;

	size_t threads = in_parallel ? 1 + hnsw_backlog(cache->index) / BACKLOG_PER_THREAD : 1;
	/* A bulk writer that runs ahead, and its client, keep a processor for themselves. */
	if (was_recent(job->collection->bulk_writer_seen, BULK_WRITER_SECONDS))
		threads = MIN(threads, MAX(parallel_processor_count(), 2) - 1);
	job->is_waiting = !has_work(job);
	if (!job->is_waiting)
		parallel_run(threads, link_until_done, job);
	if (job->failed) {
		*err = job->err;
		return error_result(err);
	}
	if (hnsw_backlog(cache->index) == 0)
		cache->rebuilding = false;
	return job->deadline != 0 && cache_has_work(cache, 0);
}

static int link_until_backlog(struct local_collection *collection, size_t backlog, bool in_parallel,
			      const struct cancel *cancel, struct error *err)
{
	struct linking job = {.collection = collection,
			      .backlog = backlog,
			      .may_wait = backlog > 0,
			      .cancel = cancel};
	int rc;

	while ((rc = run_linking(&job, in_parallel, err)) > 0)
		;
	return rc;
}

int indexer_help(struct local_collection *collection, size_t backlog, const struct cancel *cancel,
		 struct error *err)
{
	collection->bulk_writer_seen = backlog ? time_elapsed() : 0;
	return link_until_backlog(collection, backlog, false, cancel, err);
}

int indexer_drain(struct local_collection *collection, const struct cancel *cancel,
		  struct error *err)
{
	return link_until_backlog(collection, 0, true, cancel, err);
}

int indexer_rebuild(struct local_collection *collection, const struct cancel *cancel,
		    struct error *err)
{
	lock_acquire(&collection->loading);
	lock_acquire(&collection->saving);
	index_file_remove(collection);
	cache_unload(collection);
	lock_release(&collection->saving);
	lock_release(&collection->loading);

	int rc = indexer_drain(collection, cancel, err);
	return rc < 0 ? rc : index_file_save(collection, err);
}

static void report(struct local_collection *collection, int rc, const struct error *err)
{
	if (rc < 0 && rc != -EINTR && rc != -ENOENT)
		report_failure(collection->store, collection, err);
}

static double work(void *context)
{
	struct indexer *indexer = context;
	CLEANUP(local_collection_release_pointer)
	struct local_collection *collection = index_queue_take(&indexer->queue, indexer->worked);
	struct error err;

	if (collection) {
		struct linking job = {.collection = collection,
				      .deadline = time_elapsed() + SLICE_SECONDS,
				      .may_wait = true,
				      .cancel = &indexer->stopping};
		int rc = run_linking(&job, true, &err);

		report(collection, rc, &err);
		if (rc > 0)
			index_queue_add(collection);
		if (rc > 0 && job.is_waiting)
			usleep(WAIT_MICROSECONDS);
	}
	if (time_elapsed() - indexer->residency.reviewed >= REVIEW_SECONDS)
		residency_review(&indexer->residency, indexer->store);

	double pause = indexer->worked ? POLL_SECONDS : REVIEW_SECONDS;
	indexer->worked = collection;
	return collection ? 0 : pause;
}

int indexer_start(struct local_store *live, struct indexer **out, struct error *err)
{
	struct indexer *indexer = calloc(1, sizeof(*indexer));

	if (!indexer)
		return error_nomem(err);
	residency_tune_heap();
	indexer->store = live;
	indexer->stopping = worker_cancel(&indexer->queue.worker);

	int rc = worker_start(&indexer->queue.worker, "vecfs-index", work, indexer, err);
	if (rc < 0) {
		free(indexer);
		return rc;
	}
	live->index_queue = &indexer->queue;
	*out = indexer;
	return 0;
}

/* A little unfinished work is done now, so that the next mount answers as this one would. */
static int save_before_closing(struct local_collection *collection, struct error *err)
{
	CLEANUP(cache_release_pointer) struct search_cache *cache = cache_acquire(collection);
	bool loaded = cache && cache->is_indexed && cache->loaded_ino == ALL_LOADED;
	uint64_t backlog = loaded && cache->index ? hnsw_backlog(cache->index)
						  : collection_get_counts(collection).vectors;
	bool written = collection->last_changed != 0;

	if (collection->store->base.options.read_only)
		return 0;
	if ((loaded || (written && collection->is_new)) && backlog <= CLOSE_BACKLOG_MAX)
		indexer_drain(collection, NULL, err);
	return index_file_save(collection, err);
}

void indexer_stop(struct indexer *indexer)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	struct local_collection *collection;
	struct error err;

	if (!indexer)
		return;
	worker_stop(&indexer->queue.worker);
	indexer->store->index_queue = NULL;
	while ((collection = index_queue_take(&indexer->queue, false)))
		local_collection_release(collection);

	if (collection_set_add(&set, indexer->store, NULL, &err) < 0)
		report_failure(indexer->store, NULL, &err);
	for (size_t i = 0; i < set.count; i++)
		report(set.items[i], save_before_closing(set.items[i], &err), &err);
	free(indexer);
}
