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
	struct query *queries;
	struct printed_query *printed;
	size_t count;
	_Atomic size_t bytes;
};

size_t answer_memory_per_query(void)
{
	return sizeof(struct query) + sizeof(struct printed_query);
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
	struct buffer *text = &answer->printed[query].text;
	size_t counted = text->size;

	if (count && !text->data)
		buffer_reserve(text, count * USUAL_HIT_BYTES);
	for (size_t i = 0; i < count; i++) {
		hit_print(&hits[i], answer->printed[query].format, query, text);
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
	struct buffer *text = &answer->printed[query].text;

	answer->bytes -= text->size;
	bytes_in_progress -= text->size;
	buffer_finish(text);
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
				.count = query_count};
	struct hit_sink sink = {print_hits, forget_hits, &answer};
	size_t number = 0;

	if (!answer.queries || !answer.printed)
		return error_nomem(err);
	for (const struct request *request = requests; number < query_count; request++) {
		for (size_t i = 0; i < request->count; i++, number++) {
			answer.queries[number] = request_query(request, i);
			answer.printed[number].format = request->format;
		}
	}

	int rc = records_search(collection, answer.queries, query_count, &sink, cancel, err);
	return rc < 0 ? rc : join_texts(&answer, out, err);
}
