/* What the steps of a salvage share. */
#pragma once

#include "store/local.h"
#include "store/local/sql/findings.h"

struct salvager {
	const struct salvage_options *options;
	struct salvage_result result;
	struct db *findings, *copy;
	uint64_t rows_by_format[2];
	uint64_t next_ino;
	bool lacks_last_pages; /* of the database file or the -wal file */
};

/* Reports a sentence. If it tells of a loss, the result is no longer complete. */
PRINTF(3, 4) void salvager_say(struct salvager *salvager, bool is_loss, const char *format, ...);
