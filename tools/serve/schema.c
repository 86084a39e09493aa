#include "tools/serve/schema.h"

#include "store/format/json/text.h"
#include "tools/serve/arguments.h"
#include "tools/serve/configuration.h"

#define EMBEDDING_KEY "#embedding"
/* Finding the keys reads every record once, which getting a large collection should not wait for.
 */
#define RECORDS_WITH_KEYS_MAX 20000
#define KEYS_SHOWN_MAX 1000

#define ON "{\"enabled\":true,\"config\":{}}"
#define OFF "{\"enabled\":false,\"config\":{}}"

static const char standard_schema[] =
	"{\"defaults\":{"
	"\"string\":{\"fts_index\":" OFF ",\"string_inverted_index\":" ON "},"
	"\"float_list\":{\"vector_index\":" OFF "},"
	"\"sparse_vector\":{\"sparse_vector_index\":{\"enabled\":false,"
	"\"config\":{\"embedding_function\":{\"type\":\"unknown\"},\"bm25\":false}}},"
	"\"int\":{\"int_inverted_index\":" ON "},"
	"\"float\":{\"float_inverted_index\":" ON "},"
	"\"bool\":{\"bool_inverted_index\":" ON "}},"
	"\"keys\":{"
	"\"#embedding\":{\"float_list\":{\"vector_index\":{\"enabled\":true,"
	"\"config\":{\"source_key\":\"#document\"}}}},"
	"\"#document\":{\"string\":{\"fts_index\":" ON ",\"string_inverted_index\":" OFF "}}}}";

static const struct {
	const char *type, *index;
} value_indexes[VALUE_TYPES] = {
	[VALUE_INTEGER] = {"int", "int_inverted_index"},
	[VALUE_DOUBLE] = {"float", "float_inverted_index"},
	[VALUE_STRING] = {"string", "string_inverted_index"},
	[VALUE_BOOLEAN] = {"bool", "bool_inverted_index"},
};

/* `types` is the defaults or one key: an object of types, each an object of indexes. */
static int check_types(struct api_call *call, const char *key, json_t *types)
{
	json_t *sparse = JSON_PATH(types, "sparse_vector", "sparse_vector_index");
	const char *source = json_string_value(JSON_PATH(sparse, "config", "source_key"));
	const char *type, *name;
	json_t *indexes, *index;
	bool is_shaped = json_is_object(types);

	json_object_foreach(types, type, indexes) {
		is_shaped &= json_is_object(indexes) || json_is_null(indexes);
		json_object_foreach(indexes, name, index)
			is_shaped &= json_is_null(index) ||
				     (json_is_boolean(JSON_PATH(index, "enabled")) &&
				      json_is_object(JSON_PATH(index, "config")));
	}
	if (!is_shaped)
		return argument_refuse_shape(
			call, "schema", "each index of \"%s\" needs \"enabled\" and \"config\"",
			label_of(span_of(key)).text);
	if (source && source[0] == '#' && strcmp(source, DOCUMENT_KEY) != 0)
		return error_set(call->err, EINVAL,
				 "schema: no source_key but " DOCUMENT_KEY " may start with #");
	if (json_is_true(JSON_PATH(sparse, "enabled")))
		return error_set(call->err, EINVAL,
				 "schema: Sparse vector indexing is not enabled in local stores");
	if (json_is_true(JSON_PATH(types, "float_list", "vector_index", "enabled")) &&
	    strcmp(key, EMBEDDING_KEY) != 0)
		return error_set(call->err, EINVAL,
				 "schema: only " EMBEDDING_KEY " can have a vector index");
	return 0;
}

int chroma_schema_check(struct api_call *call, json_t *schema)
{
	json_t *keys = JSON_PATH(schema, "keys");
	const char *key;
	json_t *types;

	if (!schema)
		return 0;
	if (!json_is_object(JSON_PATH(schema, "defaults")) || !json_is_object(keys))
		return argument_refuse_shape(call, "schema",
					     "it needs the objects defaults and keys");
	json_object_foreach(keys, key, types) {
		if (key[0] == '#' && strcmp(key, DOCUMENT_KEY) != 0 &&
		    strcmp(key, EMBEDDING_KEY) != 0)
			return error_set(call->err, EINVAL,
					 "schema: the key \"%s\" cannot start with #",
					 label_of(span_of(key)).text);
		if (check_types(call, key, types) < 0)
			return error_result(call->err);
	}
	return check_types(call, "defaults", JSON_PATH(schema, "defaults"));
}

json_t *chroma_schema_get_vector_index(const json_t *schema)
{
	json_t *own =
		JSON_PATH(schema, "keys", EMBEDDING_KEY, "float_list", "vector_index", "config");

	return own ? own : JSON_PATH(schema, "defaults", "float_list", "vector_index", "config");
}

/* Lays `given` over `whole`. A null, or anything else in place of an object, leaves what is there.
 */
static int overlay(json_t *whole, json_t *given)
{
	const char *key;
	json_t *value;
	int failed = 0;

	json_object_foreach(given, key, value) {
		json_t *old = json_object_get(whole, key);

		if (json_is_object(old) && strcmp(key, "embedding_function") != 0)
			failed |= overlay(old, value);
		else if (!json_is_null(value))
			failed |= json_object_set_new(whole, key, json_deep_copy(value));
	}
	return failed;
}

static int set_vector_index(json_t *index, json_t *hnsw, json_t *function)
{
	json_object_del(index, "spann");
	json_object_del(index, "embedding_function");

	int failed = json_object_set(index, "space", JSON_PATH(hnsw, "space")) |
		     json_object_set_new(index, "hnsw", json_copy(hnsw));
	json_object_del(JSON_PATH(index, "hnsw"), "space");
	return json_is_null(function)
		       ? failed
		       : failed | json_object_set(index, "embedding_function", function);
}

json_t *chroma_schema_complete(json_t *given, json_t *hnsw, json_t *function)
{
	json_auto_t *schema = NULL;

	if (json_tree_parse(span_of(standard_schema), 0, JSON_TREE_UNLIMITED, &schema, NULL) < 0 ||
	    overlay(schema, given) ||
	    set_vector_index(JSON_PATH(schema, "defaults", "float_list", "vector_index", "config"),
			     hnsw, function) ||
	    set_vector_index(chroma_schema_get_vector_index(schema), hnsw, function))
		return NULL;
	return json_incref(schema);
}

/* The key gets the default indexes for each type of value that it has, unless it has its own. */
static int add_key(json_t *schema, const struct browse_item *item)
{
	json_t *keys = JSON_PATH(schema, "keys");
	struct span key = item->text;
	int failed = 0;

	if (key.size == 0 || key.data[0] == '#')
		return 0;
	if (!json_is_object(json_object_getn(keys, key.data, key.size)))
		failed = json_object_setn_new(keys, key.data, key.size, json_object());

	json_t *types = json_object_getn(keys, key.data, key.size);
	for (size_t i = 0; i < VALUE_TYPES; i++) {
		const char *type = value_indexes[i].type;

		if (item->by_type[i] && !JSON_PATH(types, type))
			failed |= json_object_set(types, type, JSON_PATH(schema, "defaults", type));
	}
	return failed;
}

int chroma_schema_add_keys(struct api_call *call, struct collection *collection, json_t *schema)
{
	CLEANUP(browse_page_finish) struct browse_page page = {0};
	struct collection_info info;
	int rc = collection_describe(collection, &info, call->err);

	if (rc < 0 || info.records == 0 || info.records > RECORDS_WITH_KEYS_MAX)
		return rc;
	rc = records_browse(collection, &(struct browse){.limit = KEYS_SHOWN_MAX}, &page,
			    &call->exchange->cancel, call->err);
	/* A damaged record must not keep a client from the collection, in which it can replace it.
	 */
	if (rc == -EIO || rc == -ENOTSUP)
		return 0;
	for (size_t i = 0; rc == 0 && i < page.count; i++)
		if (add_key(schema, &page.items[i]))
			rc = error_nomem(call->err);
	return rc;
}

int chroma_schema_check_filter(struct api_call *call, const json_t *schema, const char *key,
			       const json_t *operand)
{
	enum value_type type = json_is_string(operand)	  ? VALUE_STRING
			       : json_is_integer(operand) ? VALUE_INTEGER
			       : json_is_real(operand)	  ? VALUE_DOUBLE
							  : VALUE_BOOLEAN;
	const char *name = value_indexes[type].type;
	bool is_document = strcmp(key, DOCUMENT_KEY) == 0;
	const char *index = is_document ? "fts_index" : value_indexes[type].index;
	const json_t *enabled = JSON_PATH(schema, "keys", key, name, index, "enabled");

	if (!enabled && !is_document)
		enabled = JSON_PATH(schema, "defaults", name, index, "enabled");
	if (!json_is_false(enabled))
		return 0;
	if (is_document)
		return error_set(
			call->err, EINVAL,
			"Cannot filter on the document: the schema turns its FTS index off");
	return error_set(call->err, EINVAL,
			 "Cannot filter using metadata key '%s': the schema turns its %s index off",
			 label_of(span_of(key)).text, name);
}
