/*
 * tar and rsync open a file, ask fstat for its size, and copy that many bytes. If the file changed
 * in between, they would cut or pad the version that they opened, so they are told its size. fstat
 * cannot be told from stat, which is why other programs are not.
 */
#pragma once

#include "fs/call.h"

/* A read-only handle, in its open file's list. Under the mount's lock. Starts as {0}. */
struct reading {
	pid_t opener;
	uint64_t size;
	struct reading *prev, *next;
};

/* Before the call's file is loaded, and once it has been. Hold the file. */
void reading_begin(struct call *call, struct reading *reading);
void reading_set_size(struct call *call, struct reading *reading, uint64_t size);
/* Accepts one that never began. */
void reading_finish(struct mount *mount, struct open_file *file, struct reading *reading);
void reading_overlay(struct call *call, const struct node *node, struct entry *entry);
