/* The table of every name that is not a record. store/entries.h says what they are. */
#pragma once

#include "store/entries.h"
#include "store/local/sql/attrs.h"

/* Each returns 1 if there is one, and 0 if not. A row that fails its checksum is EIO. */
int entry_find(struct db *db, struct address address, struct entry *out, struct error *err);
/* `name`, if not NULL, is set to the entry's. */
int entry_get(struct db *db, uint64_t ino, struct entry *out, struct buffer *name,
	      struct error *err);
/* As entries_first. `name` may be NULL. */
int entry_first(struct db *db, struct entry_range range, bool from_end, struct entry *out,
		struct buffer *name, struct error *err);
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
