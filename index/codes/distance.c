/* The choice of kernels, and exact distances. */
#include "index/codes/distance.h"

#include "index/codes/kernels.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct kernels *const kernels_built[] = {
#ifdef __x86_64__
	&kernels_avx512,   &kernels_avx2,
#endif
#ifdef __aarch64__
	&kernels_neon_dot, &kernels_neon,
#endif
	&kernels_portable, NULL,
};

const struct kernels *kernels = &kernels_portable;

int simd_init(struct error *err)
{
	const char *wanted = getenv("VECFS_SIMD");
	char choices[64] = "";

	for (const struct kernels *const *each = kernels_built; *each; each++) {
		if (!(*each)->supported())
			continue;
		if (!wanted || !*wanted || strcmp(wanted, (*each)->name) == 0) {
			kernels = *each;
			return 0;
		}
		size_t used = strlen(choices);
		snprintf(choices + used, sizeof(choices) - used, "%s%s", used ? ", " : "",
			 (*each)->name);
	}
	return error_set(err, EINVAL,
			 "VECFS_SIMD is \"%.40s\", but this processor runs only these: %s", wanted,
			 choices);
}

const char *simd_name(void)
{
	return kernels->name;
}

struct distance_origin distance_origin_at(enum space space, const float *vector, size_t dimension)
{
	return (struct distance_origin){
		space, vector, dimension,
		space == SPACE_COSINE ? kernels->squared_length(vector, dimension) : 0};
}

static double cosine_distance(const struct distance_origin *from, const float *to)
{
	/*
	 * Take one root of the product, not two roots. The root of a square is exact, so a vector
	 * is at distance 0 from itself.
	 */
	double norms = sqrt(from->square * kernels->squared_length(to, from->dimension));

	if (norms == 0)
		return 1;
	double distance = 1 - kernels->dot(from->vector, to, from->dimension) / norms;
	return distance > 0 ? distance : 0;
}

double distance_from(const struct distance_origin *from, const float *to)
{
	if (from->space == SPACE_L2)
		return kernels->squared_distance(from->vector, to, from->dimension);
	if (from->space == SPACE_IP)
		return 1 - kernels->dot(from->vector, to, from->dimension);
	return cosine_distance(from, to);
}

double distance_unrounded(enum space space, const float *a, const float *b, size_t dimension)
{
	struct distance_origin origin = distance_origin_at(space, a, dimension);

	return distance_from(&origin, b);
}

double distance_round(double distance)
{
	return fabs(distance) <= FLT_MAX ? (float)distance : distance;
}

double distance_exact(enum space space, const float *a, const float *b, size_t dimension)
{
	return distance_round(distance_unrounded(space, a, b, dimension));
}
