/* Keeping a manifest true of its collection, which others may write to as well. */
#pragma once

#include "tools/common/pairs.h"
#include "tools/sync/manifest.h"

/* Where a collection's log stands. Each change to a record adds one to `last`. */
struct log_position {
	uint64_t uuid_hash, last;
};

int log_position_read(int collection, struct log_position *position, struct error *err);
/* As `manifest.version` has it. */
uint64_t log_position_version(struct log_position position);

/* A hash of what sync puts in a record. The metadata is canonical. */
uint64_t record_digest(struct span document, struct span metadata, struct span uri);

/*
 * Reads every record, and sets each entry's owner and digest by it. An entry that was wrong loses
 * its stamp, so that its file is read again.
 */
int reconcile(struct manifest *manifest, const struct pair *pair, int collection,
	      const struct cancel *cancel, struct error *err);
