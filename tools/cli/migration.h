/* Bringing a store to the present format, in sight of the user. */
#pragma once

#include "index/base/error.h"

/* Call it before the daemon starts, so that it has the terminal and Ctrl-C stops it. */
int migrate_with_progress(const char *store, struct error *err);
