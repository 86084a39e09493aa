/* Snapshots: whole copies of the database, each in a folder of its own. */
#pragma once

#include "store/local/state/state.h"

#define SNAPSHOTS_FOLDER "snapshots"

extern const struct snapshot_operations local_snapshots;

/* Removes what a crash left of a snapshot that was being made or removed. */
void snapshots_sweep(struct local_store *live);
/* Drops the live store's references to those that are open. */
void snapshots_close(struct local_store *live);
