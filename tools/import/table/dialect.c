/*
 * Each delimiter is tried on the first rows. The header is the row with the most recognised column
 * names. Only rows with more filled cells than any above them are considered, which passes over
 * titles.
 */
#include "tools/import/table/dialect.h"

#include "tools/import/reader/numeral.h"
#include "tools/import/reader/vector_cell.h"
#include "tools/import/table/columns.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	SAMPLE_ROWS = 60,
	SAMPLE_BYTES = 4 << 20,
	SAMPLE_COLUMNS = 64,
	/* A row that counts from 0 through this many cells is not data by chance. */
	SURE_COUNTING = 8,
};

enum header_kind {
	HEADER_UNKNOWN,	 /* names that we do not know */
	HEADER_NUMBERS,	 /* no header */
	HEADER_COUNTING, /* 0,1,2: the names that pandas gives, or data */
	HEADER_NAMES,
};

struct dialect_guess {
	char delimiter;
	enum header_kind header;
	size_t score; /* of the header; 1 for numbers, 2 for each known name */
	uint64_t line;
	size_t cells, width;
	size_t rows_above, fullest_above;
	size_t fitting;	    /* rows below it with as many cells */
	bool has_fractions; /* below it */
};

/*
 * The first cell always counts as filled, because pandas leaves the first name of a header empty.
 */
static size_t count_filled_cells(const struct row_reader *rows)
{
	size_t filled = 1;

	for (size_t i = 1; i < rows->count; i++)
		filled += row_reader_trimmed(rows, i).size > 0;
	return filled;
}

static size_t count_numbers(const struct row_reader *rows, bool *has_fractions)
{
	struct numeral numeral;
	size_t count = 0;

	for (size_t i = 0; i < rows->count; i++) {
		if (numeral_read_any(row_reader_trimmed(rows, i), &numeral)) {
			count++;
			*has_fractions |= numeral.real;
		}
	}
	return count;
}

/* Whether the row's numbers, of which it has `numbers`, are 0, 1, 2 and so on. */
static bool counts_from_zero(const struct row_reader *rows, size_t numbers)
{
	char expected[24] = "0";
	size_t found = 0;

	for (size_t i = 0; i < rows->count; i++)
		if (span_equal(row_reader_trimmed(rows, i), span_of(expected)))
			snprintf(expected, sizeof(expected), "%zu", ++found);
	return found >= 2 && found == numbers;
}

static struct dialect_guess score_as_header(const struct row_reader *rows,
					    const struct read_options *options)
{
	struct dialect_guess guess = {
		.line = rows->line, .cells = rows->count, .width = row_reader_width(rows)};
	bool has_fractions = false;
	size_t numbers = count_numbers(rows, &has_fractions);

	guess.score = numbers == guess.width ? 0 : 2 * columns_recognised(rows, options);
	if (guess.score)
		guess.header = HEADER_NAMES;
	else if (counts_from_zero(rows, numbers))
		guess.header = HEADER_COUNTING;
	else if (numbers == guess.width)
		guess.header = HEADER_NUMBERS;
	guess.score += guess.header == HEADER_COUNTING || guess.header == HEADER_NUMBERS;
	return guess;
}

static bool is_better_header(const struct dialect_guess *header, size_t filled,
			     const struct dialect_guess *best)
{
	if (!best->line || (header->score >= 4 && header->score > best->score))
		return true;
	if (filled <= header->fullest_above || header->score < best->score)
		return false;
	if (header->score == best->score || header->header == HEADER_NUMBERS)
		return best->score == 0 && header->fullest_above <= 1;
	return true;
}

static int try_delimiter(struct input *input, const struct read_options *options, char delimiter,
			 struct dialect_guess *best, struct error *err)
{
	CLEANUP(row_reader_finish) struct row_reader rows;
	bool fixed = options->header_line || options->no_header;
	size_t fullest = 0;

	*best = (struct dialect_guess){0};
	row_reader_init(&rows, input, delimiter, !options->no_quotes);
	for (size_t seen = 0; seen < SAMPLE_ROWS &&
			      (seen < 3 || scanner_tell(&rows.scanner).offset < SAMPLE_BYTES);) {
		int rc = row_reader_next(&rows, err);

		if (rc == 0 || rc == -EFBIG)
			break;
		if (rc < 0 && rc != -EINVAL)
			return rc;
		if (rows.line < options->header_line)
			continue;
		seen++;
		if (rc < 0)
			continue;

		struct dialect_guess header = score_as_header(&rows, options);
		size_t filled = count_filled_cells(&rows);
		header.rows_above = seen - 1;
		header.fullest_above = fullest;
		if (fixed ? !best->line : is_better_header(&header, filled, best)) {
			*best = header;
		} else {
			best->fitting += rows.count >= best->width && header.width <= best->cells;
			count_numbers(&rows, &best->has_fractions);
		}
		if (filled > fullest &&
		    !span_skip(&(struct span){rows.cells.data, rows.cells.size}, "#"))
			fullest = filled;
	}
	best->delimiter = delimiter;
	return 0;
}

static bool is_better_delimiter(const struct dialect_guess *guess, const struct dialect_guess *best)
{
	/*
	 * Any text has spaces, so a space is the delimiter only in a table of nothing but numbers.
	 */
	if (guess->delimiter == ' ' && guess->score != 1)
		return false;
	if (guess->score != best->score)
		return guess->score > best->score;
	if ((guess->width > 1) != (best->width > 1))
		return guess->width > 1;
	if (guess->fitting != best->fitting)
		return guess->fitting > best->fitting;
	/* For a single column choose the tab, since later rows may hold commas or semicolons. */
	return guess->width > best->width || (guess->cells == 1 && guess->delimiter == '\t');
}

static bool read_count(struct span cell, uint64_t *count)
{
	struct numeral numeral;

	if (!numeral_read(cell, DECIMAL_POINT, &numeral) || numeral.real || numeral.text[0] == '-')
		return false;
	*count = strtoull(numeral.text, NULL, 10);
	return true;
}

/* 1 if the first line is two counts, and the next has that many values, perhaps after a word. */
static int find_counts(struct input *input, struct dialect *dialect, struct error *err)
{
	CLEANUP(row_reader_finish) struct row_reader rows;
	struct numeral numeral;
	uint64_t count, dimension;

	row_reader_init(&rows, input, ' ', false);

	int rc = row_reader_next(&rows, err);
	if (rc <= 0 || rows.count != 2 || !read_count(row_reader_cell(&rows, 0), &count) ||
	    !read_count(row_reader_cell(&rows, 1), &dimension))
		return rc < 0 && !is_bad_row(rc) ? rc : 0;
	rc = row_reader_next(&rows, err);
	if (rc <= 0 || (rows.count != dimension && rows.count - 1 != dimension))
		return rc < 0 && !is_bad_row(rc) ? rc : 0;
	/* Two numbers below two numbers may be a plain matrix. The number of rows will tell. */
	if (rows.count == 2 && numeral_read_any(row_reader_cell(&rows, 0), &numeral)) {
		dialect->promised_rows = dimension == 2 && numeral.real ? count : 0;
		return 0;
	}
	*dialect = (struct dialect){.delimiter = ' ',
				    .first_line = rows.line,
				    .has_counts = true,
				    .has_words = rows.count > dimension,
				    .promised_rows = count};
	return 1;
}

/* Names the options for word vectors with no line of counts, if the first line is one of those. */
static int refuse_word_vectors(struct input *input, struct error *err)
{
	CLEANUP(row_reader_finish) struct row_reader rows;
	bool has_fractions = false;

	row_reader_init(&rows, input, ' ', false);

	int rc = row_reader_next(&rows, err);
	if (rc <= 0 || rows.count < 3 || count_numbers(&rows, &has_fractions) != rows.count - 1 ||
	    !has_fractions)
		return rc < 0 && !is_bad_row(rc) ? rc : 0;
	return error_set(
		err, EINVAL,
		"if each line is a word and its vector, as in GloVe, give --no-header --delimiter space --no-quotes --id-column 1");
}

static bool is_numeric(struct span cell)
{
	struct numeral numeral;

	return numeral_read_any(cell, &numeral) || vector_cell_suspected(cell);
}

/* 1 if some column holds only numbers or vectors, except for a name in the first row. */
static int has_name_over_numbers(struct input *input, const struct dialect *dialect,
				 struct error *err)
{
	CLEANUP(row_reader_finish) struct row_reader rows;
	bool named[SAMPLE_COLUMNS] = {0}, filled[SAMPLE_COLUMNS] = {0};

	row_reader_init(&rows, input, dialect->delimiter, dialect->quotes);
	for (size_t seen = 0; seen < SAMPLE_ROWS; seen += rows.line >= dialect->first_line) {
		int rc = row_reader_next(&rows, err);

		if (rc < 0 && rc != -EINVAL)
			return rc;
		if (rc == 0)
			break;
		for (size_t i = 0; rc > 0 && rows.line >= dialect->first_line && i < SAMPLE_COLUMNS;
		     i++) {
			struct span cell = row_reader_trimmed(&rows, i);

			/* pandas leaves the name of its index empty. */
			if (seen == 0)
				named[i] = cell.size ? !is_numeric(cell) && !is_missing_word(cell)
						     : i == 0;
			else if (cell.size && !is_missing_word(cell))
				filled[i] = named[i] = named[i] && is_numeric(cell);
		}
	}
	return memchr(filled, true, sizeof(filled)) != NULL;
}

/*
 * Columns that are chosen by name show that there is a header. Those that are chosen by position do
 * not, and then a row of data must not be lost as one.
 */
static int check_header(struct input *input, const struct read_options *options,
			const struct dialect_guess *best, const struct dialect *dialect,
			struct row_handler *handler, struct error *err)
{
	bool by_position = false;
	int shown = 1;

	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++)
		by_position |= is_position(options->column[role]);
	if (best->header == HEADER_COUNTING ? best->width >= SURE_COUNTING
					    : !by_position || best->score >= 4)
		return 0;
	if (best->header == HEADER_UNKNOWN)
		shown = has_name_over_numbers(input, dialect, err);
	if (shown < 0)
		return shown;
	if (!shown)
		return error_set(
			err, EINVAL,
			"this row could be column names or data; settle it with --header-line %" PRIu64
			" or --no-header",
			best->line);
	row_handler_note(handler,
			 "taking line %" PRIu64
			 " as the column names; --no-header reads it as a row",
			 best->line);
	return 0;
}

int dialect_find(struct input *input, const struct read_options *options,
		 struct row_handler *handler, struct dialect *dialect, struct error *err)
{
	const char given[] = {options->delimiter, '\0'};
	struct dialect_guess best = {0}, guess;

	*dialect = (struct dialect){0};
	if (!options->header_line && (!options->delimiter || options->delimiter == ' ')) {
		int rc = find_counts(input, dialect, err);

		if (rc != 0)
			return rc < 0 ? rc : 0;
	}
	for (const char *next = options->delimiter ? given : ",;\t| "; *next; next++) {
		if (try_delimiter(input, options, *next, &guess, err) < 0)
			return error_result(err);
		if (!best.delimiter || is_better_delimiter(&guess, &best))
			best = guess;
	}
	if (best.score == 0 && !options->header_line && !options->no_header &&
	    !options->column[ROLE_TEXT] && !options->vectors_beside &&
	    refuse_word_vectors(input, err) < 0)
		return error_result(err);
	handler->location = (struct location){.line = best.line};
	*dialect = (struct dialect){.delimiter = best.delimiter,
				    .has_header = !options->no_header,
				    .quotes = !options->no_quotes,
				    .first_line = best.line,
				    .promised_rows = dialect->promised_rows};
	if (options->header_line || options->no_header)
		return 0;

	if (best.header == HEADER_COUNTING && !best.has_fractions)
		return error_set(
			err, EINVAL,
			"this row could be numbered column names or data; settle it with --header-line %" PRIu64
			" or --no-header",
			best.line);
	dialect->has_header = best.header != HEADER_NUMBERS;
	if (dialect->has_header && best.line &&
	    check_header(input, options, &best, dialect, handler, err) < 0)
		return error_result(err);
	if (best.rows_above)
		row_handler_note(handler,
				 "the table starts on line %" PRIu64
				 ", and what is above it is left out",
				 best.line);
	return 0;
}
