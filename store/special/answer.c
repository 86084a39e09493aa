#include "store/special/answer.h"

#include "store/special/hit.h"

#include <stdatomic.h>
#include <stdlib.h>

/* No answer is larger, so that a request cannot exhaust the daemon. */
#define ANSWER_BYTES_MAX ((size_t)256 << 20)
/* Larger ones that are made at the same time share the limit of one. */
#define SMALL_ANSWER_BYTES ((size_t)1 << 20)
/* The counts are shared between threads, so adding each hit to them would be slow. */
#define UNCOUNTED_BYTES ((size_t)64 << 10)
#define USUAL_HIT_BYTES 64

/* Of all the answers that this process is making. */
static _Atomic size_t bytes_in_progress;

struct printed_query {
	enum answer_format format;
	struct buffer text;
};

struct answer {
	struct printed_query *printed;
	size_t count;
	/* Those that are answered with hits, and the number that each has among all. */
	struct query *queries;
	size_t *numbers;
	_Atomic size_t bytes;
};

size_t answer_memory_per_query(void)
{
	return sizeof(struct query) + sizeof(struct printed_query) + sizeof(size_t);
}

struct query request_query(const struct request *request, size_t subject)
{
	static const enum query_subject subjects[] = {
		[SUBJECT_NONE] = QUERY_ALL,
		[SUBJECT_VECTOR] = QUERY_VECTOR,
		[SUBJECT_TEXT] = QUERY_TEXT,
		[SUBJECT_LIKE] = QUERY_LIKE,
	};
	struct query query = {
		.subject = subjects[request->subject],
		.parts = hit_parts(request),
		.filter = request->filter,
		.ids = given_ids_set(&request->ids),
		.order_by = buffer_span(&request->order_by),
		.descending = request->descending,
		.group_by = buffer_span(&request->group_by),
		.group_size = request->group_size,
		.k = request->k,
		.offset = request->offset,
		.ef = request->ef,
		.max_distance = request->max_distance,
		.exact = request->exact,
		.mode = request->mode,
		.weight = request->weight,
		.passages = request->passages,
	};

	if (request->vectors) {
		query.subject = QUERY_VECTOR;
		query.vector = request->vectors + subject * request->dimension;
		query.dimension = request->dimension;
	}
	if (request->texts)
		query.text = buffer_span(&request->texts[subject]);
	return query;
}

static void answer_finish(struct answer *answer)
{
	for (size_t i = 0; answer->printed && i < answer->count; i++)
		buffer_finish(&answer->printed[i].text);
	bytes_in_progress -= answer->bytes;
	free(answer->printed);
	free(answer->queries);
	free(answer->numbers);
}

static int count_bytes(struct answer *answer, size_t more, struct error *err)
{
	size_t own = atomic_fetch_add(&answer->bytes, more) + more;
	size_t all = atomic_fetch_add(&bytes_in_progress, more) + more;

	if (own > ANSWER_BYTES_MAX)
		return error_set(
			err, EFBIG,
			"the answer is over 256 MiB; ask for less with \"k\", \"offset\" or \"include\", or read export");
	if (own > SMALL_ANSWER_BYTES && all > ANSWER_BYTES_MAX + SMALL_ANSWER_BYTES)
		return error_set(err, ENOMEM,
				 "the answers under way are over 256 MiB in all; try again");
	return 0;
}

static int print_hits(void *context, size_t query, const struct hit *hits, size_t count,
		      struct error *err)
{
	struct answer *answer = context;
	size_t number = answer->numbers[query];
	struct buffer *text = &answer->printed[number].text;
	size_t counted = text->size;

	if (count && !text->data)
		buffer_reserve(text, count * USUAL_HIT_BYTES);
	for (size_t i = 0; i < count; i++) {
		hit_print(&hits[i], answer->printed[number].format, number, text);
		if (i + 1 < count && text->size - counted < UNCOUNTED_BYTES)
			continue;

		int rc = count_bytes(answer, text->size - counted, err);
		if (rc < 0)
			return rc;
		counted = text->size;
	}
	return buffer_check(text, err);
}

static void forget_hits(void *context, size_t query)
{
	struct answer *answer = context;
	struct buffer *text = &answer->printed[answer->numbers[query]].text;

	answer->bytes -= text->size;
	bytes_in_progress -= text->size;
	buffer_finish(text);
}

static int print_count(struct collection *collection, const struct query *query, size_t number,
		       const struct cancel *cancel, struct buffer *out, struct error *err)
{
	uint64_t count;
	int rc = records_count(collection, query_scope(query), &count, cancel, err);

	if (rc == 0)
		buffer_printf(out, "{\"count\":%llu,\"query\":%zu}\n", (unsigned long long)count,
			      number);
	return rc;
}

static int print_distinct(struct collection *collection, const struct query *query, struct span key,
			  size_t number, const struct cancel *cancel, struct buffer *out,
			  struct error *err)
{
	CLEANUP(browse_page_finish) struct browse_page page = {0};
	struct browse browse = {query_scope(query), key, BROWSE_COMMONEST, .offset = query->offset,
				.limit = query->k};
	int rc = records_browse(collection, &browse, &page, cancel, err);

	for (size_t i = 0; rc == 0 && i < page.count && out->size <= ANSWER_BYTES_MAX; i++) {
		buffer_add_text(out, "{\"value\":");
		buffer_add_span(out, page.items[i].text);
		buffer_printf(out, ",\"count\":%llu,\"query\":%zu}\n",
			      (unsigned long long)page.items[i].records, number);
	}
	return rc;
}

/* Answers a request that has `count` or `distinct`. */
static int print_figures(struct answer *answer, struct collection *collection,
			 const struct request *request, size_t number, const struct cancel *cancel,
			 struct error *err)
{
	struct buffer *text = &answer->printed[number].text;
	struct query query = request_query(request, 0);
	int rc = cancel_check(cancel, err);

	if (rc == 0 && request->is_count)
		rc = print_count(collection, &query, number, cancel, text, err);
	else if (rc == 0)
		rc = print_distinct(collection, &query, buffer_span(&request->distinct), number,
				    cancel, text, err);
	if (rc == 0)
		rc = buffer_check(text, err);
	return rc < 0 ? rc : count_bytes(answer, text->size, err);
}

/* Frees each query's text as soon as it is copied. */
static int join_texts(struct answer *answer, struct buffer *out, struct error *err)
{
	if (answer->count == 1 && !out->data) {
		*out = answer->printed[0].text;
		answer->printed[0].text = (struct buffer){0};
		return 0;
	}
	buffer_reserve(out, answer->bytes);
	for (size_t i = 0; i < answer->count; i++) {
		buffer_add_span(out, buffer_span(&answer->printed[i].text));
		buffer_finish(&answer->printed[i].text);
	}
	return buffer_check(out, err);
}

int answer_requests(struct collection *collection, const struct request *requests,
		    size_t query_count, const struct cancel *cancel, struct buffer *out,
		    struct error *err)
{
	CLEANUP(answer_finish)
	struct answer answer = {.queries = calloc(query_count + 1, sizeof(*answer.queries)),
				.printed = calloc(query_count + 1, sizeof(*answer.printed)),
				.numbers = calloc(query_count + 1, sizeof(*answer.numbers)),
				.count = query_count};
	struct hit_sink sink = {print_hits, forget_hits, &answer};
	size_t number = 0;
	size_t searches = 0;

	if (!answer.queries || !answer.printed || !answer.numbers)
		return error_nomem(err);
	for (const struct request *request = requests; number < query_count; request++) {
		if (request->is_count || request->distinct.data) {
			if (print_figures(&answer, collection, request, number++, cancel, err) < 0)
				return error_result(err);
			continue;
		}
		for (size_t i = 0; i < request->count; i++, number++) {
			answer.numbers[searches] = number;
			answer.queries[searches++] = request_query(request, i);
			answer.printed[number].format = request->format;
		}
	}

	int rc = records_search(collection, answer.queries, searches, &sink, cancel, err);
	return rc < 0 ? rc : join_texts(&answer, out, err);
}
