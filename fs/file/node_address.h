/* Turns a node into the store's name for it (struct place), and calls the store with that. */
#pragma once

#include "fs/inode/call.h"

struct node_address {
	struct place place;
	struct buffer path;
	struct subtree *subtree;
};

#define NODE_ADDRESS(name) CLEANUP(node_address_finish) struct node_address name = {0}

/* Finds the call's node, or with a `name` that child of it. */
int node_address_find(struct call *call, const char *name, struct node_address *address);
void node_address_finish(struct node_address *address);

/* Each `name` below is as for node_address_find. */
int node_address_stat(struct call *call, const char *name, struct node_info *entry);
/* The attributes of the records/ of the call's collection. */
int node_address_stat_records(struct call *call, struct attrs *attrs);
int node_address_set_attrs(struct call *call, const char *name, unsigned which,
			   struct attrs *attrs);
/* Lists the call's directory. */
int node_address_list(struct call *call, struct listing **listing, uint64_t after,
		      item_visitor visit, void *context);

/* ENOTEMPTY if that child of the call's directory holds any file, stored or provisional. */
int node_address_check_empty(struct call *call, const char *name);
