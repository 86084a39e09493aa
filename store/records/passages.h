/* Several hits in one record, for a query whose `passages` is above 1. */
#pragma once

#include "store/backend.h"

/*
 * Replaces the hits of a list, one for each record, with the query's. All must have their content,
 * with PART_ALL_PASSAGES, and the list its words. The query has its vector, unless in MODE_KEYWORD.
 */
int hit_list_expand(struct hit_list *list, const struct query *query, enum space space,
		    const struct cancel *cancel, struct error *err);
