/* Principal component analysis, for the first two components alone. */
#pragma once

#include "index/base/bytes.h"

#define AXES 2

struct projection {
	double (*points)[AXES]; /* the caller's; one for each row, in no particular unit */
	double variance_share[AXES];
};

/*
 * Projects `count` rows of `dimension` finite values, which it overwrites. The same rows always
 * give the same points.
 */
int projection_make(struct projection *projection, float *rows, size_t count, size_t dimension,
		    const struct cancel *cancel, struct error *err);
