/* A collection's settings, and their form as config.json. */
#pragma once

#include "index/base/json_tree.h"
#include "index/codes/distance.h"

#define EMBEDDER_NAME_SIZE 256 /* with its NUL */
#define MAX_NEIGHBORS_MAX 256
#define EF_CONSTRUCTION_MAX 4096
#define CODE_BITS_DEFAULT 8

/* The embedding function that a client of Chroma's API chose for a collection. */
enum client_function {
	CLIENT_FUNCTION_UNSET,
	CLIENT_FUNCTION_DEFAULT, /* Chroma's, which is all-MiniLM-L6-v2 */
	CLIENT_FUNCTION_OTHER,	 /* or none: the client makes the vectors in its own way */
};

/* From the member `embedding_function` of a client's configuration, which may be NULL. */
enum client_function client_function_of(const json_t *function);

/* Owns `metadata` and `chroma`. */
struct settings {
	enum space space;
	size_t dimension;		   /* 0 until it is known */
	char embedder[EMBEDDER_NAME_SIZE]; /* empty for none */
	struct buffer metadata;		   /* as a record's */
	size_t max_neighbors, ef_construction, ef_search;
	size_t code_bits; /* 0 until it is set */
	int64_t keep_entries, keep_seconds;
	const char *language; /* of keywords, from language_find; NULL until it is set */
	struct buffer
		chroma; /* a JSON object from a client of Chroma's API; absent until it is set */
	enum client_function client_function; /* what `chroma` says */
};

/* The defaults. */
void settings_init(struct settings *settings);
void settings_finish(struct settings *settings);
/* Fills `copy`, which the caller finishes. False if memory is short. */
bool settings_copy(struct settings *copy, const struct settings *settings);
/* The one that is set, or else the default. */
const char *settings_language(const struct settings *settings);

/*
 * Changes the members that `json`, one whole value, gives. It checks each by itself, not against
 * the records. After a failure the settings are only good for settings_finish.
 */
int settings_apply(struct settings *settings, struct span json, struct error *err);
/*
 * Completes and checks `settings`, which are to replace `old` in a collection that has this many
 * records and vectors. What those depend on cannot change.
 */
int settings_check_change(struct settings *settings, const struct settings *old, uint64_t records,
			  uint64_t vectors, bool may_change_embedder, struct error *err);
/* Appends the canonical form and a line break. */
void settings_render(const struct settings *settings, struct buffer *out);
/* As config.json has it. */
const char *settings_space_name(enum space space);
