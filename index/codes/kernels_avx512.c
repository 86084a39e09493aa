/* Kernels for AVX-512 with VNNI. */
#ifdef __x86_64__

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni,popcnt")))
#include "index/codes/kernels_x86.h"

/* A strip has this many columns, and up to this many nibbles of each. */
#define STRIP_COLUMNS ((size_t)2 * TILE_COLUMNS)
#define STRIP_LENGTH 416

/* Sums of this type stay in place, where GCC would copy an __m512i at every step. */
typedef int32_t wide_sums __attribute__((vector_size(sizeof(__m512i))));

static bool supported(void)
{
	return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
	       __builtin_cpu_supports("avx512vnni");
}

TARGET static inline wide_sums add_products(wide_sums sums, __m512i without_sign, __m512i with_sign)
{
	return (wide_sums)_mm512_dpbusd_epi32((__m512i)sums, without_sign, with_sign);
}

TARGET static inline wide_sums add_interleaved(wide_sums a, wide_sums b)
{
	return (wide_sums)_mm512_unpacklo_epi32((__m512i)a, (__m512i)b) +
	       (wide_sums)_mm512_unpackhi_epi32((__m512i)a, (__m512i)b);
}

/* The total of each of four registers. */
TARGET static inline __m128i totals(const wide_sums *sums)
{
	__m512i all = (__m512i)add_interleaved(add_interleaved(sums[0], sums[2]),
					       add_interleaved(sums[1], sums[3]));
	__m256i half =
		_mm256_add_epi32(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64(all, 1));

	return _mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
}

/* The upper nibbles are not shifted down, so their sums are 16 times too large. */
TARGET __attribute__((always_inline)) static inline void
add_nibble_products(const int8_t *components, const struct plane_group *group, size_t at,
		    __mmask64 bytes, wide_sums *lower, wide_sums *upper)
{
	const __m512i nibble = _mm512_set1_epi8(0xf);
	__m512i first = _mm512_maskz_loadu_epi8(bytes, components + at);
	__m512i second = _mm512_maskz_loadu_epi8(bytes, components + group->size + at);

	for (size_t i = 0; i < GROUP_PLANES; i++) {
		__m512i plane = _mm512_maskz_loadu_epi8(bytes, group->planes[i] + at);

		/* Otherwise GCC loads it for each use, and most of these loads span two lines. */
		__asm__("" : "+v"(plane));
		lower[i] = add_products(lower[i], _mm512_and_si512(nibble, plane), first);
		upper[i] = add_products(upper[i], _mm512_andnot_si512(nibble, plane), second);
	}
}

TARGET __attribute__((always_inline)) static inline __m128i
dot_group(const int8_t *components, const struct plane_group *group, int bits)
{
	wide_sums lower[GROUP_PLANES] = {0}, upper[GROUP_PLANES] = {0};
	size_t at = 0;

	for (; at + CACHE_LINE <= group->size; at += CACHE_LINE) {
		add_nibble_products(components, group, at, UINT64_MAX, lower, upper);
		for (size_t i = 0; i < GROUP_PLANES; i++)
			__builtin_prefetch(group->ahead[i] + at);
	}
	prefetch_rest_ahead(group, at);
	if (at < group->size)
		add_nibble_products(components, group, at, (UINT64_C(1) << (group->size - at)) - 1,
				    lower, upper);
	for (size_t i = 0; i < GROUP_PLANES; i++)
		lower[i] += upper[i] >> bits;
	return totals(lower);
}

TARGET static void dot_planes(const int8_t *components, const struct planes *planes, int32_t *dots)
{
	dot_in_groups(components, planes, 4, dot_group, dots);
}

/*
 * Each quarter of a register gets the block, and takes every fourth run of fields from it. A block
 * of 4-bit fields has only two runs.
 */
TARGET __attribute__((always_inline)) static inline __m128i
dot_field_group(const int8_t *components, const struct plane_group *group, int bits)
{
	const __m512i mask = _mm512_set1_epi8((char)((1 << bits) - 1));
	const __m512i shifts = _mm512_mullo_epi32(
		_mm512_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3),
		_mm512_set1_epi32(bits));
	const __mmask64 runs = bits == 4 ? UINT32_MAX : UINT64_MAX;
	wide_sums sums[GROUP_PLANES] = {0};

	for (size_t at = 0; at < group->size; at += PLANE_BLOCK) {
		for (size_t i = 0; at % CACHE_LINE == 0 && i < GROUP_PLANES; i++)
			__builtin_prefetch(group->ahead[i] + at);
		for (size_t i = 0; i < GROUP_PLANES; i++) {
			__m512i block =
				_mm512_srlv_epi32(_mm512_broadcast_i32x4(_mm_loadu_si128(
							  (const void *)(group->planes[i] + at))),
						  shifts);

			sums[i] = add_products(sums[i], _mm512_and_si512(block, mask),
					       _mm512_maskz_loadu_epi8(runs, components));
			if (bits == 1)
				sums[i] = add_products(
					sums[i],
					_mm512_and_si512(_mm512_srli_epi32(block, 4), mask),
					_mm512_loadu_si512(components + sizeof(block)));
		}
		components += PLANE_BLOCK * 8 / bits;
	}
	prefetch_rest_ahead(group, group->size - 1);
	return totals(sums);
}

TARGET static void dot_fields(const int8_t *components, const struct planes *planes, unsigned bits,
			      int32_t *dots)
{
	if (bits == 1)
		dot_in_groups(components, planes, 1, dot_field_group, dots);
	else if (bits == 2)
		dot_in_groups(components, planes, 2, dot_field_group, dots);
	else
		dot_in_groups(components, planes, 4, dot_field_group, dots);
}

/*
 * A strip is a part of some columns, transposed so that each register has four nibbles of every
 * column. A product with four nibbles of a row then needs no adding across the register.
 */
struct strip {
	__m512i quads[STRIP_LENGTH / sizeof(int32_t)];
	__mmask16 columns; /* a tile's last strip may have only the first half */
};

TARGET static inline __m256i load_pair(const uint8_t *bytes, size_t apart)
{
	return _mm256_loadu2_m128i((const void *)(bytes + apart), (const void *)bytes);
}

TARGET static inline void fill_strip(const struct tile *tile, size_t column, size_t start,
				     size_t length, struct strip *strip)
{
	bool is_whole = column + STRIP_COLUMNS <= tile->column_count;
	const uint8_t *columns = tile->columns + column * tile->length + start;
	size_t quarter = STRIP_COLUMNS / 4 * tile->length, half = is_whole ? 2 * quarter : 0;

	strip->columns = is_whole ? UINT16_MAX : UINT8_MAX;
	for (size_t at = 0; at < length; at += sizeof(__m128i)) {
		__m512i *quads = strip->quads + at / sizeof(int32_t), fours[STRIP_COLUMNS / 4];

		for (size_t i = 0; i < STRIP_COLUMNS / 4; i++) {
			const uint8_t *bytes = columns + i * tile->length + at;

			fours[i] = _mm512_inserti64x4(
				_mm512_castsi256_si512(load_pair(bytes, quarter)),
				load_pair(bytes + half, quarter), 1);
		}
		__m512i first[] = {_mm512_unpacklo_epi32(fours[0], fours[1]),
				   _mm512_unpackhi_epi32(fours[0], fours[1])};
		__m512i second[] = {_mm512_unpacklo_epi32(fours[2], fours[3]),
				    _mm512_unpackhi_epi32(fours[2], fours[3])};

		for (size_t i = 0; i < 2; i++) {
			quads[2 * i] = _mm512_unpacklo_epi64(first[i], second[i]);
			quads[2 * i + 1] = _mm512_unpackhi_epi64(first[i], second[i]);
		}
	}
}

/* Adds the products of TILE_ROWS rows, from `start` on, with one or two strips to any before. */
TARGET __attribute__((always_inline)) static inline void
dot_strips(const uint8_t *const *rows, size_t start, size_t length, const struct strip *strips,
	   size_t count, int32_t *dots, size_t stride)
{
	wide_sums sums[TILE_ROWS][2] = {0};

	for (size_t quad = 0; quad < length / sizeof(int32_t); quad++) {
		for (size_t row = 0; row < TILE_ROWS; row++) {
			int32_t own;

			memcpy(&own, rows[row] + start + quad * sizeof(own), sizeof(own));
			for (size_t i = 0; i < count; i++)
				sums[row][i] = add_products(sums[row][i], strips[i].quads[quad],
							    _mm512_set1_epi32(own));
		}
	}
	for (size_t row = 0; row < TILE_ROWS; row++) {
		for (size_t i = 0; i < count; i++) {
			int32_t *out = dots + row * stride + i * STRIP_COLUMNS;

			if (start)
				sums[row][i] +=
					(wide_sums)_mm512_maskz_loadu_epi32(strips[i].columns, out);
			_mm512_mask_storeu_epi32(out, strips[i].columns, (__m512i)sums[row][i]);
		}
	}
}

#include "index/codes/kernels_strips.h"

/* Few are below, so it gathers a bit for each and visits those that are set. */
TARGET static size_t find_below_by_bits(const double *values, size_t count, double limit,
					uint8_t *places)
{
	const size_t per_register = sizeof(__m512d) / sizeof(double), per_word = 64;
	size_t found = 0;

	for (size_t first = 0; first < count; first += per_word) {
		size_t size = count - first < per_word ? count - first : per_word;
		uint64_t wanted = UINT64_MAX >> (per_word - size), bits = 0;

		for (size_t at = 0; at < size; at += per_register) {
			__m512d some = _mm512_maskz_loadu_pd((__mmask8)(wanted >> at),
							     values + first + at);

			bits |= (uint64_t)_mm512_cmp_pd_mask(some, _mm512_set1_pd(limit),
							     _CMP_LT_OQ)
				<< at;
		}
		for (bits &= wanted; bits; bits &= bits - 1)
			places[found++] = (uint8_t)(first + (size_t)__builtin_ctzll(bits));
	}
	return found;
}

TARGET static size_t partition_by_masks(double *keys, size_t count, double pivot)
{
	const size_t per_register = sizeof(__m512d) / sizeof(double);
	double greater[MAX_PARTITIONED];
	size_t front = 0;

	for (size_t at = 0; at < count; at += per_register) {
		__mmask8 used = count - at < per_register ? (1U << (count - at)) - 1 : UINT8_MAX;
		__m512d some = _mm512_maskz_loadu_pd(used, keys + at);
		__mmask8 lesser =
			_mm512_mask_cmp_pd_mask(used, some, _mm512_set1_pd(pivot), _CMP_LE_OQ);

		_mm512_storeu_pd(greater + at - front, _mm512_maskz_compress_pd(~lesser, some));
		_mm512_mask_storeu_pd(keys + front, used, _mm512_maskz_compress_pd(lesser, some));
		front += (size_t)__builtin_popcount(lesser);
	}
	memcpy(keys + front, greater, (count - front) * sizeof(*keys));
	return front;
}

const struct kernels kernels_avx512 = {
	.name = "avx512",
	.supported = supported,
	.dot_planes = dot_planes,
	.dot_fields = dot_fields,
	.dot_tile = dot_tile,
	.find_below = find_below_by_bits,
	.partition = partition_by_masks,
	.merge_keys = merge_keys_by_blocks,
	SHARED_KERNELS,
};

#endif
