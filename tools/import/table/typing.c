#include "tools/import/table/typing.h"

#include "store/forms/json.h"
#include "tools/import/table/numeral.h"
#include "tools/import/table/vector_cell.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum kind {
	KIND_NUMBER,  /* with either decimal mark, and the same with both */
	KIND_POINT,   /* only with a decimal point: 1.5 */
	KIND_COMMA,   /* only with a decimal comma: 1,5 */
	KIND_DOTTED,  /* with either, but not the same: 1.234 */
	KIND_COMMAED, /* likewise: 1,234 */
	KIND_CODE,    /* digits that a number would not keep: 007 */
	KIND_BOOLEAN,
	KIND_MISSING, /* n/a */
	KIND_TEXT,
	KIND_COUNT,
};

enum type {
	TYPE_TEXT,
	TYPE_NUMBER,
	TYPE_BOOLEAN,
};

struct tally {
	uint64_t count[KIND_COUNT], first_line[KIND_COUNT];
	uint64_t vectors, amounts;				  /* texts that look like one */
	bool real[DECIMAL_COMMA + 1], grouped[DECIMAL_COMMA + 1]; /* with that mark */
	bool as_text;

	enum type type;
	enum decimal decimal;
};

/* The columns of a spread-out vector share the tally of its first. */
struct typing {
	const struct columns *columns;
	const struct read_options *options;
	struct tally tallies[];
};

int typing_create(const struct columns *columns, const struct read_options *options,
		  struct typing **out, struct error *err)
{
	struct typing *typing = calloc(1, sizeof(*typing) + columns->count * sizeof(struct tally));

	if (!typing)
		return error_nomem(err);
	typing->columns = columns;
	typing->options = options;
	for (size_t i = 0; i < options->as_text_count; i++) {
		size_t column = columns_lookup(columns, span_of(options->as_text[i]));

		if (column == NO_COLUMN) {
			free(typing);
			return error_set(err, EINVAL, "--as-text %s names no column",
					 options->as_text[i]);
		}
		typing->tallies[column].as_text = columns->all[column].role == ROLE_METADATA;
	}
	*out = typing;
	return 0;
}

void typing_destroy(struct typing *typing)
{
	free(typing);
}

static bool is_word(struct span cell, const char *word)
{
	return cell.size == strlen(word) && !strncasecmp(cell.data, word, cell.size);
}

static bool is_missing(struct span cell)
{
	static const char *const words[] = {"nan",  "na",   "n/a",  "#n/a",
					    "null", "none", "<na>", "\\N"};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (is_word(cell, words[i]))
			return true;
	return false;
}

/* A number with a currency or a unit beside it. */
static bool is_amount(struct span cell)
{
	static const char *const signs[] = {"$", "€", "£", "¥", "%"};
	const char *space = memrchr(cell.data, ' ', cell.size);
	struct numeral numeral;

	if (space && cell.data + cell.size - space <= 4)
		return numeral_read_any((struct span){cell.data, (size_t)(space - cell.data)},
					&numeral);
	for (size_t i = 0; i < COUNT_OF(signs); i++) {
		const char *sign = memmem(cell.data, cell.size, signs[i], strlen(signs[i]));

		if (sign && !span_skip(&cell, signs[i]))
			cell.size = (size_t)(sign - cell.data);
		if (sign)
			return numeral_read_any(span_trim(cell), &numeral);
	}
	return false;
}

static bool survives_as_number(const struct numeral *numeral)
{
	if (numeral->code_like)
		return false;
	if (numeral->real)
		return isfinite(strtod(numeral->text, NULL));
	errno = 0;
	return strtoll(numeral->text, NULL, 10) == 0 || errno != ERANGE;
}

static enum kind classify(struct tally *tally, struct span cell, enum role role)
{
	struct numeral read[DECIMAL_COMMA + 1];
	bool valid[DECIMAL_COMMA + 1];

	for (enum decimal mark = DECIMAL_POINT; mark <= DECIMAL_COMMA; mark++) {
		valid[mark] = numeral_read(cell, mark, &read[mark]);
		if (!valid[mark])
			continue;
		if (role == ROLE_METADATA && !survives_as_number(&read[mark]))
			return KIND_CODE;
		tally->real[mark] |= read[mark].real;
		tally->grouped[mark] |= read[mark].grouped;
	}
	if (valid[DECIMAL_POINT] != valid[DECIMAL_COMMA])
		return valid[DECIMAL_POINT] ? KIND_POINT : KIND_COMMA;
	if (valid[DECIMAL_POINT] && !strcmp(read[DECIMAL_POINT].text, read[DECIMAL_COMMA].text))
		return KIND_NUMBER;
	if (valid[DECIMAL_POINT])
		return read[DECIMAL_POINT].grouped ? KIND_COMMAED : KIND_DOTTED;
	if (is_word(cell, "true") || is_word(cell, "false"))
		return KIND_BOOLEAN;
	tally->vectors += vector_cell_suspected(cell);
	tally->amounts += is_amount(cell);
	return is_missing(cell) ? KIND_MISSING : KIND_TEXT;
}

static bool is_tallied(const struct columns *columns, size_t column)
{
	enum role role = columns->all[column].role;

	return role == ROLE_METADATA || (role == ROLE_VECTOR && columns->vector_count > 1);
}

void typing_observe(struct typing *typing, const struct sheet *row)
{
	const struct columns *columns = typing->columns;

	for (size_t i = 0; i < columns->count; i++) {
		struct span cell = sheet_trimmed(row, i);
		enum role role = columns->all[i].role;

		if (cell.size == 0 || !is_tallied(columns, i))
			continue;
		struct tally *tally =
			&typing->tallies[role == ROLE_VECTOR ? columns->vector[0] : i];
		enum kind kind = classify(tally, cell, role);
		if (tally->count[kind]++ == 0)
			tally->first_line[kind] = row->line;
	}
}

static uint64_t count_numbers(const struct tally *tally)
{
	uint64_t count = 0;

	for (enum kind kind = KIND_NUMBER; kind <= KIND_COMMAED; kind++)
		count += tally->count[kind];
	return count;
}

/* The kind of cell that keeps a column with numbers from being all numbers, or KIND_COUNT. */
static enum kind spoiler(const struct tally *tally, enum decimal given)
{
	const uint64_t *count = tally->count;

	if (count[KIND_TEXT] || count[KIND_BOOLEAN])
		return count[KIND_TEXT] ? KIND_TEXT : KIND_BOOLEAN;
	if (count[KIND_COMMA] && (given ? given == DECIMAL_POINT : count[KIND_POINT] > 0))
		return KIND_COMMA;
	return count[KIND_POINT] && given == DECIMAL_COMMA ? KIND_POINT : KIND_COUNT;
}

/* Settles the type, and the decimal mark as far as the column's own cells show it. */
static void decide_type(struct typing *typing, size_t index, struct intake *intake)
{
	const struct column *column = &typing->columns->all[index];
	struct tally *tally = &typing->tallies[index];
	const uint64_t *count = tally->count, numbers = count_numbers(tally);
	enum kind spoilt = spoiler(tally, typing->options->decimal);

	if (column->role == ROLE_METADATA && (tally->as_text || count[KIND_CODE]))
		return;
	if (numbers && (column->role == ROLE_VECTOR || spoilt == KIND_COUNT)) {
		tally->type = TYPE_NUMBER;
		tally->decimal = typing->options->decimal;
		if (!tally->decimal && count[KIND_POINT] + count[KIND_COMMA])
			tally->decimal = count[KIND_COMMA] > count[KIND_POINT] ? DECIMAL_COMMA
									       : DECIMAL_POINT;
	} else if (numbers && numbers >= count[KIND_TEXT]) {
		intake_note(intake,
			    "column \"%s\" stays text, because on line %" PRIu64
			    " it is not a number like the others",
			    column->name.data, tally->first_line[spoilt]);
	} else if (tally->amounts > count[KIND_TEXT] / 2) {
		intake_note(
			intake,
			"column \"%s\" stays text, because its numbers have a unit or a currency beside them",
			column->name.data);
	} else if (!numbers && count[KIND_BOOLEAN] && !count[KIND_TEXT]) {
		tally->type = TYPE_BOOLEAN;
	}
	if (tally->type != TYPE_TEXT && column->role == ROLE_METADATA && count[KIND_MISSING])
		intake_note(
			intake,
			"column \"%s\" is left out of a record where it says NaN, n/a or the like, first on line %" PRIu64,
			column->name.data, tally->first_line[KIND_MISSING]);
}

/* `shown` has a bit for each mark that some column was seen to use. */
static int decide_decimal(struct typing *typing, size_t index, unsigned shown, char delimiter,
			  struct intake *intake, struct error *err)
{
	const struct column *column = &typing->columns->all[index];
	struct tally *tally = &typing->tallies[index];
	enum kind doubtful = tally->count[KIND_COMMAED] ? KIND_COMMAED : KIND_DOTTED;

	if (tally->type != TYPE_NUMBER || typing->options->decimal)
		return 0;
	if (!tally->decimal && shown == 1U << DECIMAL_COMMA)
		tally->decimal = DECIMAL_COMMA;
	/*
	 * Semicolons are what spreadsheets write in the countries where 1.234 is over a thousand.
	 */
	if (!tally->decimal && (shown == 1U << DECIMAL_POINT || !tally->count[doubtful] ||
				(!shown && doubtful == KIND_DOTTED && delimiter != ';')))
		tally->decimal = DECIMAL_POINT;
	if (!tally->decimal) {
		intake->place =
			(struct place){.line = tally->first_line[doubtful], .column = index + 1};
		return error_set(
			err, EINVAL,
			"in \"%s\", a number like 1%c234 could have a decimal mark or a thousands mark; settle it with --decimal . or --decimal ,",
			column->name.data, doubtful == KIND_DOTTED ? '.' : ',');
	}
	if (column->role == ROLE_METADATA &&
	    (tally->grouped[tally->decimal] ||
	     (tally->count[KIND_COMMA] && (delimiter == ',' || shown & 1U << DECIMAL_POINT))))
		intake_note(
			intake,
			"reading column \"%s\" as numbers like %s; --as-text keeps it as it is written",
			column->name.data, tally->decimal == DECIMAL_COMMA ? "1.234,5" : "1,234.5");
	return 0;
}

/* Embedding the text while its vector goes into the metadata would be a silent misreading. */
static int check_not_vector(const struct typing *typing, size_t index, struct intake *intake,
			    struct error *err)
{
	const struct tally *tally = &typing->tallies[index];

	if (typing->columns->vector_count || typing->options->column[ROLE_VECTOR] ||
	    tally->as_text || tally->vectors <= tally->count[KIND_TEXT] / 2)
		return 0;
	intake->place = (struct place){.line = tally->first_line[KIND_TEXT], .column = index + 1};
	return error_set(
		err, EINVAL,
		"column \"%s\" looks like a vector; name it with --vector-column, or keep it as metadata with --as-text",
		typing->columns->all[index].name.data);
}

int typing_decide(struct typing *typing, char delimiter, struct intake *intake, struct error *err)
{
	size_t count = typing->columns->count;
	unsigned shown = 0;

	for (size_t i = 0; i < count; i++) {
		if (check_not_vector(typing, i, intake, err) < 0)
			return error_result(err);
		decide_type(typing, i, intake);
		if (typing->tallies[i].decimal)
			shown |= 1U << typing->tallies[i].decimal;
	}
	for (size_t i = 0; i < count; i++)
		if (decide_decimal(typing, i, shown, delimiter, intake, err) < 0)
			return error_result(err);
	return 0;
}

enum decimal typing_vector_decimal(const struct typing *typing)
{
	return typing->tallies[typing->columns->vector[0]].decimal;
}

bool typing_add_value(const struct typing *typing, size_t column, struct span cell,
		      struct buffer *out)
{
	const struct tally *tally = &typing->tallies[column];
	struct span bare = span_trim(cell);
	struct numeral numeral;

	if (tally->type == TYPE_NUMBER && numeral_read(bare, tally->decimal, &numeral)) {
		if (tally->real[tally->decimal])
			json_add_double(out, strtod(numeral.text, NULL));
		else
			buffer_printf(out, "%lld", strtoll(numeral.text, NULL, 10));
	} else if (tally->type == TYPE_BOOLEAN && bare.size && !is_missing(bare)) {
		buffer_add_text(out, is_word(bare, "true") ? "true" : "false");
	} else if (tally->type == TYPE_TEXT && bare.size) {
		json_add_string(out, cell);
	} else {
		return false;
	}
	return true;
}
