/* Turns the JSON of a filter into conditions. Each is linked in before it is filled, so the filter
 * frees it. */
#include "store/format/filter/condition.h"

#include "index/base/sha256.h"
#include "store/format/json/json.h"
#include "store/format/json/limits.h"
#include "store/format/json/text.h"
#include "store/format/json/tree.h"

#include <stdlib.h>

struct parser {
	struct filter *filter;
	bool for_delete;
	bool in_document; /* where_document rather than where */
	struct error *err;
};

struct operation {
	const char *name;
	int (*read)(struct parser *parser, const struct operation *operation, const json_t *operand,
		    struct condition *condition);
	enum test test;
	bool negated, above, inclusive;
};

/* What may be asked of one thing. */
struct operations {
	const struct operation *rows;
	size_t count;
	const char *cure;
};

static void condition_finish(struct condition *condition)
{
	while (condition->children) {
		struct condition *child = condition->children;
		condition->children = child->next;
		condition_finish(child);
		free(child);
	}
	buffer_finish(&condition->key);
	buffer_finish(&condition->text);
	free(condition->values);
	pattern_destroy(condition->pattern);
}

void filter_destroy(struct filter *filter)
{
	if (!filter)
		return;

	struct condition **link = &filter->root.children;
	while (*link != filter->borrowed)
		link = &(*link)->next;
	*link = NULL;
	condition_finish(&filter->root);
	free(filter);
}

int filter_borrow(const struct filter *filter, struct filter **out, struct error *err)
{
	*out = filter ? malloc(sizeof(**out)) : NULL;
	if (!*out)
		return filter ? error_nomem(err) : 0;
	**out = *filter;
	(*out)->borrowed = filter->root.children;
	return 0;
}

static size_t condition_memory(const struct condition *condition)
{
	size_t size = sizeof(*condition) + condition->key.capacity + condition->text.capacity +
		      condition->value_count * sizeof(struct scalar) +
		      pattern_memory(condition->pattern);

	for (const struct condition *child = condition->children; child; child = child->next)
		size += condition_memory(child);
	return size;
}

size_t filter_memory(const struct filter *filter)
{
	return filter ? condition_memory(&filter->root) : 0;
}

/* NULL, with the error filled, is a failure. */
static struct condition *add_child(struct parser *parser, struct condition *parent, enum test test)
{
	if (++parser->filter->condition_count > LIMIT_CONDITIONS) {
		error_fill(parser->err, EFBIG,
			   "more than %zu conditions; use $in for a list of values",
			   LIMIT_CONDITIONS);
		return NULL;
	}

	struct condition *child = calloc(1, sizeof(*child));
	if (!child) {
		(void)error_nomem(parser->err);
		return NULL;
	}
	child->test = test;
	child->next = parent->children;
	parent->children = child;
	return child;
}

static int refuse_empty(struct parser *parser, const char *what)
{
	return error_set(parser->err, EINVAL,
			 "an empty %s could match more than was meant; give a condition", what);
}

static struct scalar scalar_of_number(const json_t *number)
{
	return json_is_integer(number) ? scalar_of_integer(json_integer_value(number))
				       : scalar_of_double(json_real_value(number));
}

/* Reads `count` values: the elements of `operand` if it is a list, and otherwise itself. */
static int read_values(struct parser *parser, const json_t *operand, bool list,
		       struct condition *condition)
{
	size_t count = list ? json_array_size(operand) : 1;

	condition->values = calloc(count ? count : 1, sizeof(struct scalar));
	if (!condition->values)
		return error_nomem(parser->err);
	for (size_t i = 0; i < count; i++) {
		const json_t *json = list ? json_array_get(operand, i) : operand;
		struct scalar *value = &condition->values[i];

		if (json_is_string(json)) {
			*value = (struct scalar){.kind = SCALAR_STRING,
						 .text.size =
							 json_string_size(json_tree_string(json))};
			json_add_string(&condition->text, json_tree_string(json));
		} else if (json_is_number(json)) {
			*value = scalar_of_number(json);
		} else if (json_is_boolean(json)) {
			*value =
				(struct scalar){.kind = SCALAR_BOOLEAN, .rank = json_is_true(json)};
		} else {
			return error_set(
				parser->err, EINVAL,
				"expected a string, number or boolean; use $in for a list, and $exists for no value");
		}
	}
	if (condition->text.failed)
		return error_nomem(parser->err);

	/* The text has stopped moving, so the strings can point into it. */
	for (size_t i = 0, offset = 0; i < count; offset += condition->values[i++].text.size)
		if (condition->values[i].kind == SCALAR_STRING)
			condition->values[i].text.data = condition->text.data + offset;
	qsort(condition->values, count, sizeof(struct scalar), scalar_compare);
	condition->value_count = count;
	return 0;
}

static int read_value(struct parser *parser, const struct operation *operation,
		      const json_t *operand, struct condition *condition)
{
	return read_values(parser, operand, false, condition);
}

static int read_list(struct parser *parser, const struct operation *operation,
		     const json_t *operand, struct condition *condition)
{
	if (!json_is_array(operand))
		return error_set(parser->err, EINVAL, "expected an array of values");
	if (parser->for_delete && json_array_size(operand) == 0)
		return refuse_empty(parser, "[]");
	return read_values(parser, operand, true, condition);
}

static int read_string(struct parser *parser, const struct operation *operation,
		       const json_t *operand, struct condition *condition)
{
	if (!json_is_string(operand))
		return error_set(parser->err, EINVAL, "expected a string");
	if (parser->for_delete && operation->test == TEST_PREFIX &&
	    json_string_length(operand) == 0)
		return refuse_empty(parser, "prefix");
	buffer_set(&condition->text, json_tree_string(operand));
	return buffer_check(&condition->text, parser->err);
}

static int read_bound(struct parser *parser, const struct operation *operation,
		      const json_t *operand, struct condition *condition)
{
	if (json_is_string(operand)) {
		condition->test = TEST_BEYOND;
		condition->above = operation->above;
		condition->inclusive = operation->inclusive;
		return read_string(parser, operation, operand, condition);
	}
	if (!json_is_number(operand))
		return error_set(parser->err, EINVAL,
				 "expected a number or a string; only those have an order");
	condition->interval =
		interval_beyond(scalar_of_number(operand), operation->above, operation->inclusive);
	return 0;
}

static int read_exists(struct parser *parser, const struct operation *operation,
		       const json_t *operand, struct condition *condition)
{
	if (!json_is_boolean(operand))
		return error_set(parser->err, EINVAL, "expected true or false");
	condition->negated = json_is_false(operand);
	return 0;
}

static int read_text(struct parser *parser, const struct operation *operation,
		     const json_t *operand, struct condition *condition)
{
	if (json_string_length(operand) == 0)
		return error_set(parser->err, EINVAL, "expected a string that is not empty");
	parser->filter->reads_documents |= operation->test != TEST_GLOB;
	buffer_set(&condition->text, json_tree_string(operand));
	if (operation->test == TEST_SUBSTRING || condition->text.failed)
		return buffer_check(&condition->text, parser->err);
	if (++parser->filter->pattern_count > LIMIT_PATTERNS)
		return error_set(parser->err, EFBIG, "more than %zu patterns%s", LIMIT_PATTERNS,
				 operation->test == TEST_GLOB ? " and globs"
							      : "; join some with |");
	if (operation->test == TEST_GLOB)
		return pattern_create_from_glob(json_tree_string(operand), &condition->pattern,
						parser->err);
	return pattern_create(json_tree_string(operand), &condition->pattern, parser->err);
}

static const struct operation key_rows[] = {
	{"$eq", read_value, .test = TEST_EQUALS},
	{"$ne", read_value, .test = TEST_EQUALS, .negated = true},
	{"$in", read_list, .test = TEST_EQUALS},
	{"$nin", read_list, .test = TEST_EQUALS, .negated = true},
	{"$gt", read_bound, .test = TEST_BETWEEN, .above = true},
	{"$gte", read_bound, .test = TEST_BETWEEN, .above = true, .inclusive = true},
	{"$lt", read_bound, .test = TEST_BETWEEN},
	{"$lte", read_bound, .test = TEST_BETWEEN, .inclusive = true},
	{"$contains", read_value, .test = TEST_HAS},
	{"$not_contains", read_value, .test = TEST_HAS, .negated = true},
	{"$prefix", read_string, .test = TEST_PREFIX},
	{"$glob", read_text, .test = TEST_GLOB},
	{"$exists", read_exists, .test = TEST_EXISTS},
};

static const struct operation document_rows[] = {
	{"$contains", read_text, .test = TEST_SUBSTRING},
	{"$not_contains", read_text, .test = TEST_SUBSTRING, .negated = true},
	{"$regex", read_text, .test = TEST_PATTERN},
	{"$not_regex", read_text, .test = TEST_PATTERN, .negated = true},
};

static const struct operations on_key = {
	key_rows, COUNT_OF(key_rows),
	"use $eq, $ne, $in, $nin, $gt, $gte, $lt, $lte, $contains, $not_contains, $prefix, $glob or $exists"};
static const struct operations on_document = {
	document_rows, COUNT_OF(document_rows),
	"use $contains, $not_contains, $regex, $not_regex, $and or $or"};
static const struct operations on_document_key = {
	document_rows, 2, "use $contains or $not_contains, or $regex in where_document"};

/* Joins the newest two children if they bound one key, so that the index is walked only between
 * them. */
static void join_bounds(struct condition *all)
{
	struct condition *newest = all->children;
	struct condition *older = newest->next;

	if (!older || newest->test != TEST_BETWEEN || older->test != TEST_BETWEEN ||
	    !span_equal(buffer_span(&newest->key), buffer_span(&older->key)))
		return;
	interval_intersect(&older->interval, &newest->interval);
	all->children = older;
	condition_finish(newest);
	free(newest);
}

/* Adds one operator to a TEST_ALL. `key` is NULL for the document. */
static int read_operator(struct parser *parser, const struct operations *allowed, const char *key,
			 const char *name, const json_t *operand, struct condition *all)
{
	const struct operation *operation = allowed->rows;

	while (strcmp(operation->name, name) != 0)
		if (++operation == allowed->rows + allowed->count)
			return error_set(parser->err, EINVAL, "\"%s\" is not an operator here; %s",
					 label_of(span_of(name)).text, allowed->cure);

	struct condition *condition = add_child(parser, all, operation->test);
	if (!condition)
		return error_result(parser->err);
	condition->negated = operation->negated;
	condition->is_on_id = key && strcmp(key, "#id") == 0;
	if (key)
		json_add_string(&condition->key, span_of(key));
	if (condition->key.failed)
		return error_nomem(parser->err);
	if (operation->read(parser, operation, operand, condition) < 0)
		return error_prefix(parser->err, "%s: ", name);
	join_bounds(all);
	return 0;
}

static int read_key(struct parser *parser, const char *key, json_t *value, struct condition *all)
{
	const struct operations *allowed =
		strcmp(key, "#document") == 0 ? &on_document_key : &on_key;

	if (!json_is_object(value))
		return read_operator(parser, allowed, key, "$eq", value, all);
	if (json_object_size(value) == 0)
		return error_set(parser->err, EINVAL, "{} has no operator; %s", allowed->cure);
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
		int rc = read_operator(parser, allowed, key, json_object_iter_key(at),
				       json_object_iter_value(at), all);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static int read_object(struct parser *parser, json_t *object, struct condition *all);

/* The children of $and go straight into the TEST_ALL around it. */
static int read_group(struct parser *parser, const char *name, const json_t *list,
		      struct condition *all)
{
	struct condition *any = NULL;

	if (json_array_size(list) == 0)
		return error_set(parser->err, EINVAL,
				 "%s: expected an array of at least one filter", name);
	if (strcmp(name, "$or") == 0 && !(any = add_child(parser, all, TEST_ANY)))
		return error_result(parser->err);
	for (size_t i = 0; i < json_array_size(list); i++) {
		json_t *child = json_array_get(list, i);
		if (!json_is_object(child))
			return error_set(parser->err, EINVAL,
					 "%s: item %zu is not a filter; give an object", name,
					 i + 1);

		struct condition *parent = any ? add_child(parser, any, TEST_ALL) : all;
		if (!parent || read_object(parser, child, parent) < 0)
			return error_result(parser->err);
	}
	return 0;
}

static int read_member(struct parser *parser, const char *name, json_t *value,
		       struct condition *all)
{
	if (strcmp(name, "$and") == 0 || strcmp(name, "$or") == 0)
		return read_group(parser, name, value, all);
	if (parser->in_document)
		return read_operator(parser, &on_document, NULL, name, value, all);
	if (name[0] == '$')
		return error_set(parser->err, EINVAL,
				 "\"%s\" cannot stand here; use $and, $or or a metadata key",
				 label_of(span_of(name)).text);
	if (read_key(parser, name, value, all) < 0)
		return error_prefix(parser->err, "\"%s\": ", label_of(span_of(name)).text);
	return 0;
}

static int read_object(struct parser *parser, json_t *object, struct condition *all)
{
	if (parser->for_delete && json_object_size(object) == 0)
		return refuse_empty(parser, "{}");
	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
		int rc = read_member(parser, json_object_iter_key(at), json_object_iter_value(at),
				     all);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static int read_json(struct parser *parser, struct span json, bool in_document)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	int rc = json.data ? json_tree_load(json, &tree, parser->err) : 0;

	parser->in_document = in_document;
	if (json_is_object(tree.root))
		rc = read_object(parser, tree.root, &parser->filter->root);
	else if (tree.root && !json_is_null(tree.root))
		rc = error_set(parser->err, EINVAL, "expected an object, such as %s",
			       in_document ? "{\"$contains\":\"word\"}" : "{\"year\":2024}");
	return rc < 0 ? error_prefix(parser->err, "%s: ", in_document ? "where_document" : "where")
		      : 0;
}

static void set_digest(struct filter *filter, struct span where, struct span where_document)
{
	struct sha256_ctx hash;

	sha256_init(&hash);
	sha256_update(&hash, sizeof(where.size), (const uint8_t *)&where.size);
	if (where.size)
		sha256_update(&hash, where.size, (const uint8_t *)where.data);
	if (where_document.size)
		sha256_update(&hash, where_document.size, (const uint8_t *)where_document.data);
	sha256_finish(&hash, filter->digest, sizeof(filter->digest));
}

struct span filter_digest(const struct filter *filter)
{
	return filter ? (struct span){(const char *)filter->digest, sizeof(filter->digest)}
		      : span_of("");
}

int filter_parse(struct span where, struct span where_document, bool for_delete,
		 struct filter **out, struct error *err)
{
	struct filter *filter = calloc(1, sizeof(*filter));
	struct parser parser = {.filter = filter, .for_delete = for_delete, .err = err};

	*out = NULL;
	if (!filter)
		return error_nomem(err);
	/* In this order the cheap conditions, on metadata, come first in the list. */
	int rc = read_json(&parser, where_document, true);
	if (rc == 0)
		rc = read_json(&parser, where, false);
	if (rc == 0 && filter->root.children) {
		set_digest(filter, where, where_document);
		*out = filter;
		return 0;
	}
	filter_destroy(filter);
	return rc;
}
