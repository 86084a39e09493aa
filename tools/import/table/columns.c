#include "tools/import/table/columns.h"

#include "store/format/json/text.h"
#include "tools/import/reader/column_names.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/table/numbered_columns.h"

#include <assert.h>
#include <stdlib.h>

void columns_finish(struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		buffer_finish(&columns->all[i].name);
	free(columns->all);
	free(columns->vector);
}

bool columns_has_vector(const struct columns *columns, const struct row_reader *row)
{
	for (size_t i = 0; i < columns->vector_count; i++)
		if (row_reader_trimmed(row, columns->vector[i]).size)
			return true;
	return false;
}

bool is_position(const char *flag)
{
	return flag && *flag >= '1' && *flag <= '9' && !flag[strspn(flag, "0123456789:")];
}

size_t columns_recognised(const struct row_reader *row, const struct read_options *options)
{
	struct read_options names = {0};
	bool found[ROLE_METADATA] = {0};
	size_t numbered = 0;

	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++)
		names.column[role] =
			is_position(options->column[role]) ? NULL : options->column[role];
	for (size_t i = 0; i < row->count; i++) {
		struct span name = row_reader_trimmed(row, i), stem;
		size_t number;

		for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++)
			found[role] |= column_name_match(&names, role, name) != MATCH_NONE;
		numbered += split_numbered_name(name, &stem, &number) &&
			    column_name_is_vector_stem(stem);
	}
	return (size_t)found[ROLE_ID] + found[ROLE_TEXT] + (found[ROLE_VECTOR] || numbered >= 2);
}

size_t columns_lookup(const struct columns *columns, struct span name)
{
	size_t similar = NO_COLUMN, position;
	struct span stem;

	for (size_t i = 0; i < columns->count; i++) {
		if (span_equal(buffer_span(&columns->all[i].name), name))
			return i;
		if (similar == NO_COLUMN &&
		    !column_name_compare(buffer_span(&columns->all[i].name), name))
			similar = i;
	}
	if (similar == NO_COLUMN && split_numbered_name(name, &stem, &position) && stem.size == 0 &&
	    position >= 1 && position <= columns->count)
		return position - 1;
	return similar;
}

static int read_names(struct columns *columns, const struct row_reader *first, bool has_header,
		      struct row_handler *handler, struct error *err)
{
	columns->all = calloc(first->count, sizeof(*columns->all));
	columns->vector = calloc(first->count, sizeof(*columns->vector));
	if (!columns->all || !columns->vector)
		return error_nomem(err);
	columns->count = first->count;
	columns->needed = row_reader_width(first);
	for (size_t i = 0; i < columns->count; i++) {
		struct span name = has_header ? row_reader_trimmed(first, i) : span_of("");
		struct column *column = &columns->all[i];

		column->role = ROLE_METADATA;
		if (name.size)
			buffer_set(&column->name, name);
		else
			buffer_printf(&column->name, "column_%zu", i + 1);
		if (buffer_check(&column->name, err) < 0)
			return error_result(err);
		if (utf8_valid_prefix(name) < name.size) {
			handler->location.column = i + 1;
			return error_set(err, EILSEQ, NOT_UTF8);
		}
	}
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return span_compare(*(const struct span *)a, *(const struct span *)b);
}

static int check_distinct(const struct columns *columns, struct error *err)
{
	CLEANUP(free_pointer) struct span *names = calloc(columns->count, sizeof(*names));
	size_t count = 0;

	if (!names)
		return error_nomem(err);
	for (size_t i = 0; i < columns->count; i++)
		if (columns->all[i].role == ROLE_METADATA)
			names[count++] = buffer_span(&columns->all[i].name);
	qsort(names, count, sizeof(*names), compare_names);
	for (size_t i = 1; i < count; i++)
		if (span_equal(names[i - 1], names[i]))
			return error_set(err, EINVAL, "two columns are named \"%s\"; rename one",
					 names[i].data);
	return 0;
}

static int find_by_name(struct columns *columns, enum column_role role, struct row_handler *handler,
			size_t *found, struct error *err)
{
	enum name_match best = MATCH_NONE;
	size_t tied = NO_COLUMN;

	for (size_t i = 0; i < columns->count; i++) {
		enum name_match match = column_name_match(&(struct read_options){0}, role,
							  buffer_span(&columns->all[i].name));

		if (match == MATCH_NONE || match < best || columns->all[i].role != ROLE_METADATA)
			continue;
		tied = match == best ? *found : NO_COLUMN;
		*found = i;
		best = match;
	}
	if (tied != NO_COLUMN)
		return error_set(err, EINVAL,
				 "both \"%s\" and \"%s\" could be the %s; choose with --%s-column",
				 columns->all[tied].name.data, columns->all[*found].name.data,
				 column_role_name(role), column_role_name(role));
	columns->id_is_guessed |= role == ROLE_ID && best == MATCH_LIKELY;
	if (best == MATCH_LIKELY)
		row_handler_note(handler,
				 "taking column \"%s\" as the %s; --%s-column chooses another",
				 columns->all[*found].name.data, column_role_name(role),
				 column_role_name(role));
	return 0;
}

static void assign(struct columns *columns, enum column_role role, size_t column)
{
	if (column == NO_COLUMN)
		return;
	assert(column < columns->count && role != ROLE_METADATA);
	columns->all[column].role = role;
	if (role == ROLE_VECTOR)
		columns->vector[columns->vector_count++] = column;
	else
		*(role == ROLE_ID ? &columns->id : &columns->text) = column;
}

/* Takes the columns from `first` to `last` that have no other use as the values of the vector. */
static void assign_range(struct columns *columns, size_t first, size_t last)
{
	for (size_t i = first; i <= last; i++)
		if (columns->all[i].role == ROLE_METADATA)
			assign(columns, ROLE_VECTOR, i);
}

/* Adds the names of the columns to the failure in err. */
static int list_columns(const struct columns *columns, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer names = {0};
	struct error cause = *err;

	for (size_t i = 0; i < columns->count && names.size < 160; i++)
		buffer_printf(&names, "%s\"%.40s\"", i ? ", " : "", columns->all[i].name.data);
	if (buffer_check(&names, err) < 0)
		return error_result(err);
	return error_set(err, EINVAL, "%s; the columns are %s%s", cause.message, names.data,
			 names.size < 160 ? "" : "...");
}

/* --vector-column may also be FIRST:LAST, or the stem of numbered columns. */
static int assign_flagged(struct columns *columns, enum column_role role, const char *flag,
			  struct error *err)
{
	size_t column = columns_lookup(columns, span_of(flag));
	const char *colon = strchr(flag, ':');

	if (column == NO_COLUMN && role == ROLE_VECTOR && colon) {
		size_t first = columns_lookup(columns, (struct span){flag, (size_t)(colon - flag)});
		size_t last = columns_lookup(columns, span_of(colon + 1));

		if (first != NO_COLUMN && last != NO_COLUMN)
			assign_range(columns, first, last);
	} else if (column == NO_COLUMN && role == ROLE_VECTOR &&
		   numbered_columns_find(columns, flag, err) < 0) {
		return error_result(err);
	}
	if (column == NO_COLUMN && (role != ROLE_VECTOR || !columns->vector_count)) {
		error_fill(err, EINVAL, "--%s-column %.100s names no column",
			   column_role_name(role), flag);
		return list_columns(columns, err);
	}
	assign(columns, role, column);
	return 0;
}

static int assign_roles(struct columns *columns, const struct read_options *options,
			struct row_handler *handler, struct error *err)
{
	/* A name that is no column may be another file's, or a path inside a cell. */
	for (size_t i = 0; i < options->ignored_count; i++) {
		const char *name = options->ignored[i];
		size_t column = columns_lookup(columns, span_of(name));

		if (column != NO_COLUMN)
			columns->all[column].role = ROLE_IGNORED;
		else if (!strchr(name, '.'))
			row_handler_note(handler, "--ignore %.100s names no column here", name);
	}
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++) {
		const char *flag = options->column[role];

		if (flag && *flag && assign_flagged(columns, role, flag, err) < 0)
			return error_result(err);
	}
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++) {
		size_t column = NO_COLUMN;

		if (!options->column[role] &&
		    find_by_name(columns, role, handler, &column, err) < 0)
			return error_result(err);
		assign(columns, role, column);
	}
	return 0;
}

/*
 * Without a header, the columns that have no other use are the vector. Beside a text, they could as
 * well be metadata: a lone number, such as a label, or anything that is not numbers.
 */
static int assign_rest(struct columns *columns, const struct row_reader *first,
		       struct row_handler *handler, struct error *err)
{
	struct numeral numeral;
	size_t numbers = 0;

	assign_range(columns, 0, columns->needed - 1);
	if (columns->text == NO_COLUMN || columns->text == columns->id || !columns->vector_count)
		return 0;
	for (size_t i = 0; i < columns->vector_count; i++)
		numbers +=
			numeral_read_any(row_reader_trimmed(first, columns->vector[i]), &numeral);
	if (columns->vector_count == 1 ? numbers == 1 : numbers < columns->vector_count)
		return error_set(
			err, EINVAL,
			"from column %zu on, this could be a vector or metadata; name the vector with --vector-column, or give --vector-column '' for none",
			columns->vector[0] + 1);
	row_handler_note(
		handler,
		"taking the vector from column %zu on; --vector-column '' keeps that as metadata",
		columns->vector[0] + 1);
	return 0;
}

int columns_find(struct columns *columns, const struct row_reader *first, bool has_header,
		 const struct read_options *options, struct row_handler *handler, struct error *err)
{
	*columns = (struct columns){.id = NO_COLUMN, .text = NO_COLUMN};
	if (read_names(columns, first, has_header, handler, err) < 0 ||
	    assign_roles(columns, options, handler, err) < 0)
		return error_result(err);

	if (options->metadata_column && *options->metadata_column &&
	    columns_lookup(columns, span_of(options->metadata_column)) == NO_COLUMN &&
	    !strchr(options->metadata_column, '.')) {
		error_fill(err, EINVAL, "--metadata-column %.100s names no column",
			   options->metadata_column);
		return list_columns(columns, err);
	}
	if (options->vectors_beside)
		return check_distinct(columns, err);
	if (!columns->vector_count && !options->column[ROLE_VECTOR] &&
	    (has_header ? numbered_columns_find(columns, NULL, err)
			: assign_rest(columns, first, handler, err)) < 0)
		return error_result(err);
	if (!columns->vector_count && columns->text == NO_COLUMN) {
		error_fill(
			err, EINVAL,
			"found no text or vector column; name one with --text-column or --vector-column, or give --header-line, --no-header or --delimiter (a document goes in the collection's documents/ instead)");
		return list_columns(columns, err);
	}
	return check_distinct(columns, err);
}
