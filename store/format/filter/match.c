/* Tries a filter on one record. */
#include "store/format/filter/condition.h"

#include "store/format/json/cursor.h"
#include "store/format/json/json.h"

#include <stdlib.h>

struct field {
	struct span key, value;
};

struct subject {
	struct span metadata; /* absent once it has been split */
	struct buffer fields; /* of struct field, sorted */
	struct span id, document;
	struct buffer id_as_json;
};

static int compare_fields(const void *a, const void *b)
{
	return span_compare(((const struct field *)a)->key, ((const struct field *)b)->key);
}

/* Done once, and only if a condition asks, so that many conditions do not each walk many keys. */
static void split_metadata(struct subject *subject)
{
	struct cursor cursor = cursor_of(subject->metadata);

	subject->metadata = (struct span){0};
	for (cursor_accept(&cursor, '{'); cursor_next(&cursor);) {
		struct field field = {.key = cursor_take_key(&cursor)};
		field.value = cursor_take(&cursor);
		buffer_add(&subject->fields, &field, sizeof(field));
	}
	if (subject->fields.size)
		qsort(subject->fields.data, subject->fields.size / sizeof(struct field),
		      sizeof(struct field), compare_fields);
}

static bool is_among(const struct condition *condition, struct span json)
{
	struct scalar value = scalar_of_json(json);

	return bsearch(&value, condition->values, condition->value_count, sizeof(value),
		       scalar_compare) != NULL;
}

static int match_string(const struct condition *condition, struct span string, struct error *err)
{
	struct span operand = buffer_span(&condition->text);

	if (condition->test == TEST_PREFIX)
		return string.size >= operand.size &&
		       span_compare((struct span){string.data, operand.size}, operand) == 0;
	if (condition->test == TEST_GLOB) {
		int rc = pattern_match(condition->pattern, string, err);

		return rc < 0 ? error_prefix(err, "$glob: ") : rc;
	}

	int order = span_compare(string, operand);
	return order == 0 ? condition->inclusive : (order > 0) == condition->above;
}

int condition_match_value(const struct condition *condition, struct span value, struct error *err)
{
	struct cursor cursor = cursor_of(value);

	if (condition->test == TEST_EXISTS)
		return true;
	if (condition_tests_string(condition) && cursor_peek(&cursor) == '"') {
		CLEANUP(buffer_finish) struct buffer scratch = {0};
		struct span string;
		int rc = scalar_string_bytes(value, &scratch, &string, err);

		return rc < 0 ? rc : match_string(condition, string, err);
	}
	if (cursor_accept(&cursor, '[')) {
		while (condition->test == TEST_HAS && cursor_next(&cursor))
			if (is_among(condition, cursor_take(&cursor)))
				return true;
		return false;
	}
	if (condition->test == TEST_BETWEEN)
		return interval_holds(&condition->interval, scalar_of_json(value));
	return condition->test == TEST_EQUALS && is_among(condition, value);
}

int condition_match_id(const struct condition *condition, struct span id, struct buffer *scratch,
		       struct error *err)
{
	if (condition_tests_string(condition))
		return match_string(condition, id, err);
	buffer_truncate(scratch, 0);
	json_add_string(scratch, id);
	return scratch->failed ? error_nomem(err)
			       : condition_match_value(condition, buffer_span(scratch), err);
}

static int match_key(const struct condition *condition, struct subject *subject, struct error *err)
{
	struct field wanted = {.key = buffer_span(&condition->key)};

	if (subject->metadata.data)
		split_metadata(subject);
	if (subject->fields.failed)
		return error_nomem(err);

	size_t count = subject->fields.size / sizeof(wanted);
	const struct field *field = count ? bsearch(&wanted, subject->fields.data, count,
						    sizeof(wanted), compare_fields)
					  : NULL;
	if (field)
		return condition_match_value(condition, field->value, err);
	return condition->is_on_id
		       ? condition_match_id(condition, subject->id, &subject->id_as_json, err)
		       : 0;
}

static int match_leaf(const struct condition *condition, struct subject *subject, struct error *err)
{
	struct span document = subject->document;

	if (condition->test == TEST_SUBSTRING)
		return document.data && memmem(document.data, document.size, condition->text.data,
					       condition->text.size);
	if (condition->test != TEST_PATTERN)
		return match_key(condition, subject, err);

	int rc = document.data ? pattern_match(condition->pattern, document, err) : 0;
	return rc < 0 ? error_prefix(err, "%s: ", condition->negated ? "$not_regex" : "$regex")
		      : rc;
}

static int match(const struct condition *condition, struct subject *subject, struct error *err)
{
	if (condition->test != TEST_ALL && condition->test != TEST_ANY) {
		int rc = match_leaf(condition, subject, err);
		return rc < 0 ? rc : rc != condition->negated;
	}

	int undecided = condition->test == TEST_ALL;
	for (const struct condition *child = condition->children; child; child = child->next) {
		int rc = match(child, subject, err);
		if (rc != undecided)
			return rc;
	}
	return undecided;
}

int filter_match(const struct filter *filter, struct span id, struct span metadata,
		 struct span document, struct error *err)
{
	struct subject subject = {.id = id, .metadata = metadata, .document = document};
	int rc = filter ? match(&filter->root, &subject, err) : 1;

	buffer_finish(&subject.fields);
	buffer_finish(&subject.id_as_json);
	return rc;
}

bool filter_reads_documents(const struct filter *filter)
{
	return filter && filter->reads_documents;
}

bool filter_is_quick(const struct filter *filter, size_t size)
{
	const size_t steps_in_some_milliseconds = (size_t)16 << 20;

	return filter->pattern_count == 0 &&
	       filter->condition_count * size < steps_in_some_milliseconds;
}
