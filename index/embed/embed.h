/* Turning text into vectors. Every call is thread-safe, and all text is valid UTF-8. */
#pragma once

#include "index/embed/embeddings.h"

#define EMBEDDER_DEFAULT "all-MiniLM-L6-v2"
/* The same model with 8-bit weights. It is quicker, and its vectors are close to the default's. */
#define EMBEDDER_INT8 EMBEDDER_DEFAULT "-int8"

struct embedders; /* the embedders that a mount knows by name */
struct embedder;

/* Reads and checks the `embedders=` file, if not NULL. Loads no model and contacts nothing. */
int embedders_create(const char *file, struct embedders **out, struct error *err);
void embedders_destroy(struct embedders *set);
/* Whether the file gives the name a folder or a server. */
bool embedders_file_defines(struct embedders *set, const char *name);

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

/* What is put before each text of a role, which may be "". */
const char *embedder_prefix(const struct embedder *embedder, enum text_role role);
/* Whether the mount says that vectors need not be compared with this embedder's. */
bool embedder_trusts_vectors(const struct embedder *embedder);

/*
 * Embeds the texts, in batches of its own choosing. EIO if the embedder fails. The caller frees
 * out->values after a failure too: the first out->done vectors are then sound, and the failure is
 * that of the next text. All values are finite.
 */
int embedder_embed(struct embedder *embedder, const struct embed_request *request,
		   struct embeddings *out, struct error *err);

/*
 * The same in short, for documents, and all or nothing. The caller frees *vectors, which holds
 * count x *dimension values.
 */
int embedder_run(struct embedder *embedder, const struct span *texts, size_t count,
		 const struct cancel *cancel, float **vectors, size_t *dimension,
		 struct error *err);
