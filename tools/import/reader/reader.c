#include "tools/import/reader/reader.h"

#include "store/format/json/limits.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void row_handler_note(struct row_handler *handler, const char *format, ...)
{
	char message[512];
	va_list args;

	if (!handler->note)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	handler->note(handler, message);
}

int row_handler_expect(struct row_handler *handler, uint64_t rows, struct error *err)
{
	return handler->expect ? handler->expect(handler, rows, err) : 0;
}

bool is_bad_row(int rc)
{
	return rc == -EINVAL || rc == -EFBIG || rc == -EILSEQ || rc == -EEXIST || rc == -ENOTUNIQ;
}

int row_handler_deliver(struct row_handler *handler, int rc, struct record *record,
			struct error *err)
{
	assert(record || rc < 0);
	if (rc >= 0)
		return handler->accept(handler, record, err);
	return is_bad_row(rc) ? handler->reject(handler, err) : rc;
}

bool read_options_ignore(const struct read_options *options, struct span path)
{
	for (size_t i = 0; i < options->ignored_count; i++)
		if (span_equal(path, span_of(options->ignored[i])))
			return true;
	return false;
}

bool path_skip(struct span *path, struct span name)
{
	if (path->size < name.size || memcmp(path->data, name.data, name.size) != 0 ||
	    (path->size > name.size && path->data[name.size] != '.'))
		return false;

	size_t size = name.size + (path->size > name.size);
	*path = (struct span){path->data + size, path->size - size};
	return true;
}

int record_resize_vector(struct record *record, size_t dimension, struct error *err)
{
	if (dimension == 0)
		return error_set(err, EINVAL, "the vector is empty");
	if (dimension > LIMIT_DIMENSION)
		return error_set(err, EFBIG, "the vector has more than %zu values",
				 LIMIT_DIMENSION);

	float *values = reallocarray(record->vectors, dimension, sizeof(float));
	if (!values)
		return error_nomem(err);
	record->vectors = values;
	record->dimension = dimension;
	record->vector_count = 1;
	return 0;
}
