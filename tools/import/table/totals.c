/*
 * There are two signs of totals: a label such as "Total", and a cell that is the sum of its column.
 * A row that could be a record must show both. For one that could not, either will do.
 */
#include "tools/import/table/totals.h"

#include "tools/import/reader/column_names.h"
#include "tools/import/reader/numeral.h"

#include <math.h>
#include <stdlib.h>

int totals_init(struct totals *totals, const struct columns *columns, struct error *err)
{
	*totals = (struct totals){columns, .sums = calloc(columns->count, sizeof(*totals->sums))};
	return totals->sums ? 0 : error_nomem(err);
}

void totals_finish(struct totals *totals)
{
	free(totals->sums);
}

/* Of a vector that has a column for each value, the first stands for all. */
static bool is_summed(const struct columns *columns, size_t column)
{
	if (columns->all[column].role == ROLE_VECTOR)
		return columns->vector_count > 1 && column == columns->vector[0];
	return columns->all[column].role >= ROLE_METADATA;
}

/* NaN unless the cell is a number. */
static double value_of(const struct row_reader *row, size_t column, enum decimal_mark mark)
{
	struct numeral numeral;

	return numeral_read(row_reader_trimmed(row, column), mark, &numeral)
		       ? strtod(numeral.text, NULL)
		       : NAN;
}

void totals_add(struct totals *totals, const struct row_reader *row)
{
	totals->rows++;
	totals->rows_with_vector += columns_has_vector(totals->columns, row);
	for (size_t i = 0; i < totals->columns->count; i++) {
		if (!is_summed(totals->columns, i))
			continue;
		for (enum decimal_mark mark = DECIMAL_POINT; mark <= DECIMAL_COMMA; mark++) {
			double value = value_of(row, i, mark);

			totals->sums[i][mark] += isnan(value) ? 0 : value;
		}
	}
}

/* A spreadsheet rounds what it shows, so a sum need only be near. */
static bool is_sum(const struct totals *totals, const struct row_reader *row, size_t column)
{
	if (totals->rows < 2 || !is_summed(totals->columns, column))
		return false;
	for (enum decimal_mark mark = DECIMAL_POINT; mark <= DECIMAL_COMMA; mark++) {
		double sum = totals->sums[column][mark];

		if ((sum != 0 || totals->columns->all[column].role == ROLE_VECTOR) &&
		    fabs(value_of(row, column, mark) - sum) <= 0.01 * (1 + fabs(sum)))
			return true;
	}
	return false;
}

static bool has_sum(const struct totals *totals, const struct row_reader *row)
{
	for (size_t i = 0; i < totals->columns->count; i++)
		if (is_sum(totals, row, i))
			return true;
	return false;
}

static bool is_label(struct span cell)
{
	static const char *const labels[] = {"total", "totals", "grandtotal", "subtotal", "sum"};

	cell.size -= cell.size && cell.data[cell.size - 1] == ':';
	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (column_name_compare(cell, span_of(labels[i])) == 0)
			return true;
	return false;
}

bool totals_match(const struct totals *totals, const struct row_reader *row)
{
	const struct columns *columns = totals->columns;
	struct span text = row_reader_trimmed(row, columns->text);
	size_t first = 0;

	while (first < row->count && row_reader_trimmed(row, first).size == 0)
		first++;

	bool labelled = is_label(row_reader_trimmed(row, first));
	if (totals->rows == 0)
		return false;
	if (columns_has_vector(columns, row))
		return labelled && is_sum(totals, row, columns->vector[0]);
	if (text.size == 0 && (columns->vector_count || columns->text != NO_COLUMN))
		return labelled || has_sum(totals, row);
	if (is_label(text) && totals->rows_with_vector == totals->rows)
		return true;
	return (labelled || is_label(text)) && has_sum(totals, row);
}
