/*
 * Makes the C library fail on cue, for vecfs and for every library under it. It is linked into a
 * test program, or preloaded into the daemon.
 */
#pragma once

#include <stdint.h>

/* Preloaded, this is mapped from the file that $VECFS_FAULT_PLAN names, for a test to change. */
struct fault_plan {
	/* ENOMEM fails allocations; any other errno, writes and syncs. Minus a signal raises it. */
	_Atomic int64_t code;
	_Atomic int64_t countdown; /* the call that brings it to 0 fails */
	_Atomic int64_t lasting;   /* if set, so does each later one */
	_Atomic int64_t failures;
};

extern struct fault_plan *fault_plan;
