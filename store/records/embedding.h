/* Which embedder a collection uses. records.h has the rest of embedding. */
#pragma once

#include "index/embed/embed.h"
#include "store/records.h"

/*
 * The collection's embedder and its name. With `for_write`, a collection that has neither an
 * embedder nor a vector gets the store's default. Otherwise ENODATA.
 */
int collection_embedder(struct collection *collection, bool for_write,
			char name[EMBEDDER_NAME_SIZE], struct embedder **out, struct error *err);
/* As embedder_embed, on the collection's behalf: its `errors` tells of each long wait. */
int collection_embed(struct collection *collection, struct embedder *embedder,
		     struct embed_request request, struct embeddings *out, struct error *err);

/* An embedder that a collection is about to take. */
struct embedder_choice {
	struct embedder *embedder;
	char name[EMBEDDER_NAME_SIZE];
	size_t dimension; /* 0 until it has embedded something */
};

int embedder_choose(struct collection *collection, const char *name, struct embedder_choice *out,
		    struct error *err);
/* As records_prepare, for drafts without vectors. It reuses none that the collection has. */
int drafts_embed_with(struct collection *collection, struct embedder_choice *choice,
		      struct draft *drafts, size_t count, const struct cancel *cancel,
		      struct error *err);

/* The text that one of a record's vectors stands for. */
struct span record_passage_text(const struct record *record, size_t part);
