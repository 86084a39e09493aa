/* One reply's worth of a directory, which a kind's `list` fills. */
#pragma once

#include "fs/inode/node_ops.h"

#define READDIR_DOTS 2 /* the offsets that "." and ".." take */

struct reply_row {
	struct node_info entry;
	uint64_t offset;
	size_t name; /* where it starts in the page's names */
	struct node *node;
};

struct readdir_reply {
	uint64_t after;		  /* the cursor of the last name given; 0 to start afresh */
	struct listing **listing; /* for the kind's use; it lasts as long as the handle */
	struct buffer *collected; /* the same, for a kind that gathers its names at the start */

	/* Private. */
	struct call *call;
	struct span provisional_files;
	bool plus, full;
	size_t room;
	struct buffer rows, names;
};

/* `cursor` is as in struct item. Returns false, without adding, once the page is full. */
bool readdir_reply_add(struct readdir_reply *reply, const char *name, uint64_t cursor,
		       const struct node_info *entry);
/* An item_visitor that adds to the page which is its context. */
bool readdir_reply_visit(void *context, const struct item *item);

/* For the dispatcher: adds a name at a raw directory offset. */
bool readdir_reply_add_row(struct readdir_reply *reply, const char *name, uint64_t offset,
			   const struct node_info *entry);
