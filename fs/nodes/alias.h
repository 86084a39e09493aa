/*
 * The top of documents/, where a hit's name such as a%2Fb.md is an alias of the document a/b.md
 * until a file has that very name (see file_is_alias). Making such a file must leave the document
 * as it is, though the kernel and the program both find that the name exists.
 */
#pragma once

#include "fs/inode/handle.h"

/* As user_file_lookup and user_file_unlink. */
int alias_lookup(struct call *call, const char *name, struct node_info *entry);
int alias_unlink(struct call *call, const char *name);
/* As handle_create, for any node. Opening an alias to replace its text starts a new file. */
int alias_open(struct call *call, int flags, struct handle **out);
