/* Which indexes stay in memory, and when they are saved. Snapshots count with their live store. */
#pragma once

#include "store/local/state/state.h"

/* Sets the allocator up to give freed memory back. */
void residency_tune_heap(void);

/* After a load: unloads idle indexes, those used longest ago first, to fit the budget. */
void residency_admit(struct local_collection *collection);

/* Starts as {0}. */
struct residency {
	double reviewed;
	double activity_seen, activity_trimmed; /* a sum that any use or unloading changes */
};

/* Saves the indexes that are due, fits the budget, and gives freed memory back to the system. */
void residency_review(struct residency *residency, struct local_store *live);
