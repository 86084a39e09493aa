/* The operations on records. Each record is written by itself, all or nothing. */
#pragma once

#include "store/remote/opensearch/cluster.h"

/*
 * Applies the batch's operations from `first` up to `end`, which are all on records of one
 * collection. It sets *names_changed if one adds or removes a name.
 */
int record_writes_apply(struct write_batch *batch, size_t first, size_t end, bool *names_changed,
			struct error *err);
