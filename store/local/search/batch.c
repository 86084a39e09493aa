#include "store/local/search/batch.h"

#include "index/base/parallel.h"
#include "store/local/search/search.h"

#include <stdlib.h>
#include <sys/param.h>

/* A thread takes this many queries at a time, and they share a view. */
#define TASKS_PER_GROUP 16
/* Sorting pays when the index outgrows the processor's cache, and is read many times over. */
#define SORT_FROM_VECTORS 4096
#define SORT_VECTORS_PER_QUERY 64

struct search_batch {
	struct local_collection *collection;
	const struct retrieval *retrieval;
	struct search_task *tasks;
	int (*run_group)(struct search_batch *batch, struct search_task *tasks, size_t count,
			 struct error *err);
	_Atomic size_t next_task;
	atomic_bool failed;
	struct error err;
};

static void run_groups(void *context)
{
	struct search_batch *batch = context;
	size_t count = batch->retrieval->count;
	struct error err;

	while (!batch->failed) {
		size_t first = atomic_fetch_add(&batch->next_task, TASKS_PER_GROUP);

		if (first >= count)
			break;

		int rc = batch->run_group(batch, batch->tasks + first,
					  MIN(count - first, TASKS_PER_GROUP), &err);
		if (rc < 0 && !atomic_exchange(&batch->failed, true))
			batch->err = err;
	}
}

static int run_in_parallel(struct search_batch *batch, struct error *err)
{
	batch->next_task = 0;
	parallel_run(howmany(batch->retrieval->count, TASKS_PER_GROUP), run_groups, batch);
	if (!batch->failed)
		return 0;
	*err = batch->err;
	return error_result(err);
}

/* Lists are delivered with no lock held, so they wait for the group's end unless they are large. */
static int retrieve_group(struct search_batch *batch, struct search_task *tasks, size_t count,
			  struct error *err)
{
	const struct retrieval *retrieval = batch->retrieval;
	struct hit_list lists[TASKS_PER_GROUP] = {0};
	size_t delivered = 0;
	int rc = 0;

	for (size_t done = 0; rc == 0 && done < count;) {
		struct view view = {0};

		for (size_t bytes = 0; rc == 0 && done < count && bytes < retrieval->content_bytes;
		     done++) {
			struct hit_list *list = &lists[done];

			if (retrieval->count > 1)
				rc = cancel_check(retrieval->cancel, err);
			if (rc == 0)
				rc = search_retrieve(&view, batch->collection, retrieval,
						     &tasks[done], list, err);
			bytes += list->count * sizeof(struct hit) + list->ids.bytes +
				 list->contents.bytes;
		}
		view_finish(&view);
		for (; delivered < done; delivered++) {
			if (rc == 0)
				rc = retrieval->deliver(retrieval->context, tasks[delivered].number,
							&lists[delivered], err);
			hit_list_finish(&lists[delivered]);
		}
	}
	return rc;
}

static int locate_group(struct search_batch *batch, struct search_task *tasks, size_t count,
			struct error *err)
{
	const struct cancel *cancel = batch->retrieval->cancel;
	int rc = cancel_check(cancel, err);

	return rc < 0 ? rc : search_locate(batch->collection, tasks, count, cancel, err);
}

static int compare_locations(const void *a, const void *b)
{
	const struct search_task *first = a, *second = b;

	return (first->location > second->location) - (first->location < second->location);
}

/* Puts queries that lie near each other together, so that each warms the cache for the next. */
static int sort_tasks(struct search_batch *batch, struct error *err)
{
	size_t count = batch->retrieval->count;

	if (count * SORT_VECTORS_PER_QUERY < SORT_FROM_VECTORS)
		return 0;

	uint64_t vectors = collection_get_counts(batch->collection).vectors;
	if (vectors < SORT_FROM_VECTORS || vectors > count * SORT_VECTORS_PER_QUERY)
		return 0;
	batch->run_group = locate_group;

	int rc = run_in_parallel(batch, err);
	if (rc == 0)
		qsort(batch->tasks, count, sizeof(*batch->tasks), compare_locations);
	return rc;
}

/*
 * A filter that reads documents is slow, and its result is remembered. But the queries that share
 * it would start on several threads at once, and each would find nothing remembered yet.
 */
static int try_shared_filters(const struct search_batch *batch, struct error *err)
{
	const struct query *queries = batch->retrieval->queries;
	struct span tried = {0};
	size_t left = MEMO_SLOTS / 2;
	int rc = 0;

	for (size_t i = 1; rc == 0 && left && i < batch->retrieval->count; i++) {
		struct span digest = filter_digest(queries[i].filter);

		if (!filter_reads_documents(queries[i].filter) || queries[i].ids ||
		    !span_equal(digest, filter_digest(queries[i - 1].filter)) ||
		    span_equal(digest, tried))
			continue;
		rc = search_try_filter(batch->collection, &queries[i], batch->retrieval->cancel,
				       err);
		tried = digest;
		left--;
	}
	return rc;
}

int local_retrieve(struct collection *collection, const struct retrieval *retrieval,
		   struct error *err)
{
	CLEANUP(free_pointer)
	struct search_task *tasks = calloc(retrieval->count + 1, sizeof(*tasks));
	struct search_batch batch = {local_collection_of(collection), retrieval, .tasks = tasks};

	if (!tasks)
		return error_nomem(err);
	for (size_t i = 0; i < retrieval->count; i++)
		tasks[i] = (struct search_task){.query = &retrieval->queries[i], .number = i};

	if (retrieval->count && retrieval->queries->subject != QUERY_ALL)
		batch.collection->search_seen = time_elapsed();

	int rc = try_shared_filters(&batch, err);
	if (rc == 0)
		rc = sort_tasks(&batch, err);
	batch.run_group = retrieve_group;
	return rc < 0 ? rc : run_in_parallel(&batch, err);
}
