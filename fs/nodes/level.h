/* What the root, tenants, databases, collections and snapshots have in common. */
#pragma once

#include "fs/inode/call.h"

int level_stat(struct call *call, struct node_info *entry);
int level_set_attrs(struct call *call, unsigned which, const struct attrs *attrs);
int level_lookup(struct call *call, const char *name, struct node_info *entry);
int level_list(struct call *call, struct readdir_reply *reply);
/* After the store removed a child of the call's directory: drops all that the mount kept for it. */
void level_note_removed(struct call *call, const char *name);

/* The attributes of a generated directory or file that belongs to whoever mounted. */
int mounter_attrs(struct call *call, uint32_t mode, struct attrs *attrs);

/*
 * In a snapshot, EACCES unless the caller has `wanted` (R_OK, X_OK) on the live directory of the
 * same inode number too, if there still is one. Elsewhere it does nothing.
 */
int caller_check_live_directory(struct call *call, uint64_t ino, unsigned wanted);
/* The same for reading the live records/ of the call's collection. */
int caller_check_live_records(struct call *call);
