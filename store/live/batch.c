/* The requests written to `query`: checked as they come, and kept until the first read. */
#include "index/base/parallel.h"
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
#define LOT_VALUES 256
#define BYTES_PER_THREAD ((size_t)128 << 10)

struct framed {
	struct span text;
	size_t line;
	struct request request;
	bool parsed;
};

/* Values of one write, which threads may parse side by side before they are taken in turn. */
struct lot {
	struct framed values[LOT_VALUES];
	size_t count, bytes;
	_Atomic size_t next;
};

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

static int take_request(struct batch *batch, struct framed *value, struct error *err)
{
	CLEANUP(request_finish) struct request request = value->request;
	int rc = value->parsed ? 0 : request_parse(value->text, &request, err);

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
			 (request.texts ? value->text.size : 0) +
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

/* A value that fails is left unparsed, to fail again in its turn. */
static void parse_ahead(void *context)
{
	struct lot *lot = context;
	struct error ignored;

	for (size_t i; (i = lot->next++) < lot->count;) {
		struct framed *value = &lot->values[i];

		value->parsed = request_parse(value->text, &value->request, &ignored) == 0;
		if (!value->parsed)
			request_finish(&value->request);
	}
}

static int take_lot(struct batch *batch, struct lot *lot, struct error *err)
{
	size_t threads = lot->bytes / BYTES_PER_THREAD;
	int rc = 0;

	if (threads > 1 && lot->count > 1)
		parallel_run(threads, parse_ahead, lot);
	for (struct framed *value = lot->values; value < lot->values + lot->count; value++) {
		if (rc < 0)
			request_finish(&value->request);
		else if (take_request(batch, value, err) < 0)
			rc = fail(batch, value->line, err);
	}
	return rc;
}

/* Returns as framer_next does. A value that is not within the piece ends the lot, since it is a
 * copy. */
static int fill_lot(struct framer *framer, struct span piece, struct lot *lot, struct error *err)
{
	struct span text;
	int rc;

	lot->count = lot->bytes = 0;
	lot->next = 0;
	while ((rc = framer_next(framer, &text, err)) > 0) {
		lot->values[lot->count++] =
			(struct framed){.text = text, .line = framer_line(framer)};
		lot->bytes += text.size;
		if (lot->count == LOT_VALUES ||
		    (uintptr_t)text.data - (uintptr_t)piece.data >= piece.size)
			break;
	}
	return rc;
}

int batch_write(struct batch *batch, struct span piece, struct error *err)
{
	struct error unframed;
	struct lot lot;
	int more;

	if (batch->failure.code)
		return repeat_failure(batch, err);
	if ((batch->written += piece.size) > LIMIT_FILE) {
		error_fill(err, EFBIG, "the batch is over 64 MiB; send fewer requests at a time");
		return fail(batch, framer_line(batch->framer), err);
	}
	framer_feed(batch->framer, piece);
	do {
		more = fill_lot(batch->framer, piece, &lot, &unframed);
		if (take_lot(batch, &lot, err) < 0)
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
