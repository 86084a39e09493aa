/* Byte strings, borrowed and owned. Both may hold NUL, and a NULL data pointer means "absent". */
#pragma once

#include "index/base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct span {
	const char *data;
	size_t size;
};

/* Byte offsets into a text; end is exclusive. */
struct range {
	uint32_t start, end;
};

/*
 * Starts as {0}. After any addition, even of zero bytes, `data` is not NULL and ends in a NUL that
 * `size` does not count. After a failed allocation, further additions do nothing, so a series of
 * them needs only one buffer_check at its end.
 */
struct buffer {
	char *data;
	size_t size, capacity;
	bool failed;
};

static inline struct span span_of(const char *text)
{
	return (struct span){text, text ? strlen(text) : 0};
}

static inline struct span buffer_span(const struct buffer *buffer)
{
	return (struct span){buffer->data, buffer->size};
}

/* Whether a byte of UTF-8 lies inside a character, after its first. */
static inline bool utf8_is_continuation(char byte)
{
	return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Bytewise order; a prefix sorts first. */
int span_compare(struct span a, struct span b);
/* An absent span equals only another absent one. */
bool span_equal(struct span a, struct span b);
/* Every span starts with an empty or absent one. */
bool span_starts_with(struct span text, struct span prefix);

/* Room for `more` bytes at the returned end, or NULL. Follow it with buffer_advance. */
char *buffer_reserve(struct buffer *buffer, size_t more);
void buffer_advance(struct buffer *buffer, size_t written);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_span(struct buffer *buffer, struct span span);
void buffer_add_text(struct buffer *buffer, const char *text);
PRINTF(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
/* Replaces the content with a copy of span, which may be absent. */
void buffer_set(struct buffer *buffer, struct span span);
void buffer_truncate(struct buffer *buffer, size_t size);
/* ENOMEM if any addition failed. */
int buffer_check(const struct buffer *buffer, struct error *err);
void buffer_finish(struct buffer *buffer);

/* Appends all that is left to read, or returns -1 with errno set: EFBIG past `limit` bytes. */
int read_to_end(int fd, size_t limit, struct buffer *out);
/* Writes all of it, or returns -1 with errno set. A signal ends it too, with EINTR. */
int write_fully(int fd, struct span data);

/* For `CLEANUP(free_pointer) T *p`. */
void free_pointer(void *address_of_pointer);
/* For `CLEANUP(close_fd) int fd`; a negative descriptor is left alone. */
void close_fd(int *fd);
