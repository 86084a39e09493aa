/*
 * A collection as Chroma describes it, and its settings. Those that Chroma has no place for are
 * kept in one key of the collection's metadata, and only if they are not the defaults.
 */
#pragma once

#include "store/format/settings.h"

/* Fills settings that are at their defaults. EIO if the description makes no sense. */
int description_read(const json_t *description, struct settings *settings, struct error *err);
/*
 * Sets *out to the body of a request that gives a collection these settings. That changes the one
 * with the description `current` or, with `is_new`, makes one. `current` may then be NULL.
 */
int description_write(const struct settings *settings, const json_t *current, bool is_new,
		      json_t **out, struct error *err);
/* The name of a setting that differs and that Chroma cannot change, or NULL. */
const char *description_find_fixed(const json_t *current, const struct settings *old,
				   const struct settings *settings);
