#include "store/format/filter/scalar.h"

#include "store/format/json/cursor.h"
#include "store/format/json/decimal.h"
#include "store/format/json/words.h"

#include <math.h>

#define SIGN (UINT64_C(1) << 63)

static uint64_t rank_of_double(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits & SIGN ? ~bits : bits | SIGN;
}

static double double_of_rank(uint64_t rank)
{
	uint64_t bits = rank & SIGN ? rank ^ SIGN : ~rank;
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

struct scalar scalar_of_integer(int64_t value)
{
	return (struct scalar){.kind = SCALAR_INTEGER, .rank = (uint64_t)value ^ SIGN};
}

struct scalar scalar_of_double(double value)
{
	if (value >= -0x1p63 && value < 0x1p63 && value == floor(value))
		return scalar_of_integer((int64_t)value);
	return (struct scalar){.kind = SCALAR_REAL, .rank = rank_of_double(value)};
}

double scalar_number(struct scalar number)
{
	return number.kind == SCALAR_INTEGER ? (double)(int64_t)(number.rank ^ SIGN)
					     : double_of_rank(number.rank);
}

struct scalar scalar_of_json(struct span json)
{
	if (json.size == 0 || json.data[0] == '"')
		return (struct scalar){.kind = SCALAR_STRING, .text = json};
	if (json.data[0] == 't' || json.data[0] == 'f')
		return (struct scalar){.kind = SCALAR_BOOLEAN, .rank = json.data[0] == 't'};

	bool negative = json.data[0] == '-';
	uint64_t magnitude = 0;
	for (size_t i = negative; i < json.size; i++) {
		if (!is_digit(json.data[i]))
			return scalar_of_double(decimal_parse_double(json));
		magnitude = magnitude * 10 + (uint64_t)(json.data[i] - '0');
	}
	return scalar_of_integer((int64_t)(negative ? -magnitude : magnitude));
}

int scalar_string_bytes(struct span json, struct buffer *scratch, struct span *out,
			struct error *err)
{
	struct cursor cursor = cursor_of(json);

	if (json.size >= 2 && !memchr(json.data, '\\', json.size)) {
		*out = (struct span){json.data + 1, json.size - 2};
		return 0;
	}

	int rc = cursor_read_string(&cursor, scratch, err);
	*out = buffer_span(scratch);
	return rc;
}

int scalar_compare(const void *a, const void *b)
{
	const struct scalar *left = a;
	const struct scalar *right = b;

	if (left->kind != right->kind)
		return left->kind < right->kind ? -1 : 1;
	if (left->rank != right->rank)
		return left->rank < right->rank ? -1 : 1;
	return span_compare(left->text, right->text);
}

/* Keeps, of one kind, the ranks on one side of `rank`. */
static void cut(struct interval *interval, enum scalar_kind kind, uint64_t rank, bool above,
		bool inclusive)
{
	if (!inclusive && rank == (above ? UINT64_MAX : 0)) {
		interval->low[kind] = UINT64_MAX;
		interval->high[kind] = 0;
	} else if (above) {
		interval->low[kind] = rank + !inclusive;
	} else {
		interval->high[kind] = rank - !inclusive;
	}
}

struct interval interval_beyond(struct scalar bound, bool above, bool inclusive)
{
	struct interval interval = {.high = {UINT64_MAX, UINT64_MAX}};

	cut(&interval, bound.kind, bound.rank, above, inclusive);
	if (bound.kind == SCALAR_INTEGER) {
		/* The only real that an integer can round to is 2^63, which is above it. */
		double rounded = (double)(int64_t)(bound.rank ^ SIGN);
		cut(&interval, SCALAR_REAL, rank_of_double(rounded), above, above);
		return interval;
	}

	double value = double_of_rank(bound.rank);
	if (value < -0x1p63)
		cut(&interval, SCALAR_INTEGER, 0, above, above);
	else if (value >= 0x1p63)
		cut(&interval, SCALAR_INTEGER, UINT64_MAX, above, !above);
	else
		cut(&interval, SCALAR_INTEGER, scalar_of_double(floor(value)).rank, above, !above);
	return interval;
}

void interval_intersect(struct interval *interval, const struct interval *other)
{
	for (size_t kind = 0; kind < NUMBER_KINDS; kind++) {
		if (other->low[kind] > interval->low[kind])
			interval->low[kind] = other->low[kind];
		if (other->high[kind] < interval->high[kind])
			interval->high[kind] = other->high[kind];
	}
}

bool interval_holds(const struct interval *interval, struct scalar value)
{
	return value.kind < NUMBER_KINDS && value.rank >= interval->low[value.kind] &&
	       value.rank <= interval->high[value.kind];
}
