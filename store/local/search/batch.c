#include "store/local/search/batch.h"

#include "index/base/parallel.h"
#include "store/local/search/search.h"
#include "store/records/embedding.h"

#include <stdlib.h>

#define QUESTIONS_PER_SHARE 16
/*
 * Sorting pays when the index outgrows the cache, and the searches read its rows many times over.
 */
#define SORT_FROM_VECTORS 4096
#define SORT_VECTORS_PER_QUESTION 64

/* Where a question's answer is, in the buffer of its share. */
struct extent {
	size_t share, start, size;
};

/* Threads take the questions a share at a time. */
struct round {
	struct collection *collection;
	const struct cancel *cancel;
	struct question *questions;
	size_t count;
	float *embedded;
	struct buffer *answers; /* one a share */
	struct extent *extents; /* by the questions' numbers */
	int (*task)(struct round *round, size_t share, struct error *err);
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
	free(round->extents);
	free(round->questions);
	free(round->embedded);
}

static size_t share_size(const struct round *round, size_t share)
{
	size_t left = round->count - share * QUESTIONS_PER_SHARE;

	return left < QUESTIONS_PER_SHARE ? left : QUESTIONS_PER_SHARE;
}

static void take_shares(void *context)
{
	struct round *round = context;
	struct error err;

	for (size_t share; !round->failed && (share = round->next_share++) < share_count(round);)
		if (round->task(round, share, &err) < 0 && !atomic_exchange(&round->failed, true))
			round->err = err;
}

static int for_each_share(struct round *round, int (*task)(struct round *, size_t, struct error *),
			  struct error *err)
{
	round->task = task;
	round->next_share = 0;
	parallel_run(share_count(round), take_shares, round);
	if (!round->failed)
		return 0;
	*err = round->err;
	return error_result(err);
}

static int answer_share(struct round *round, size_t share, struct error *err)
{
	const struct question *questions = round->questions + share * QUESTIONS_PER_SHARE;
	struct buffer *out = &round->answers[share];
	CLEANUP(view_finish) struct view view = {0};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < share_size(round, share); i++) {
		size_t start = out->size;

		if (round->count == 1 || (rc = cancel_check(round->cancel, err)) == 0)
			rc = search_answer(&view, round->collection, &questions[i], round->cancel,
					   &round->answered, out, err);
		round->extents[questions[i].number] =
			(struct extent){share, start, out->size - start};
	}
	return rc;
}

static int locate_share(struct round *round, size_t share, struct error *err)
{
	int rc = cancel_check(round->cancel, err);

	return rc < 0 ? rc
		      : search_locate(round->collection,
				      round->questions + share * QUESTIONS_PER_SHARE,
				      share_size(round, share), round->cancel, err);
}

static int compare_places(const void *a, const void *b)
{
	const struct question *first = a, *second = b;

	return (first->place > second->place) - (first->place < second->place);
}

/* Puts questions that lie near each other together, so that each warms the cache for the next. */
static int sort_questions(struct round *round, struct error *err)
{
	if (round->count * SORT_VECTORS_PER_QUESTION < SORT_FROM_VECTORS)
		return 0;

	uint64_t vectors = collection_get_counts(round->collection).vectors;
	if (vectors < SORT_FROM_VECTORS || vectors > round->count * SORT_VECTORS_PER_QUESTION)
		return 0;

	int rc = for_each_share(round, locate_share, err);
	if (rc == 0)
		qsort(round->questions, round->count, sizeof(*round->questions), compare_places);
	return rc;
}

/* Frees each share's buffer as soon as all of it is copied. A single share is never sorted. */
static int join_answers(struct round *round, struct buffer *out, struct error *err)
{
	if (share_count(round) == 1 && !out->data) {
		*out = round->answers[0];
		round->answers[0] = (struct buffer){0};
		return 0;
	}
	buffer_reserve(out, round->answered);
	for (const struct extent *next = round->extents; next < round->extents + round->count;
	     next++) {
		struct buffer *share = &round->answers[next->share];

		if (next->size == 0)
			continue;
		buffer_add(out, share->data + next->start, next->size);
		if ((share->size -= next->size) == 0)
			buffer_finish(share);
	}
	return buffer_check(out, err);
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

int round_answer(struct collection *collection, const struct request *requests, size_t count,
		 const struct cancel *cancel, struct buffer *out, struct error *err)
{
	CLEANUP(round_finish)
	struct round round = {.collection = collection, .cancel = cancel, .count = count};

	round.questions = calloc(count + 1, sizeof(*round.questions));
	round.answers = calloc(share_count(&round) + 1, sizeof(*round.answers));
	round.extents = calloc(count + 1, sizeof(*round.extents));
	if (!round.questions || !round.answers || !round.extents)
		return error_nomem(err);
	list_questions(&round, requests);

	int rc = embed_questions(&round, err);
	if (rc < 0 || (rc = sort_questions(&round, err)) < 0 ||
	    (rc = for_each_share(&round, answer_share, err)) < 0)
		return rc;
	return join_answers(&round, out, err);
}
