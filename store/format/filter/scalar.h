/* Metadata values as filters compare them. */
#pragma once

#include "index/base/bytes.h"

/*
 * A double that is a 64-bit integer counts as that integer, so equal numbers are always of one
 * kind, and no comparison has to round.
 */
enum scalar_kind {
	SCALAR_INTEGER,
	SCALAR_REAL,
	SCALAR_BOOLEAN,
	SCALAR_STRING,
};

#define NUMBER_KINDS 2

struct scalar {
	enum scalar_kind kind;
	uint64_t rank; /* orders the values of one kind, strings aside */
	/* Of a string: its canonical JSON, so that stored text needs no decoding. */
	struct span text;
};

struct scalar scalar_of_integer(int64_t value);
struct scalar scalar_of_double(double value);
/* The value of a number, as near as a double comes. */
double scalar_number(struct scalar number);
/* From one value of canonical metadata that is not an array. It points into `json`. */
struct scalar scalar_of_json(struct span json);
/* Sets `out` to the bytes of a string in canonical JSON. They are in `json`, or else in `scratch`.
 */
int scalar_string_bytes(struct span json, struct buffer *scratch, struct span *out,
			struct error *err);
/* An order for qsort and bsearch, in which only equal values tie. */
int scalar_compare(const void *a, const void *b);

/* The numbers between two bounds: for each kind, the ranks from low to high. None if low > high. */
struct interval {
	uint64_t low[NUMBER_KINDS], high[NUMBER_KINDS];
};

/* The numbers on one side of a number. */
struct interval interval_beyond(struct scalar bound, bool above, bool inclusive);
void interval_intersect(struct interval *interval, const struct interval *other);
bool interval_holds(const struct interval *interval, struct scalar value);
