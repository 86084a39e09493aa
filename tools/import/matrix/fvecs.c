/* Reads .fvecs: for each vector, its dimension as an int32 and then its values as float32. */
#include "store/format/json/limits.h"
#include "tools/import/matrix/matrix.h"

#include <stdlib.h>

int read_fvecs(struct input *input, const struct read_options *options, struct row_handler *handler,
	       struct error *err)
{
	size_t dimension = input->head.size < 4 ? 0 : binary_unsigned(input->head.data, 4, false);
	size_t size = 4 * (1 + dimension);

	if (dimension == 0 || dimension > LIMIT_DIMENSION)
		return error_set(err, EINVAL,
				 "not .fvecs: it does not start with a dimension from 1 to %zu",
				 LIMIT_DIMENSION);
	if (input->seekable &&
	    row_handler_expect(handler, (input->size + size - 1) / size, err) < 0)
		return error_result(err);

	CLEANUP(free_pointer) char *row = malloc(size);
	if (!row)
		return error_nomem(err);
	for (uint64_t done = 0;; done++) {
		ssize_t got = input_read_fully(input, done * size, row, size, err);

		if (got <= 0)
			return (int)got;
		if ((size_t)got < size || binary_unsigned(row, 4, false) != dimension) {
			handler->location = (struct location){.row = done + 1};
			return error_set(
				err, EINVAL,
				"the file is cut short, or this vector lacks the %zu values of the first",
				dimension);
		}
		if (matrix_deliver(handler, row + 4, FLOAT32_LITTLE, 4, dimension, err) < 0)
			return error_result(err);
	}
}
