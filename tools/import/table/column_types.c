#include "tools/import/table/column_types.h"

#include "store/format/json/json.h"
#include "tools/import/reader/metadata_builder.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/reader/vector_cell.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum cell_kind {
	CELL_NUMBER,  /* with either decimal mark, and the same with both */
	CELL_POINT,   /* only with a decimal point: 1.5 */
	CELL_COMMA,   /* only with a decimal comma: 1,5 */
	CELL_DOTTED,  /* with either, but not the same: 1.234 */
	CELL_COMMAED, /* likewise: 1,234 */
	CELL_CODE,    /* digits that a number would not keep: 007 */
	CELL_BOOLEAN,
	CELL_MISSING, /* n/a */
	CELL_TEXT,
	CELL_COUNT,
};

enum column_type {
	TYPE_TEXT,
	TYPE_NUMBER,
	TYPE_BOOLEAN,
};

/* A column's vote is the bit of its type, and this one if it has numbers that are not whole. */
#define VOTE_REAL (1 << 3)
/* A JSON record has a number or a boolean under the column's name, which stays as it is written. */
#define VOTE_JSON_NOT_TEXT (1 << 4)

struct column_stats {
	uint64_t count[CELL_COUNT], first_line[CELL_COUNT];
	uint64_t vectors, amounts, objects; /* text cells that look like each */
	bool real[DECIMAL_COMMA + 1], grouped[DECIMAL_COMMA + 1]; /* with that mark */
	bool as_text;

	enum column_type type;
	enum decimal_mark decimal;
};

/* A vector with a column for each value keeps all its statistics under its first column. */
struct column_types {
	const struct columns *columns;
	const struct read_options *options;
	char delimiter;
	unsigned marks_seen; /* a bit for each decimal mark that some column shows */
	struct column_stats stats[];
};

int column_types_create(const struct columns *columns, const struct read_options *options,
			struct column_types **out, struct error *err)
{
	struct column_types *types =
		calloc(1, sizeof(*types) + columns->count * sizeof(struct column_stats));

	if (!types)
		return error_nomem(err);
	types->columns = columns;
	types->options = options;
	for (size_t i = 0; i < options->as_text_count; i++) {
		size_t column = columns_lookup(columns, span_of(options->as_text[i]));

		if (column == NO_COLUMN) {
			free(types);
			return error_set(err, EINVAL, "--as-text %s names no column",
					 options->as_text[i]);
		}
		types->stats[column].as_text = columns->all[column].role == ROLE_METADATA;
	}
	*out = types;
	return 0;
}

void column_types_destroy(struct column_types *types)
{
	free(types);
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

static enum cell_kind classify(struct column_stats *stats, struct span cell, enum column_role role)
{
	struct numeral read[DECIMAL_COMMA + 1];
	bool valid[DECIMAL_COMMA + 1];

	for (enum decimal_mark mark = DECIMAL_POINT; mark <= DECIMAL_COMMA; mark++) {
		valid[mark] = numeral_read(cell, mark, &read[mark]);
		if (!valid[mark])
			continue;
		if (role == ROLE_METADATA && !survives_as_number(&read[mark]))
			return CELL_CODE;
		stats->real[mark] |= read[mark].real;
		stats->grouped[mark] |= read[mark].grouped;
	}
	if (valid[DECIMAL_POINT] != valid[DECIMAL_COMMA])
		return valid[DECIMAL_POINT] ? CELL_POINT : CELL_COMMA;
	if (valid[DECIMAL_POINT] && !strcmp(read[DECIMAL_POINT].text, read[DECIMAL_COMMA].text))
		return CELL_NUMBER;
	if (valid[DECIMAL_POINT])
		return read[DECIMAL_POINT].grouped ? CELL_COMMAED : CELL_DOTTED;
	if (span_is_word(cell, "true") || span_is_word(cell, "false"))
		return CELL_BOOLEAN;
	stats->vectors += vector_cell_suspected(cell);
	stats->amounts += is_amount(cell);
	stats->objects += cell.data[0] == '{';
	return is_missing_word(cell) ? CELL_MISSING : CELL_TEXT;
}

static bool has_stats(const struct columns *columns, size_t column)
{
	enum column_role role = columns->all[column].role;

	return role == ROLE_METADATA || (role == ROLE_VECTOR && columns->vector_count > 1);
}

void column_types_observe(struct column_types *types, const struct row_reader *row)
{
	const struct columns *columns = types->columns;

	for (size_t i = 0; i < columns->count; i++) {
		struct span cell = row_reader_trimmed(row, i);
		enum column_role role = columns->all[i].role;

		if (cell.size == 0 || !has_stats(columns, i))
			continue;
		struct column_stats *stats =
			&types->stats[role == ROLE_VECTOR ? columns->vector[0] : i];
		enum cell_kind kind = classify(stats, cell, role);
		if (stats->count[kind]++ == 0)
			stats->first_line[kind] = row->line;
	}
}

static uint64_t count_numbers(const struct column_stats *stats)
{
	uint64_t count = 0;

	for (enum cell_kind kind = CELL_NUMBER; kind <= CELL_COMMAED; kind++)
		count += stats->count[kind];
	return count;
}

/* The kind of cell that keeps a column with numbers from being all numbers, or KIND_COUNT. */
static enum cell_kind find_non_numeric_kind(const struct column_stats *stats,
					    enum decimal_mark given)
{
	const uint64_t *count = stats->count;

	if (count[CELL_TEXT] || count[CELL_BOOLEAN])
		return count[CELL_TEXT] ? CELL_TEXT : CELL_BOOLEAN;
	if (count[CELL_COMMA] && (given ? given == DECIMAL_POINT : count[CELL_POINT] > 0))
		return CELL_COMMA;
	return count[CELL_POINT] && given == DECIMAL_COMMA ? CELL_POINT : CELL_COUNT;
}

/* Decides a column's type, and its decimal mark if its own cells show that. */
static void decide_type(struct column_types *types, size_t index, struct row_handler *handler)
{
	const struct column *column = &types->columns->all[index];
	struct column_stats *stats = &types->stats[index];
	const uint64_t *count = stats->count, numbers = count_numbers(stats);
	enum cell_kind non_numeric = find_non_numeric_kind(stats, types->options->decimal);

	if (column->role == ROLE_METADATA && (stats->as_text || count[CELL_CODE]))
		return;
	if (numbers && (column->role == ROLE_VECTOR || non_numeric == CELL_COUNT)) {
		stats->type = TYPE_NUMBER;
		stats->decimal = types->options->decimal;
		if (!stats->decimal && count[CELL_POINT] + count[CELL_COMMA])
			stats->decimal = count[CELL_COMMA] > count[CELL_POINT] ? DECIMAL_COMMA
									       : DECIMAL_POINT;
	} else if (numbers && numbers >= count[CELL_TEXT]) {
		row_handler_note(handler,
				 "column \"%s\" stays text, because on line %" PRIu64
				 " it is not a number like the others",
				 column->name.data, stats->first_line[non_numeric]);
	} else if (stats->amounts > count[CELL_TEXT] / 2) {
		row_handler_note(
			handler,
			"column \"%s\" stays text, because its numbers have a unit or a currency beside them",
			column->name.data);
	} else if (!numbers && count[CELL_BOOLEAN] && !count[CELL_TEXT]) {
		stats->type = TYPE_BOOLEAN;
	}
}

/* Whether a column has a cell that shows its type. */
static bool has_values(const struct column_stats *stats)
{
	for (enum cell_kind kind = 0; kind < CELL_COUNT; kind++)
		if (kind != CELL_MISSING && stats->count[kind])
			return true;
	return false;
}

/* Makes a column's type the one that suits its cells in all of the command's tables. */
static void agree_type(struct column_types *types, size_t index, const json_t *votes,
		       struct row_handler *handler)
{
	const struct column *column = &types->columns->all[index];
	struct column_stats *stats = &types->stats[index];
	json_int_t voted =
		json_integer_value(json_object_getn(votes, column->name.data, column->name.size));
	bool is_typed_in_json = voted & VOTE_JSON_NOT_TEXT;

	voted &= ~VOTE_JSON_NOT_TEXT;
	enum column_type type = (voted & ~VOTE_REAL) == 1 << TYPE_NUMBER ? TYPE_NUMBER
				: voted == 1 << TYPE_BOOLEAN		 ? TYPE_BOOLEAN
									 : TYPE_TEXT;

	if (column->role != ROLE_METADATA)
		return;
	if (type == TYPE_TEXT && stats->type != TYPE_TEXT)
		row_handler_note(handler,
				 "column \"%s\" stays text, to have one type in all the files",
				 column->name.data);
	if (type == TYPE_TEXT && is_typed_in_json && has_values(stats))
		row_handler_note(
			handler,
			"column \"%s\" is text here, but not in the JSON, whose values stay as they are written",
			column->name.data);
	stats->type = type;
	if (voted & VOTE_REAL)
		stats->real[DECIMAL_POINT] = stats->real[DECIMAL_COMMA] = true;
	if (type != TYPE_TEXT && stats->count[CELL_MISSING])
		row_handler_note(
			handler,
			"column \"%s\" is left out of a record where it says NaN, n/a or the like, first on line %" PRIu64,
			column->name.data, stats->first_line[CELL_MISSING]);
}

/*
 * The decimal mark of a column of numbers, or DECIMAL_UNKNOWN if its cells allow both. Where they
 * do not show it, the table's other columns may.
 */
static enum decimal_mark find_decimal(const struct column_types *types,
				      const struct column_stats *stats)
{
	enum cell_kind doubtful = stats->count[CELL_COMMAED] ? CELL_COMMAED : CELL_DOTTED;

	if (stats->decimal)
		return stats->decimal;
	if (types->marks_seen == 1U << DECIMAL_COMMA)
		return DECIMAL_COMMA;
	/*
	 * 1.234 alone is read as a fraction, unless the delimiter is a semicolon: spreadsheets
	 * write that in the countries where the point groups thousands.
	 */
	if (types->marks_seen == 1U << DECIMAL_POINT || !stats->count[doubtful] ||
	    (!types->marks_seen && doubtful == CELL_DOTTED && types->delimiter != ';'))
		return DECIMAL_POINT;
	return DECIMAL_UNKNOWN;
}

static int decide_decimal(struct column_types *types, size_t index, struct row_handler *handler,
			  struct error *err)
{
	const struct column *column = &types->columns->all[index];
	struct column_stats *stats = &types->stats[index];
	enum cell_kind doubtful = stats->count[CELL_COMMAED] ? CELL_COMMAED : CELL_DOTTED;

	if (stats->type != TYPE_NUMBER || types->options->decimal)
		return 0;
	stats->decimal = find_decimal(types, stats);
	if (!stats->decimal) {
		handler->location =
			(struct location){.line = stats->first_line[doubtful], .column = index + 1};
		return error_set(
			err, EINVAL,
			"in \"%s\", a number like 1%c234 could have a decimal mark or a thousands mark; settle it with --decimal . or --decimal ,",
			column->name.data, doubtful == CELL_DOTTED ? '.' : ',');
	}
	if (column->role == ROLE_METADATA &&
	    (stats->grouped[stats->decimal] ||
	     (stats->count[CELL_COMMA] &&
	      (types->delimiter == ',' || types->marks_seen & 1U << DECIMAL_POINT))))
		row_handler_note(
			handler,
			"reading column \"%s\" as numbers like %s; --as-text keeps it as it is written",
			column->name.data, stats->decimal == DECIMAL_COMMA ? "1.234,5" : "1,234.5");
	return 0;
}

/*
 * Refuses a metadata column that looks like a vector, when the table has no vector column.
 * Otherwise the text would be embedded and the user's own vector silently ignored.
 */
static int check_not_vector(const struct column_types *types, size_t index,
			    struct row_handler *handler, struct error *err)
{
	const struct column_stats *stats = &types->stats[index];

	if (types->columns->vector_count || types->options->column[ROLE_VECTOR] ||
	    types->options->vectors_beside || stats->as_text ||
	    stats->vectors <= stats->count[CELL_TEXT] / 2)
		return 0;
	handler->location =
		(struct location){.line = stats->first_line[CELL_TEXT], .column = index + 1};
	return error_set(
		err, EINVAL,
		"column \"%s\" looks like a vector; name it with --vector-column, or keep it as metadata with --as-text",
		types->columns->all[index].name.data);
}

static int add_vote(json_t *votes, struct span name, json_int_t vote, struct error *err)
{
	json_int_t before = json_integer_value(json_object_getn(votes, name.data, name.size));

	if ((before | vote) != before &&
	    json_object_setn_new_nocheck(votes, name.data, name.size, json_integer(before | vote)) <
		    0)
		return error_nomem(err);
	return 0;
}

int column_types_vote_json(json_t *votes, struct span name, struct span value, struct error *err)
{
	if (value.data[0] == '[' || value.data[0] == 'n' || span_equal(value, span_of("\"\"")))
		return 0;
	return add_vote(votes, name, value.data[0] == '"' ? 1 << TYPE_TEXT : VOTE_JSON_NOT_TEXT,
			err);
}

int column_types_vote(struct column_types *types, char delimiter, json_t *votes,
		      struct row_handler *handler, struct error *err)
{
	const struct columns *columns = types->columns;

	types->delimiter = delimiter;
	for (size_t i = 0; i < columns->count; i++) {
		if (check_not_vector(types, i, handler, err) < 0)
			return error_result(err);
		decide_type(types, i, handler);
		if (types->stats[i].decimal)
			types->marks_seen |= 1U << types->stats[i].decimal;
	}
	for (size_t i = 0; i < columns->count; i++) {
		const struct column_stats *stats = &types->stats[i];
		struct span name = buffer_span(&columns->all[i].name);

		if (columns->all[i].role != ROLE_METADATA || !has_values(stats))
			continue;

		json_int_t vote = 1 << stats->type;
		if (stats->type == TYPE_NUMBER && stats->real[find_decimal(types, stats)])
			vote |= VOTE_REAL;
		if (add_vote(votes, name, vote, err) < 0)
			return error_result(err);
	}
	return 0;
}

int column_types_decide(struct column_types *types, const json_t *votes,
			struct row_handler *handler, struct error *err)
{
	for (size_t i = 0; i < types->columns->count; i++) {
		agree_type(types, i, votes, handler);
		if (decide_decimal(types, i, handler, err) < 0)
			return error_result(err);
	}
	return 0;
}

enum decimal_mark column_types_vector_decimal(const struct column_types *types)
{
	assert(types->columns->vector_count > 1);
	return types->stats[types->columns->vector[0]].decimal;
}

bool column_types_has_objects(const struct column_types *types, size_t column)
{
	return types->stats[column].objects && !types->stats[column].as_text;
}

/* Whether a cell says "null" or the like in a column of metadata objects. */
static bool is_missing_object(const struct column_types *types, size_t column, struct span cell)
{
	return column_types_has_objects(types, column) && is_missing_word(cell) &&
	       is_metadata_path(types->options, buffer_span(&types->columns->all[column].name));
}

bool column_types_add_value(const struct column_types *types, size_t column, struct span cell,
			    struct buffer *out)
{
	const struct column_stats *stats = &types->stats[column];
	struct span bare = span_trim(cell);
	struct numeral numeral;

	if (stats->type == TYPE_NUMBER && numeral_read(bare, stats->decimal, &numeral)) {
		if (stats->real[stats->decimal])
			json_add_double(out, strtod(numeral.text, NULL));
		else
			buffer_printf(out, "%lld", strtoll(numeral.text, NULL, 10));
	} else if (stats->type == TYPE_BOOLEAN && bare.size && !is_missing_word(bare)) {
		buffer_add_text(out, span_is_word(bare, "true") ? "true" : "false");
	} else if (stats->type == TYPE_TEXT && bare.size &&
		   !is_missing_object(types, column, bare)) {
		json_add_string(out, cell);
	} else {
		return false;
	}
	return true;
}
