/* Claiming a store's folder for one process, and making the store if the folder is new. */
#pragma once

#include "store/store.h"

struct ownership;

/*
 * EBUSY, naming the holder, if another process has it. EINVAL, with nothing changed, if the folder
 * holds something else or a newer format. The claim ends with the process, however that ends.
 */
int ownership_take(const char *dir, bool create, const struct store_options *options,
		   struct ownership **out, struct error *err);
void ownership_release(struct ownership *ownership);
/* The folder's absolute path. */
const char *ownership_path(const struct ownership *ownership);
