#include "store/remote/chroma/description.h"

#include "index/embed/embed.h"
#include "store/chroma_function.h"
#include "store/format/json/tree.h"

#include <sys/param.h>

#define OWN_KEY "vecfs:settings"

static const char *const own_members[] = {"dimension", "embedder", "chroma", "keywords", "wal"};

static int apply_tree(struct settings *settings, const json_t *members, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	int rc = json_tree_print(members, &json, err);

	return rc < 0 ? rc : settings_apply(settings, buffer_span(&json), err);
}

static int render_tree(const struct settings *settings, struct json_tree *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};

	settings_render(settings, &json);
	return json.failed ? error_nomem(err) : json_tree_load(buffer_span(&json), out, err);
}

/* Sets what follows from a client's embedding function, which may be NULL. */
static int apply_function(struct settings *settings, const json_t *function, struct error *err)
{
	if (!function)
		return 0;

	json_auto_t *members = json_pack(
		"{s:{s:O}, s:s?}", "chroma", "embedding_function", function, "embedder",
		client_function_of(function) == CLIENT_FUNCTION_DEFAULT ? EMBEDDER_DEFAULT : NULL);
	return apply_tree(settings, members, err);
}

static void read_parameter(const json_t *index, const char *name, json_int_t least, json_int_t most,
			   size_t *out)
{
	const json_t *value = JSON_PATH(index, name);

	if (json_is_integer(value))
		*out = (size_t)MAX(least, MIN(most, json_integer_value(value)));
}

static int read_members(const json_t *description, struct settings *settings, struct error *err)
{
	const json_t *configuration = JSON_PATH(description, "configuration_json");
	const json_t *hnsw = JSON_PATH(configuration, "hnsw");
	/* The distributed server has another kind of index. */
	const json_t *index = hnsw ? hnsw : JSON_PATH(configuration, "spann");
	json_t *given = JSON_PATH(description, "metadata");
	json_auto_t *metadata = given ? json_copy(given) : json_object();
	struct span own = json_tree_string(JSON_PATH(given, OWN_KEY));
	json_t *space = JSON_PATH(index, "space");

	json_object_del(metadata, OWN_KEY);

	json_auto_t *members = json_pack("{s:O, s:O*, s:O*}", "metadata", metadata, "space",
					 space ? space : JSON_PATH(given, "hnsw:space"),
					 "dimension", JSON_PATH(description, "dimension"));
	if (apply_function(settings, JSON_PATH(configuration, "embedding_function"), err) < 0 ||
	    (own.data && settings_apply(settings, own, err) < 0) ||
	    apply_tree(settings, members, err) < 0)
		return error_result(err);
	read_parameter(hnsw, "max_neighbors", 2, MAX_NEIGHBORS_MAX, &settings->max_neighbors);
	read_parameter(hnsw, "ef_construction", 1, EF_CONSTRUCTION_MAX, &settings->ef_construction);
	read_parameter(hnsw, "ef_search", 1, INT32_MAX, &settings->ef_search);
	return 0;
}

int description_read(const json_t *description, struct settings *settings, struct error *err)
{
	int rc = read_members(description, settings, err);

	if (rc == 0 || rc == -ENOMEM)
		return rc;
	err->code = EIO;
	return error_prefix(err, "the server's description of a collection: ");
}

/* Adds to `metadata` the members of `config` that would not read back without it. */
static int add_own_key(const json_t *config, const json_t *function, const json_t *current,
		       bool is_new, json_t *metadata, struct error *err)
{
	CLEANUP(settings_finish) struct settings implied;
	CLEANUP(json_tree_finish) struct json_tree shown = {0};
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_auto_t *own = json_object();
	int failed = 0;

	settings_init(&implied);
	if (!is_new)
		implied.dimension = (size_t)json_integer_value(JSON_PATH(current, "dimension"));
	if (apply_function(&implied, function, err) < 0 || render_tree(&implied, &shown, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < COUNT_OF(own_members); i++) {
		json_t *wanted = JSON_PATH(config, own_members[i]);
		json_t *otherwise = JSON_PATH(shown.root, own_members[i]);

		if (wanted != otherwise && !json_equal(wanted, otherwise))
			failed |=
				json_object_set(own, own_members[i], wanted ? wanted : json_null());
	}
	/* Chroma refuses empty metadata, so the key also stands in for the last one that goes. */
	if (!failed && !json_object_size(own) &&
	    (is_new || json_object_size(metadata) || !JSON_PATH(current, "metadata")))
		return 0;
	if (failed || json_tree_print(own, &text, err) < 0 ||
	    json_object_set_new(metadata, OWN_KEY, json_string(text.data)) < 0)
		return error_nomem(err);
	return 0;
}

int description_write(const struct settings *settings, const json_t *current, bool is_new,
		      json_t **out, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree config = {0};
	json_t *present = JSON_PATH(current, "configuration_json", "embedding_function");

	if (render_tree(settings, &config, err) < 0)
		return error_result(err);

	json_auto_t *chosen = chroma_function_of_config(config.root);
	json_t *function = json_is_null(chosen) ? present : chosen;
	json_t *metadata = json_object_get(config.root, "metadata");
	json_t *hnsw = JSON_PATH(config.root, "hnsw");
	if (!chosen)
		return error_nomem(err);
	if (add_own_key(config.root, function, current, is_new, metadata, err) < 0)
		return error_result(err);
	if (!json_object_size(metadata))
		metadata = NULL;
	if (is_new && json_object_set(hnsw, "space", JSON_PATH(config.root, "space")) < 0)
		return error_nomem(err);
	if (!is_new) {
		json_object_del(hnsw, "ef_construction");
		function = json_equal(function, present) ? NULL : function;
		hnsw = JSON_PATH(current, "configuration_json", "hnsw") ? hnsw : NULL;
	}
	*out = json_pack("{s:O*, s:{s:O*, s:O*}}", is_new ? "metadata" : "new_metadata", metadata,
			 is_new ? "configuration" : "new_configuration", "hnsw", hnsw,
			 "embedding_function", function);
	return *out ? 0 : error_nomem(err);
}

const char *description_find_fixed(const json_t *current, const struct settings *old,
				   const struct settings *settings)
{
	if (settings->space != old->space)
		return "space";
	if (settings->ef_construction != old->ef_construction)
		return "ef_construction";
	return JSON_PATH(current, "dimension") && settings->dimension != old->dimension
		       ? "dimension"
		       : NULL;
}
