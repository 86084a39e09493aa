/*
 * A search: embed the texts, retrieve a ranked list for each query, fetch the content of its hits,
 * choose their snippets, and hand them to the sink. Only retrieving and fetching, in the back end,
 * hold a lock.
 *
 * The back end fetches the content of a short answer as it retrieves it. The rest of a long one is
 * fetched in parts, so that neither its memory nor the time under the lock grows with it.
 */
#include "store/backend.h"
#include "store/records/embedding.h"
#include "store/records/groups.h"
#include "store/records/passages.h"
#include "store/records/snippets.h"

#include <stdlib.h>
#include <sys/param.h>

#define CONTENT_BYTES ((size_t)4 << 20)
/* For a query's second try, which must not be overtaken by writers again. */
#define CONTENT_BYTES_ON_RETRY ((size_t)256 << 20)

struct search {
	struct collection *collection;
	const struct query *asked;   /* as the caller gave them */
	const struct query *queries; /* as the back end gets them */
	size_t first_query;	     /* the number that the sink knows queries[0] by */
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

	retry.asked += query;
	retry.queries += query;
	retry.first_query += query;
	retry.is_retry = true;
	search->sink->restart(search->sink->context, retry.first_query);
	return retrieve(retry, 1, err);
}

static int add_snippets(const struct search *search, size_t query, struct hit_list *list,
			struct hit *hits, size_t count, struct error *err)
{
	struct collection_info info;
	int rc = 0;

	if (!list->words)
		rc = collection_describe_settings(search->collection, &info, err);
	if (rc == 0 && !list->words)
		rc = hit_list_parse_words(list, &search->queries[query], info.language, err);
	return rc < 0 ? rc : hits_add_snippets(list, hits, count, err);
}

/* Returns 1 if every hit then has its content, and 0 if some records have changed. */
static int fetch_all(const struct search *search, size_t query, struct hit_list *list,
		     struct error *err)
{
	const struct backend *backend = search->collection->store->backend;
	size_t count = list->count;
	size_t done = 0;

	while (done < count && list->hits[done].content)
		done++;
	while (done < count) {
		if (list->contents.bytes > CONTENT_BYTES_ON_RETRY)
			return error_set(
				err, EFBIG,
				"the records of the hits are over 256 MiB; lower \"k\", or leave \"passages\" out");

		int rc = backend->fetch(search->collection, list->hits + done, count - done,
					search->queries[query].parts,
					list->contents.bytes + CONTENT_BYTES, &list->contents,
					search->cancel, err);
		if (rc < 0)
			return rc;
		done += (size_t)rc;
	}
	list->count = keep_fetched(list->hits, count);
	return list->count == count;
}

/* For a query that allows several hits in a record, which can only be ranked once all are fetched.
 */
static int expand_and_hand_over(const struct search *search, size_t number, struct hit_list *list,
				struct error *err)
{
	const struct query *query = &search->queries[number];
	CLEANUP(stored_record_finish) struct stored_record like = {0};
	struct collection_info info;
	int rc = fetch_all(search, number, list, err);

	if (rc == 0 && !search->is_retry)
		return answer_again(search, number, err);
	if (rc < 0 || list->count == 0)
		return MIN(rc, 0);
	rc = collection_describe_settings(search->collection, &info, err);
	if (rc == 0)
		rc = hit_list_parse_words(list, query, info.language, err);
	if (rc == 0 && query->subject == QUERY_LIKE) {
		rc = records_get(search->collection, query->text, PART_VECTORS, &like, err);
		if (rc >= 0 && like.record.vector_count == 0)
			rc = query_fail_like(query, err);
	}
	if (rc < 0)
		return rc;

	struct query wanted = search->asked[number];
	wanted.vector = like.exists ? like.record.vectors : query->vector;
	wanted.dimension = like.exists ? like.record.dimension : query->dimension;
	rc = hit_list_expand(list, &wanted, info.space, search->cancel, err);
	if (rc < 0)
		return rc;
	return search->sink->take(search->sink->context, search->first_query + number, list->hits,
				  list->count, err);
}

static int fetch_and_hand_over(void *context, size_t query, struct hit_list *list,
			       struct error *err)
{
	const struct search *search = context;
	const struct backend *backend = search->collection->store->backend;
	bool may_leave_out = list->count > HITS_AT_ONE_MOMENT_MAX || search->is_retry;

	if (search->queries[query].passages > 1)
		return expand_and_hand_over(search, query, list, err);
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

		int rc = 0;
		if (search->queries[query].parts & PART_SNIPPET)
			rc = add_snippets(search, query, list, hits, kept, err);
		if (rc == 0)
			rc = search->sink->take(search->sink->context, search->first_query + query,
						hits, kept, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static int retrieve_ungrouped(struct search search, size_t count, struct error *err)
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

/* For the search's first query. */
static int retrieve_groups(struct search search, struct error *err)
{
	CLEANUP(hit_list_finish) struct hit_list list = {0};
	int rc = groups_retrieve(search.collection, search.queries,
				 search.is_retry ? CONTENT_BYTES_ON_RETRY : CONTENT_BYTES, &list,
				 search.cancel, err);

	if (rc == 0 && !search.is_retry)
		return answer_again(&search, 0, err);
	return rc < 0 ? rc : fetch_and_hand_over(&search, 0, &list, err);
}

/* The back end gets each run of queries that do not group as one batch. */
static int retrieve(struct search search, size_t count, struct error *err)
{
	int rc = 0;

	while (rc == 0 && count) {
		size_t run = 0;

		while (run < count && !search.queries[run].group_by.data)
			run++;
		rc = run ? retrieve_ungrouped(search, run, err) : retrieve_groups(search, err);
		run = MAX(run, 1);
		search.asked += run;
		search.queries += run;
		search.first_query += run;
		count -= run;
	}
	return rc;
}

static bool needs_embedding(const struct query *query)
{
	return query->subject == QUERY_TEXT && query->mode != MODE_KEYWORD;
}

static int check_mode(struct collection *collection, const struct query *query, struct error *err)
{
	if (query->mode == MODE_VECTOR || store_can(collection->store, STORE_HAS_KEYWORDS))
		return 0;
	return error_set(err, ENOTSUP,
			 "this kind of store has no keyword search; leave \"mode\" out");
}

/* Finds the embedder for the words of a query, or says what the user can do without one. */
static int find_embedder(struct collection *collection, struct embedder **out, struct error *err)
{
	char name[EMBEDDER_NAME_SIZE];
	struct collection_info info;
	int rc = collection_describe_settings(collection, &info, err);

	if (rc == 0 && !info.embedder[0])
		rc = collection_describe(collection, &info, err);
	if (rc == 0 && !info.embedder[0] && info.records == 0)
		return error_set(err, ENODATA,
				 "the collection is empty; copy text into its documents/ first");
	return rc < 0 ? rc : collection_embedder(collection, false, name, out, err);
}

/* Gives each query that needs one its vector, which points into *vectors. All are embedded at once.
 */
static int embed_queries(struct collection *collection, struct query *queries, size_t count,
			 float **vectors, const struct cancel *cancel, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer texts = {0};
	struct embedder *embedder = NULL;

	for (size_t i = 0; i < count; i++)
		if (needs_embedding(&queries[i]))
			buffer_add(&texts, &queries[i].text, sizeof(struct span));

	int rc = buffer_check(&texts, err);
	if (rc < 0 || texts.size == 0)
		return rc;
	rc = find_embedder(collection, &embedder, err);
	if (rc < 0)
		return rc;

	struct embed_request request = {.texts = (const struct span *)texts.data,
					.count = texts.size / sizeof(struct span),
					.role = TEXT_QUERY,
					.cancel = cancel};
	struct embeddings made;
	rc = collection_embed(collection, embedder, request, &made, err);
	*vectors = made.values;
	if (rc < 0)
		return rc;

	const float *next = *vectors;
	for (size_t i = 0; i < count; i++) {
		if (!needs_embedding(&queries[i]))
			continue;
		queries[i].subject = QUERY_VECTOR;
		queries[i].vector = next;
		queries[i].dimension = made.dimension;
		next += made.dimension;
	}
	return 0;
}

static int embed_and_retrieve(struct collection *collection, const struct query *queries,
			      size_t count, const struct hit_sink *sink,
			      const struct cancel *cancel, struct error *err)
{
	struct search search = {collection, queries, queries, .sink = sink, .cancel = cancel};
	CLEANUP(free_pointer) struct query *changed = NULL;
	CLEANUP(free_pointer) float *vectors = NULL;
	bool needs_changes = false;

	for (size_t i = 0; i < count; i++) {
		if (check_mode(collection, &queries[i], err) < 0)
			return error_result(err);
		needs_changes |= needs_embedding(&queries[i]) || queries[i].passages > 1;
	}
	if (!needs_changes)
		return retrieve(search, count, err);

	changed = reallocarray(NULL, count, sizeof(*changed));
	if (!changed)
		return error_nomem(err);
	search.queries = memcpy(changed, queries, count * sizeof(*changed));
	for (struct query *query = changed; query < changed + count; query++) {
		if (query->passages <= 1)
			continue;
		/* The offset counts hits, which are not known until the records are taken apart. */
		query->k += MIN(query->offset, SIZE_MAX - query->k);
		query->offset = 0;
		query->parts |= PART_ALL_PASSAGES;
	}

	int rc = embed_queries(collection, changed, count, &vectors, cancel, err);
	return rc < 0 ? rc : retrieve(search, count, err);
}

/* Words that one embedder embedded must not be answered from the vectors of its successor. */
static int search_with_one_embedder(struct collection *collection, const struct query *queries,
				    size_t count, const struct hit_sink *sink,
				    const struct cancel *cancel, struct error *err)
{
	for (;;) {
		uint64_t reembeds = collection->reembeds;
		int rc = embed_and_retrieve(collection, queries, count, sink, cancel, err);

		if (reembeds == collection->reembeds)
			return rc;
		for (size_t i = 0; i < count; i++)
			sink->restart(sink->context, i);
	}
}

int records_search(struct collection *collection, const struct query *queries, size_t count,
		   const struct hit_sink *sink, const struct cancel *cancel, struct error *err)
{
	double started = time_elapsed();
	int rc = search_with_one_embedder(collection, queries, count, sink, cancel, err);

	return count ? activity_count_call(collection->store, collection, ACTIVITY_QUERY, count,
					   started, rc)
		     : rc;
}

static int check_query(struct collection *collection, const struct query *query, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record like = {0};
	struct collection_info info;
	struct embedder *embedder;
	int rc = check_mode(collection, query, err);

	if (rc < 0)
		return rc;
	if (needs_embedding(query))
		return find_embedder(collection, &embedder, err);
	if (query->subject == QUERY_LIKE) {
		rc = records_get(collection, query->text, 0, &like, err);
		return rc == 0 ? query_fail_like(query, err) : MIN(rc, 0);
	}
	rc = collection_describe_settings(collection, &info, err);
	if (rc < 0 || query->subject != QUERY_VECTOR)
		return rc;
	return query_check_dimension(query, info.dimension, err);
}

int records_check_query(struct collection *collection, const struct query *query, struct error *err)
{
	int rc = check_query(collection, query, err);

	if (rc < 0)
		activity_count_failure(collection->store, collection, ACTIVITY_QUERY);
	return rc;
}
