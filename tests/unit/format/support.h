/* What the tests of the forms share. */
#pragma once

#include "index/base/bytes.h"
#include "tests/unit/random.h"
#include "tests/unit/testing.h"

#include <stdio.h>
#include <stdlib.h>

/* A string literal, NULs included. */
#define LITERAL(text) ((struct span){text, sizeof(text) - 1})
#define ABSENT ((struct span){0})
#define PICK(array) ((array)[random_below(COUNT_OF(array))])

static struct error err;

/* An input that must fail, and a part of the message. */
struct refusal {
	const char *input, *message;
};

static inline void assert_ok(int rc)
{
	if (rc < 0)
		fail_msg("%s", err.message);
}

static inline void assert_refused(int rc, int code, const char *message)
{
	if (rc != -code || !strstr(err.message, message))
		fail_msg("wanted %d with '%s', got %d with '%s'", -code, message, rc,
			 rc < 0 ? err.message : "");
	assert_null(strstr(err.message, "secret"));
}

static inline void add_repeated(struct buffer *out, const char *text, size_t times)
{
	while (times--)
		buffer_add_text(out, text);
}

/* The caller finishes the result. */
static inline struct buffer sandwich(const char *before, const char *filling, size_t times,
				     const char *after)
{
	struct buffer out = {0};
	size_t size = strlen(filling) * times;

	buffer_add_text(&out, before);
	char *middle = buffer_reserve(&out, size);
	memcpy(middle, filling, size / times);
	for (size_t done = size / times; done < size; done *= 2)
		memcpy(middle + done, middle, done < size - done ? done : size - done);
	buffer_advance(&out, size);
	buffer_add_text(&out, after);
	return out;
}
