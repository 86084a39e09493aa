/* Bringing a store of format 1 to today's format. */
#pragma once

#include "store/format/draft.h"
#include "store/local/state/folder_lock.h"

/* As store_migrate, for a store that the caller has claimed. `progress` may be NULL. */
int migration_run(const struct folder_lock *folder_lock,
		  void (*progress)(void *context, uint64_t done, uint64_t total), void *context,
		  struct error *err);
/* The fingerprint of a record of format 1, where only a digest shows that vecfs embedded it. */
int64_t migration_fingerprint(const struct draft *draft);
