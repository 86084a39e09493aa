/* Claiming a store's folder for one process, and making the store if the folder is new. */
#pragma once

#include "store/store.h"

struct folder_lock;

/*
 * EBUSY, naming the holder, if another process has it. EINVAL, with nothing changed, if the folder
 * holds something else or a newer format. The claim ends with the process, however that ends.
 */
int folder_lock_acquire(const char *dir, bool create, const struct store_options *options,
			struct folder_lock **out, struct error *err);
void folder_lock_release(struct folder_lock *folder_lock);
/* The folder's absolute path. */
const char *folder_lock_path(const struct folder_lock *folder_lock);
