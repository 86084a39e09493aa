#include "index/codes/block.h"

#include "index/codes/kernels.h"
#include "index/codes/layout.h"
#include "index/codes/rotated.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define NIBBLE_MAX 15
#define NUMBERS_PER_ROW 5

/* The last tile may reach past the rows that are in use. */
static size_t padded(size_t capacity)
{
	return capacity + TILE_COLUMNS;
}

bool code_block_init(struct code_block *block, const struct quantizer *quantizer, size_t capacity)
{
	assert(quantizer->kind != CODE_FLOAT32 && quantizer->width % TILE_BLOCK == 0);
	size_t size = roundup(padded(capacity) * quantizer->width, CACHE_LINE);
	double *numbers = calloc(capacity, NUMBERS_PER_ROW * sizeof(double));

	*block = (struct code_block){quantizer, capacity, aligned_alloc(CACHE_LINE, size),
				     .bases = numbers};
	if (!numbers || !block->nibbles)
		return false;
	memset(block->nibbles, 0, size);
	block->steps = numbers + capacity;
	block->totals = numbers + 2 * capacity;
	block->squares = numbers + 3 * capacity;
	block->sums = numbers + 4 * capacity;
	return true;
}

void code_block_finish(struct code_block *block)
{
	free(block->nibbles);
	free(block->bases);
	*block = (struct code_block){0};
}

size_t code_block_memory(const struct code_block *block)
{
	return block->capacity * (block->quantizer->width + NUMBERS_PER_ROW * sizeof(double));
}

static uint8_t *row_at(const struct code_block *block, size_t row)
{
	return block->nibbles + row * block->quantizer->width;
}

/* The padding of an 8-bit code is no value, while a rotation spreads a vector over its padding. */
static size_t value_count(const struct quantizer *quantizer)
{
	return quantizer->kind == CODE_ROTATED ? quantizer->width : quantizer->dimension;
}

static void describe_row(struct code_block *block, size_t row, double base, double step, double sum,
			 double square)
{
	block->bases[row] = base;
	block->steps[row] = step;
	block->sums[row] = sum;
	block->totals[row] = base * (int)value_count(block->quantizer) + step * sum;
	block->squares[row] = square;
}

static void unpack_row(struct code_block *block, size_t row, char *half)
{
	const struct quantizer *quantizer = block->quantizer;
	uint8_t *nibbles = row_at(block, row);

	if (quantizer->kind == CODE_8_BIT) {
		const struct code_header *header = (const struct code_header *)half;

		kernels->unpack_nibbles(code_half_plane(half), quantizer->plane_size, nibbles);
		describe_row(block, row, header->base, header->step, header->sum, header->square);
		return;
	}
	const struct rotated_header *header = (const struct rotated_header *)half;
	double step = rotated_step(quantizer, header), length = rotated_length(quantizer, header);
	int32_t sum = kernels->unpack_fields((const uint8_t *)(header + 1), quantizer->plane_size,
					     quantizer->bits, nibbles);

	describe_row(block, row, -step * rotated_top_level(quantizer), 2 * step, sum,
		     length * length);
}

void code_block_unpack(struct code_block *block, size_t first, struct vector_code codes,
		       const uint32_t *slots, size_t count)
{
	const struct quantizer *quantizer = block->quantizer;
	size_t size = quantizer->half_sizes[PRECISION_COARSE], fetched = 0;

	assert(first + count <= block->capacity);
	for (size_t i = 0; i < count; i++) {
		for (; fetched < MIN(count, i + PREFETCH_DISTANCE); fetched++) {
			const char *half = quantizer_code_half(quantizer, &codes, PRECISION_COARSE,
							       slots[fetched]);

			for (size_t at = 0; at < size; at += CACHE_LINE)
				__builtin_prefetch(half + at);
			__builtin_prefetch(half + size - 1);
		}
		unpack_row(block, first + i,
			   quantizer_code_half(quantizer, &codes, PRECISION_COARSE, slots[i]));
	}
}

void code_block_copy_row(struct code_block *to, size_t to_row, const struct code_block *from,
			 size_t from_row)
{
	memcpy(row_at(to, to_row), row_at(from, from_row), to->quantizer->width);
	describe_row(to, to_row, from->bases[from_row], from->steps[from_row], from->sums[from_row],
		     from->squares[from_row]);
}

void code_block_set_mean(struct code_block *to, size_t to_row, const struct code_block *from,
			 size_t count, double *sums)
{
	size_t values = value_count(to->quantizer);
	double low = INFINITY, high = -INFINITY, square = 0;

	memset(sums, 0, values * sizeof(*sums));
	for (size_t row = 0; row < count; row++)
		kernels->add_row(sums, row_at(from, row), values, from->bases[row],
				 from->steps[row]);
	for (size_t i = 0; i < values; i++) {
		low = sums[i] < low ? sums[i] : low;
		high = sums[i] > high ? sums[i] : high;
		square += sums[i] * sums[i];
	}

	double factor = to->quantizer->space == SPACE_COSINE && square > 0 ? 1 / sqrt(square)
									   : 1.0 / (double)count;
	double per_step = high > low ? NIBBLE_MAX / (high - low) : 0;
	uint8_t *nibbles = row_at(to, to_row);
	int sum = 0;

	for (size_t i = 0; i < values; i++) {
		nibbles[i] = (uint8_t)((sums[i] - low) * per_step + 0.5);
		sum += nibbles[i];
	}
	describe_row(to, to_row, low * factor, (high - low) / NIBBLE_MAX * factor, sum,
		     square * factor * factor);
}

void code_block_estimate(const struct code_block *rows, const uint32_t *chosen, size_t row_count,
			 const struct code_block *columns, size_t first_column, size_t column_count,
			 block_estimates estimates)
{
	assert(row_count <= BLOCK_ROWS && column_count <= BLOCK_COLUMNS);
	int32_t dots[BLOCK_ROWS][BLOCK_COLUMNS];
	const uint8_t *starts[BLOCK_ROWS];
	struct tile tile = {starts, roundup(row_count, TILE_ROWS), row_at(columns, first_column),
			    roundup(column_count, TILE_COLUMNS), rows->quantizer->width};

	for (size_t i = 0; i < tile.row_count; i++)
		starts[i] = row_at(rows, chosen[MIN(i, row_count - 1)]);
	kernels->dot_tile(&tile, dots[0], BLOCK_COLUMNS);

	struct tile_numbers numbers = {columns->bases + first_column, columns->steps + first_column,
				       columns->totals + first_column,
				       columns->squares + first_column};
	for (size_t i = 0; i < row_count; i++)
		kernels->finish_tile_row(rows->bases[chosen[i]], rows->steps[chosen[i]],
					 rows->sums[chosen[i]], rows->squares[chosen[i]], &numbers,
					 dots[i], column_count, estimates[i]);
}
