/* One pass of sync: it makes a collection match a folder, or a part of one. */
#pragma once

#include "tools/common/pairs.h"
#include "tools/sync/scan.h"

struct pass_options {
	const struct pair *pair;
	const char *collection; /* its path; NULL in a dry run if it has yet to be made */
	struct scan_options scan;
	bool is_dry_run; /* print each change, and make none */
	const struct cancel *cancel;
};

struct tally {
	uint64_t added, changed, removed, skipped, failed;
};

/*
 * Says why for each file that is skipped or fails, and goes on. `tally` is added to, after a
 * failure too. Whenever a pass stops, the next one goes on from there.
 */
int pass_run(const struct pass_options *options, const struct scope *scope, struct tally *tally,
	     struct error *err);
