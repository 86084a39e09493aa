/* The operations of backend.h that give counts. */
#pragma once

#include "store/records.h"

int local_describe(struct collection *collection, struct collection_info *out, struct error *err);
int local_collection_stats(struct collection *collection, struct collection_stats *out,
			   struct error *err);
int local_store_stats(struct store *store, struct store_stats *out, struct error *err);
