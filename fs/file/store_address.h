/* Where a node is, as the store names it. */
#pragma once

#include "fs/inode/call.h"

struct site {
	struct place place;
	struct buffer path;
	struct scope *scope;
};

#define SITE(name) CLEANUP(site_finish) struct site name = {0}

/* Finds the call's node, or with a `name` that child of it. */
int site_find(struct call *call, const char *name, struct site *site);
void site_finish(struct site *site);

/* What the store has there. */
int site_stat(struct call *call, const char *name, struct entry *entry);
/* The attributes of the records/ of the call's collection. */
int site_stat_records(struct call *call, struct attrs *attrs);
int site_set_attrs(struct call *call, const char *name, unsigned which, struct attrs *attrs);
/* Lists the call's directory. */
int site_list(struct call *call, struct listing **listing, uint64_t after, item_visitor visit,
	      void *context);
