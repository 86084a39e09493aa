/*
 * Each delimiter is tried on the first rows. The header is the row with the most names that we
 * know, among those that are fuller than everything above them, since a title is short.
 */
#include "tools/import/table/dialect.h"

#include "tools/import/table/columns.h"
#include "tools/import/table/numeral.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	SAMPLE_ROWS = 60,
	SAMPLE_BYTES = 4 << 20,
};

enum top {
	TOP_UNKNOWN,  /* names that we do not know */
	TOP_NUMBERS,  /* no header */
	TOP_COUNTING, /* 0,1,2: the names that pandas gives, or data */
	TOP_NAMES,
};

struct trial {
	char delimiter;
	enum top top;
	size_t score; /* of the top row; 1 for numbers, 2 for each known name */
	uint64_t line;
	size_t cells, width;
	size_t rows_above, fullest_above;
	size_t fitting;	    /* rows below it with as many cells */
	bool has_fractions; /* below it */
};

/* pandas leaves the first name empty, which does not make its header a title. */
static size_t fullness(const struct sheet *rows)
{
	size_t filled = 1;

	for (size_t i = 1; i < rows->count; i++)
		filled += sheet_trimmed(rows, i).size > 0;
	return filled;
}

static size_t count_numbers(const struct sheet *rows, bool *has_fractions)
{
	struct numeral numeral;
	size_t count = 0;

	for (size_t i = 0; i < rows->count; i++) {
		if (numeral_read_any(sheet_trimmed(rows, i), &numeral)) {
			count++;
			*has_fractions |= numeral.real;
		}
	}
	return count;
}

/* Whether the row's numbers, of which it has `numbers`, are 0, 1, 2 and so on. */
static bool counts_from_zero(const struct sheet *rows, size_t numbers)
{
	char expected[24] = "0";
	size_t found = 0;

	for (size_t i = 0; i < rows->count; i++)
		if (span_equal(sheet_trimmed(rows, i), span_of(expected)))
			snprintf(expected, sizeof(expected), "%zu", ++found);
	return found >= 2 && found == numbers;
}

static struct trial as_top(const struct sheet *rows, const struct read_options *options)
{
	struct trial trial = {.line = rows->line, .cells = rows->count, .width = sheet_width(rows)};
	bool has_fractions = false;
	size_t numbers = count_numbers(rows, &has_fractions);

	trial.score = numbers == trial.width ? 0 : 2 * columns_recognised(rows, options);
	if (trial.score)
		trial.top = TOP_NAMES;
	else if (counts_from_zero(rows, numbers))
		trial.top = TOP_COUNTING;
	else if (numbers == trial.width)
		trial.top = TOP_NUMBERS;
	trial.score += trial.top == TOP_COUNTING || trial.top == TOP_NUMBERS;
	return trial;
}

static bool is_better_top(const struct trial *top, size_t filled, const struct trial *best)
{
	if (!best->line || (top->score >= 4 && top->score > best->score))
		return true;
	if (filled <= top->fullest_above || top->score < best->score)
		return false;
	if (top->score == best->score || top->top == TOP_NUMBERS)
		return best->score == 0 && top->fullest_above <= 1;
	return true;
}

static int try_delimiter(struct input *input, const struct read_options *options, char delimiter,
			 struct trial *best, struct error *err)
{
	CLEANUP(sheet_finish) struct sheet rows;
	bool fixed = options->header_line || options->no_header;
	size_t fullest = 0;

	*best = (struct trial){0};
	sheet_init(&rows, input, delimiter, !options->no_quotes);
	for (size_t seen = 0; seen < SAMPLE_ROWS &&
			      (seen < 3 || scanner_mark(&rows.scanner).offset < SAMPLE_BYTES);) {
		int rc = sheet_next(&rows, err);

		if (rc == 0 || rc == -EFBIG)
			break;
		if (rc < 0 && rc != -EINVAL)
			return rc;
		if (rows.line < options->header_line)
			continue;
		seen++;
		if (rc < 0)
			continue;

		struct trial top = as_top(&rows, options);
		size_t filled = fullness(&rows);
		top.rows_above = seen - 1;
		top.fullest_above = fullest;
		if (fixed ? !best->line : is_better_top(&top, filled, best)) {
			*best = top;
		} else {
			best->fitting += rows.count >= best->width && top.width <= best->cells;
			count_numbers(&rows, &best->has_fractions);
		}
		if (filled > fullest &&
		    !span_skip(&(struct span){rows.cells.data, rows.cells.size}, "#"))
			fullest = filled;
	}
	best->delimiter = delimiter;
	return 0;
}

static bool is_better_trial(const struct trial *trial, const struct trial *best)
{
	/* Spaces are in every text, so they separate only the numbers of a bare matrix. */
	if (trial->delimiter == ' ' && trial->score != 1)
		return false;
	if (trial->score != best->score)
		return trial->score > best->score;
	if ((trial->width > 1) != (best->width > 1))
		return trial->width > 1;
	if (trial->fitting != best->fitting)
		return trial->fitting > best->fitting;
	/* A lone column may hold commas further down, and a tab is the least likely to be in it. */
	return trial->width > best->width || (trial->cells == 1 && trial->delimiter == '\t');
}

int dialect_find(struct input *input, const struct read_options *options, struct intake *intake,
		 struct dialect *dialect, struct error *err)
{
	const char given[] = {options->delimiter, '\0'};
	struct trial best = {0}, trial;

	for (const char *next = options->delimiter ? given : ",;\t| "; *next; next++) {
		if (try_delimiter(input, options, *next, &trial, err) < 0)
			return error_result(err);
		if (!best.delimiter || is_better_trial(&trial, &best))
			best = trial;
	}
	intake->place = (struct place){.line = best.line};
	*dialect = (struct dialect){best.delimiter, !options->no_header, best.line};
	if (options->header_line || options->no_header)
		return 0;

	if (best.top == TOP_COUNTING && !best.has_fractions)
		return error_set(
			err, EINVAL,
			"this row could be numbered column names or data; settle it with --header-line %" PRIu64
			" or --no-header",
			best.line);
	dialect->has_header = best.top != TOP_NUMBERS;
	if (best.rows_above)
		intake_note(intake,
			    "the table starts on line %" PRIu64
			    ", and what is above it is left out",
			    best.line);
	return 0;
}
