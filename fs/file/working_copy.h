/* The handle of a user's file. staging.h describes its states. */
#pragma once

#include "fs/inode/handle.h"

extern const struct handle_ops working_copy_handle;

/* Whether the reader may be going by the size of an earlier version; see former_sizes.h. */
bool working_copy_may_expect_former_size(struct mount *mount, struct handle *handle);
/* Fails a read that would give its caller a part or a mixture of versions. */
int working_copy_check_read(struct call *call, struct handle *handle, uint64_t offset, size_t size,
			    bool fills_page_cache);
uint64_t working_copy_size(struct handle *handle);
/*
 * Hold `change_lock` for these. The first returns whether any working copy will commit that time.
 */
bool working_copies_set_mtime(struct mount *mount, struct open_file *file, struct timespec mtime);
int working_copies_commit(struct call *call, struct open_file *file);
