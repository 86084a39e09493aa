#include "tools/mirror/rounding.h"

#include "store/format/json/tree.h"
#include "store/format/record.h"

#include <float.h>
#include <math.h>

/* Enough for a vector that is normalised and scaled back, or a double that is parsed loosely. */
#define UNITS_IN_LAST_PLACE 4

static bool are_close(double a, double b, double epsilon)
{
	return fabs(a - b) <= UNITS_IN_LAST_PLACE * epsilon * fabs(a);
}

static bool are_values_close(json_t *a, json_t *b)
{
	const char *key;
	size_t size, index;
	json_t *value;

	if (json_is_real(a) && json_is_real(b))
		return are_close(json_real_value(a), json_real_value(b), DBL_EPSILON);
	if (json_is_array(a) && json_is_array(b) && json_array_size(a) == json_array_size(b)) {
		json_array_foreach(a, index, value)
			if (!are_values_close(value, json_array_get(b, index)))
				return false;
		return true;
	}
	if (json_is_object(a) && json_is_object(b) && json_object_size(a) == json_object_size(b)) {
		json_object_keylen_foreach(a, key, size, value)
			if (!are_values_close(value, json_object_getn(b, key, size)))
				return false;
		return true;
	}
	return json_equal(a, b);
}

static bool is_metadata_close(struct span a, struct span b)
{
	CLEANUP(json_tree_finish) struct json_tree first = {0};
	CLEANUP(json_tree_finish) struct json_tree second = {0};
	struct error ignored;

	return span_equal(a, b) || (a.size && b.size && json_tree_load(a, &first, &ignored) == 0 &&
				    json_tree_load(b, &second, &ignored) == 0 &&
				    are_values_close(first.root, second.root));
}

bool records_are_same_but_for_rounding(struct span a, struct span b)
{
	CLEANUP(record_finish) struct record first = {0};
	CLEANUP(record_finish) struct record second = {0};
	struct error ignored;

	if (record_parse(a, &first, &ignored) < 0 || record_parse(b, &second, &ignored) < 0 ||
	    first.dimension != second.dimension || first.vector_count != second.vector_count ||
	    first.has_passages != second.has_passages)
		return false;
	for (size_t i = 0; i < first.dimension * first.vector_count; i++)
		if (!are_close(first.vectors[i], second.vectors[i], FLT_EPSILON))
			return false;
	for (size_t i = 0; first.has_passages && i < first.vector_count; i++)
		if (first.passages[i].start != second.passages[i].start ||
		    first.passages[i].end != second.passages[i].end)
			return false;
	return span_equal(buffer_span(&first.document), buffer_span(&second.document)) &&
	       span_equal(buffer_span(&first.uri), buffer_span(&second.uri)) &&
	       is_metadata_close(buffer_span(&first.metadata), buffer_span(&second.metadata));
}
