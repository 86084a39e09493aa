/*
 * Estimating the distances from one code to the codes of an array, and bounding the error (faiss
 * calls this a distance computer). `slots` are indexes into that array.
 *
 * An estimate orders as the distance does, but has its own units. The bounds are true distances.
 */
#pragma once

#include "index/codes/quantizer.h"

/* One code, unpacked for comparison. It borrows that code and the array. */
struct estimator {
	const struct quantizer *quantizer;
	struct vector_code codes, code;
	/* Each value is near centre + step * component; `total` is the sum of those. */
	double centre, step, total, square, residual;
	bool is_query; /* for small codes: the components are a vector's, and not a code's */
	_Alignas(64) int8_t components[QUANTIZER_MAX_DIMENSION];
};

struct distance_bounds {
	double low, high;
};

/*
 * For one of the array's own codes. At coarse precision it reads only the first half, and its
 * estimates then have no bounds.
 */
void estimator_init_at(struct estimator *estimator, const struct quantizer *quantizer,
		       struct vector_code codes, uint32_t slot, enum precision precision);
/* For a vector and its code. Beside small codes, the vector gives finer estimates. */
void estimator_init_query(struct estimator *estimator, const struct quantizer *quantizer,
			  struct vector_code codes, struct vector_code code, const float *vector);
/* Starts to bring the codes into the processor's cache. */
void estimator_prefetch(const struct estimator *estimator, enum precision precision,
			const uint32_t *slots, size_t count);
/*
 * Estimates the first `count` of a queue of slots, whose first PREFETCH_DISTANCE codes have been
 * prefetched. It keeps that far ahead as it goes, up to `queued`.
 */
void estimator_estimate_queued(const struct estimator *estimator, enum precision precision,
			       const uint32_t *slots, size_t count, size_t queued,
			       double *estimates);

/* For codes that are in the cache or were prefetched. */
static inline void estimator_estimate(const struct estimator *estimator, enum precision precision,
				      const uint32_t *slots, size_t count, double *estimates)
{
	estimator_estimate_queued(estimator, precision, slots, count, 0, estimates);
}

/* For codes that are not. */
void estimator_prefetch_and_estimate(const struct estimator *estimator, enum precision precision,
				     const uint32_t *slots, size_t count, double *estimates);

/* The unrounded distance from a query to the vector is certain to be within these. */
struct distance_bounds estimator_bounds(const struct estimator *estimator, enum precision precision,
					uint32_t slot, double estimate);
/*
 * A tighter lower bound from a fine estimate. It holds unless the rounding errors line up with the
 * vectors far more than by chance. It allows for this many standard deviations.
 */
double estimator_likely_lower_bound(const struct estimator *estimator, uint32_t slot,
				    double estimate, double deviations);
/* How far rounding may plausibly have moved the estimate, in the estimate's units. */
double estimator_likely_error(const struct estimator *estimator, enum precision precision,
			      uint32_t slot, double estimate);
/*
 * The least estimate that any vector as long as the one at `slot` could get. It is the zero from
 * which a margin is measured.
 */
double estimator_best_possible(const struct estimator *estimator, uint32_t slot);
