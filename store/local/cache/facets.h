/*
 * In-memory indexes of a collection's metadata, by row number. The caller numbers rows densely,
 * reuses numbers, and keeps changes apart from selections, which may run beside each other.
 */
#pragma once

#include "store/format/filter/filter.h"

struct facets;

int facets_create(struct facets **out, struct error *err);
void facets_destroy(struct facets *facets);

/* `metadata` is canonical, or absent. After a failure of either, destroy the facets. */
int facets_add(struct facets *facets, uint32_t row, struct span metadata, struct error *err);
/* Takes the metadata that the row was added with. */
int facets_remove(struct facets *facets, uint32_t row, struct span metadata, struct error *err);

/*
 * Sorts the rows set in `live` by what their metadata tells. Sets `sure` to those that match, and
 * `unsure` to those whose document decides, for filter_match. Each bitmap has `words` words.
 */
int facets_select(struct facets *facets, const struct filter *filter, const uint64_t *live,
		  size_t words, uint64_t *sure, uint64_t *unsure, struct error *err);

size_t facets_memory(const struct facets *facets);
