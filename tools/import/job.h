/* What both importers do as long jobs: stop cleanly on Ctrl-C, and list what they leave out. */
#pragma once

#include "index/base/bytes.h"

/* Catches the first SIGINT or SIGTERM, and starts the clock. */
void job_begin(void);
bool job_interrupted(void);
double job_seconds(void);
/* Returns `status`. If a signal was caught, raises it again instead, so that the shell sees it. */
int job_end(int status);

/* Says why a record is left out. A terminal gets only the first few; a file gets all. */
void job_left_out(const char *where, const char *cause);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
