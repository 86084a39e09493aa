/* The node operations of a directory that holds the user's files. */
#pragma once

#include "fs/inode/call.h"

/* Finds a provisional file, or else what the store has. */
int user_file_lookup(struct call *call, const char *name, struct node_info *entry);
int user_file_create(struct call *call, const char *name, struct node_info *entry);
int user_file_unlink(struct call *call, const char *name);
int user_file_rename(struct call *call, const char *name, struct call *target, const char *new_name,
		     bool replace);
/* Removes the optional link of that name, if there is one, to make room for a scratch file. */
int user_file_displace_link(struct call *call, const char *name);
