/* Names a collection, or a whole store, whether or not the kernel has a node for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct subtree_id {
	uint64_t snapshot;   /* 0 for the live store */
	uint64_t collection; /* 0 for a whole store */
};

/* Whether `inner` is `outer`, or a collection of the snapshot `outer`. */
static inline bool subtree_id_within(struct subtree_id inner, struct subtree_id outer)
{
	return inner.snapshot == outer.snapshot &&
	       (!outer.collection || inner.collection == outer.collection);
}
