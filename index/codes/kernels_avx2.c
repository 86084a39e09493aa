/* Kernels for AVX2. */
#ifdef __x86_64__

#define TARGET __attribute__((target("avx2")))
#include "index/codes/kernels_x86.h"

static bool supported(void)
{
	return __builtin_cpu_supports("avx2");
}

/*
 * Each 16-bit lane is a sum of four products of a nibble and a component. Two such sums can be
 * added without overflow.
 */
TARGET static inline __m256i products(__m256i plane, __m256i first, __m256i second)
{
	const __m256i nibble = _mm256_set1_epi8(0xf);
	__m256i low = _mm256_and_si256(plane, nibble);
	__m256i high = _mm256_and_si256(_mm256_srli_epi16(plane, 4), nibble);

	return _mm256_add_epi16(_mm256_maddubs_epi16(low, first),
				_mm256_maddubs_epi16(high, second));
}

TARGET static inline __m256i add_widened(__m256i sums, __m256i narrow)
{
	return _mm256_add_epi32(sums, _mm256_madd_epi16(narrow, _mm256_set1_epi16(1)));
}

TARGET static inline __m256i load(const void *bytes)
{
	return _mm256_loadu_si256(bytes);
}

TARGET static inline __m256i load_half(const void *bytes)
{
	return _mm256_zextsi128_si256(_mm_loadu_si128(bytes));
}

/* The total of each of four registers. */
TARGET static inline __m128i totals(__m256i a, __m256i b, __m256i c, __m256i d)
{
	__m256i all = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));

	return _mm_add_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
}

/* As `load`, but the compiler does not repeat it for each use of the value. */
TARGET static inline __m256i load_once(const void *bytes)
{
	return _mm256_lddqu_si256(bytes);
}

TARGET __attribute__((always_inline)) static inline __m128i
dot_group(const int8_t *components, const struct plane_group *group, int bits)
{
	size_t size = group->size, at = 0;
	__m256i sums[GROUP_PLANES] = {0};

	for (const int8_t *upper = components + size; at + 64 <= size; at += 64) {
		for (size_t i = 0; i < GROUP_PLANES; i++) {
			__m256i early = products(load_once(group->planes[i] + at),
						 load(components + at), load(upper + at));
			__m256i late = products(load_once(group->planes[i] + at + 32),
						load(components + at + 32), load(upper + at + 32));

			__builtin_prefetch(group->ahead[i] + at);
			sums[i] = add_widened(sums[i], _mm256_add_epi16(early, late));
		}
	}
	prefetch_rest_ahead(group, at);
	for (; at < size; at += PLANE_BLOCK)
		for (size_t i = 0; i < GROUP_PLANES; i++)
			sums[i] = add_widened(sums[i], products(load_half(group->planes[i] + at),
								load_half(components + at),
								load_half(components + size + at)));
	return totals(sums[0], sums[1], sums[2], sums[3]);
}

TARGET static void dot_planes(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	dot_in_groups(components, planes, 4, dot_group, dots);
}

/* The 16-bit sums of this many blocks of fields, or of this many nibbles of a tile, cannot
 * overflow. */
#define FIELD_BLOCKS_PER_SUM 8
#define STRIP_LENGTH 288
#define STRIP_COLUMNS ((size_t)TILE_COLUMNS)

/* Both halves of a register get the block, and each takes every other run of fields from it. */
TARGET __attribute__((always_inline)) static inline __m256i
field_products(const int8_t *components, const uint8_t *plane, size_t size, int bits)
{
	const __m256i mask = _mm256_set1_epi8((char)((1 << bits) - 1));
	const __m256i shifts = _mm256_setr_epi32(0, 0, 0, 0, bits, bits, bits, bits);
	__m256i sums = _mm256_setzero_si256();

	for (size_t at = 0; at < size;) {
		__m256i narrow = _mm256_setzero_si256();

		for (int blocks = 0; blocks < FIELD_BLOCKS_PER_SUM && at < size;
		     blocks++, at += PLANE_BLOCK) {
			__m256i block =
				_mm256_srlv_epi32(_mm256_broadcastsi128_si256(_mm_loadu_si128(
							  (const void *)(plane + at))),
						  shifts);

			for (int shift = 0; shift < 8;
			     shift += 2 * bits, components += sizeof(block))
				narrow = _mm256_add_epi16(
					narrow,
					_mm256_maddubs_epi16(
						_mm256_and_si256(_mm256_srli_epi32(block, shift),
								 mask),
						load(components)));
		}
		sums = add_widened(sums, narrow);
	}
	return sums;
}

TARGET __attribute__((always_inline)) static inline void
dot_fields_of(const int8_t *components, const struct planes *planes, int bits, int32_t *dots)
{
	for (size_t i = 0; i < planes->count; i++) {
		prefetch_ahead_of(planes, i);

		__m256i sums = field_products(components, plane_at(planes, i), planes->size, bits);
		__m128i sum = _mm_add_epi32(_mm256_castsi256_si128(sums),
					    _mm256_extracti128_si256(sums, 1));

		sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
		dots[i] = _mm_cvtsi128_si32(sum) + _mm_extract_epi32(sum, 1);
	}
}

TARGET static void dot_fields(const int8_t *components, const struct planes *planes, unsigned bits,
			      int32_t *dots)
{
	if (bits == 1)
		dot_fields_of(components, planes, 1, dots);
	else if (bits == 2)
		dot_fields_of(components, planes, 2, dots);
	else
		dot_fields_of(components, planes, 4, dots);
}

/* Sums of this type stay in place, where GCC would copy an __m256i at every step. */
typedef int16_t narrow_sums __attribute__((vector_size(sizeof(__m256i))));

/*
 * A strip is a part of TILE_COLUMNS columns, transposed so that each register has four nibbles of
 * every column. A product with four nibbles of a row then needs no adding across the register.
 */
struct strip {
	__m256i quads[STRIP_LENGTH / sizeof(int32_t)];
};

TARGET static inline void fill_strip(const struct tile *tile, size_t column, size_t start,
				     size_t length, struct strip *strip)
{
	const size_t stride = tile->length;
	const uint8_t *columns = tile->columns + column * stride + start;
	const size_t half = TILE_COLUMNS / 2;

	for (size_t at = 0; at < length; at += sizeof(__m128i)) {
		__m256i *quads = strip->quads + at / sizeof(int32_t), pairs[TILE_COLUMNS / 2];

		for (size_t i = 0; i < half; i++)
			pairs[i] = _mm256_loadu2_m128i(
				(const void *)(columns + (half + i) * stride + at),
				(const void *)(columns + i * stride + at));
		__m256i first[] = {_mm256_unpacklo_epi32(pairs[0], pairs[1]),
				   _mm256_unpackhi_epi32(pairs[0], pairs[1])};
		__m256i second[] = {_mm256_unpacklo_epi32(pairs[2], pairs[3]),
				    _mm256_unpackhi_epi32(pairs[2], pairs[3])};

		for (size_t i = 0; i < 2; i++) {
			quads[2 * i] = _mm256_unpacklo_epi64(first[i], second[i]);
			quads[2 * i + 1] = _mm256_unpackhi_epi64(first[i], second[i]);
		}
	}
}

/* The products of TILE_ROWS rows, from `start` on, with one or two strips. They add to any before.
 */
TARGET __attribute__((always_inline)) static inline void
dot_strips(const uint8_t *const *rows, size_t start, size_t length, const struct strip *strips,
	   size_t count, int32_t *dots, size_t stride)
{
	narrow_sums sums[TILE_ROWS][2] = {0};

	for (size_t quad = 0; quad < length / sizeof(int32_t); quad++) {
		for (size_t row = 0; row < TILE_ROWS; row++) {
			int32_t own;

			memcpy(&own, rows[row] + start + quad * sizeof(own), sizeof(own));
			for (size_t i = 0; i < count; i++)
				sums[row][i] += (narrow_sums)_mm256_maddubs_epi16(
					strips[i].quads[quad], _mm256_set1_epi32(own));
		}
	}
	for (size_t row = 0; row < TILE_ROWS; row++) {
		for (size_t i = 0; i < count; i++) {
			int32_t *out = dots + row * stride + i * TILE_COLUMNS;

			_mm256_storeu_si256((void *)out,
					    add_widened(start ? load(out) : _mm256_setzero_si256(),
							(__m256i)sums[row][i]));
		}
	}
}

#include "index/codes/kernels_strips.h"

/* Few are below, so it gathers a bit for each and visits those that are set. */
TARGET static size_t find_below_by_bits(const double *values, size_t count, double limit,
					uint8_t *places)
{
	const size_t per_register = sizeof(__m256d) / sizeof(double), per_word = 64;
	size_t found = 0;

	for (size_t first = 0; first < count; first += per_word) {
		size_t size = count - first < per_word ? count - first : per_word, at = 0;
		uint64_t bits = 0;

		for (; at + per_register <= size; at += per_register)
			bits |= (uint64_t)_mm256_movemask_pd(
					_mm256_cmp_pd(_mm256_loadu_pd(values + first + at),
						      _mm256_set1_pd(limit), _CMP_LT_OQ))
				<< at;
		for (; at < size; at++)
			bits |= (uint64_t)(values[first + at] < limit) << at;
		for (; bits; bits &= bits - 1)
			places[found++] = (uint8_t)(first + (size_t)__builtin_ctzll(bits));
	}
	return found;
}

const struct kernels kernels_avx2 = {
	.name = "avx2",
	.supported = supported,
	.dot_planes = dot_planes,
	.dot_fields = dot_fields,
	.dot_tile = dot_tile,
	.find_below = find_below_by_bits,
	.partition = partition,
	.merge_keys = merge_keys_by_blocks,
	SHARED_KERNELS,
};

#endif
