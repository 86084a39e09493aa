/*
 * Spans, buffers, and reading and writing whole files. A buffer's capacity always exceeds its size,
 * to hold the final NUL.
 */
#include "index/base/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE ((size_t)128 << 10)

int span_compare(struct span a, struct span b)
{
	size_t common = a.size < b.size ? a.size : b.size;
	int order = common ? memcmp(a.data, b.data, common) : 0;

	return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool span_equal(struct span a, struct span b)
{
	return !a.data == !b.data && a.size == b.size && span_compare(a, b) == 0;
}

bool span_starts_with(struct span text, struct span prefix)
{
	return prefix.size == 0 ||
	       (text.size >= prefix.size && memcmp(text.data, prefix.data, prefix.size) == 0);
}

char *buffer_reserve(struct buffer *buffer, size_t more)
{
	if (buffer->failed)
		return NULL;
	if (buffer->data && more < buffer->capacity - buffer->size)
		return buffer->data + buffer->size;

	size_t needed = buffer->size + more + 1;
	size_t capacity = buffer->capacity + buffer->capacity / 2 + 24;
	if (capacity < needed)
		capacity = needed;
	char *data = more < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
	if (!data) {
		buffer->failed = true;
		return NULL;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	data[buffer->size] = '\0';
	return data + buffer->size;
}

void buffer_advance(struct buffer *buffer, size_t written)
{
	buffer->size += written;
	buffer->data[buffer->size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	char *end = buffer_reserve(buffer, size);

	if (!end || !size)
		return;
	memcpy(end, data, size);
	buffer_advance(buffer, size);
}

void buffer_add_span(struct buffer *buffer, struct span span)
{
	buffer_add(buffer, span.data, span.size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t room = 64;;) {
		char *end = buffer_reserve(buffer, room);
		va_list args;

		if (!end)
			return;
		va_start(args, format);
		int size = vsnprintf(end, room + 1, format, args);
		va_end(args);
		if (size < 0) {
			buffer->failed = true;
			return;
		}
		if ((size_t)size <= room) {
			buffer_advance(buffer, (size_t)size);
			return;
		}
		room = (size_t)size;
	}
}

void buffer_set(struct buffer *buffer, struct span span)
{
	if (!span.data) {
		buffer_finish(buffer);
		return;
	}
	buffer_truncate(buffer, 0);
	buffer_add_span(buffer, span);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size >= buffer->size)
		return;
	buffer->size = size;
	buffer->data[size] = '\0';
}

int buffer_check(const struct buffer *buffer, struct error *err)
{
	return buffer->failed ? error_nomem(err) : 0;
}

void buffer_finish(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

int read_to_end(int fd, size_t limit, struct buffer *out)
{
	for (size_t start = out->size; out->size - start <= limit;) {
		char *end = buffer_reserve(out, READ_SIZE);

		if (!end) {
			errno = ENOMEM;
			return -1;
		}
		ssize_t size = read(fd, end, READ_SIZE);
		if (size <= 0)
			return (int)size;
		buffer_advance(out, (size_t)size);
	}
	errno = EFBIG;
	return -1;
}

int write_fully(int fd, struct span data)
{
	while (data.size) {
		ssize_t written = write(fd, data.data, data.size);

		if (written < 0)
			return -1;
		data = (struct span){data.data + written, data.size - (size_t)written};
	}
	return 0;
}

void free_pointer(void *address_of_pointer)
{
	free(*(void **)address_of_pointer);
}

void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
