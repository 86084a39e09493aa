/* The grammar check's fast path through a vector. */
#pragma once

#include "store/forms/words.h"

static inline const char *skip_digits(const char *at, const char *end)
{
	while (end - at >= 8) {
		unsigned count = word_digits(word_load(at));
		if (count < 8)
			return at + count;
		at += 8;
	}
	while (at < end && is_digit(*at))
		at++;
	return at;
}

/*
 * Skips valid JSON numbers that each have a comma, and perhaps a space, after them. It may stop at
 * any number, and does at one with an exponent.
 */
static inline const char *number_run_skip(const char *at, const char *end)
{
	while (end - at >= 4) {
		const char *first = at + (*at == '-');
		const char *next =
			is_digit(*first) && first[1] == '.' ? first + 1 : skip_digits(first, end);

		if (next == first || ((*first == '0') & (next - first > 1)))
			break;
		if (next < end && *next == '.') {
			first = next + 1;
			next = skip_digits(first, end);
		}
		if (next == first || end - next < 2 || *next != ',')
			break;
		at = next + 1;
		if (*at == ' ')
			at++;
	}
	return at;
}
