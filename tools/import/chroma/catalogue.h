/* Chroma's tenants, databases and collections, whichever version described them. */
#pragma once

#include "tools/import/chroma/database.h"

#define CHROMA_UUID_SIZE 37

enum chroma_level {
	CHROMA_LEVEL_TENANT,
	CHROMA_LEVEL_DATABASE,
	CHROMA_LEVEL_COLLECTION,
	CHROMA_LEVEL_COUNT,
};

struct chroma_segment {
	char id[CHROMA_UUID_SIZE];
	int64_t position; /* the last write in the queue that it has saved */
};

enum embedding_function {
	FUNCTION_NOT_RECORDED, /* before Chroma 1.0 */
	FUNCTION_DEFAULT,
	FUNCTION_OTHER,
};

struct chroma_collection {
	char id[CHROMA_UUID_SIZE];
	struct chroma_segment vectors, records;
	int64_t dimension; /* 0 if unknown */
	const char *space;
	json_t *hnsw, *metadata; /* as in config.json */
	enum embedding_function function;
	char function_name[64];
	json_t *for_clients; /* the `chroma` of config.json, which may be empty */
	bool lacks_address;  /* an address in the function's settings was left out of that */
};

/* Gives a row for each tenant, each database and each collection, parents first. */
int chroma_catalogue_list(const struct chroma_database *database, sqlite3_stmt **list,
			  struct error *err);
/* A name in the list's current row. It is absent below the row's own level. */
struct span chroma_catalogue_name(sqlite3_stmt *list, enum chroma_level level);
/* The collection in the list's current row. Finish it after a failure too. */
int chroma_catalogue_describe(const struct chroma_database *database, sqlite3_stmt *list,
			      struct chroma_collection *collection, struct error *err);
void chroma_collection_finish(struct chroma_collection *collection);
