/* The command `delete` of `ctl`. */
#pragma once

#include "store/records.h"

/* Deletes what the filter matches now, in many commits. A record that is rewritten meanwhile stays. */
int delete_matches(struct collection *collection, const struct filter *filter,
		   const struct sticky_user *user, const struct cancel *cancel, struct error *err);
