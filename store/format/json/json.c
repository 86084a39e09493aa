#include "store/format/json/json.h"

#include "store/format/json/decimal.h"
#include "store/format/json/words.h"

/* Writes the escape for a quote, a backslash or a control byte, and returns its size. */
static size_t escape(char out[6], char c)
{
	static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
				       ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};

	out[0] = '\\';
	out[1] = letters[(unsigned char)c];
	if (out[1])
		return 2;
	out[1] = 'u';
	out[2] = out[3] = '0';
	out[4] = c < 16 ? '0' : '1';
	out[5] = "0123456789abcdef"[c & 15];
	return 6;
}

void json_add_string(struct buffer *out, struct span text)
{
	const char *at = text.data ? text.data : "";
	const char *end = at + text.size;
	char escaped[6];

	buffer_add(out, "\"", 1);
	while (at < end) {
		const char *stop = skip_plain(at, end, false);
		buffer_add(out, at, (size_t)(stop - at));
		if (stop == end)
			break;
		buffer_add(out, escaped, escape(escaped, *stop));
		at = stop + 1;
	}
	buffer_add(out, "\"", 1);
}

size_t json_string_size(struct span text)
{
	const char *at = text.data ? text.data : "";
	const char *end = at + text.size;
	size_t size = text.size + 2;
	char escaped[6];

	while ((at = skip_plain(at, end, false)) < end)
		size += escape(escaped, *at++) - 1;
	return size;
}

void json_add_count(struct buffer *out, uint64_t count)
{
	char text[20];
	size_t start = sizeof(text);

	do
		text[--start] = (char)('0' + count % 10);
	while (count /= 10);
	buffer_add(out, text + start, sizeof(text) - start);
}

void json_add_float(struct buffer *out, float value)
{
	char text[DECIMAL_SIZE];

	buffer_add(out, text, decimal_print_float(text, value));
}

void json_add_double(struct buffer *out, double value)
{
	char text[DECIMAL_SIZE];

	buffer_add(out, text, decimal_print_double(text, value));
}

void json_add_vector(struct buffer *out, const float *values, size_t count)
{
	char text[4096];
	size_t size = 0;

	text[size++] = '[';
	for (size_t i = 0; i < count; i++) {
		if (size + DECIMAL_SIZE + 1 > sizeof(text)) {
			buffer_add(out, text, size);
			size = 0;
		}
		size += decimal_print_float(text + size, values[i]);
		text[size++] = ',';
	}
	size -= count > 0;
	text[size++] = ']';
	buffer_add(out, text, size);
}

size_t json_vector_size(const float *values, size_t count)
{
	return decimal_floats_size(values, count) + (count ? count + 1 : 2);
}
