/* The entries of a salvaged store. */
#pragma once

#include "store/local/recovery/salvager.h"

/* Copies the entries that are sound. */
int salvager_copy_entries(struct salvager *salvager, struct error *err);
/* After the records are copied: makes the directories that they need, and reports lost entries. */
int salvager_mend_catalogue(struct salvager *salvager, struct error *err);
/* Appends the path in the copy of a tenant, database or collection, and a slash. */
int salvager_add_path(struct salvager *salvager, uint64_t ino, struct buffer *out,
		      struct error *err);
