/* Applying a batch of writes as one transaction. */
#pragma once

#include "store/records.h"

int local_apply(struct store *store, struct write_batch *batch, struct error *err);
