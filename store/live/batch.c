/* The requests written to `query`: checked as they come, and answered together. */
#include "index/base/parallel.h"
#include "store/core/embedding.h"
#include "store/forms/framer.h"
#include "store/forms/limits.h"
#include "store/forms/name.h"
#include "store/live.h"
#include "store/search/search.h"

#include <stdlib.h>

/* Tiny requests take far more room parsed than written. */
#define BATCH_MEMORY_MAX (4 * LIMIT_FILE)
#define QUESTIONS_PER_SHARE 16

struct batch {
	struct collection *collection;
	struct framer *framer;
	struct buffer requests; /* struct request */
	size_t questions;
	bool wants_plain_format;
	size_t written, memory;
	struct error failure;
};

/* One call of batch_answer. Threads take its questions a share at a time. */
struct round {
	struct collection *collection;
	const struct cancel *cancel;
	struct question *questions;
	size_t count;
	float *embedded;
	struct buffer *answers; /* one a share */
	_Atomic size_t next_share, answered;
	atomic_bool failed;
	struct error err;
};

static size_t share_count(const struct round *round)
{
	return (round->count + QUESTIONS_PER_SHARE - 1) / QUESTIONS_PER_SHARE;
}

static void round_finish(struct round *round)
{
	for (size_t i = 0; round->answers && i < share_count(round); i++)
		buffer_finish(&round->answers[i]);
	search_forget(round->collection, round->answered);
	free(round->answers);
	free(round->questions);
	free(round->embedded);
}

static void answer_shares(void *context)
{
	struct round *round = context;
	struct error err;

	for (size_t share; !round->failed && (share = round->next_share++) < share_count(round);) {
		size_t first = share * QUESTIONS_PER_SHARE;
		int rc = 0;

		for (size_t i = first;
		     rc == 0 && i < first + QUESTIONS_PER_SHARE && i < round->count; i++)
			if (i == 0 || (rc = cancel_check(round->cancel, &err)) == 0)
				rc = search_answer(round->collection, &round->questions[i],
						   round->cancel, &round->answered,
						   &round->answers[share], &err);
		if (rc < 0 && !atomic_exchange(&round->failed, true))
			round->err = err;
	}
}

/* Embeds the texts of all the questions at once. */
static int embed_questions(struct round *round, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer texts = {0};
	struct embedder *embedder;
	size_t dimension;
	char name[EMBEDDER_NAME_SIZE];

	for (size_t i = 0; i < round->count; i++)
		if (round->questions[i].request->subject == SUBJECT_TEXT)
			buffer_add(&texts, &round->questions[i].text, sizeof(struct span));
	if (texts.size == 0 || texts.failed)
		return buffer_check(&texts, err);

	int rc = collection_embedder(round->collection, false, name, &embedder, err);
	if (rc < 0 || (rc = embedder_run(embedder, (const struct span *)texts.data,
					 texts.size / sizeof(struct span), round->cancel,
					 &round->embedded, &dimension, err)) < 0)
		return rc;

	const float *vector = round->embedded;
	for (struct question *next = round->questions; next < round->questions + round->count;
	     next++) {
		if (next->request->subject == SUBJECT_TEXT) {
			next->vector = vector;
			next->dimension = dimension;
			vector += dimension;
		}
	}
	return 0;
}

static void list_questions(struct round *round, const struct request *requests)
{
	size_t number = 0;

	for (const struct request *request = requests; number < round->count; request++) {
		for (size_t i = 0; i < request->count; i++, number++) {
			struct question *question = &round->questions[number];

			*question = (struct question){.request = request, .number = number};
			if (request->subject == SUBJECT_VECTOR) {
				question->vector = request->vectors + i * request->dimension;
				question->dimension = request->dimension;
			} else if (request->subject != SUBJECT_NONE) {
				question->text = buffer_span(&request->texts[i]);
			}
		}
	}
}

/* `count` is that of the subjects of all the requests. */
static int answer(struct collection *collection, const struct request *requests, size_t count,
		  const struct cancel *cancel, struct buffer *out, struct error *err)
{
	CLEANUP(round_finish)
	struct round round = {.collection = collection, .cancel = cancel, .count = count};

	round.questions = calloc(count + 1, sizeof(*round.questions));
	round.answers = calloc(share_count(&round) + 1, sizeof(*round.answers));
	if (!round.questions || !round.answers)
		return error_nomem(err);
	list_questions(&round, requests);

	int rc = embed_questions(&round, err);
	if (rc < 0)
		return rc;
	parallel_run(share_count(&round), answer_shares, &round);
	if (round.failed) {
		*err = round.err;
		return error_result(err);
	}
	if (!out->data && share_count(&round) == 1) {
		*out = round.answers[0];
		round.answers[0] = (struct buffer){0};
	}
	buffer_reserve(out, out->size == round.answered ? 0 : round.answered);
	for (size_t i = 0; i < share_count(&round); i++) {
		buffer_add_span(out, buffer_span(&round.answers[i]));
		buffer_finish(&round.answers[i]);
	}
	return buffer_check(out, err);
}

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
	return answer(batch->collection, (const struct request *)batch->requests.data,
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
	return rc < 0 ? rc : answer(collection, &request, 1, cancel, out, err);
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
