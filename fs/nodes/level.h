/* What the root, tenants, databases, collections and snapshots have in common. */
#pragma once

#include "fs/inode/call.h"

int level_stat(struct call *call, struct node_info *entry);
int level_set_attrs(struct call *call, unsigned which, const struct attrs *attrs);
int level_lookup(struct call *call, const char *name, struct node_info *entry);
int level_list(struct call *call, struct readdir_reply *reply);
/* Drops what the mount keeps, beside nodes, for a collection or a snapshot that is gone. */
void level_forget_subtree(struct mount *mount, struct subtree_id id);
/* After the store removed a child of the call's directory: drops all that the mount kept for it. */
void level_note_removed(struct call *call, const char *name);
