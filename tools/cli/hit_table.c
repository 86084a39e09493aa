#include "tools/cli/hit_table.h"

#include "tools/common/terminal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utf8proc.h>

#define GAP 2
#define LEAST_TEXT_WIDTH 16
#define REPLACEMENT 0xfffd

enum hit_column {
	COLUMN_DISTANCE,
	COLUMN_NAME,
	COLUMN_LINE,
	COLUMN_TEXT,
	COLUMNS,
};

struct hit_row {
	struct span cells[COLUMNS];
	char distance[64];
};

static const char *const headings[COLUMNS] = {"DISTANCE", "NAME", "LINE", "TEXT"};
static const bool flush_right[COLUMNS] = {[COLUMN_DISTANCE] = true, [COLUMN_LINE] = true};

/* Takes what comes before the next `separator` off the front of `rest`. */
static struct span take_field(struct span *rest, char separator)
{
	const char *end = memchr(rest->data, separator, rest->size);
	struct span field = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
	size_t taken = field.size + (end ? 1 : 0);

	*rest = (struct span){rest->data + taken, rest->size - taken};
	return field;
}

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

/* Adds the text, or as much as fits in `room` with an ellipsis. */
static void add_text(struct buffer *out, struct span text, size_t room)
{
	bool cut = display_width(text) > room;
	size_t used = cut ? 1 : 0;

	while (text.size > 0) {
		int32_t character = take_character(&text);
		uint8_t bytes[4];

		used += (size_t)utf8proc_charwidth(character);
		if (used > room)
			break;
		buffer_add(out, bytes, (size_t)utf8proc_encode_char(character, bytes));
	}
	if (cut)
		buffer_add_text(out, "…");
}

/* Takes one line off the front. A distance gets four decimals, so that the points line up. */
static void take_row(struct span *tsv, struct hit_row *row)
{
	struct span line = take_field(tsv, '\n');
	struct span *distance = &row->cells[COLUMN_DISTANCE];

	for (int column = 0; column < COLUMNS; column++)
		row->cells[column] = take_field(&line, '\t');
	if (distance->size == 0)
		return;
	snprintf(row->distance, sizeof(row->distance), "%.*s", (int)distance->size, distance->data);
	double value = strtod(row->distance, NULL);
	double magnitude = fabs(value);
	bool plain = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e9);

	snprintf(row->distance, sizeof(row->distance), plain ? "%.4f" : "%.2e", value);
	*distance = span_of(row->distance);
}

/* A column that is left out gets a width of 0. */
static void measure(struct span tsv, size_t limit, size_t widths[COLUMNS])
{
	size_t before_text = 0;
	struct hit_row row;

	while (tsv.size > 0) {
		take_row(&tsv, &row);
		for (int column = 0; column < COLUMNS; column++) {
			size_t width =
				MAX(display_width(row.cells[column]), strlen(headings[column]));

			if (row.cells[column].size > 0)
				widths[column] = MAX(widths[column], width);
		}
	}
	for (int column = 0; column < COLUMN_TEXT; column++)
		before_text += widths[column] > 0 ? widths[column] + GAP : 0;
	widths[COLUMN_TEXT] =
		MIN(widths[COLUMN_TEXT], MAX(limit, before_text + LEAST_TEXT_WIDTH) - before_text);
}

static void add_row(struct buffer *out, const struct hit_row *row, const size_t widths[COLUMNS])
{
	size_t pending = 0; /* spaces, added only if something follows them */

	for (int column = 0; column < COLUMNS; column++) {
		struct span cell = row->cells[column];
		size_t slack = widths[column] - MIN(widths[column], display_width(cell));

		if (widths[column] == 0)
			continue;
		if (cell.size == 0) {
			pending += slack + GAP;
			continue;
		}
		buffer_printf(out, "%*s", (int)(pending + (flush_right[column] ? slack : 0)), "");
		add_text(out, cell, widths[column]);
		pending = (flush_right[column] ? 0 : slack) + GAP;
	}
	buffer_add_text(out, "\n");
}

void hit_table_render(struct buffer *out, struct span tsv, size_t width)
{
	size_t widths[COLUMNS] = {0};
	struct hit_row row;

	if (tsv.size == 0)
		return;
	measure(tsv, width, widths);
	for (int column = 0; column < COLUMNS; column++)
		row.cells[column] = span_of(headings[column]);
	add_row(out, &row, widths);
	while (tsv.size > 0) {
		take_row(&tsv, &row);
		add_row(out, &row, widths);
	}
}
