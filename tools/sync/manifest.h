/*
 * What the last pass knew of a folder and its collection, so that the next need read neither. It is
 * only a cache: one that is missing, damaged or out of date is made again from the collection.
 */
#pragma once

#include "index/base/bytes.h"

#include <sys/stat.h>
#include <uthash.h>

/* Differs whenever a file may have. All zeros is that of no file, and has the file read again. */
struct stamp {
	uint64_t inode, size;
	int64_t modified, changed; /* in nanoseconds */
};

/* Who made the collection's record of this id. */
enum owner {
	OWNER_NONE, /* there is no record: the file is binary, or was skipped */
	OWNER_SYNC,
	OWNER_OTHER,
};

struct manifest_entry {
	struct stamp stamp;
	uint64_t digest; /* of the record, for OWNER_SYNC */
	enum owner owner;
	char *skip_reason; /* or NULL */

	/* These are for one pass, and are not saved. */
	bool is_seen;	   /* its file is there */
	bool is_withdrawn; /* its file is there, but is to have no record */

	UT_hash_handle hh;
	char id[];
};

/* Starts as {0}. */
struct manifest {
	uint64_t settings; /* a hash of all else that the entries depend on */
	/* A hash of the collection's uuid and of its last log entry when they were true of it. */
	uint64_t version;
	struct manifest_entry *entries;
};

struct stamp stamp_of(const struct stat *st);

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *id);
/* Finds an entry, or adds an empty one. NULL without memory. */
struct manifest_entry *manifest_add(struct manifest *manifest, const char *id);
void manifest_remove(struct manifest *manifest, struct manifest_entry *entry);

/* Fills an empty manifest. Bytes that are damaged, or of another version, leave it empty. */
int manifest_decode(struct manifest *manifest, struct span bytes, struct error *err);
void manifest_encode(const struct manifest *manifest, struct buffer *out);
void manifest_finish(struct manifest *manifest);
