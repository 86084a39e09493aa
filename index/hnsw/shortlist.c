#include "index/hnsw/shortlist.h"

#include "index/codes/kernels.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct shortlist shortlist_begin(double *room, size_t width)
{
	assert(SHORTLIST_ROOM(width) <= MAX_PARTITIONED);
	return (struct shortlist){room, width, 0, INFINITY};
}

static double median_of_three(double a, double b, double c)
{
	double low = a < b ? a : b, high = a < b ? b : a;

	return c < low ? low : c > high ? high : c;
}

/* Quickselect: keeps the least keys, from `width` to `most` of them. No two keys are equal. */
static void cut(struct shortlist *list, size_t most)
{
	double *keys = list->keys;

	for (size_t sure = 0; list->count > most;) {
		size_t open = list->count - sure;
		double pivot = open > 2 ? median_of_three(keys[sure], keys[sure + open / 2],
							  keys[list->count - 1])
					: fmin(keys[sure], keys[sure + 1]);
		size_t front = sure + kernels->partition(keys + sure, open, pivot);

		if (front < list->width) {
			sure = front;
		} else {
			list->count = front;
			list->limit = pivot;
		}
	}
}

void shortlist_offer(struct shortlist *list, const double *estimates, size_t count, size_t first)
{
	uint8_t below[BLOCK_COLUMNS];
	size_t found = kernels->find_below(estimates, count, list->limit, below);
	double *keys = list->keys + list->count;

	for (size_t i = 0; i < found; i++) {
		uint64_t bits;

		memcpy(&bits, &estimates[below[i]], sizeof(bits));
		bits = (bits & ~(uint64_t)UINT32_MAX) | (first + below[i]);
		memcpy(&keys[i], &bits, sizeof(bits));
	}
	list->count += found;
	if (list->count >= 2 * list->width)
		cut(list, list->width + list->width / 3);
}

size_t shortlist_numbers(struct shortlist *list, uint32_t *numbers)
{
	cut(list, list->width);
	for (size_t i = 0; i < list->count; i++) {
		uint64_t bits;

		memcpy(&bits, &list->keys[i], sizeof(bits));
		numbers[i] = (uint32_t)bits;
	}
	return list->count;
}

static int compare_keys(const void *a, const void *b)
{
	double first = *(const double *)a, second = *(const double *)b;

	return (first > second) - (first < second);
}

size_t shortlist_sorted_numbers(struct shortlist *list, uint32_t *numbers)
{
	cut(list, list->width);
	qsort(list->keys, list->count, sizeof(*list->keys), compare_keys);
	return shortlist_numbers(list, numbers);
}
