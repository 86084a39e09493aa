#include "tools/import/matrix/matrix.h"

int matrix_deliver(struct row_handler *handler, const char *values, struct float_type type,
		   size_t stride, size_t dimension, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};
	int rc = record_resize_vector(&record, dimension, err);

	if (rc < 0)
		return rc;
	handler->location = (struct location){.row = handler->location.row + 1};
	size_t good = binary_floats(values, type, stride, record.vectors, dimension);
	if (good < dimension) {
		handler->location.column = good + 1;
		rc = error_set(err, EINVAL, "the value is NaN, infinite, or too large for float32");
	}
	return row_handler_deliver(handler, rc, &record, err);
}
