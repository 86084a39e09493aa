/*
 * The least few of many estimates. Those below a limit are gathered in no order, and when there are
 * twice as many as wanted, the greater ones are dropped and the limit is lowered.
 */
#pragma once

#include "index/codes/block.h"

/* A key is an estimate whose low half is replaced by the number of what it is for. */
struct shortlist {
	double *keys;
	size_t width, count;
	double limit;
};

/* The keys that a shortlist needs room for. */
#define SHORTLIST_ROOM(width) (2 * (width) + BLOCK_COLUMNS)

struct shortlist shortlist_begin(double *room, size_t width);
/* Offers up to BLOCK_COLUMNS estimates, of the things that are numbered from `first` on. */
void shortlist_offer(struct shortlist *list, const double *estimates, size_t count, size_t first);
/* Gives the numbers of the `width` least, or of all if they are fewer, and returns how many. */
size_t shortlist_numbers(struct shortlist *list, uint32_t *numbers);
/* The same, least first. */
size_t shortlist_sorted_numbers(struct shortlist *list, uint32_t *numbers);
