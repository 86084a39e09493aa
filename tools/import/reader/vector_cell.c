#include "tools/import/reader/vector_cell.h"

#include "store/format/json/decimal.h"
#include "store/format/json/limits.h"
#include "tools/import/reader/numeral.h"

#include <ctype.h>
#include <math.h>

static bool strip_pair(struct span *text, char opener, char closer)
{
	if (text->size < 2 || text->data[0] != opener || text->data[text->size - 1] != closer)
		return false;
	*text = span_trim((struct span){text->data + 1, text->size - 2});
	return true;
}

/* The values alone, without brackets or a wrapper such as array([...], dtype=float32). */
static struct span unwrap(struct span text)
{
	if (span_skip(&text, "array(") || span_skip(&text, "tensor(")) {
		const char *last = memrchr(text.data, ']', text.size);

		text.size = last ? (size_t)(last - text.data) + 1 : text.size;
	}
	while (strip_pair(&text, '[', ']') || strip_pair(&text, '(', ')') ||
	       strip_pair(&text, '{', '}'))
		continue;
	return text;
}

/*
 * Finds the decimal mark. Commas between digits are decimal marks only if the cell has no point,
 * and spaces or semicolons separate its values.
 */
static int find_mark(struct span text, enum decimal_mark *decimal, struct error *err)
{
	bool tight = false, loose = false, other = false;

	if (memchr(text.data, '.', text.size)) {
		*decimal = DECIMAL_POINT;
		return 0;
	}
	for (size_t i = 1; i + 1 < text.size; i++) {
		if (text.data[i] != ',')
			other |= text.data[i] == ';' || isspace((unsigned char)text.data[i]);
		else if (isdigit((unsigned char)text.data[i - 1]) &&
			 isdigit((unsigned char)text.data[i + 1]))
			tight = true;
		else
			loose = true;
	}
	if (!tight || !other)
		*decimal = DECIMAL_POINT;
	else if (!loose && !*decimal)
		*decimal = DECIMAL_COMMA;
	else if (!*decimal)
		return error_set(
			err, EINVAL,
			"the commas in the vector could be decimal marks or separators; settle it with --decimal , or --decimal .");
	return 0;
}

static bool separates(struct span text, size_t at, enum decimal_mark decimal)
{
	if (text.data[at] != ',')
		return text.data[at] == ';';
	return decimal == DECIMAL_POINT || at + 1 == text.size ||
	       !isdigit((unsigned char)text.data[at + 1]);
}

static void skip_value(struct span *text, size_t size, enum decimal_mark decimal)
{
	*text = span_trim((struct span){text->data + size, text->size - size});
	if (text->size && separates(*text, 0, decimal))
		*text = span_trim((struct span){text->data + 1, text->size - 1});
}

static struct span next_value(struct span *text, enum decimal_mark decimal)
{
	size_t size = 0;

	while (size < text->size && !isspace((unsigned char)text->data[size]) &&
	       !separates(*text, size, decimal))
		size++;

	struct span value = {text->data, size};
	skip_value(text, size, decimal);
	/* NumPy 2 prints a list of its numbers as [np.float32(0.1), ...]. */
	if (span_skip(&value, "np.float") &&
	    (span_skip(&value, "16") || span_skip(&value, "32") || span_skip(&value, "64")))
		strip_pair(&value, '(', ')');
	return value;
}

/* Tries the fast parser for a plain number first, and falls back on the general one. */
static int read_value(struct span *text, enum decimal_mark decimal, float *value, struct error *err)
{
	const char *end = text->data + text->size;
	const char *stop =
		decimal == DECIMAL_POINT ? decimal_parse_float(text->data, end, value) : NULL;

	if (!stop || !isfinite(*value) || (stop < end && *stop != ',' && *stop != ' '))
		return numeral_to_float(next_value(text, decimal), decimal, value, err);
	skip_value(text, (size_t)(stop - text->data), decimal);
	return 0;
}

int vector_cell_parse(struct span cell, enum decimal_mark decimal, struct record *record,
		      struct error *err)
{
	struct span text = unwrap(cell);
	size_t count = 0, most = (text.size + 1) / 2;

	if (text.size && strchr("[({", text.data[0]))
		return error_set(err, EINVAL,
				 "the vector has no closing bracket; it may have been cut short");
	if (find_mark(text, &decimal, err) < 0 ||
	    record_resize_vector(record, most < LIMIT_DIMENSION ? most : LIMIT_DIMENSION, err) < 0)
		return error_result(err);
	while (text.size) {
		float value;

		if (read_value(&text, decimal, &value, err) < 0)
			return error_result(err);
		if (count == record->dimension)
			return error_set(err, EFBIG, "the vector has more than %zu values",
					 LIMIT_DIMENSION);
		record->vectors[count++] = value;
	}
	record->dimension = count;
	return 0;
}

bool vector_cell_suspected(struct span cell)
{
	struct span text = unwrap(cell);
	struct numeral numeral;

	return memchr(cell.data, '[', cell.size) && text.size < cell.size &&
	       numeral_read(next_value(&text, DECIMAL_POINT), DECIMAL_POINT, &numeral) &&
	       numeral_read(next_value(&text, DECIMAL_POINT), DECIMAL_POINT, &numeral);
}
