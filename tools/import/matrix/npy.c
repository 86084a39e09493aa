/* Reads NumPy's .npy: a header that is a Python dictionary, and then the values. */
#include "store/format/json/limits.h"
#include "tools/import/matrix/matrix.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
	HEADER_LIMIT = 65536,
	BLOCK_SIZE = 1 << 20,
	/* For Fortran order. It is larger, since each block takes one read for each column. */
	COLUMN_BLOCK_SIZE = 16 << 20,
};

struct npy_layout {
	struct float_type type;
	bool by_columns;
	uint64_t rows, dimension;
	uint64_t start;
};

/* What follows a key of the header, or "". */
static const char *value_of(const char *header, const char *key)
{
	const char *at = strstr(header, key);

	return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static int parse_type(const char *text, struct float_type *type, struct error *err)
{
	size_t size = strcspn(text, "'\"");

	if (size != 3 || !strchr("<>", text[0]) || text[1] != 'f' || !strchr("248", text[2]))
		return error_set(
			err, EINVAL,
			"the array's dtype is %.*s, not float16, float32 or float64; save it with astype('float32')",
			*text == '[' ? 10 : (int)(size < 20 ? size : 20),
			*text == '[' ? "structured" : text);
	*type = (struct float_type){(size_t)(text[2] - '0'), text[0] == '>'};
	return 0;
}

static int parse_shape(const char *text, struct npy_layout *layout, struct error *err)
{
	uint64_t sizes[2] = {0};
	size_t axes = 0;

	if (*text++ != '(')
		return error_set(err, EINVAL, "the .npy header is damaged: it has no shape");
	for (; isdigit((unsigned char)*text); axes++) {
		char *end;

		sizes[axes % 2] = strtoull(text, &end, 10);
		text = end + strspn(end, "L, ");
	}
	if (*text != ')')
		return error_set(err, EINVAL,
				 "the .npy header is damaged: its shape cannot be read");
	if (axes != 1 && axes != 2)
		return error_set(err, EINVAL,
				 "the array has %zu axes; reshape it to one row for each vector",
				 axes);
	layout->rows = axes == 2 ? sizes[0] : 1;
	layout->dimension = sizes[axes - 1];
	if (layout->dimension == 0 || layout->dimension > LIMIT_DIMENSION)
		return error_set(err, EINVAL,
				 "a row has %" PRIu64 " values, and a vector has 1 to %zu",
				 layout->dimension, LIMIT_DIMENSION);
	if (layout->rows > INT64_MAX / 16 / layout->dimension)
		return error_set(err, EINVAL, "the .npy header is damaged: no file is that large");
	return 0;
}

static int read_layout(struct input *input, struct npy_layout *layout, struct error *err)
{
	const char *head = input->head.data;

	if (!input_starts_with(input, (struct span)MAGIC("\x93NUMPY")) || input->head.size < 12)
		return error_set(err, EINVAL,
				 "not .npy: it does not start as numpy.save's files do");
	if (head[6] < 1 || head[6] > 3)
		return error_set(err, EINVAL, "unknown .npy version %d", (unsigned char)head[6]);

	size_t width = head[6] == 1 ? 2 : 4, size = binary_unsigned(head + 8, width, false);
	if (size > HEADER_LIMIT)
		return error_set(err, EINVAL, "the .npy header is damaged: it is too long");
	CLEANUP(free_pointer) char *header = calloc(size + 1, 1);
	if (!header)
		return error_nomem(err);
	ssize_t got = input_read_fully(input, 8 + width, header, size, err);
	if (got < 0)
		return (int)got;

	const char *order = value_of(header, "fortran_order");
	layout->start = 8 + width + size;
	layout->by_columns = !strncmp(order, "True", 4);
	if ((size_t)got < size || (!layout->by_columns && strncmp(order, "False", 5) != 0))
		return error_set(err, EINVAL, "the .npy header is damaged or cut short");
	if (parse_type(value_of(header, "descr"), &layout->type, err) < 0)
		return error_result(err);
	return parse_shape(value_of(header, "shape"), layout, err);
}

/* Reads up to `count` rows in the file's own order, and returns how many are whole. */
static ssize_t read_block(struct input *input, const struct npy_layout *layout, uint64_t first,
			  size_t count, char *block, struct error *err)
{
	size_t size = layout->type.size, row_size = size * layout->dimension, whole = count;

	if (!layout->by_columns) {
		ssize_t got = input_read_fully(input, layout->start + first * row_size, block,
					       count * row_size, err);

		return got < 0 ? got : got / (ssize_t)row_size;
	}
	for (size_t column = 0; column < layout->dimension; column++) {
		uint64_t offset = layout->start + (column * layout->rows + first) * size;
		ssize_t got = input_read_fully(input, offset, block + column * count * size,
					       count * size, err);

		if (got < 0)
			return got;
		whole = (size_t)got / size;
	}
	return (ssize_t)whole;
}

static int read_rows(struct input *input, const struct npy_layout *layout,
		     struct row_handler *handler, struct error *err)
{
	size_t size = layout->type.size, row_size = size * layout->dimension;
	size_t most = 1 + (layout->by_columns ? COLUMN_BLOCK_SIZE : BLOCK_SIZE) / (row_size + 1);
	CLEANUP(free_pointer) char *block = malloc(most * row_size);

	if (!block)
		return error_nomem(err);
	for (uint64_t first = 0; first < layout->rows; first += most) {
		size_t count = layout->rows - first < most ? layout->rows - first : most;
		size_t step = layout->by_columns ? size : row_size,
		       stride = layout->by_columns ? count * size : size;
		ssize_t whole = read_block(input, layout, first, count, block, err);

		if (whole < 0)
			return (int)whole;
		for (size_t row = 0; row < (size_t)whole; row++)
			if (matrix_deliver(handler, block + row * step, layout->type, stride,
					   layout->dimension, err) < 0)
				return error_result(err);
		if ((size_t)whole < count) {
			handler->location = (struct location){.row = handler->location.row + 1};
			return error_set(err, EINVAL,
					 "the file is cut short: its header promises %" PRIu64
					 " rows",
					 layout->rows);
		}
	}
	return 0;
}

int read_npy(struct input *input, const struct read_options *options, struct row_handler *handler,
	     struct error *err)
{
	struct npy_layout layout = {0};
	char extra;

	/*
	 * Fortran order needs seeking. A pipe can be copied to a file only before anything past its
	 * head is read, so this looks for "fortran_order: True" before the header is parsed.
	 */
	if (memmem(input->head.data, input->head.size, "True", 4) &&
	    input_make_seekable(input, err) < 0)
		return error_result(err);
	if (read_layout(input, &layout, err) < 0 ||
	    row_handler_expect(handler, layout.rows, err) < 0)
		return error_result(err);
	if (layout.by_columns && !input->seekable)
		return error_set(
			err, EINVAL,
			"this array in Fortran order cannot come through a pipe; name its file");
	if (read_rows(input, &layout, handler, err) < 0)
		return error_result(err);

	uint64_t end = layout.start + layout.rows * layout.dimension * layout.type.size;
	ssize_t got = input_read(input, end, &extra, 1, err);
	if (got <= 0)
		return (int)got;
	handler->location = (struct location){0};
	return error_set(err, EINVAL,
			 "more data follows the array; save each array to a file of its own");
}
