/* Checks of permission on things that a call reaches without the kernel knowing. */
#pragma once

#include "fs/inode/call.h"

bool caller_is_in_group(struct call *call, gid_t gid);
/* Whether the mode gives the caller `wanted`, a set of R_OK, W_OK and X_OK. */
bool caller_has_access(struct call *call, const struct attrs *attrs, unsigned wanted);
/* Turns the attributes of records/ into the owner and mode of a record that comes with no umask. */
void caller_attrs_for_new_record(const struct call *call, struct attrs *attrs);

/*
 * Sets *out to the caller if the sticky bit of the collection's records/ limits them, and otherwise
 * to NULL. Free it with free().
 */
int caller_as_sticky_user(struct call *call, struct sticky_user **out);
/* Checks a change to a name in the call's directory, if that is in documents/. */
int caller_check_sticky(struct call *call, const char *name, enum sticky_change change);

/* The attributes of a generated directory or file that belongs to whoever mounted. */
int mounter_attrs(struct call *call, uint32_t mode, struct attrs *attrs);

/*
 * In a snapshot, EACCES unless the caller has `wanted` (R_OK, X_OK) on the live directory of the
 * same inode number too, if there still is one. Elsewhere it does nothing.
 */
int caller_check_live_directory(struct call *call, uint64_t ino, unsigned wanted);
/* The same for reading the live records/ of the call's collection. */
int caller_check_live_records(struct call *call);
