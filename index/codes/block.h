/*
 * Codes unpacked to a byte for each nibble, so that many can be compared with many as in a matrix
 * product. That is several times quicker for each pair than an estimator, and about as exact as
 * its coarse estimates. It serves 8-bit and small codes under l2 and cosine.
 */
#pragma once

#include "index/codes/quantizer.h"

#include <stdbool.h>

/* Row i stands for the vector whose values are bases[i] + steps[i] * nibble. */
struct code_block {
	const struct quantizer *quantizer;
	size_t capacity;
	uint8_t *nibbles;
	double *bases, *steps, *totals, *squares; /* the last two are of the vector's values */
	double *sums;				  /* of the nibbles */
};

/* False if memory ran out. Finish it either way. */
bool code_block_init(struct code_block *block, const struct quantizer *quantizer, size_t capacity);
void code_block_finish(struct code_block *block);
size_t code_block_memory(const struct code_block *block);

/* Fills the rows from `first` on with the codes at `slots` of an array. */
void code_block_unpack(struct code_block *block, size_t first, struct vector_code codes,
		       const uint32_t *slots, size_t count);
void code_block_copy_row(struct code_block *to, size_t to_row, const struct code_block *from,
			 size_t from_row);
/*
 * Sets a row to the mean of the first `count` rows of another block, at length 1 under cosine.
 * `sums` is room for a double for each of the quantizer's components.
 */
void code_block_set_mean(struct code_block *to, size_t to_row, const struct code_block *from,
			 size_t count, double *sums);

/* The most rows, and the most columns, that are compared at once. */
#define BLOCK_ROWS 32
#define BLOCK_COLUMNS 128

typedef double block_estimates[BLOCK_ROWS][BLOCK_COLUMNS];

/* Estimates the distance from each chosen row of one block to each of a run of rows of another. */
void code_block_estimate(const struct code_block *rows, const uint32_t *chosen, size_t row_count,
			 const struct code_block *columns, size_t first_column, size_t column_count,
			 block_estimates estimates);
