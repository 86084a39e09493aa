/* The requests written to `query`: checked as they come, and kept until the first read. */
#include "store/core/embedding.h"
#include "store/forms/framer.h"
#include "store/forms/limits.h"
#include "store/forms/name.h"
#include "store/live.h"
#include "store/live/round.h"
#include "store/search/search.h"

#include <stdlib.h>

/* Tiny requests take far more room parsed than written. */
#define BATCH_MEMORY_MAX (4 * LIMIT_FILE)

struct batch {
	struct collection *collection;
	struct framer *framer;
	struct buffer requests; /* struct request */
	size_t questions;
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

static int check_likes(struct collection *collection, const struct request *request,
		       struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	struct stored stored;
	int rc = collection_read(collection, &reader, err);

	for (size_t i = 0; rc == 0 && i < request->count; i++)
		rc = search_find_like(reader.db, collection->ino, buffer_span(&request->texts[i]),
				      &stored, err);
	return rc;
}

/* What can be known to be wrong without searching, so that the write fails and a shell hears. */
static int check_subjects(struct collection *collection, const struct request *request,
			  struct error *err)
{
	struct embedder *embedder;
	char name[EMBEDDER_NAME_SIZE];
	int rc = collection_check_present(collection, err);

	if (rc < 0 || request->subject == SUBJECT_NONE)
		return rc;
	if (request->subject == SUBJECT_LIKE)
		return check_likes(collection, request, err);
	if (request->subject == SUBJECT_TEXT)
		return collection_embedder(collection, false, name, &embedder, err);
	pthread_rwlock_rdlock(&collection->lock);
	rc = search_check_dimension(&collection->settings, request->dimension, err);
	pthread_rwlock_unlock(&collection->lock);
	return rc;
}

static int take_request(struct batch *batch, struct span value, struct error *err)
{
	CLEANUP(request_finish) struct request request = {0};
	int rc = request_parse(value, &request, err);

	if (rc < 0 || (rc = check_subjects(batch->collection, &request, err)) < 0)
		return rc;
	batch->questions += request.count;
	batch->wants_plain_format |= request.format != FORMAT_JSONL;
	if (batch->questions > 1 && batch->wants_plain_format)
		return error_set(
			err, EINVAL,
			"the formats \"tsv\" and \"ids\" cannot tell a batch's answers apart; use \"jsonl\", or one request at a time");

	size_t per_subject =
		sizeof(struct question) + sizeof(struct buffer) + request.dimension * sizeof(float);
	batch->memory += 2 * sizeof(request) + request.count * per_subject +
			 (request.texts ? value.size : 0) +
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

static int fail(struct batch *batch, struct error *err)
{
	if (framer_line(batch->framer) > 1)
		error_prepend(err, "line %zu: ", framer_line(batch->framer));
	batch_abandon(batch, err);
	return error_result(err);
}

static int repeat_failure(const struct batch *batch, struct error *err)
{
	*err = batch->failure;
	return error_result(err);
}

int batch_write(struct batch *batch, struct span piece, struct error *err)
{
	struct span value;
	int rc;

	if (batch->failure.code)
		return repeat_failure(batch, err);
	if ((batch->written += piece.size) > LIMIT_FILE) {
		error_fill(err, EFBIG, "the batch is over 64 MiB; send fewer requests at a time");
		return fail(batch, err);
	}
	framer_feed(batch->framer, piece);
	while ((rc = framer_next(batch->framer, &value, err)) > 0 &&
	       (rc = take_request(batch, value, err)) == 0)
		;
	return rc < 0 ? fail(batch, err) : 0;
}

int batch_end(struct batch *batch, struct error *err)
{
	struct span value;

	if (batch->failure.code)
		return repeat_failure(batch, err);

	int rc = framer_end(batch->framer, &value, err);
	if (rc <= 0)
		return rc;
	return take_request(batch, value, err) < 0 ? fail(batch, err) : 0;
}

int batch_answer(struct batch *batch, const struct cancel *cancel, struct buffer *out,
		 struct error *err)
{
	int rc = batch_end(batch, err);

	if (rc < 0)
		return rc;
	return round_answer(batch->collection, (const struct request *)batch->requests.data,
			    batch->questions, cancel, out, err);
}

size_t batch_memory(const struct batch *batch)
{
	return sizeof(*batch) + batch->memory + framer_memory(batch->framer);
}

static int answer_in_tsv(struct collection *collection, enum request_subject subject,
			 struct span text, const struct cancel *cancel, struct buffer *out,
			 struct error *err)
{
	CLEANUP(request_finish) struct request request = {0};
	int rc = request_init(&request, subject, text, err);

	request.format = FORMAT_TSV;
	return rc < 0 ? rc : round_answer(collection, &request, 1, cancel, out, err);
}

int query_words(struct collection *collection, const char *words, const struct cancel *cancel,
		struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	int rc = name_check(span_of(words), err);

	if (rc < 0)
		return rc;
	/* %2F is the way to ask with a slash; words that are no escaped name stand as they are. */
	if (name_is_shortened(words) || name_to_id(words, &text, err) < 0)
		buffer_set(&text, span_of(words));
	if (text.failed)
		return error_nomem(err);
	return answer_in_tsv(collection, SUBJECT_TEXT, buffer_span(&text), cancel, out, err);
}

int query_similar(struct collection *collection, const char *name, const struct cancel *cancel,
		  struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer id = {0};
	struct reader reader = {0};
	struct stored stored;
	int rc = collection_read(collection, &reader, err);

	if (rc == 0 && name[0] != '.')
		rc = record_find_name(reader.db, collection->ino, name, &stored, &id, err);
	reader_finish(&reader);
	if (rc <= 0)
		return rc < 0 ? rc : error_set(err, ENOENT, "there is no such record");
	return answer_in_tsv(collection, SUBJECT_LIKE, buffer_span(&id), cancel, out, err);
}
