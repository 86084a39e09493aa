/* Answering one subject of a request. */
#pragma once

#include "store/format/request.h"
#include "store/local/cache/view.h"
#include "store/local/state/state.h"

/* No answer is larger, so that a request cannot exhaust the daemon. */
#define ANSWER_BYTES_MAX ((size_t)256 << 20)

struct record_row;

struct question {
	const struct request *request;
	const float *vector; /* NULL for `like` and for a listing */
	size_t dimension;
	struct span text; /* the words, or the id for `like` */
	size_t number;	  /* within the batch */
	uint64_t place;	  /* in the index, or 0 */
};

/*
 * Appends the answer. `answered` counts the bytes of the whole batch, against the limit. `view` is
 * {0} or as an earlier question left it, and the caller finishes it.
 */
int search_answer(struct view *view, struct collection *collection, const struct question *question,
		  const struct cancel *cancel, _Atomic size_t *answered, struct buffer *out,
		  struct error *err);

/* Sets the place of each question that has a vector, as hnsw_locate does. */
int search_locate(struct collection *collection, struct question *questions, size_t count,
		  const struct cancel *cancel, struct error *err);

/* Ends a batch, whose `answered` then no longer counts against others. */
void search_forget(struct collection *collection, size_t answered);

/* Checks that a vector fits the settings. */
int search_check_dimension(const struct settings *settings, size_t dimension, struct error *err);
/* Finds the record that `like` names. ENOENT if there is none. */
int search_find_like(struct db *db, uint64_t collection, struct span id, struct record_row *out,
		     struct error *err);
