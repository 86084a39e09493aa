#include "tools/cli/hit_table.h"

#include "index/keywords/snippet.h"
#include "store/format/display.h"
#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "tools/common/answer.h"
#include "tools/common/file_record.h"
#include "tools/common/terminal.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define GAP 2
#define LEAST_TEXT_WIDTH 16
#define CELL_BYTES_MAX 4096 /* more than a line of any terminal */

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

/* Adds an id, and returns its width. Unlike other text it keeps each of its spaces. */
static size_t add_name(struct buffer *out, struct span name)
{
	size_t width = 0;

	for (size_t at = 0; at < name.size;) {
		const char *space = memchr(name.data + at, ' ', name.size - at);
		size_t end = space ? (size_t)(space - name.data) : name.size;

		width += display_add_text(out, (struct span){name.data + at, end - at}, SIZE_MAX);
		buffer_add_text(out, space ? " " : "");
		width += space != NULL;
		at = end + 1;
	}
	return width;
}

static size_t cell_width(const struct hit_row *row, int column)
{
	CLEANUP(buffer_finish) struct buffer unused = {0};
	struct span cell = buffer_span(&row->cells[column]);

	return column == COLUMN_NAME ? add_name(&unused, cell) : display_width(cell);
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

/* As much of a text as could be shown, without white space at its ends. */
static struct span start_of(struct span text)
{
	if (!text.data)
		return text;
	while (text.size > 0 && isspace((unsigned char)text.data[0]))
		text = (struct span){text.data + 1, text.size - 1};
	if (text.size > CELL_BYTES_MAX)
		text.size = utf8_valid_prefix((struct span){text.data, CELL_BYTES_MAX});
	while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1]))
		text.size--;
	return text;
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
	size_t line = (size_t)MAX(json_integer_value(json_object_get(hit, "line")), 1);
	json_t *metadata = json_object_get(hit, "metadata"), *value;
	struct span text = {0};
	const char *key;

	add_number(&cells[COLUMN_DISTANCE], json_object_get(hit, "distance"));
	add_number(&cells[COLUMN_SCORE], json_object_get(hit, "score"));
	add_escaped(&cells[COLUMN_NAME], answer_string(hit, "id"));
	for (size_t i = 0; i < COUNT_OF(texts) && !text.data; i++)
		text = answer_string(hit, texts[i]);
	if (text.data) {
		if (line == 1)
			text = text_past_front_matter(text, text, &line);
		buffer_printf(&cells[COLUMN_LINE], "%zu", line);
	}
	buffer_add_span(&cells[COLUMN_TEXT], start_of(text));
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
			size_t width = MAX(cell_width(&rows[i], column), strlen(headings[column]));

			if (rows[i].cells[column].size > 0)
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
		size_t slack = widths[column] - MIN(widths[column], cell_width(row, column));

		if (widths[column] == 0)
			continue;
		if (cell.size == 0) {
			pending += slack + GAP;
			continue;
		}
		buffer_printf(out, "%*s", (int)(pending + (flush_right[column] ? slack : 0)), "");
		slack = widths[column] - (column == COLUMN_NAME
						  ? add_name(out, cell)
						  : display_add_text(out, cell, widths[column]));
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
