/*
 * The table of every name that is not a record: directories, a collection's own entries, scratch
 * files and folders. Within a collection, `parent` is the collection and `name` is the whole path
 * in its area. The values of enum kind and enum area are part of the format.
 */
#pragma once

#include "store/files.h"
#include "store/local/sql/attrs.h"

#define SETTINGS_NAME "config.json"
#define RECORDS_NAME "records"
/* Set in the inode number of a folder that was never made, and comes from its path. */
#define INO_DERIVED ((uint64_t)1 << (STORE_INO_BITS - 1))

struct address {
	uint64_t parent;
	enum area area; /* AREA_HOME above collections */
	struct span name;
};

struct entry {
	enum kind kind;
	uint64_t parent;
	enum area area;
	struct attrs attrs;
};

/* Each returns 1 if there is one, and 0 if not. A row that fails its checksum is EIO. */
int entry_find(struct db *db, struct address address, struct entry *out, struct error *err);
/* `name`, if not NULL, is set to the entry's. */
int entry_get(struct db *db, uint64_t ino, struct entry *out, struct buffer *name,
	      struct error *err);
/* The first entry of the area whose name sorts after the one in `after`. */
int entry_next(struct db *db, struct address after, struct entry *out, struct buffer *name,
	       struct error *err);
/* Sets `name` to the last of the area that starts with the one in `prefix`, and is longer. */
int entry_last_name(struct db *db, struct address prefix, struct buffer *name, struct error *err);
/* The first of all entries whose inode number is above `after`. */
int entry_after_ino(struct db *db, uint64_t after, struct entry *out, struct buffer *name,
		    struct error *err);

/* Appends the content to `data` and sets `metadata`; either may be NULL. */
int entry_read(struct db *db, uint64_t ino, struct buffer *data, struct buffer *metadata,
	       struct error *err);

/* Replaces any entry with that address or inode number. */
int entry_put(struct db *db, struct address address, enum kind kind, const struct attrs *attrs,
	      struct span data, struct span metadata, struct error *err);
int entry_save_attrs(struct db *db, const struct attrs *attrs, struct error *err);
int entry_save_metadata(struct db *db, uint64_t ino, struct span metadata, struct error *err);
/* Gives it another address and the inode number `new_ino`, and replaces any entry that is there. */
int entry_move(struct db *db, uint64_t ino, struct address to, uint64_t new_ino, struct error *err);
int entry_delete(struct db *db, uint64_t ino, struct error *err);
/* Moves the time of a directory whose names have changed. */
int entry_touch(struct db *db, const struct entry *directory, struct error *err);
