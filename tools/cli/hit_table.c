#include "tools/cli/hit_table.h"

#include "store/format/json/json.h"
#include "tools/common/answer.h"
#include "tools/common/file_record.h"
#include "tools/common/terminal.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utf8proc.h>

#define GAP 2
#define LEAST_TEXT_WIDTH 16
#define CELL_BYTES_MAX 4096 /* more than a line of any terminal */
#define REPLACEMENT 0xfffd

enum hit_column {
	COLUMN_DISTANCE,
	COLUMN_SCORE,
	COLUMN_NAME,
	COLUMN_LINE,
	COLUMN_TEXT,
	COLUMN_METADATA,
	COLUMNS,
};

struct hit_row {
	struct buffer cells[COLUMNS];
};

static const char *const headings[COLUMNS] = {"DISTANCE", "SCORE", "NAME",
					      "LINE",	  "TEXT",  "METADATA"};
static const bool flush_right[COLUMNS] = {
	[COLUMN_DISTANCE] = true, [COLUMN_SCORE] = true, [COLUMN_LINE] = true};

/*
 * Takes one character off the front. Control characters could move the cursor and bidirectional
 * marks could reorder the columns, so these and invalid bytes become U+FFFD.
 */
static int32_t take_character(struct span *text)
{
	bool is_control = control_size(*text) > 0;
	int32_t character = 0;
	ssize_t size =
		utf8proc_iterate((const uint8_t *)text->data, (ssize_t)text->size, &character);
	size_t taken = size > 0 ? (size_t)size : 1;

	*text = (struct span){text->data + taken, text->size - taken};
	return size > 0 && !is_control ? character : REPLACEMENT;
}

static size_t display_width(struct span text)
{
	size_t width = 0;

	while (text.size > 0)
		width += (size_t)utf8proc_charwidth(take_character(&text));
	return width;
}

/* Adds the text, or as much as fits in `room` with an ellipsis. Returns the width it took. */
static size_t add_text(struct buffer *out, struct span text, size_t room)
{
	bool cut = display_width(text) > room;
	size_t used = cut ? 1 : 0;

	while (text.size > 0) {
		int32_t character = take_character(&text);
		uint8_t bytes[4];

		if (used + (size_t)utf8proc_charwidth(character) > room)
			break;
		used += (size_t)utf8proc_charwidth(character);
		buffer_add(out, bytes, (size_t)utf8proc_encode_char(character, bytes));
	}
	if (cut)
		buffer_add_text(out, "…");
	return used;
}

/* It gets four decimals, so that the points line up. */
static void add_number(struct buffer *cell, const json_t *number)
{
	double value = json_number_value(number);
	double magnitude = fabs(value);
	bool plain = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e9);

	if (number)
		buffer_printf(cell, plain ? "%.4f" : "%.2e", value);
}

/* Adds the start of a text as one line, with one space for each run of white space. */
static void add_flowed(struct buffer *cell, struct span text)
{
	bool after_space = false;

	for (size_t at = 0; at < text.size && cell->size < CELL_BYTES_MAX; at++) {
		bool is_space = text.data[at] && strchr(" \t\n\r\f", text.data[at]);

		if (!is_space && after_space && cell->size > 0)
			buffer_add_text(cell, " ");
		if (!is_space)
			buffer_add(cell, text.data + at, 1);
		after_space = is_space;
	}
}

static void add_value(struct buffer *cell, const json_t *value)
{
	if (json_is_string(value))
		json_add_string(cell,
				(struct span){json_string_value(value), json_string_length(value)});
	else if (json_is_integer(value))
		buffer_printf(cell, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		json_add_double(cell, json_real_value(value));
	else if (json_is_boolean(value))
		buffer_add_text(cell, json_is_true(value) ? "true" : "false");
	if (!json_is_array(value))
		return;
	buffer_add_text(cell, "[");
	for (size_t i = 0; i < json_array_size(value); i++) {
		buffer_add_text(cell, i ? "," : "");
		add_value(cell, json_array_get(value, i));
	}
	buffer_add_text(cell, "]");
}

static void fill_row(struct hit_row *row, const json_t *hit)
{
	static const char *const texts[] = {"snippet", "passage", "document"};
	struct buffer *cells = row->cells;
	const json_t *line = json_object_get(hit, "line");
	json_t *metadata = json_object_get(hit, "metadata"), *value;
	struct span text = {0};
	const char *key;

	add_number(&cells[COLUMN_DISTANCE], json_object_get(hit, "distance"));
	add_number(&cells[COLUMN_SCORE], json_object_get(hit, "score"));
	buffer_add_span(&cells[COLUMN_NAME], answer_string(hit, "id"));
	for (size_t i = 0; i < COUNT_OF(texts) && !text.data; i++)
		text = answer_string(hit, texts[i]);
	if (text.data)
		buffer_printf(&cells[COLUMN_LINE], "%" JSON_INTEGER_FORMAT,
			      line ? json_integer_value(line) : 1);
	add_flowed(&cells[COLUMN_TEXT], text);
	/* The path of a file says more than its size and time would. */
	if (uri_is_file(answer_string(hit, "uri")) && text.data)
		return;
	json_object_foreach(metadata, key, value) {
		buffer_printf(&cells[COLUMN_METADATA],
			      "%s%s=", cells[COLUMN_METADATA].size ? " " : "", key);
		add_value(&cells[COLUMN_METADATA], value);
	}
}

/* A column that is left out gets a width of 0. The text and the metadata share the room left. */
static void measure(const struct hit_row *rows, size_t count, size_t limit, size_t widths[COLUMNS])
{
	size_t used = 0;

	for (size_t i = 0; i < count; i++)
		for (int column = 0; column < COLUMNS; column++) {
			struct span cell = buffer_span(&rows[i].cells[column]);
			size_t width = MAX(display_width(cell), strlen(headings[column]));

			if (cell.size > 0)
				widths[column] = MAX(widths[column], width);
		}
	for (int column = 0; column < COLUMN_TEXT; column++)
		used += widths[column] > 0 ? widths[column] + GAP : 0;
	used += widths[COLUMN_TEXT] > 0 && widths[COLUMN_METADATA] > 0 ? GAP : 0;

	size_t room = limit - MIN(limit, used);
	size_t for_text = room - MIN(widths[COLUMN_METADATA], room / 2);

	widths[COLUMN_TEXT] = MIN(widths[COLUMN_TEXT], MAX(for_text, LEAST_TEXT_WIDTH));
	room -= MIN(room, widths[COLUMN_TEXT]);
	widths[COLUMN_METADATA] = MIN(widths[COLUMN_METADATA], MAX(room, LEAST_TEXT_WIDTH));
}

static void add_row(struct buffer *out, const struct hit_row *row, const size_t widths[COLUMNS])
{
	size_t pending = 0; /* spaces, added only if something follows them */

	for (int column = 0; column < COLUMNS; column++) {
		struct span cell = buffer_span(&row->cells[column]);
		size_t slack = widths[column] - MIN(widths[column], display_width(cell));

		if (widths[column] == 0)
			continue;
		if (cell.size == 0) {
			pending += slack + GAP;
			continue;
		}
		buffer_printf(out, "%*s", (int)(pending + (flush_right[column] ? slack : 0)), "");
		slack = widths[column] - add_text(out, cell, widths[column]);
		pending = (flush_right[column] ? 0 : slack) + GAP;
	}
	buffer_add_text(out, "\n");
}

void hit_table_render(struct buffer *out, const json_t *hits, size_t width)
{
	size_t count = json_array_size(hits);
	CLEANUP(free_pointer) struct hit_row *rows = calloc(count + 1, sizeof(*rows));
	size_t widths[COLUMNS] = {0};

	out->failed |= !rows;
	if (!rows || count == 0)
		return;
	for (int column = 0; column < COLUMNS; column++)
		buffer_add_text(&rows[0].cells[column], headings[column]);
	for (size_t i = 0; i < count; i++)
		fill_row(&rows[i + 1], json_array_get(hits, i));
	measure(rows + 1, count, width, widths);
	for (size_t i = 0; i <= count; i++) {
		add_row(out, &rows[i], widths);
		for (int column = 0; column < COLUMNS; column++) {
			out->failed |= rows[i].cells[column].failed;
			buffer_finish(&rows[i].cells[column]);
		}
	}
}
