/*
 * FROM or TO, and the directories at and below it. `below` is always a path from there: empty, or
 * with a leading slash. All is reached from a descriptor of the mount, so a mount that goes away
 * gives errors, and is never taken for the empty folder under it.
 */
#pragma once

#include "index/base/json_tree.h"

#include <sys/types.h>

#define COLLECTION_DEPTH 3
#define UUID_TEXT_SIZE 64

struct side {
	int root;	     /* the top of the mount; starts as -1 */
	struct buffer path;  /* canonical */
	size_t mount_size;   /* how much of the path is the mount point */
	struct buffer store; /* its folder or address, or else the mount point */
	int depth;	     /* 0 for a whole store or snapshot, up to COLLECTION_DEPTH */
	bool is_direct;	     /* not through sshfs or the like */
	/* Of its capabilities. They are known once any stats.json has been read. */
	bool has_attributes, has_exact_values, has_log;
};

/* The end of the path may be missing. The caller finishes `side`, after a failure too. */
int side_init(struct side *side, const char *path, struct error *err);
void side_finish(struct side *side);
/* The same for any mount of this store, and for any of its snapshots. */
uint64_t side_hash_place(const struct side *side, const char *below);

/* Returns a descriptor of the directory. */
int side_open(const struct side *side, const char *below, struct error *err);
/* Makes it with this mode if it is missing, and any above it with the usual one. */
int side_make(const struct side *side, const char *below, mode_t mode, struct error *err);
int side_remove_empty(const struct side *side, const char *below, struct error *err);
int side_rename(const struct side *side, const char *below, const char *new_below,
		struct error *err);
/*
 * Adds the `below` of each directory to `tree`, an object, with its depth as the value. Parents
 * come before their children. It fails unless all could be listed.
 */
int side_list(const struct side *side, json_t *tree, struct error *err);

/* A collection, as it was when it was opened. Starts as {.fd = -1}. */
struct open_collection {
	const struct side *side;
	int fd;
	struct buffer path; /* for messages */
	char uuid[UUID_TEXT_SIZE];
	uint64_t records, log_first, log_last;
	struct buffer config;
};

int side_open_collection(struct side *side, const char *below, struct open_collection *out,
			 struct error *err);
void open_collection_finish(struct open_collection *collection);
/* Fails if it has been removed or cannot be reached. Otherwise gives its count now. */
int open_collection_recount(const struct open_collection *collection, uint64_t *records,
			    struct error *err);
/* Sets `out` to the whole of a file in a mount. */
int read_file_at(int directory, const char *name, struct buffer *out, struct error *err);
