/* The commands that change the records which a filter or some ids select: `update` and `delete`. */
#pragma once

#include "store/records.h"

struct sticky_user;

/*
 * Merges `patch` into the metadata of the records in the scope or, if that is absent, deletes them.
 * It takes several commits, and adds the records that it has dealt with to *matched.
 */
int matches_change(struct collection *collection, struct record_scope scope, struct span patch,
		   const struct sticky_user *user, uint64_t *matched, const struct cancel *cancel,
		   struct error *err);
