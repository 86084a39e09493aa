/* What the rest of the store needs of snapshots; store.h has the rest. */
#pragma once

#include "store/local/state/state.h"

#define SNAPSHOTS_FOLDER "snapshots"

/* Removes what a crash left of a snapshot that was being made or removed. */
void snapshots_sweep(struct store *live);
/* Drops the live store's references to those that are open. */
void snapshots_close(struct store *live);
