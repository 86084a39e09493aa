/* The entries of .live/: the table in live.c lists them, and these help to define one. */
#pragma once

#include "fs/inode/handle.h"
#include "fs/links.h"

/* Whether users may make and remove a link of this name, or have a scratch file there instead. */
bool live_link_is_optional(const char *name);
/* Appends the `readme_lines` of each entry that has any. */
void live_add_readme_lines(struct buffer *out);

/* Who may use a generated file or directory, and how. */
enum live_access {
	LIVE_READ,   /* a file that readers of records/ may read */
	LIVE_SEARCH, /* a directory that they may read and search */
	LIVE_ASK,    /* a file that they may also write, which changes nothing */
	LIVE_CHANGE, /* a file that only writers of the collection may write */
};

/* Fills in all but the inode number and the size. */
int live_attrs(struct call *call, enum live_access access, struct attrs *attrs);
/*
 * For a node at any depth below an entry of .live/, of INO_RANGE_BELOW_LIVE: fills in all but the
 * size. It is that child of the call's node or, with no name, the node itself.
 */
int live_attrs_below(struct call *call, const char *name, enum live_access access,
		     struct attrs *attrs);
/* The same node's inode number alone. */
uint64_t live_ino_below(const struct call *call, const char *name);

/* The `stat` of .live/ and of the entries that are its own; live.c says which has what access. */
int live_stat(struct call *call, struct node_info *entry);
/* The same for those with a `render`, which gives their size. */
int live_stat_rendered(struct call *call, struct node_info *entry);
/* The same for a file with a `render` further down, such as search/WORDS. */
int live_stat_answer(struct call *call, struct node_info *entry);
/* The `set_attrs` of those that are written to. cp -p and touch may set times, to no effect. */
int live_set_attrs(struct call *call, unsigned which, const struct attrs *attrs);

/* The start of the node_ops of a read-only file. Add `render`, and `handle = &generated_handle`. */
#define LIVE_RENDERED_FILE                                                                         \
	.type = S_IFREG, .ino_range = INO_RANGE_LIVE, .cache = CACHE_NAME, .generated = true,      \
	.stat = live_stat_rendered
/* The start of those of a directory. Add `lookup`, and `list` unless it is to list as empty. */
#define LIVE_DIRECTORY                                                                             \
	.type = S_IFDIR, .ino_range = INO_RANGE_LIVE, .cache = CACHE_ALL, .generated = true,       \
	.stat = live_stat
