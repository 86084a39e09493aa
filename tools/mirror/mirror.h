/* One run of vecfs mirror: passes over the tree (tree.c), a collection at a time (collection.c). */
#pragma once

#include "tools/mirror/transfer.h"

struct mirror {
	struct side from, to;
	bool follows, overwrites;
	const struct cancel *cancel;
	int64_t started; /* in nanoseconds since 1970 */
	/*
	 * Since when FROM is known to be the store that it is now: the first run that copied any of
	 * the collections that it still has. A new, empty store at the same place has none of them.
	 */
	int64_t same_store_since;
	struct mirror_tally tally;
	uint64_t collections_removed;
	void *standings; /* a tree of search.h */
	json_t *settled; /* FROM's directories, as TO has them too; or NULL */
};

/* Where a collection's copy stands, in this run. */
struct standing {
	const char *below;
	char from_uuid[UUID_TEXT_SIZE], to_uuid[UUID_TEXT_SIZE];
	bool is_in_step; /* as of the next two */
	uint64_t log_position, config_hash;
	double retry_at;
};

/*
 * Brings TO in step. Returns how many collections it could not, of which each has been said, or
 * the failure that stopped it. *may_pass is whether those were all failures of a disk or a server.
 */
int mirror_pass(struct mirror *mirror, bool *may_pass, struct error *err);
void mirror_finish(struct mirror *mirror);

int mirror_collection(struct mirror *mirror, struct standing *standing, struct error *err);
/* For one that FROM lacks. Returns 1 if it was a copy from there, and has been removed. */
int mirror_remove_collection(struct mirror *mirror, const char *below, struct error *err);
