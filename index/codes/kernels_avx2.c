/* Kernels for AVX2. */
#ifdef __x86_64__

#define TARGET __attribute__((target("avx2")))
#define REGISTER_SIZE 32
#include "index/codes/kernels_avx2.h"

#include "index/codes/kernels_shared.h"

#include <immintrin.h>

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

/* The sums for two planes, which share each load of the components. */
struct pair {
	__m256i a, b;
};

TARGET static inline struct pair pair_products(const uint8_t *a, const uint8_t *b,
					       const int8_t *components, size_t size, size_t at)
{
	__m256i first = load(components + at), second = load(components + size + at);

	return (struct pair){products(load(a + at), first, second),
			     products(load(b + at), first, second)};
}

TARGET static inline struct pair dot_pair(const int8_t *components, const struct planes *planes,
					  size_t i)
{
	const uint8_t *a = plane_at(planes, i), *b = plane_at_or_last(planes, i + 1);
	const uint8_t *next_a = plane_at_or_last(planes, i + 2),
		      *next_b = plane_at_or_last(planes, i + 3);
	struct pair sums = {_mm256_setzero_si256(), _mm256_setzero_si256()};
	size_t size = planes->size, at = 0;

	for (; at + 64 <= size; at += 64) {
		struct pair early = pair_products(a, b, components, size, at);
		struct pair late = pair_products(a, b, components, size, at + 32);

		__builtin_prefetch(next_a + at);
		__builtin_prefetch(next_b + at);
		sums.a = add_widened(sums.a, _mm256_add_epi16(early.a, late.a));
		sums.b = add_widened(sums.b, _mm256_add_epi16(early.b, late.b));
	}
	for (; at < size; at += PLANE_BLOCK) {
		__m256i first = load_half(components + at),
			second = load_half(components + size + at);

		sums.a = add_widened(sums.a, products(load_half(a + at), first, second));
		sums.b = add_widened(sums.b, products(load_half(b + at), first, second));
	}
	return sums;
}

TARGET static void dot_planes(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	for (size_t i = 0; i < planes->count; i += 2) {
		struct pair sums = dot_pair(components, planes, i);
		__m256i both = _mm256_hadd_epi32(sums.a, sums.b);
		__m128i sum = _mm_add_epi32(_mm256_castsi256_si128(both),
					    _mm256_extracti128_si256(both, 1));

		sum = _mm_hadd_epi32(sum, sum);
		dots[i] = _mm_cvtsi128_si32(sum);
		if (i + 1 < planes->count)
			dots[i + 1] = _mm_extract_epi32(sum, 1);
	}
}

/* The 16-bit sums of this many blocks of fields, or of a tile's nibbles, cannot overflow. */
#define FIELD_BLOCKS_PER_SUM 8
#define TILE_BLOCKS_PER_SUM 64

/* The total of each of four registers. */
TARGET static inline __m128i totals(__m256i a, __m256i b, __m256i c, __m256i d)
{
	__m256i all = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));

	return _mm_add_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
}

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
		__m256i sums = field_products(components, plane_at(planes, i), planes->size, bits);
		__m128i sum = _mm_add_epi32(_mm256_castsi256_si128(sums),
					    _mm256_extracti128_si256(sums, 1));

		sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
		dots[i] = _mm_cvtsi128_si32(sum) + _mm_extract_epi32(sum, 1);
	}
}

TARGET void avx2_dot_fields(const int8_t *components, const struct planes *planes, unsigned bits,
			    int32_t *dots)
{
	if (bits == 1)
		dot_fields_of(components, planes, 1, dots);
	else if (bits == 2)
		dot_fields_of(components, planes, 2, dots);
	else
		dot_fields_of(components, planes, 4, dots);
}

/* TILE_ROWS by TILE_COLUMNS products, whose sums stay in registers. */
TARGET static inline void dot_small_tile(const uint8_t *const *rows, const uint8_t *columns,
					 size_t length, int32_t *dots, size_t stride)
{
	const __m256i ones = _mm256_set1_epi16(1);
	__m128i results[TILE_ROWS] = {0};

	for (size_t at = 0; at < length;) {
		size_t end = at + (size_t)TILE_BLOCKS_PER_SUM * TILE_BLOCK;
		__m256i sums[TILE_ROWS][TILE_COLUMNS] = {0};

		for (end = end < length ? end : length; at < end; at += TILE_BLOCK) {
			__m256i first = load(rows[0] + at), second = load(rows[1] + at);

			for (size_t i = 0; i < TILE_COLUMNS; i++) {
				__m256i column = load(columns + i * length + at);

				sums[0][i] = _mm256_add_epi16(sums[0][i],
							      _mm256_maddubs_epi16(column, first));
				sums[1][i] = _mm256_add_epi16(sums[1][i],
							      _mm256_maddubs_epi16(column, second));
			}
		}
		for (size_t row = 0; row < TILE_ROWS; row++)
			results[row] = _mm_add_epi32(results[row],
						     totals(_mm256_madd_epi16(sums[row][0], ones),
							    _mm256_madd_epi16(sums[row][1], ones),
							    _mm256_madd_epi16(sums[row][2], ones),
							    _mm256_madd_epi16(sums[row][3], ones)));
	}
	for (size_t row = 0; row < TILE_ROWS; row++)
		_mm_storeu_si128((void *)(dots + row * stride), results[row]);
}

TARGET void avx2_dot_tile(const struct tile *tile, int32_t *dots, size_t stride)
{
	for (size_t column = 0; column < tile->column_count; column += TILE_COLUMNS)
		for (size_t row = 0; row < tile->row_count; row += TILE_ROWS)
			dot_small_tile(tile->rows + row, tile->columns + column * tile->length,
				       tile->length, dots + row * stride + column, stride);
}

/* Few are below, so it gathers a bit for each and visits those that are set. */
TARGET size_t avx2_find_below(const double *values, size_t count, double limit, uint8_t *places)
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
	.dot_fields = avx2_dot_fields,
	.dot_tile = avx2_dot_tile,
	.find_below = avx2_find_below,
	SHARED_KERNELS,
};

#endif
