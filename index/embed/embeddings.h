/* What an embedder is asked for, and the vectors that it makes. */
#pragma once

#include "index/base/bytes.h"

/* How the message about a wait starts. */
#define EMBEDDER_WAIT_START "waiting "

/* Some models are trained with one prefix before documents and another before queries. */
enum text_role {
	TEXT_DOCUMENT,
	TEXT_QUERY,
	TEXT_ROLES,
};

struct embed_request {
	const struct span *texts;
	size_t count; /* 1 or more */
	enum text_role role;
	/* All that follows is optional. */
	const struct cancel *cancel;
	/* Vectors that a failed request was given serve only later requests of the same owner. */
	uint64_t owner;
	/* The same texts will be asked for again, so a server's vectors are kept until then. */
	bool is_preview;
	/* Is told, in a sentence, of each long wait for a server before it begins. */
	void (*on_wait)(void *context, const char *message);
	void *context;
};

/* Starts with only `count` set. Whoever creates it frees `values`. */
struct embeddings {
	size_t count, dimension;
	float *values;
	size_t done; /* how many, from the first, are finished */
};

/* Allocates `values` on the first call. EIO if a later call gives another dimension. */
int embeddings_prepare(struct embeddings *vectors, size_t dimension, struct error *err);
/* EIO unless every value of the first `count` vectors is finite. */
int embeddings_check_finite(const struct embeddings *vectors, size_t count, struct error *err);
