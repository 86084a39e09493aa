#include "store/local/recovery/row_shapes.h"

#include "store/local/sql/findings.h"

typedef int (*row_adder)(struct db *findings, const struct value *columns, struct error *err);

/*
 * The types are patterns for raw_row_matches, in the order of sql/schema.c. A dash stands for a
 * column that format 1 lacks. A table's key is not among its columns, where a NULL takes its place.
 */
static const struct shape {
	bool is_in_table;
	const char *types[2]; /* in formats 1 and 2; the first is NULL if they are the same */
	row_adder add;
	row_adder add_partial; /* for a row that is cut short; optional */
} shapes[] = {
	{true, {"nIIB--b", "nIIBIBb"}, findings_add_vector_piece, NULL},
	{true,
	 {"niiiiiiii-ii-iii-----bTBBB", "niiiiiiiiiiiiiiiIiiiibTBBB"},
	 findings_add_record,
	 findings_add_record_name},
	{true, {"niiiiii-iii---bBB", "niiiiiiiiiiiiibBB"}, findings_add_entry, NULL},
	{true, {"nti-", "ntii"}, findings_add_collection, NULL},
	{false, {"iiiib-", "iiiibi"}, findings_add_log_entry, NULL},
	{false, {NULL, "ibi"}, findings_add_record_by_id, NULL},
	{false, {NULL, "iiiii"}, findings_add_record_by_ino, NULL},
	{false, {NULL, "iibi"}, findings_add_entry_by_name, NULL},
};

static int add_row(struct db *findings, const struct shape *shape, const char *types,
		   const struct raw_row *row, struct error *err)
{
	struct value values[RAW_COLUMNS_MAX + 1] = {0};
	bool is_whole = true;

	for (size_t i = 0, present = 0; types[i]; i++) {
		values[i] = (struct value){.type = SQLITE_BLOB};
		if (types[i] == '-')
			continue;

		const struct raw_column *column = &row->columns[present];
		char type = row->types[present++];

		if (type == 'i')
			values[i] = (struct value)INT(column->number);
		else
			values[i] = (struct value){.type = type == 't' ? SQLITE_TEXT : SQLITE_BLOB,
						   .bytes = column->bytes};
		is_whole &= type == 'i' || raw_column_is_whole(column);
	}
	if (row->is_in_table)
		values[0] = (struct value)INT(row->key);

	row_adder add = is_whole ? shape->add : shape->add_partial;
	return add && add(findings, values, err) < 0 ? error_result(err) : 1;
}

int row_shapes_add(struct db *findings, const struct raw_row *row, uint64_t rows_by_format[2],
		   struct error *err)
{
	for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
		for (size_t format = 0; format < COUNT_OF(shape->types); format++) {
			const char *types = shape->types[format];

			if (!types || shape->is_in_table != row->is_in_table ||
			    !raw_row_matches(row, types))
				continue;
			rows_by_format[format] += shape->types[0] != NULL;
			findings->has_checksums = format > 0;
			return add_row(findings, shape, types, row, err);
		}
	}
	return 0;
}
