/*
 * A collection's schema, in which a client turns Chroma's indexes on and off. vecfs can filter on
 * anything, so an index that is off only makes the filters that need it fail, as they do in Chroma.
 */
#pragma once

#include "tools/serve/routes.h"

#define DOCUMENT_KEY "#document"

/* For the schema of a new collection; NULL passes. */
int chroma_schema_check(struct api_call *call, json_t *schema);
/* The `config` of its vector index, or NULL. */
json_t *chroma_schema_get_vector_index(const json_t *schema);

/*
 * The whole schema of a collection: Chroma's defaults, under what the client gave, which may be
 * NULL, under the graph and the function that it has now. NULL if memory is short.
 */
json_t *chroma_schema_complete(json_t *given, json_t *hnsw, json_t *function);
/* Adds the metadata keys that the collection's records have, as Chroma does. */
int chroma_schema_add_keys(struct api_call *call, struct collection *collection, json_t *schema);

/* EINVAL if `schema`, as the client gave it, has turned off the index for this key and operand. */
int chroma_schema_check_filter(struct api_call *call, const json_t *schema, const char *key,
			       const json_t *operand);
