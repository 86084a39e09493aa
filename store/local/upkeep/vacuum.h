/* Giving space back to the file system, while the store is in use. */
#pragma once

#include "store/local/state/state.h"

/* Packs every table and index, and cuts the file to what is then in use. */
int vacuum(struct local_store *store, const struct cancel *cancel, struct error *err);
/* Cuts a few free pages off the file. Returns 1 if there were any. */
int vacuum_step(struct local_store *store, struct error *err);
