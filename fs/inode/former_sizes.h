/*
 * The sizes that records and config.json had a moment ago.
 *
 * bsdtar and cpio take a size with stat, and only then open the file and copy that many bytes. If
 * it changed in between, they would store it cut or padded. The kernel may answer the stat by
 * itself, so the only sign of this is a last read that ends exactly where an earlier version did.
 *
 * All but the first function are for those who hold the mount's lock.
 */
#pragma once

#include "fs/inode/node.h"

/* NULL without memory. Free it with free. */
struct former_sizes *former_sizes_create(void);

/* The node's file is seen to have these attributes, and perhaps another size than before. */
void former_sizes_note_version(struct mount *mount, struct node *node, const struct attrs *attrs);
/* The node is losing its name, which another file may take. */
void former_sizes_note_removal(struct mount *mount, const struct node *node);

/* Whether the node's name had any other size shortly before `when`. */
bool former_sizes_exist(struct mount *mount, const struct node *node, struct timespec when);
/* Whether it had this one. */
bool former_sizes_include(struct mount *mount, const struct node *node, struct timespec when,
			  uint64_t size);
