/* In the copy, a row is its values and then a byte that is 1. A bad row is left as a hole. */
#include "tools/import/vector_file.h"

#include <inttypes.h>
#include <sys/uio.h>
#include <unistd.h>

static off_t offset_of(const struct vector_file *file, uint64_t row)
{
	return (off_t)((row - 1) * (file->dimension * sizeof(float) + 1));
}

static int copy_row(struct row_handler *handler, struct record *record, struct error *err)
{
	struct vector_file *file = (struct vector_file *)handler;

	file->count = handler->location.row;
	if (!file->dimension)
		file->dimension = record->dimension;
	if (record->vector_count != 1 || record->dimension != file->dimension)
		return 0;
	if (lseek(file->fd, offset_of(file, file->count), SEEK_SET) < 0 ||
	    write_fully(file->fd, (struct span){(const char *)record->vectors,
						file->dimension * sizeof(float)}) < 0 ||
	    write_fully(file->fd, span_of("\1")) < 0)
		return error_errno(err, "cannot write a temporary file (set TMPDIR)");
	return 0;
}

static int skip_row(struct row_handler *handler, struct error *err)
{
	((struct vector_file *)handler)->count = handler->location.row;
	return 0;
}

int vector_file_open(struct vector_file *file, const char *path, struct cancel cancel,
		     struct error *err)
{
	CLEANUP(input_finish) struct input input = {.fd = -1, .cancel = cancel};
	const struct read_options options = {0};
	reader_function *read;

	*file = (struct vector_file){
		.handler = {.accept = copy_row, .reject = skip_row},
		.path = path,
		.fd = open_temporary(err),
	};
	if (file->fd < 0 || input_open(&input, path, err) < 0 ||
	    format_detect(&input, path, &options, &read, err) < 0 ||
	    read(&input, &options, &file->handler, err) < 0)
		return error_prefix(err, "%s: ", path);
	return 0;
}

void vector_file_finish(struct vector_file *file)
{
	if (file->path)
		close_fd(&file->fd);
}

int vector_file_match(const struct vector_file *file, uint64_t rows, struct error *err)
{
	if (file->count == rows)
		return 0;
	return error_set(
		err, ERANGE, "there are %" PRIu64 " rows, but %s has %" PRIu64 " vectors%s", rows,
		file->path, file->count,
		file->count == rows + 1 ? "; give --no-header if the first line is a row" : "");
}

int vector_file_take(const struct vector_file *file, uint64_t row, struct record *record,
		     struct error *err)
{
	char is_good = 0;

	if (record->vector_count || record->has_passages)
		return error_set(
			err, EINVAL,
			"the row has a vector of its own; leave that out with --ignore, or leave out --vectors");
	if (file->dimension) {
		if (record_resize_vector(record, file->dimension, err) < 0)
			return error_result(err);

		struct iovec parts[] = {{record->vectors, file->dimension * sizeof(float)},
					{&is_good, 1}};
		if (preadv(file->fd, parts, COUNT_OF(parts), offset_of(file, row)) < 0)
			return error_errno(err, "cannot read a temporary file");
	}
	if (!is_good)
		return error_set(err, EINVAL,
				 "row %" PRIu64
				 " of %s is not a vector of finite numbers, as long as the first",
				 row, file->path);
	return 0;
}
