/* Giving an index new codes, in steps so short that writes and erasure go on meanwhile. */
#pragma once

#include "store/local/state/state.h"

/*
 * Takes one step of a few milliseconds, if the index needs a rebuild. Searches run beside it, and
 * commits between steps. The caller holds no lock; several threads may call it.
 */
int recode_step(struct local_collection *collection, const struct cancel *cancel,
		struct error *err);
