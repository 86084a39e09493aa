/* Bringing the records of one collection in step with those of another. */
#pragma once

#include "tools/mirror/side.h"

struct mirror_tally {
	uint64_t copied, removed, unchanged, refused;
};

struct transfer_job {
	const struct open_collection *from, *to;
	const struct cancel *cancel;
	struct mirror_tally *tally; /* which is added to */
};

/* By comparing them all. A record that TO refuses is named and counted, and is no failure. */
int transfer_all(const struct transfer_job *job, struct error *err);
/* Changes nothing. Adds the number of TO's records that transfer_all would replace or remove. */
int transfer_count_losses(const struct transfer_job *job, uint64_t *losses, struct error *err);
/* Only those that FROM's log names after `position`. Returns 1 if a part of that has been purged.
 */
int transfer_logged(const struct transfer_job *job, uint64_t position, struct error *err);
/* Runs a `delete` command, whose JSON has these members. */
int transfer_delete(const struct open_collection *collection, struct span selection,
		    struct error *err);
