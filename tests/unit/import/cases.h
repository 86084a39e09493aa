/* A test as a table: a file's content, and the transcript of reading it. */
#pragma once

#include "tests/unit/import/transcript.h"
#include "tests/unit/testing.h"

#include <fnmatch.h>

/* In `expected`, ' stands for " and * for any text. */
struct reading {
	const char *content, *expected;
	struct read_options options;
};

static void check_reading(const char *name, const struct reading *reading)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(buffer_finish) struct buffer pattern = {0};

	for (const char *at = reading->expected; *at; at++) {
		buffer_add_text(&pattern, strchr("[\\", *at) ? "\\" : "");
		buffer_add(&pattern, *at == '\'' ? "\"" : at, 1);
	}
	transcribe(name, span_of(reading->content), &reading->options, &text);
	if (fnmatch(pattern.data, text.data, 0) != 0)
		fail_msg("reading\n%s\ngave\n%s\nand not\n%s", reading->content, text.data,
			 reading->expected);
}

#define CHECK_READINGS(name, readings)                                                             \
	for (size_t i = 0; i < COUNT_OF(readings); i++)                                            \
	check_reading(name, &(readings)[i])
