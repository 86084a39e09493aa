/* The attributes of what is generated under a .live/. */
#pragma once

#include "fs/inode/call.h"

/* Who may use a generated file or directory, and how. */
enum live_access {
	LIVE_READ,   /* those who may read the records may read it */
	LIVE_SEARCH, /* and search it: a directory */
	LIVE_ASK,    /* and write to it, which changes nothing */
	LIVE_CHANGE, /* and those who may change the collection may write to it */
};

/* Fills in all but the inode number and the size. */
int live_attrs(struct call *call, enum live_access access, struct attrs *attrs);

/* The `stat` of .live/ and of the entries that are its own; live.c says which has what access. */
int live_stat(struct call *call, struct node_info *entry);
/* The same for those with a `render`, which gives their size. */
int live_stat_rendered(struct call *call, struct node_info *entry);
/* The `set_attrs` of those that are written to. cp -p and touch may set times, to no effect. */
int live_set_attrs(struct call *call, unsigned which, const struct attrs *attrs);
