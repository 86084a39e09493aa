/* Trimming logs. An entry holds no data and the index needs none to recover, so any may go. */
#pragma once

#include "store/local/state/state.h"

/* Takes out what keep_entries and keep_seconds no longer allow, in every collection. */
int logs_trim(struct local_store *store, struct error *err);
/* Empties one log. */
int log_purge(struct local_collection *collection, struct error *err);

/* Trims the logs, and then makes all that is committed durable and all that is deleted erased. */
int local_sync(struct local_store *store, struct error *err);
/* The same, but it leaves a log for later if trimming it would mean waiting for a long save. */
int local_sync_promptly(struct local_store *store, struct error *err);
