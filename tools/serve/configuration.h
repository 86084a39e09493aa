/*
 * Chroma's configuration of a collection, kept in its config.json. What vecfs has a setting for
 * goes there, so the mount and clients see one value. The rest is in the member `chroma`:
 *
 *   embedding_function  as the client gave it, or null
 *   hnsw                parameters that vecfs lacks, and values outside the range that it takes
 *   schema              as the client gave it
 *   name                the collection's, if that is too long for a directory
 *
 * A json_t that a function returns is new, and NULL if memory is short.
 */
#pragma once

#include "store/chroma_function.h"
#include "tools/serve/routes.h"

/* Loads the config.json of the collection with this inode number. */
int configuration_load(struct api_call *call, uint64_t ino, struct json_tree *config);

/* Fills `changes`, an empty object, with the settings of a new collection. The rest may be NULL. */
int configuration_create(struct api_call *call, json_t *configuration, json_t *schema,
			 json_t *metadata, json_t *changes);
/* Adds what `new_configuration` asks for to `changes`, which has a copy of the `chroma` member. */
int configuration_update(struct api_call *call, json_t *new_configuration, json_t *changes);

/* The space, and each parameter of the graph under Chroma's name for it. */
json_t *configuration_get_hnsw(const json_t *config);
