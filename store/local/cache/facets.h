/*
 * In-memory indexes of a collection's metadata, by row number. The caller numbers rows densely,
 * reuses numbers, and keeps changes apart from selections, which may run beside each other.
 */
#pragma once

#include "store/format/filter/filter.h"
#include "store/local/cache/rows.h"

struct facets;

int facets_create(struct facets **out, struct error *err);
void facets_destroy(struct facets *facets);

/* `metadata` is canonical, or absent. After a failure of either, destroy the facets. */
int facets_add(struct facets *facets, uint32_t row, struct span metadata, struct error *err);
/* Takes the metadata that the row was added with. */
int facets_remove(struct facets *facets, uint32_t row, struct span metadata, struct error *err);

/*
 * Sorts the filled rows by what their ids and the facets tell. Sets `sure` to those that match, and
 * `unsure` to those that filter_match must decide. Each bitmap has rows_words words.
 */
int facets_select(struct facets *facets, const struct filter *filter, const struct rows *rows,
		  uint64_t *sure, uint64_t *unsure, struct error *err);

size_t facets_memory(const struct facets *facets);
