/*
 * A search: embed the texts, retrieve a ranked list for each query, fetch the content of its hits,
 * and hand them to the sink. Only retrieving and fetching, in the back end, hold a lock.
 *
 * The back end fetches the content of a short answer as it retrieves it. The rest of a long one is
 * fetched in parts, so that neither its memory nor the time under the lock grows with it.
 */
#include "store/backend.h"
#include "store/records/embedding.h"

#include <stdlib.h>
#include <sys/param.h>

#define CONTENT_BYTES ((size_t)4 << 20)
/* For a query's second try, which must not be overtaken by writers again. */
#define CONTENT_BYTES_ON_RETRY ((size_t)256 << 20)

struct search {
	struct collection *collection;
	const struct query *queries;
	size_t first_query; /* the number that the sink knows queries[0] by */
	bool is_retry;
	const struct hit_sink *sink;
	const struct cancel *cancel;
};

static int retrieve(struct search search, size_t count, struct error *err);

/* Moves the hits that have content to the front, and returns how many they are. */
static size_t keep_fetched(struct hit *hits, size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		if (hits[i].content)
			hits[kept++] = hits[i];
	return kept;
}

static int answer_again(const struct search *search, size_t query, struct error *err)
{
	struct search retry = *search;

	retry.queries += query;
	retry.first_query += query;
	retry.is_retry = true;
	search->sink->restart(search->sink->context, retry.first_query);
	return retrieve(retry, 1, err);
}

static int fetch_and_hand_over(void *context, size_t query, struct hit_list *list,
			       struct error *err)
{
	const struct search *search = context;
	const struct backend *backend = search->collection->store->backend;
	bool may_leave_out = list->count > HITS_AT_ONE_MOMENT_MAX || search->is_retry;

	for (size_t done = 0, count; done < list->count; done += count) {
		struct hit *hits = list->hits + done;

		for (count = 0; done + count < list->count && hits[count].content;)
			count++;
		if (count == 0) {
			arena_finish(&list->contents);

			int rc = backend->fetch(search->collection, hits, list->count - done,
						search->queries[query].parts, CONTENT_BYTES,
						&list->contents, search->cancel, err);
			if (rc < 0)
				return rc;
			count = (size_t)rc;
		}

		size_t kept = keep_fetched(hits, count);
		if (kept < count && !may_leave_out)
			return answer_again(search, query, err);

		int rc = search->sink->take(search->sink->context, search->first_query + query, hits,
					    kept, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static int retrieve(struct search search, size_t count, struct error *err)
{
	struct retrieval retrieval = {
		.queries = search.queries,
		.count = count,
		.content_bytes = search.is_retry ? CONTENT_BYTES_ON_RETRY : CONTENT_BYTES,
		.deliver = fetch_and_hand_over,
		.context = &search,
		.cancel = search.cancel,
	};

	return search.collection->store->backend->retrieve(search.collection, &retrieval, err);
}

/* Gives each QUERY_TEXT its vector, which points into *vectors. All are embedded at once. */
static int embed_queries(struct collection *collection, struct query *queries, size_t count,
			 float **vectors, const struct cancel *cancel, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer texts = {0};
	char name[EMBEDDER_NAME_SIZE];
	struct embedder *embedder;
	size_t dimension;

	for (size_t i = 0; i < count; i++)
		if (queries[i].subject == QUERY_TEXT)
			buffer_add(&texts, &queries[i].text, sizeof(struct span));

	int rc = buffer_check(&texts, err);
	if (rc == 0)
		rc = collection_embedder(collection, false, name, &embedder, err);
	if (rc == 0)
		rc = embedder_run(embedder, (const struct span *)texts.data,
				  texts.size / sizeof(struct span), cancel, vectors, &dimension, err);
	if (rc < 0)
		return rc;

	const float *next = *vectors;
	for (size_t i = 0; i < count; i++) {
		if (queries[i].subject != QUERY_TEXT)
			continue;
		queries[i].subject = QUERY_VECTOR;
		queries[i].vector = next;
		queries[i].dimension = dimension;
		next += dimension;
	}
	return 0;
}

int records_search(struct collection *collection, const struct query *queries, size_t count,
		   const struct hit_sink *sink, const struct cancel *cancel, struct error *err)
{
	struct search search = {collection, queries, .sink = sink, .cancel = cancel};
	CLEANUP(free_pointer) struct query *embedded = NULL;
	CLEANUP(free_pointer) float *vectors = NULL;
	bool has_text = false;

	for (size_t i = 0; i < count; i++)
		has_text |= queries[i].subject == QUERY_TEXT;
	if (has_text) {
		embedded = reallocarray(NULL, count, sizeof(*embedded));
		if (!embedded)
			return error_nomem(err);
		search.queries = memcpy(embedded, queries, count * sizeof(*embedded));

		int rc = embed_queries(collection, embedded, count, &vectors, cancel, err);
		if (rc < 0)
			return rc;
	}
	return retrieve(search, count, err);
}

int records_check_query(struct collection *collection, const struct query *query, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record like = {0};
	char name[EMBEDDER_NAME_SIZE];
	struct collection_info info;
	struct embedder *embedder;
	int rc;

	if (query->subject == QUERY_TEXT)
		return collection_embedder(collection, false, name, &embedder, err);
	if (query->subject == QUERY_LIKE) {
		rc = records_get(collection, query->text, 0, &like, err);
		return rc == 0 ? query_fail_like(query, err) : MIN(rc, 0);
	}
	rc = collection_describe(collection, &info, err);
	if (rc < 0 || query->subject == QUERY_ALL)
		return rc;
	return query_check_dimension(query, info.dimension, err);
}
