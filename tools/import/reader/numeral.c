#include "tools/import/reader/numeral.h"

#include "store/format/json/decimal.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <strings.h>

struct span span_trim(struct span text)
{
	while (text.size && isspace((unsigned char)text.data[0]))
		text = (struct span){text.data + 1, text.size - 1};
	while (text.size && isspace((unsigned char)text.data[text.size - 1]))
		text.size--;
	return text;
}

bool span_skip(struct span *text, const char *prefix)
{
	size_t size = 0;

	for (; prefix[size]; size++)
		if (size == text->size || text->data[size] != prefix[size])
			return false;
	*text = (struct span){text->data + size, text->size - size};
	return true;
}

bool span_is_word(struct span text, const char *word)
{
	return text.size == strlen(word) && !strncasecmp(text.data, word, text.size);
}

bool is_missing_word(struct span cell)
{
	static const char *const words[] = {"nan",  "na",   "n/a",  "#n/a",
					    "null", "none", "<na>", "\\N"};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (span_is_word(cell, words[i]))
			return true;
	return false;
}

/* Copies a number into the form that strtod reads. The output is never longer than the input. */
struct numeral_scan {
	struct span rest;
	char *out;
};

static size_t copy_digits(struct numeral_scan *scan)
{
	size_t count = 0;

	while (count < scan->rest.size && isdigit((unsigned char)scan->rest.data[count]))
		*scan->out++ = scan->rest.data[count++];
	scan->rest = (struct span){scan->rest.data + count, scan->rest.size - count};
	return count;
}

static bool copy_as(struct numeral_scan *scan, const char *written, char meant)
{
	if (!span_skip(&scan->rest, written))
		return false;
	*scan->out++ = meant;
	return true;
}

static bool copy_sign(struct numeral_scan *scan)
{
	return copy_as(scan, "-", '-') || copy_as(scan, "\u2212", '-') || copy_as(scan, "+", '+');
}

/* Copies the groups of three that follow the first digits. False if one has another size. */
static bool copy_groups(struct numeral_scan *scan, enum decimal_mark decimal, bool *grouped)
{
	const char *marks[] = {decimal == DECIMAL_COMMA ? "." : ",", " ", "\u00A0", "\u202F", "'"};

	for (size_t i = 0; i < COUNT_OF(marks) && !*grouped; i++) {
		while (span_skip(&scan->rest, marks[i])) {
			if (copy_digits(scan) != 3)
				return false;
			*grouped = true;
		}
	}
	return true;
}

bool numeral_read(struct span text, enum decimal_mark decimal, struct numeral *numeral)
{
	struct numeral_scan scan = {text, numeral->text};

	if (text.size == 0 || text.size >= sizeof(numeral->text))
		return false;
	copy_sign(&scan);

	const char *first = scan.out;
	size_t digits = copy_digits(&scan);
	numeral->code_like = text.data[0] == '+' || (digits > 1 && *first == '0');
	numeral->grouped = false;
	if (digits >= 1 && digits <= 3 && *first != '0' &&
	    !copy_groups(&scan, decimal, &numeral->grouped))
		return false;

	numeral->real = copy_as(&scan, decimal == DECIMAL_COMMA ? "," : ".", '.');
	if (digits + copy_digits(&scan) == 0)
		return false;
	if (copy_as(&scan, "e", 'e') || copy_as(&scan, "E", 'e')) {
		numeral->real = true;
		copy_sign(&scan);
		if (copy_digits(&scan) == 0)
			return false;
	}
	assert(scan.out <= numeral->text + text.size);
	*scan.out = '\0';
	return scan.rest.size == 0;
}

bool numeral_read_any(struct span text, struct numeral *numeral)
{
	return numeral_read(text, DECIMAL_POINT, numeral) ||
	       numeral_read(text, DECIMAL_COMMA, numeral);
}

int numeral_to_float(struct span text, enum decimal_mark decimal, float *value, struct error *err)
{
	struct numeral numeral;

	if (numeral_read(text, decimal, &numeral)) {
		decimal_parse_float(numeral.text, strchr(numeral.text, '\0'), value);
		return isfinite(*value)
			       ? 0
			       : error_set(err, EINVAL,
					   "a value of the vector is too large for float32");
	}
	if (text.size == 0)
		return error_set(err, EINVAL, "a value of the vector is missing");
	if (span_equal(text, span_of("...")) || span_equal(text, span_of("\u2026")))
		return error_set(
			err, EINVAL,
			"the vector was abbreviated with \"...\", as NumPy prints a long one, and its values are lost; export it again with tolist()");
	if (numeral_read_any(text, &numeral))
		return error_set(
			err, EINVAL,
			"a value of the vector has another decimal mark than expected; set it with --decimal");
	return error_set(err, EINVAL, "a value of the vector is not a finite number");
}
