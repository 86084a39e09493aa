#include "store/format/vector.h"

#include "store/format/base64_run.h"
#include "store/format/json/decimal.h"
#include "store/format/json/limits.h"
#include "store/format/json/number_run.h"

#include <math.h>
#include <nettle/base64.h>
#include <stdlib.h>

static int refuse_dimension(struct error *err)
{
	return error_set(err, EFBIG, "the vector has more than %zu numbers; use fewer dimensions",
			 LIMIT_DIMENSION);
}

/* Room for the numbers in `size` bytes of text, up to one past the limit. */
static float *reserve(struct vectors *vectors, size_t size, size_t *room)
{
	*room = size / 2 < LIMIT_DIMENSION ? size / 2 + 1 : LIMIT_DIMENSION + 1;
	return (float *)(void *)buffer_reserve(&vectors->values, *room * sizeof(float));
}

/*
 * How many come before the first that is not finite. Such a one has every bit of its exponent set.
 */
static size_t count_finite(const float *values, size_t count)
{
	size_t finite = 0;

	for (uint64_t pair; finite + 2 <= count; finite += 2) {
		memcpy(&pair, values + finite, sizeof(pair));
		if (((pair & 0x7f8000007f800000) + 0x0080000000800000) & 0x8000000080000000)
			break;
	}
	while (finite < count && isfinite(values[finite]))
		finite++;
	return finite;
}

/* Checks and keeps the numbers that were written at the end. */
static int keep(struct vectors *vectors, const float *values, size_t count, struct error *err)
{
	if (count == 0)
		return error_set(err, EINVAL, "the vector is empty; give at least one number");
	if (count > LIMIT_DIMENSION)
		return refuse_dimension(err);
	if (vectors->count && count != vectors->dimension)
		return error_set(
			err, EINVAL,
			"vector %zu has %zu numbers and the first has %zu; give them one dimension",
			vectors->count + 1, count, vectors->dimension);
	size_t finite = count_finite(values, count);
	if (finite < count)
		return error_set(
			err, EINVAL,
			"number %zu of the vector is not a finite float32; keep within 3.4e38 of zero",
			finite + 1);
	buffer_advance(&vectors->values, count * sizeof(float));
	vectors->dimension = count;
	vectors->count++;
	return 0;
}

static int read_array(struct vectors *vectors, struct cursor *cursor, struct error *err)
{
	const char *end = memchr(cursor->at, ']', (size_t)(cursor->end - cursor->at));
	size_t count = 0;
	size_t room;

	if (!end)
		return error_set(err, EINVAL, "the vector is unfinished; close it with ]");
	float *values = reserve(vectors, (size_t)(end - cursor->at), &room);
	if (!values)
		return error_nomem(err);

	/* The bracket stops each of these loops. */
	for (const char *at = cursor->at; count < room; count++) {
		if (*at == ',')
			at = number_run_parse(at + 1, cursor->end, values, &count, room);
		while (*at == ',' || is_blank(*at))
			at++;
		if (at == end)
			break;
		at = decimal_parse_float(at, cursor->end, &values[count]);
		if (!at)
			return error_set(
				err, EINVAL,
				"item %zu of the vector is not a number; give a flat array of numbers",
				count + 1);
	}
	cursor->at = end + 1;
	return keep(vectors, values, count, err);
}

static int decode_base64(struct vectors *vectors, struct span text, struct error *err)
{
	struct base64_decode_ctx decoder;

	if (text.size > 2 * LIMIT_DIMENSION * sizeof(float))
		return refuse_dimension(err);

	uint8_t *bytes =
		(uint8_t *)buffer_reserve(&vectors->values, BASE64_DECODE_LENGTH(text.size) + 1);
	if (!bytes)
		return error_nomem(err);
	size_t groups = base64_decode_groups(text, bytes);
	size_t rest = BASE64_DECODE_LENGTH(text.size - 4 * groups);
	base64_decode_init(&decoder);
	bool decoded = base64_decode_update(&decoder, &rest, bytes + 3 * groups,
					    text.size - 4 * groups, text.data + 4 * groups) &&
		       base64_decode_final(&decoder);
	size_t size = 3 * groups + rest;
	if (!decoded || size % sizeof(float))
		return error_set(
			err, EINVAL,
			"the string is not padded base64 of little-endian float32; encode it so, or give an array");

	uint32_t *words = (void *)bytes;
	for (size_t i = 0; i < size / sizeof(float); i++)
		words[i] = le32toh(words[i]);
	return keep(vectors, (void *)bytes, size / sizeof(float), err);
}

/* Decoding checks every byte, so a string without escapes needs no other look, and no copy. */
static int read_base64(struct vectors *vectors, struct cursor *cursor, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer unescaped = {0};
	const char *start = cursor->at + 1;
	const char *end = memchr(start, '"', (size_t)(cursor->end - start));

	if (end && !memchr(start, '\\', (size_t)(end - start))) {
		cursor->at = end + 1;
		return decode_base64(vectors, (struct span){start, (size_t)(end - start)}, err);
	}
	int rc = cursor_read_string(cursor, &unescaped, err);
	return rc < 0 ? rc : decode_base64(vectors, buffer_span(&unescaped), err);
}

int vectors_read(struct vectors *vectors, struct cursor *cursor, struct error *err)
{
	if (cursor_accept(cursor, '['))
		return read_array(vectors, cursor, err);
	if (cursor_peek(cursor) == '"')
		return read_base64(vectors, cursor, err);
	return error_set(err, EINVAL, "expected an array of numbers or a base64 string");
}

int vectors_read_line(struct vectors *vectors, struct span line, struct error *err)
{
	struct cursor cursor = cursor_of(line);
	size_t count = 0;
	size_t room;
	float *values = reserve(vectors, line.size, &room);

	if (!values)
		return error_nomem(err);
	do {
		float value;
		cursor_peek(&cursor);
		cursor.at = decimal_parse_float(cursor.at, cursor.end, &value);
		if (!cursor.at ||
		    (cursor.at < cursor.end && *cursor.at != ',' && !is_blank(*cursor.at)))
			return 0;
		if (count < room)
			values[count++] = value;
		cursor_accept(&cursor, ',');
		cursor_peek(&cursor);
	} while (cursor.at < cursor.end);

	int rc = keep(vectors, values, count, err);
	return rc < 0 ? rc : 1;
}

float *vectors_release(struct vectors *vectors)
{
	struct buffer values = vectors->values;

	vectors->values = (struct buffer){0};
	if (values.size == 0) {
		free(values.data);
		return NULL;
	}
	/* The room was a guess from the size of the text, and batches keep many of these. */
	void *trimmed = realloc(values.data, values.size);
	return trimmed ? trimmed : (void *)values.data;
}
