/*
 * Multiplies a tile two strips at a time. Before including this, a file of kernels defines
 * STRIP_COLUMNS, STRIP_LENGTH, struct strip, fill_strip and dot_strips for its registers.
 */
#pragma once

TARGET __attribute__((always_inline)) static inline void dot_columns(const struct tile *tile,
								     size_t column,
								     size_t strip_count,
								     int32_t *dots, size_t stride)
{
	struct strip strips[2];

	for (size_t start = 0; start < tile->length; start += STRIP_LENGTH) {
		size_t length =
			tile->length - start < STRIP_LENGTH ? tile->length - start : STRIP_LENGTH;

		for (size_t i = 0; i < strip_count; i++)
			fill_strip(tile, column + i * STRIP_COLUMNS, start, length, &strips[i]);
		for (size_t row = 0; row < tile->row_count; row += TILE_ROWS)
			dot_strips(tile->rows + row, start, length, strips, strip_count,
				   dots + row * stride + column, stride);
	}
}

TARGET static void dot_tile(const struct tile *tile, int32_t *dots, size_t stride)
{
	size_t column = 0;

	for (; column + STRIP_COLUMNS < tile->column_count; column += 2 * STRIP_COLUMNS)
		dot_columns(tile, column, 2, dots, stride);
	if (column < tile->column_count)
		dot_columns(tile, column, 1, dots, stride);
}
