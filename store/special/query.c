/* The requests written to `query`: checked as they come, and kept until the first read. */
#include "store/format/json/limits.h"
#include "store/special.h"
#include "store/special/answer.h"
#include "store/special/parse_ahead.h"

#include <stdlib.h>
#include <sys/param.h>

/* Tiny requests take far more room parsed than written. */
#define BATCH_MEMORY_MAX (4 * LIMIT_FILE)

struct batch {
	struct collection *collection;
	struct framer *framer;
	struct buffer requests; /* struct request */
	size_t query_count;
	bool wants_plain_format;
	size_t written, memory;
	struct error failure;
};

int batch_create(struct collection *collection, struct batch **out, struct error *err)
{
	struct batch *batch = calloc(1, sizeof(*batch));

	if (!batch)
		return error_nomem(err);

	int rc = framer_create(FRAME_REQUESTS, &batch->framer, err);
	if (rc < 0) {
		free(batch);
		return rc;
	}
	batch->collection = collection_retain(collection);
	*out = batch;
	return 0;
}

static void drop_requests(struct batch *batch)
{
	struct request *requests = (struct request *)batch->requests.data;

	for (size_t i = 0; i < batch->requests.size / sizeof(*requests); i++)
		request_finish(&requests[i]);
	buffer_finish(&batch->requests);
	batch->memory = 0;
}

void batch_destroy(struct batch *batch)
{
	if (!batch)
		return;
	drop_requests(batch);
	framer_destroy(batch->framer);
	collection_release(batch->collection);
	free(batch);
}

/* What can be known to be wrong without searching, so that the write fails and a shell hears. */
static int check_subjects(struct collection *collection, const struct request *request,
			  struct error *err)
{
	/* A request's vectors all have one size, and its texts one embedder. */
	size_t count = request->subject == SUBJECT_LIKE ? request->count : MIN(request->count, 1);
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < count; i++) {
		struct query query = request_query(request, i);

		rc = records_check_query(collection, &query, err);
	}
	return rc;
}

static int take_request(struct batch *batch, struct framed *value, struct error *err)
{
	CLEANUP(request_finish) struct request request = value->request;
	int rc = value->parsed ? 0 : request_parse(value->text, &request, err);

	if (rc >= 0)
		rc = check_subjects(batch->collection, &request, err);
	if (rc < 0)
		return rc;
	batch->query_count += request.count;
	batch->wants_plain_format |= request.format != FORMAT_JSONL;
	if (batch->query_count > 1 && batch->wants_plain_format)
		return error_set(
			err, EINVAL,
			"the formats \"tsv\", \"ids\" and \"grep\" cannot tell a batch's answers apart; use \"jsonl\", or one request at a time");

	size_t per_subject = answer_memory_per_query() + sizeof(struct buffer) +
			     request.dimension * sizeof(float);
	batch->memory += 2 * sizeof(request) + request.count * per_subject +
			 (request.texts ? value->text.size : 0) + request.ids.spans.capacity +
			 request.ids.text.bytes + request.order_by.capacity +
			 request.distinct.capacity + request.group_by.capacity +
			 (request.filter ? filter_memory(request.filter) : 0);
	if (batch->memory > BATCH_MEMORY_MAX)
		return error_set(err, EFBIG,
				 "the batch has too many requests; send fewer at a time");
	buffer_add(&batch->requests, &request, sizeof(request));
	if (batch->requests.failed)
		return error_nomem(err);
	request = (struct request){0};
	return 0;
}

void batch_abandon(struct batch *batch, const struct error *cause)
{
	batch->failure = *cause;
	drop_requests(batch);
}

static int fail(struct batch *batch, size_t line, struct error *err)
{
	if (line > 1)
		error_prepend(err, "line %zu: ", line);
	batch_abandon(batch, err);
	return error_result(err);
}

static int repeat_failure(const struct batch *batch, struct error *err)
{
	*err = batch->failure;
	return error_result(err);
}

static int take_all(struct batch *batch, struct read_ahead *ahead, struct error *err)
{
	int rc = 0;

	for (struct framed *value = ahead->values; value < ahead->values + ahead->count; value++) {
		if (rc < 0)
			request_finish(&value->request);
		else if (take_request(batch, value, err) < 0)
			rc = fail(batch, value->line, err);
	}
	return rc;
}

int batch_write(struct batch *batch, struct span piece, struct error *err)
{
	struct error unframed;
	struct read_ahead ahead;
	int more;

	if (batch->failure.code)
		return repeat_failure(batch, err);
	batch->written += piece.size;
	if (batch->written > LIMIT_FILE) {
		error_fill(err, EFBIG, "the batch is over 64 MiB; send fewer requests at a time");
		return fail(batch, framer_line(batch->framer), err);
	}
	framer_feed(batch->framer, piece);
	do {
		more = read_ahead_fill(&ahead, batch->framer, piece, &unframed);
		if (take_all(batch, &ahead, err) < 0)
			return error_result(err);
	} while (more > 0);
	if (more == 0)
		return 0;
	*err = unframed;
	return fail(batch, framer_line(batch->framer), err);
}

int batch_end(struct batch *batch, struct error *err)
{
	struct framed value = {.line = framer_line(batch->framer)};

	if (batch->failure.code)
		return repeat_failure(batch, err);

	int rc = framer_end(batch->framer, &value.text, err);
	if (rc <= 0)
		return rc;
	return take_request(batch, &value, err) < 0 ? fail(batch, value.line, err) : 0;
}

int batch_answer(struct batch *batch, const struct cancel *cancel, struct buffer *out,
		 struct error *err)
{
	int rc = batch_end(batch, err);

	if (rc < 0)
		return rc;
	return answer_requests(batch->collection, (const struct request *)batch->requests.data,
			       batch->query_count, cancel, out, err);
}

size_t batch_memory(const struct batch *batch)
{
	return sizeof(*batch) + batch->memory + framer_memory(batch->framer);
}
