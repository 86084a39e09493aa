/* The operations on entries and settings. Those that a batch has for one catalogue are atomic. */
#pragma once

#include "store/remote/opensearch/catalogue.h"

static inline bool operation_is_on_record(const struct operation *operation)
{
	return operation->kind < OP_CONFIGURE;
}

/* As records_should_retry, but for a result of 1. EAGAIN is for the batch's maker to deal with. */
static inline bool should_go_round(int *rc, unsigned *tries, struct error *err)
{
	if (*rc <= 0)
		return false;
	*rc = -EAGAIN;
	return records_should_retry(rc, tries, err);
}

/* Applies the batch's operations on entries or, for a trial, only sees whether they would fail. */
int entry_writes_apply(struct cluster_store *store, struct write_batch *batch, bool names_changed,
		       bool is_trial, struct error *err);

/*
 * Readies a collection for the puts among some operations: it takes on their dimension and embedder
 * and gets its index. Gives its catalogue. If one does not fit, that is *failed_at.
 */
int settings_admit(struct cluster_collection *collection, const struct operation *operations,
		   size_t count, size_t *failed_at, struct catalogue **out, struct error *err);
