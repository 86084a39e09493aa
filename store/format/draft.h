/* A record on its way into a store, and the rules that it must meet there. */
#pragma once

#include "store/format/record.h"
#include "store/format/settings.h"

/* Of the text that one of our embedders made a vector from; all zeros for any other vector. */
struct digest {
	unsigned char bytes[16];
};

/* Starts as {0}. */
struct draft {
	struct record record;
	struct digest *digests;		   /* one a vector, or NULL */
	char embedder[EMBEDDER_NAME_SIZE]; /* of its vectors; empty if they came with it */
	bool was_embedded;		   /* by vecfs, now or when it was first stored */
	uint64_t size;			   /* of its canonical JSON and a line break */
};

void draft_finish(struct draft *draft);
/* Leaves it without vectors, so that it will be embedded. */
void draft_drop_vectors(struct draft *draft);

/* Checks the limits and sets the size. Call it again after any change. */
int draft_measure(struct draft *draft, struct error *err);
/* EINVAL unless a collection with these settings, and this many vectors, can take the draft's. */
int draft_check_fit(const struct draft *draft, const struct settings *settings, uint64_t vectors,
		    struct error *err);
/*
 * For a move from a collection with the embedder `old` to one with `new` and this many vectors.
 * One that has neither takes on the old embedder.
 */
int draft_carry_embedder(struct draft *draft, const char *old, const char *new, uint64_t vectors,
			 struct error *err);

/* Whether the values of their vectors are equal, bit for bit. */
bool record_has_same_vectors(const struct record *a, const struct record *b);
/* Whether their passages' ranges are equal too. */
bool record_has_same_passages(const struct record *a, const struct record *b);
/* Whether their documents, metadata and URIs are equal. */
bool record_has_same_text(const struct record *a, const struct record *b);
/* The same for any records that have the same vectors, and never 0. */
int64_t record_fingerprint(const struct record *record);
