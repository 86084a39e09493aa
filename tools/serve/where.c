/*
 * Refuses what Chroma refuses, rewrites the few clauses that mean something else to filter_parse,
 * and leaves the rest to that.
 */
#include "tools/serve/where.h"

#include "store/format/filter/pattern.h"
#include "store/format/json/text.h"
#include "tools/serve/arguments.h"
#include "tools/serve/configuration.h"
#include "tools/serve/schema.h"

/* Matches any document, as an empty substring or pattern does in Chroma. */
#define ANY_DOCUMENT "^"

struct translation {
	struct api_call *call;
	const json_t *schema; /* may be NULL */
	bool in_document;     /* where_document rather than where */
};

static bool is_one_of(const char *name, const char *const *names)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

#define IS_ONE_OF(name, ...) is_one_of(name, (const char *const[]){__VA_ARGS__, NULL})

/* Gives an object's only member. */
static int take_member(struct error *err, json_t *object, const char **name, json_t **value)
{
	void *member = json_object_iter(object);

	if (json_object_size(object) != 1)
		return error_set(
			err, EINVAL,
			"a clause is an object with exactly one key; join several with $and");
	*name = json_object_iter_key(member);
	*value = json_object_iter_value(member);
	return 0;
}

/* Makes `clause` an object of this one member, and takes the reference to `value`. */
static int replace(json_t *clause, const char *name, json_t *value, struct error *err)
{
	json_object_clear(clause);
	return json_object_set_new(clause, name, value) < 0 ? error_nomem(err) : 0;
}

static int translate_document(const struct translation *translation, json_t *clause)
{
	CLEANUP(buffer_finish) struct buffer pattern = {0};
	struct error *err = translation->call->err;
	const char *name = "";
	json_t *operand = NULL;

	if (take_member(err, clause, &name, &operand) < 0)
		return error_result(err);
	if (!IS_ONE_OF(name, "$contains", "$not_contains", "$regex", "$not_regex") ||
	    !json_is_string(operand))
		return error_set(
			err, EINVAL,
			"expected $contains, $not_contains, $regex or $not_regex, with a string");
	if (chroma_schema_check_filter(translation->call, translation->schema, DOCUMENT_KEY,
				       operand) < 0)
		return error_result(err);
	if (json_string_length(operand) && !strstr(name, "regex"))
		return 0;
	if (json_string_length(operand) &&
	    pattern_from_chroma(json_tree_string(operand), &pattern, err) < 0)
		return error_prefix(err, "%s: ", name);
	return replace(clause, strstr(name, "not") ? "$not_regex" : "$regex",
		       pattern.size ? json_stringn(pattern.data, pattern.size)
				    : json_string(ANY_DOCUMENT),
		       err);
}

static int check_operator(const char *name, const json_t *operand, struct error *err)
{
	const json_t *first = json_array_get(operand, 0);

	if (IS_ONE_OF(name, "$eq", "$ne", "$contains", "$not_contains"))
		return json_is_object(operand) || json_is_array(operand) || json_is_null(operand)
			       ? error_set(err, EINVAL, "%s: expected a string, number or boolean",
					   name)
			       : 0;
	if (IS_ONE_OF(name, "$gt", "$gte", "$lt", "$lte"))
		return json_is_number(operand)
			       ? 0
			       : error_set(err, EINVAL, "%s: expected a number", name);
	if (!IS_ONE_OF(name, "$in", "$nin"))
		return error_set(
			err, EINVAL,
			"\"%s\" is not an operator; use $eq, $ne, $gt, $gte, $lt, $lte, $in, "
			"$nin, $contains or $not_contains",
			label_of(span_of(name)).text);

	bool is_uniform = first;
	for (size_t i = 1; i < json_array_size(operand); i++) {
		const json_t *item = json_array_get(operand, i);

		is_uniform &= json_is_string(item) == json_is_string(first) &&
			      json_is_number(item) == json_is_number(first);
	}
	return is_uniform
		       ? 0
		       : error_set(err, EINVAL,
				   "%s: expected an array of at least one value, all of one type",
				   name);
}

static int translate_key(const struct translation *translation, json_t *clause, const char *key,
			 json_t *value)
{
	struct error *err = translation->call->err;
	const char *name = "$eq";
	json_t *operand = value;

	if (strcmp(key, DOCUMENT_KEY) == 0)
		return translate_document(translation, value);
	if ((json_is_object(value) && take_member(err, value, &name, &operand) < 0) ||
	    check_operator(name, operand, err) < 0)
		return error_prefix(err, "\"%s\": ", label_of(span_of(key)).text);
	if (chroma_schema_check_filter(translation->call, translation->schema, key,
				       json_is_array(operand) ? json_array_get(operand, 0)
							      : operand) < 0)
		return error_result(err);
	if (strcmp(key, "#id") != 0)
		return 0;

	/* To Chroma this is a metadata key that no record has, so it is like an empty list. */
	bool is_negated = IS_ONE_OF(name, "$ne", "$nin", "$not_contains");
	return replace(clause, "#id", json_pack("{s:[]}", is_negated ? "$nin" : "$in"), err);
}

static int translate(const struct translation *translation, json_t *clause)
{
	const char *name = "";
	json_t *value = NULL;

	if (take_member(translation->call->err, clause, &name, &value) < 0)
		return error_result(translation->call->err);
	if (!IS_ONE_OF(name, "$and", "$or"))
		return translation->in_document ? translate_document(translation, clause)
						: translate_key(translation, clause, name, value);
	for (size_t i = 0; i < json_array_size(value); i++)
		if (translate(translation, json_array_get(value, i)) < 0)
			return error_result(translation->call->err);
	return 0;
}

static int translate_text(struct translation translation, struct span json, struct buffer *out)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	const char *name = translation.in_document ? "where_document" : "where";
	struct error *err = translation.call->err;

	if (!json.data)
		return 0;
	if (json.data[0] != '{')
		return error_set(err, EINVAL, "%s: expected an object", name);
	if (argument_read_object(translation.call, name, json, &tree) < 0)
		return error_result(err);
	if (translate(&translation, tree.root) < 0)
		return error_prefix(err, "%s: ", name);
	return json_tree_print(tree.root, out, err);
}

int where_parse(struct api_call *call, struct span where, struct span where_document,
		struct filter **out)
{
	CLEANUP(json_tree_finish) struct json_tree config = {0};
	CLEANUP(buffer_finish) struct buffer on_metadata = {0};
	CLEANUP(buffer_finish) struct buffer on_document = {0};

	*out = NULL;
	if (!where.data && !where_document.data)
		return 0;
	if (configuration_load(call, collection_ino(call->collection), &config) < 0)
		return error_result(call->err);

	const json_t *schema = JSON_PATH(config.root, "chroma", "schema");
	if (translate_text((struct translation){call, schema, false}, where, &on_metadata) < 0 ||
	    translate_text((struct translation){call, schema, true}, where_document, &on_document) <
		    0 ||
	    filter_parse(buffer_span(&on_metadata), buffer_span(&on_document), false, out,
			 call->err) < 0)
		return error_result(call->err);
	return *out ? api_charge(call, filter_memory(*out)) : 0;
}

void where_destroy(struct filter **filter)
{
	filter_destroy(*filter);
}
