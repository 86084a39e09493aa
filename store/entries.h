/*
 * The catalogue: everything in a store that has a name and is not a record. Tenants, databases and
 * collections are entries, and so are the settings and the other files kept beside a collection's
 * records. They are changed by the batches of records.h. The rules of store.h apply.
 */
#pragma once

#include "store/store.h"

#define SETTINGS_NAME "config.json"
#define RECORDS_NAME "records"
#define LINK_TARGET_FORMAT ".live/%s" /* of a link, from its name */
/* Set in the inode number of a folder that was never made, and comes from its path. */
#define INO_DERIVED ((uint64_t)1 << (STORE_INO_BITS - 1))

/* The values are part of the format. */
enum area {
	AREA_HOME,	/* the collection's directory: config.json, records, links, scratch files */
	AREA_RECORDS,	/* records/ */
	AREA_DOCUMENTS, /* documents/ */
};

/* Within a collection, `parent` is the collection and `name` is the whole path in its area. */
struct address {
	uint64_t parent;
	enum area area; /* AREA_HOME above collections */
	struct span name;
	uint64_t ino; /* if not 0, this alone names the entry */
};

struct entry {
	enum kind kind;
	uint64_t parent;
	enum area area;
	struct attrs attrs;
};

/* Where to put the parts of an entry that have no fixed size. Each may be NULL. */
struct entry_parts {
	struct buffer *name, *metadata; /* these are set */
	struct buffer *data;		/* this is appended to */
};

/* Each returns 1 if there is one, and 0 if not. */
int entries_get(struct store *store, struct address address, struct entry_parts parts,
		struct entry *out, struct error *err);

/* Entries of one parent and area, in the order of their names. */
struct entry_range {
	struct address after; /* the name itself is left out */
	struct span prefix;   /* of their names; may be absent */
};

/* The first entry of the range or, if `from_end`, the last. */
int entries_first(struct store *store, struct entry_range range, bool from_end, struct entry *out,
		  struct buffer *name, struct error *err);
/*
 * Moves `name` on to the next directory in the root, a tenant or a database. It starts as {0}.
 * Returns 1, or 0 after the last.
 */
int entries_next(struct store *store, uint64_t parent, struct entry *out, struct buffer *name,
		 struct error *err);
