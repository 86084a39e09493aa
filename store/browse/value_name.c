#include "store/browse/value_name.h"

#include "store/format/json/cursor.h"
#include "store/format/json/decimal.h"
#include "store/format/json/grammar.h"
#include "store/format/metadata.h"

#define UNROUNDED_SIZE_MAX 8

void value_add_text(struct buffer *out, struct span json)
{
	CLEANUP(buffer_finish) struct buffer string = {0};
	struct cursor cursor = cursor_of(json);
	struct error ignored;

	if (cursor_peek(&cursor) == '"' && cursor_read_string(&cursor, &string, &ignored) < 0)
		out->failed = true;

	bool is_bare = string.size > 0 && !parses_as_json(buffer_span(&string));
	buffer_add_span(out, is_bare ? buffer_span(&string) : json);
}

int value_from_text(struct span text, struct buffer *json, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer metadata = {0};
	int rc = metadata_set(&metadata, "", text, err);
	struct cursor cursor = cursor_of(buffer_span(&metadata));

	if (rc < 0 || !cursor_accept(&cursor, '{'))
		return rc == -ENOMEM ? rc : 0;
	cursor_take_key(&cursor);
	if (cursor_peek(&cursor) == '[')
		return 0;
	buffer_set(json, cursor_take(&cursor));
	return json->failed ? error_nomem(err) : 1;
}

static void add_rounded(struct buffer *out, struct span number)
{
	if (number.size > UNROUNDED_SIZE_MAX && memchr(number.data, '.', number.size))
		buffer_printf(out, "%.5g", decimal_parse_double(number));
	else
		buffer_add_span(out, number);
}

void range_add_text(struct buffer *out, struct span low, struct span high)
{
	add_rounded(out, low);
	if (span_equal(low, high))
		return;
	buffer_add_text(out, " to ");
	add_rounded(out, high);
}
