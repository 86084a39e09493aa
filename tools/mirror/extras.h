/* What a collection has beside its records and settings: scratch files, links, modes and times. */
#pragma once

#include "tools/mirror/side.h"

/* Makes TO's scratch files and optional links, and the attributes of all but records, as FROM's. */
int extras_copy(const struct open_collection *from, const struct open_collection *to,
		struct error *err);
/* Changes nothing. Adds the number of TO's scratch files that extras_copy would replace or remove.
 */
int extras_count_losses(const struct open_collection *from, const struct open_collection *to,
			uint64_t *losses, struct error *err);
/* Before records are copied: makes TO as private as FROM, but leaves it open to its owner. */
int extras_prepare(const struct open_collection *from, const struct open_collection *to,
		   struct error *err);
/* Gives `name` in one directory the mode and time, and for root the owner, that it has in another.
 */
int attributes_copy(int from, int to, const char *name, struct error *err);
