/* Trimming logs. An entry holds no data and the index needs none to recover, so any may go. */
#pragma once

#include "store/local/state/state.h"

/* Takes out what keep_entries and keep_seconds no longer allow, in every collection. */
int logs_trim(struct store *store, struct error *err);
/* Empties one log. */
int log_purge(struct collection *collection, struct error *err);

/* Trims the logs, and then makes all that is committed durable and all that is deleted erased. */
int local_sync(struct store *store, struct error *err);
