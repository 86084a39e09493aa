/*
 * The thread that keeps the promises with a time in them: it trims logs, makes commits durable,
 * erases what was deleted, and gives free space back.
 */
#pragma once

#include "store/local/state/state.h"

struct janitor;

int janitor_start(struct local_store *store, struct janitor **out, struct error *err);
void janitor_stop(struct janitor *janitor);
