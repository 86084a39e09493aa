#include "tools/serve/configuration.h"

#include "index/base/parallel.h"
#include "index/embed/embed.h"
#include "store/format/json/text.h"
#include "tools/serve/arguments.h"
#include "tools/serve/schema.h"

#include <sys/param.h>

static const struct parameter {
	const char *name, *metadata_key;
	double standard;	/* 0 for the number of processors */
	json_int_t least, most; /* what vecfs's setting of this name takes; 0 if there is none */
	bool is_real, is_fixed; /* a fixed one cannot change once the collection is made */
} parameters[] = {
	{"ef_construction", "hnsw:construction_ef", 100, 1, EF_CONSTRUCTION_MAX, .is_fixed = true},
	{"ef_search", "hnsw:search_ef", 100, 1, .most = INT32_MAX},
	{"max_neighbors", "hnsw:M", 16, 2, .most = MAX_NEIGHBORS_MAX},
	{"num_threads", "hnsw:num_threads", .standard = 0},
	{"batch_size", "hnsw:batch_size", .standard = 100},
	{"sync_threshold", "hnsw:sync_threshold", .standard = 1000},
	{"resize_factor", "hnsw:resize_factor", 1.2, .is_real = true},
};

#define PARAMETERS_END (parameters + COUNT_OF(parameters))

int configuration_load(struct api_call *call, uint64_t ino, struct json_tree *config)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct address address = {ino, AREA_HOME, .name = span_of(SETTINGS_NAME)};
	struct entry entry;
	int rc = entries_get(call->store, address, (struct entry_parts){.data = &text}, &entry,
			     call->err);

	if (rc == 0)
		return error_set(call->err, ENOENT, "the collection was removed");
	return rc < 0 ? rc : json_tree_load(buffer_span(&text), config, call->err);
}

static double standard_of(const struct parameter *parameter)
{
	return parameter->standard ? parameter->standard : (double)parallel_processor_count();
}

static json_int_t clamp(const struct parameter *parameter, const json_t *value)
{
	return MAX(parameter->least, MIN(parameter->most, json_integer_value(value)));
}

static bool is_text(const json_t *value, const char *text)
{
	return span_equal(json_tree_string(value), span_of(text));
}

static bool is_valid(const struct parameter *parameter, const json_t *value)
{
	return parameter->is_real ? json_is_number(value)
				  : json_is_integer(value) && json_integer_value(value) >= 0;
}

static int check_space(struct api_call *call, const json_t *space)
{
	if (!space || is_text(space, "l2") || is_text(space, "cosine") || is_text(space, "ip"))
		return 0;
	return argument_refuse_shape(call, "space", "invalid value; use l2, cosine or ip");
}

static int check_hnsw(struct api_call *call, json_t *hnsw, bool is_update)
{
	const char *key;
	json_t *value;

	if (hnsw && !json_is_object(hnsw))
		return argument_refuse_shape(call, "hnsw", "expected an object");
	json_object_foreach(hnsw, key, value) {
		const struct parameter *parameter = parameters;
		bool is_space = strcmp(key, "space") == 0;

		while (parameter < PARAMETERS_END && strcmp(parameter->name, key) != 0)
			parameter++;
		if (parameter == PARAMETERS_END && !is_space)
			return argument_refuse_shape(call, "hnsw", "unknown field \"%s\"",
						     label_of(span_of(key)).text);
		if (is_update && (is_space || parameter->is_fixed))
			return argument_refuse_shape(
				call, key, "it cannot change once the collection is made");
		if (!is_space && !json_is_null(value) && !is_valid(parameter, value))
			return argument_refuse_shape(
				call, key, "invalid value; expected a number that is not negative");
	}
	return check_space(call, JSON_PATH(hnsw, "space"));
}

static int check_function(struct api_call *call, const json_t *function)
{
	const json_t *type = JSON_PATH(function, "type");

	if (!function || is_text(type, "legacy") || is_text(type, "unknown") ||
	    (is_text(type, "known") && json_is_string(JSON_PATH(function, "name"))))
		return 0;
	return argument_refuse_shape(call, "embedding_function",
				     "expected the type \"legacy\", or \"known\" with a name");
}

static bool is_standard(const json_t *hnsw)
{
	for (const struct parameter *each = parameters; each < PARAMETERS_END; each++) {
		const json_t *value = JSON_PATH(hnsw, each->name);

		if (value && json_number_value(value) != standard_of(each))
			return false;
	}
	return !JSON_PATH(hnsw, "space") || is_text(JSON_PATH(hnsw, "space"), "l2");
}

/* Copies the parameters that `from` has into `hnsw`, and `space` if that is not NULL. */
static int gather(struct api_call *call, json_t *from, json_t *space, json_t *hnsw)
{
	if (check_hnsw(call, from, false) < 0 || check_space(call, space) < 0)
		return error_result(call->err);
	if ((from && json_object_update(hnsw, from) < 0) ||
	    (space && json_object_set(hnsw, "space", space) < 0))
		return error_nomem(call->err);
	return 0;
}

/* The older way to set the graph, by keys such as "hnsw:space". */
static int gather_from_metadata(struct api_call *call, json_t *metadata, json_t *hnsw)
{
	const char *key;
	json_t *value;

	json_object_foreach(metadata, key, value) {
		const struct parameter *parameter = parameters;
		bool is_space = strcmp(key, "hnsw:space") == 0;

		if (strncmp(key, "hnsw:", strlen("hnsw:")) != 0)
			continue;
		while (parameter < PARAMETERS_END && strcmp(parameter->metadata_key, key) != 0)
			parameter++;
		if (is_space ? check_space(call, value) < 0
			     : parameter == PARAMETERS_END || !is_valid(parameter, value))
			return error_set(
				call->err, EINVAL,
				"metadata: \"%s\" is not an hnsw parameter, or has an invalid value",
				label_of(span_of(key)).text);
		if (json_object_set(hnsw, is_space ? "space" : parameter->name, value) < 0)
			return error_nomem(call->err);
	}
	return 0;
}

/* The object under a key, which is made if it is missing. NULL if memory is short. */
static json_t *object_under(json_t *object, const char *key)
{
	if (!json_is_object(json_object_get(object, key)))
		json_object_set_new(object, key, json_object());
	return json_is_object(json_object_get(object, key)) ? json_object_get(object, key) : NULL;
}

static int set_hnsw(struct api_call *call, const json_t *hnsw, json_t *changes)
{
	json_t *space = JSON_PATH(hnsw, "space");
	int failed = space ? json_object_set(changes, "space", space) : 0;

	for (const struct parameter *each = parameters; each < PARAMETERS_END; each++) {
		json_t *value = JSON_PATH(hnsw, each->name);

		if (!value)
			continue;
		if (each->most)
			failed |= json_object_set_new(object_under(changes, "hnsw"), each->name,
						      json_integer(clamp(each, value)));
		if (each->most && clamp(each, value) == json_integer_value(value))
			json_object_del(JSON_PATH(changes, "chroma", "hnsw"), each->name);
		else
			failed |= json_object_set(
				object_under(object_under(changes, "chroma"), "hnsw"), each->name,
				value);
	}
	return failed ? error_nomem(call->err) : 0;
}

static int set_function(struct api_call *call, json_t *function, json_t *changes)
{
	if (json_object_set(object_under(changes, "chroma"), "embedding_function",
			    function ? function : json_null()) < 0)
		return error_nomem(call->err);
	return 0;
}

/* Whether a client chose this function, rather than leaving it to the default. */
static bool is_chosen(const json_t *function)
{
	return JSON_PATH(function, "name") && !is_text(JSON_PATH(function, "name"), "default");
}

int configuration_create(struct api_call *call, json_t *configuration, json_t *schema,
			 json_t *metadata, json_t *changes)
{
	json_auto_t *configured = json_object(), *of_schema = json_object(),
		    *legacy = json_object();
	json_t *spann = JSON_PATH(configuration, "spann");
	json_t *index = chroma_schema_get_vector_index(schema);
	json_t *function = JSON_PATH(configuration, "embedding_function");
	json_t *schema_function = JSON_PATH(index, "embedding_function");

	if (!configured || !of_schema || !legacy)
		return error_nomem(call->err);
	if (spann && JSON_PATH(configuration, "hnsw"))
		return error_set(call->err, EINVAL, "configuration: give hnsw or spann, not both");
	if (gather(call, JSON_PATH(configuration, "hnsw"), JSON_PATH(spann, "space"), configured) <
		    0 ||
	    gather(call, JSON_PATH(index, "hnsw"), JSON_PATH(index, "space"), of_schema) < 0 ||
	    gather_from_metadata(call, metadata, legacy) < 0 ||
	    check_function(call, function) < 0 || check_function(call, schema_function) < 0)
		return error_result(call->err);

	bool configuration_decides = !is_standard(configured) || is_chosen(function);
	bool schema_decides = !is_standard(of_schema) || is_chosen(schema_function);
	if (configuration_decides && schema_decides)
		return error_set(
			call->err, EINVAL,
			"both the configuration and the schema set the vector index; keep one");
	if (schema_function && (schema_decides || !function))
		function = schema_function;

	/* As in Chroma, the first that differs from the defaults counts, and alone. */
	json_t *hnsw = !is_standard(of_schema)	  ? of_schema
		       : !is_standard(configured) ? configured
						  : legacy;
	if (set_hnsw(call, hnsw, changes) < 0 || set_function(call, function, changes) < 0)
		return error_result(call->err);
	if ((schema && json_object_set(JSON_PATH(changes, "chroma"), "schema", schema) < 0) ||
	    (client_function_of(function) == CLIENT_FUNCTION_DEFAULT &&
	     json_object_set_new(changes, "embedder", json_string(EMBEDDER_DEFAULT)) < 0))
		return error_nomem(call->err);
	return 0;
}

int configuration_update(struct api_call *call, json_t *new_configuration, json_t *changes)
{
	json_t *hnsw = JSON_PATH(new_configuration, "hnsw");
	json_t *function = JSON_PATH(new_configuration, "embedding_function");
	struct collection_info info;

	if (check_hnsw(call, hnsw, true) < 0 || check_function(call, function) < 0 ||
	    set_hnsw(call, hnsw, changes) < 0)
		return error_result(call->err);
	if (!function)
		return 0;
	if (collection_describe(call->collection, &info, call->err) < 0 ||
	    set_function(call, function, changes) < 0)
		return error_result(call->err);

	/* An embedder that came with Chroma's default function goes with it, if it still can. */
	bool is_default = client_function_of(function) == CLIENT_FUNCTION_DEFAULT;
	if (info.records || is_default == (info.client_function == CLIENT_FUNCTION_DEFAULT))
		return 0;
	return json_object_set_new(changes, "embedder",
				   is_default ? json_string(EMBEDDER_DEFAULT) : json_null()) < 0
		       ? error_nomem(call->err)
		       : 0;
}

json_t *configuration_get_hnsw(const json_t *config)
{
	json_auto_t *hnsw = json_pack("{s:O}", "space", JSON_PATH(config, "space"));

	for (const struct parameter *each = parameters; each < PARAMETERS_END; each++) {
		const json_t *value = JSON_PATH(config, "chroma", "hnsw", each->name);
		const json_t *own = each->most ? JSON_PATH(config, "hnsw", each->name) : NULL;

		/* The setting wins if it has been changed through the mount since. */
		if (!is_valid(each, value) ||
		    (own && clamp(each, value) != json_integer_value(own)))
			value = own;

		double real = value ? json_number_value(value) : standard_of(each);
		json_t *shown = each->is_real ? json_real(real)
				: value	      ? json_integer(json_integer_value(value))
					      : json_integer((json_int_t)real);
		if (json_object_set_new(hnsw, each->name, shown) < 0)
			return NULL;
	}
	return json_incref(hnsw);
}
