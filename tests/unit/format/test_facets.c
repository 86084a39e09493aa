/* Facets and filter_match against an evaluator that works straight from Jansson's trees. */
#include "tests/unit/format/support.h"

#include "store/format/metadata.h"
#include "store/local/cache/facets.h"

#include <jansson.h>

#define WORDS 12
#define ROWS (WORDS * 64)

static const char *const keys[] = {"a", "b", "q\\\"", "é"};
static const char *const edge_numbers[] = {"0",
					   "-0.0",
					   "2",
					   "2.0",
					   "2.5",
					   "-2.5",
					   "-3",
					   "9007199254740992.0",
					   "9007199254740993",
					   "9223372036854775807",
					   "9223372036854775808.0",
					   "-9223372036854775808",
					   "-9223372036854775808.0",
					   "-1e19",
					   "1e300",
					   "5e-324"};
static const char *const others[] = {"true",  "false",	     "\"2\"",	  "\"\"",
				     "\"x\"", "\"\\u0078\"", "\"a\\n,]\""};
static const char *const documents[] = {NULL, "", "cat", "dog", "cat dog"};

struct sample {
	struct buffer metadata;
	json_t *tree;
	const char *document;
};

static void add_number(struct buffer *out)
{
	if (random_below(2))
		buffer_add_text(out, PICK(edge_numbers));
	else
		buffer_printf(out, "%d%s", (int)random_below(200) - 100,
			      random_below(2) ? "" : ".5");
}

static void add_scalar(struct buffer *out)
{
	if (random_below(3))
		add_number(out);
	else
		buffer_add_text(out, PICK(others));
}

static void make_row(struct sample *row)
{
	const char *const arrays[] = {"[]", "[2,2,-3]", "[2.0,2.5]", "[\"x\",\"a\\n,]\"]",
				      "[true]"};
	CLEANUP(buffer_finish) struct buffer json = {0};

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		buffer_printf(&json, "%s\"%s\":", i ? "," : "{", keys[i]);
		if (random_below(3))
			add_scalar(&json);
		else
			buffer_add_text(&json, random_below(2) ? "null" : PICK(arrays));
	}
	buffer_add_text(&json, "}");
	assert_ok(metadata_parse(buffer_span(&json), &row->metadata, &err));
	row->tree = json_loads(json.data, 0, NULL);
	row->document = PICK(documents);
}

static void add_operator(struct buffer *out, size_t index)
{
	const char *const names[] = {"$gt",	  "$gte",	   "$lt", "$lte", "$eq",    "$ne",
				     "$contains", "$not_contains", "$in", "$nin", "$exists"};

	buffer_printf(out, "\"%s\":", names[index]);
	if (index < 4) {
		add_number(out);
	} else if (index < 8) {
		add_scalar(out);
	} else if (index < 10) {
		buffer_add_text(out, "[");
		for (size_t count = random_below(5); count; count--) {
			add_scalar(out);
			buffer_add_text(out, count > 1 ? "," : "");
		}
		buffer_add_text(out, "]");
	} else {
		buffer_add_text(out, random_below(2) ? "true" : "false");
	}
}

static void add_filter(struct buffer *out, int depth)
{
	size_t shape = random_below(depth ? 12 : 7);

	if (shape == 0) {
		buffer_add_text(out, "{}");
	} else if (shape == 1) {
		buffer_printf(out,
			      "{\"#document\":{\"$%scontains\":", random_below(2) ? "not_" : "");
		buffer_add_text(out, random_below(2) ? "\"cat\"}}" : "\"dog\"}}");
	} else if (shape < 7) {
		size_t index = random_below(11);
		buffer_printf(out, "{\"%s\":{", PICK(keys));
		add_operator(out, index);
		if (shape == 2) {
			buffer_add_text(out, ",");
			add_operator(out, (index + 1 + random_below(3)) % 11);
		}
		buffer_add_text(out, "}}");
	} else {
		buffer_printf(out, "{\"%s\":[", random_below(2) ? "$and" : "$or");
		for (size_t count = 1 + random_below(3); count; count--) {
			add_filter(out, depth - 1);
			buffer_add_text(out, count > 1 ? "," : "]}");
		}
	}
}

/* A long double holds every 64-bit integer. */
static long double number_of(const json_t *number)
{
	return json_is_integer(number) ? (long double)json_integer_value(number)
				       : json_real_value(number);
}

static bool equal(const json_t *a, const json_t *b)
{
	return json_is_number(a) && json_is_number(b) ? number_of(a) == number_of(b)
						      : json_equal(a, b);
}

static bool has(const json_t *array, const json_t *value)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (equal(json_array_get(array, i), value))
			return true;
	return false;
}

static bool naive_operator(const char *name, const json_t *operand, const char *key,
			   const struct sample *row)
{
	const json_t *value = json_object_get(row->tree, key);
	bool negated = name[1] == 'n';

	if (key[0] == '#')
		return (row->document && strstr(row->document, json_string_value(operand))) !=
		       negated;
	if (strstr(name, "contains"))
		return has(value, operand) != negated;
	if (strstr(name, "in"))
		return has(operand, value) != negated;
	if (strstr(name, "exists"))
		return json_is_null(value) != json_is_true(operand);
	if (name[2] != 't')
		return equal(value, operand) != negated;
	if (!json_is_number(value))
		return false;
	if (equal(value, operand))
		return name[3] == 'e';
	return (number_of(value) > number_of(operand)) == (name[1] == 'g');
}

static bool naive(json_t *filter, const struct sample *row)
{
	const char *key = json_object_iter_key(json_object_iter(filter));
	json_t *body = json_object_iter_value(json_object_iter(filter));
	size_t matches = 0;

	for (size_t i = 0; i < json_array_size(body); i++)
		matches += naive(json_array_get(body, i), row);
	for (void *at = json_object_iter(body); at; at = json_object_iter_next(body, at))
		matches += naive_operator(json_object_iter_key(at), json_object_iter_value(at), key,
					  row);
	if (key && strcmp(key, "$or") == 0)
		return matches > 0;
	return matches == json_array_size(body) + json_object_size(body);
}

static bool bit(const uint64_t *bits, size_t index)
{
	return bits[index / 64] >> index % 64 & 1;
}

static void check_random_filter(struct facets *facets, const struct sample *rows, uint64_t *live)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	struct filter *filter;
	uint64_t sure[WORDS];
	uint64_t unsure[WORDS];

	add_filter(&json, 3);
	assert_ok(filter_parse(buffer_span(&json), ABSENT, false, &filter, &err));
	assert_ok(facets_select(facets, filter, &(struct rows){.filled = live, .count = ROWS}, sure,
				unsure, &err));

	json_t *tree = json_loads(json.data, 0, NULL);
	for (size_t i = 0; i < ROWS; i++) {
		bool wanted = bit(live, i) && naive(tree, &rows[i]);
		if (bit(live, i) &&
		    filter_match(filter, span_of("id"), buffer_span(&rows[i].metadata),
				 span_of(rows[i].document), &err) != wanted)
			fail_msg("filter_match is wrong about %s on %s", json.data,
				 rows[i].metadata.data);
		if (bit(unsure, i))
			assert_true(bit(live, i) && !bit(sure, i) &&
				    strstr(json.data, "#document"));
		else if (bit(sure, i) != wanted)
			fail_msg("the facets are wrong about %s on %s", json.data,
				 rows[i].metadata.data);
	}
	json_decref(tree);
	filter_destroy(filter);
}

static void toggle_row(struct facets *facets, struct sample *rows, uint64_t *live, uint32_t index)
{
	struct sample *row = &rows[index];

	if (bit(live, index)) {
		assert_ok(facets_remove(facets, index, buffer_span(&row->metadata), &err));
		buffer_finish(&row->metadata);
		json_decref(row->tree);
	} else {
		make_row(row);
		assert_ok(facets_add(facets, index, buffer_span(&row->metadata), &err));
	}
	live[index / 64] ^= UINT64_C(1) << index % 64;
}

static void random_filters_agree_through_writes_and_deletes(void **state)
{
	static struct sample rows[ROWS];
	uint64_t live[WORDS] = {0};
	struct facets *facets;

	assert_ok(facets_create(&facets, &err));
	size_t empty = facets_memory(facets);
	for (int round = 0; round < 1500; round++) {
		bool growing = round / 150 % 2 == 0;
		for (int i = 0; i < 20; i++) {
			uint32_t index = (uint32_t)random_below(ROWS);
			if (bit(live, index) != growing || i == 0)
				toggle_row(facets, rows, live, index);
		}
		check_random_filter(facets, rows, live);
	}
	for (uint32_t i = 0; i < ROWS; i++)
		if (bit(live, i))
			toggle_row(facets, rows, live, i);
	assert_int_equal(facets_memory(facets), empty);
	facets_destroy(facets);
}

static void memory_follows_the_values_that_are_left(void **state)
{
	const uint32_t count = 30000;
	struct facets *facets;
	char metadata[80];

	assert_ok(facets_create(&facets, &err));
	for (uint32_t step = 0; step < 2 * count; step++) {
		uint32_t row = step % count;
		snprintf(metadata, sizeof(metadata),
			 "{\"down\":-%u,\"id\":\"%u\",\"key%u\":1,\"up\":%u}", row, row, row % 3000,
			 row);
		if (step < count)
			assert_ok(facets_add(facets, row, span_of(metadata), &err));
		else if (row % 100)
			assert_ok(facets_remove(facets, row, span_of(metadata), &err));
		if (step == count - 1)
			assert_true(facets_memory(facets) < count * 4 * 64);
	}
	assert_true(facets_memory(facets) < count / 100 * 4 * 200);
	facets_destroy(facets);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_filters_agree_through_writes_and_deletes),
		cmocka_unit_test(memory_follows_the_values_that_are_left),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
