/* Estimating the distances from one row to others, and how wrong the estimates can be. */
#include "index/codes/kernels.h"
#include "index/codes/layout.h"

#include <float.h>
#include <math.h>

#define CACHE_LINE 64
/* Of a longer row, the processor fetches the rest by itself. */
#define MOST_FETCHED 2048
/* More fetches can be under way to that cache than to the first. */
#define TO_SECOND_LEVEL 2
#define BATCH 64
/* Rows that probe_score handles while it fetches as many again. */
#define STRIDE 8

static inline const void *half_at(const struct probe *probe, enum grain grain, uint32_t pick)
{
	return codec_half(probe->codec, &probe->rows, grain, pick);
}

void probe_init(struct probe *probe, const struct codec *codec, struct row rows, struct row row)
{
	probe->codec = codec;
	probe->rows = rows;
	probe->row = row;
	if (codec->wide)
		return;

	const struct scale *fine = (const struct scale *)row.halves[GRAIN_FINE];
	probe->step = fine->step;
	probe->centre = fine->base + CODE_CENTRE * probe->step;
	probe->total = (double)fine->base * (int)codec->dimension + probe->step * fine->sum;
	probe->square = fine->square;
	probe->residual = fine->residual * probe->step;
	kernels->unpack(half_plane(row.halves[GRAIN_COARSE]), half_plane(row.halves[GRAIN_FINE]),
			codec->plane_size, probe->codes);
}

/* Always inline: a compiler that saw it alone would find that it has no effect. */
__attribute__((always_inline)) static inline void
fetch_halves(const struct probe *probe, enum grain grain, const uint32_t *picks, size_t count)
{
	size_t size = probe->codec->half_sizes[grain];

	size = size < MOST_FETCHED ? size : MOST_FETCHED;
	for (size_t i = 0; i < count; i++) {
		const char *half = half_at(probe, grain, picks[i]);

		for (size_t at = 0; at < size; at += CACHE_LINE)
			__builtin_prefetch(half + at, 0, TO_SECOND_LEVEL);
		__builtin_prefetch(half + size - 1, 0, TO_SECOND_LEVEL);
	}
}

void probe_fetch(const struct probe *probe, enum grain grain, const uint32_t *picks, size_t count)
{
	fetch_halves(probe, GRAIN_COARSE, picks, count);
	if (grain == GRAIN_FINE && !probe->codec->wide)
		fetch_halves(probe, GRAIN_FINE, picks, count);
}

static inline double finish_estimate(const struct probe *probe, const struct scale *scale,
				     double codes)
{
	double dot = scale->base * probe->total +
		     scale->step * (probe->centre * scale->sum + probe->step * codes);

	return probe->codec->space == SPACE_IP ? -dot : probe->square + scale->square - 2 * dot;
}

static void estimate_narrow(const struct probe *probe, enum grain grain, const uint32_t *picks,
			    size_t count, double *restrict estimates)
{
	const struct codec *codec = probe->codec;
	struct planes planes = {half_plane(probe->rows.halves[GRAIN_COARSE]),
				codec->half_sizes[GRAIN_COARSE], codec->plane_size, picks, count};
	int32_t high[BATCH], low[BATCH];

	kernels->dot_planes(probe->codes, &planes, high);
	if (grain == GRAIN_FINE) {
		planes.first = half_plane(probe->rows.halves[GRAIN_FINE]);
		kernels->dot_planes(probe->codes, &planes, low);
	}
	for (size_t i = 0; i < count; i++)
		estimates[i] =
			finish_estimate(probe, half_at(probe, grain, picks[i]),
					grain == GRAIN_FINE ? 16 * high[i] + low[i] : high[i]);
}

void probe_estimate(const struct probe *probe, enum grain grain, const uint32_t *picks,
		    size_t count, double *estimates)
{
	const struct codec *codec = probe->codec;

	if (codec->wide) {
		for (size_t i = 0; i < count; i++)
			estimates[i] = distance_unrounded(
				codec->space, (const float *)probe->row.halves[GRAIN_COARSE],
				half_at(probe, GRAIN_COARSE, picks[i]), codec->dimension);
		return;
	}
	for (size_t at = 0; at < count; at += BATCH)
		estimate_narrow(probe, grain, picks + at, count - at < BATCH ? count - at : BATCH,
				estimates + at);
}

void probe_score(const struct probe *probe, enum grain grain, const uint32_t *picks, size_t count,
		 double *estimates)
{
	size_t fetched = 0;

	for (size_t at = 0; at < count; at += STRIDE) {
		size_t ahead = count - at < (size_t)2 * STRIDE ? count : at + (size_t)2 * STRIDE;

		probe_fetch(probe, grain, picks + fetched, ahead - fetched);
		fetched = ahead;
		probe_estimate(probe, grain, picks + at, count - at < STRIDE ? count - at : STRIDE,
			       estimates + at);
	}
}

static double to_distance(const struct probe *probe, double estimate)
{
	if (probe->codec->space == SPACE_IP)
		return 1 + estimate;
	return probe->codec->space == SPACE_COSINE ? estimate / 2 : estimate;
}

/*
 * How far the residuals can move an estimate, by Cauchy-Schwarz: `linear` if they point the worst
 * way, and `square` more from themselves and from the arithmetic of doubles.
 */
struct drift {
	double linear, square;
};

static inline struct drift drift_of(const struct probe *probe, enum grain grain, uint32_t pick,
				    double estimate)
{
	const struct codec *codec = probe->codec;
	const struct scale *scale = half_at(probe, grain, pick);
	double mine = probe->residual, theirs = (double)scale->residual * scale->step, bias = 0;
	double arithmetic = 16 * DBL_EPSILON * (int)(codec->dimension + 64);

	if (grain == GRAIN_COARSE) {
		bias = theirs * theirs;
		/* The fine residual is in the half of the row that was not fetched. */
		theirs += MOST_ROUNDING / 16 * codec->root_dimension * scale->step;
	}
	double square = fabs(scale->square + bias);
	if (codec->space == SPACE_IP) {
		double my_length = sqrt(probe->square), their_length = sqrt(square);

		return (struct drift){mine * their_length + theirs * my_length,
				      mine * theirs + arithmetic * my_length * their_length};
	}
	double both = mine + theirs, slack = arithmetic * (probe->square + square);
	return (struct drift){2 * both * sqrt(fabs(estimate + bias) + slack), both * both + slack};
}

struct bounds probe_bounds(const struct probe *probe, enum grain grain, uint32_t pick,
			   double estimate)
{
	if (probe->codec->wide)
		return (struct bounds){estimate, estimate};

	struct drift drift = drift_of(probe, grain, pick, estimate);
	/* Below, the residuals' own square only adds to a squared distance; above, so does the
	 * bias. */
	return (struct bounds){to_distance(probe, estimate - drift.linear - drift.square),
			       to_distance(probe, estimate + drift.linear + 2 * drift.square)};
}

double probe_likely_low(const struct probe *probe, uint32_t pick, double estimate)
{
	if (probe->codec->wide)
		return estimate;

	struct drift drift = drift_of(probe, GRAIN_FINE, pick, estimate);
	return to_distance(probe,
			   estimate - probe->codec->likely_share * drift.linear - drift.square);
}

double probe_noise(const struct probe *probe, enum grain grain, uint32_t pick, double estimate)
{
	if (probe->codec->wide)
		return 0;

	struct drift drift = drift_of(probe, grain, pick, estimate);
	return probe->codec->likely_share * (drift.linear + drift.square);
}

double probe_least_estimate(const struct probe *probe, uint32_t pick)
{
	const struct codec *codec = probe->codec;

	if (codec->space != SPACE_IP)
		return 0;
	if (!codec->wide)
		return -sqrt(probe->square *
			     ((const struct scale *)half_at(probe, GRAIN_FINE, pick))->square);

	const float *mine = (const float *)probe->row.halves[GRAIN_COARSE],
		    *theirs = half_at(probe, GRAIN_COARSE, pick);
	return 1 - sqrt(kernels->dot(mine, mine, codec->dimension) *
			kernels->dot(theirs, theirs, codec->dimension));
}
