/* Turning text into vectors. Every call is thread-safe, and all text is valid UTF-8. */
#pragma once

#include "index/base/bytes.h"

#define EMBEDDER_DEFAULT "all-MiniLM-L6-v2"

struct embedders; /* the embedders that a mount knows by name */
struct embedder;

/* Reads and checks the `embedders=` file, if not NULL. Loads no model and contacts nothing. */
int embedders_create(const char *file, struct embedders **out, struct error *err);
void embedders_destroy(struct embedders *set);

/*
 * *out belongs to the set. Loads a model on first use. ENODATA, with advice, if the name is unknown
 * or its model or runtime is missing; a later call looks again.
 */
int embedders_find(struct embedders *set, const char *name, struct embedder **out,
		   struct error *err);

/*
 * Splits text into passages that fit the model and together cover it, in order. A text that fits
 * is one passage from 0 to its size, and an empty text has none. The caller frees *out.
 */
int embedder_split(struct embedder *embedder, struct span text, struct range **out, size_t *count,
		   struct error *err);

/*
 * Embeds `count` texts, 1 or more, in batches of its own choosing. The caller frees *vectors,
 * which holds count x *dimension finite values. EIO if the embedder fails.
 */
int embedder_run(struct embedder *embedder, const struct span *texts, size_t count,
		 const struct cancel *cancel, float **vectors, size_t *dimension,
		 struct error *err);
