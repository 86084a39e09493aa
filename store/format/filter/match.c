/* Tries a filter on one record. */
#include "store/format/filter/condition.h"

#include "store/format/json/cursor.h"

#include <stdlib.h>

struct field {
	struct span key, value;
};

struct subject {
	struct span metadata; /* absent once it has been split */
	struct buffer fields; /* of struct field, sorted */
	struct span document;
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

static bool match_value(const struct condition *condition, struct span value)
{
	struct cursor cursor = cursor_of(value);

	if (condition->test == TEST_EXISTS)
		return true;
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

static int match_key(const struct condition *condition, struct subject *subject, struct error *err)
{
	struct field wanted = {.key = buffer_span(&condition->key)};

	if (subject->metadata.data)
		split_metadata(subject);
	if (subject->fields.failed)
		return error_nomem(err);
	if (subject->fields.size == 0)
		return 0;

	const struct field *field =
		bsearch(&wanted, subject->fields.data, subject->fields.size / sizeof(wanted),
			sizeof(wanted), compare_fields);
	return field && match_value(condition, field->value);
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

int filter_match(const struct filter *filter, struct span metadata, struct span document,
		 struct error *err)
{
	struct subject subject = {.metadata = metadata, .document = document};
	int rc = filter ? match(&filter->root, &subject, err) : 1;

	buffer_finish(&subject.fields);
	return rc;
}

bool filter_is_quick(const struct filter *filter, size_t size)
{
	const size_t steps_in_some_milliseconds = (size_t)16 << 20;

	return filter->pattern_count == 0 &&
	       filter->condition_count * size < steps_in_some_milliseconds;
}
