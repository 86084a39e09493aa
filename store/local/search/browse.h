/* Counting records, and their keys and values: the operations of backend.h. */
#pragma once

#include "store/backend.h"

int local_count(struct collection *collection, struct record_scope scope, uint64_t *out,
		const struct cancel *cancel, struct error *err);
int local_browse(struct collection *collection, const struct browse *browse,
		 struct browse_page *page, const struct cancel *cancel, struct error *err);
