#include "tools/import/chroma/catalogue.h"

#include "index/base/json_tree.h"
#include "store/format/name.h"

#include <stdio.h>

#define VERSION_WITH_TENANTS 4

enum {
	COLUMN_ID = CHROMA_LEVEL_COUNT,
	COLUMN_DIMENSION,
};

int chroma_catalogue_list(const struct chroma_database *database, sqlite3_stmt **list,
			  struct error *err)
{
	if (database->catalogue_version < VERSION_WITH_TENANTS)
		return select_prepare(
			database,
			"SELECT 'default_tenant', 'default_database', name, id, dimension FROM collections ORDER BY name",
			NULL, list, err);
	return select_prepare(database,
			      "SELECT id, NULL, NULL, NULL, NULL FROM tenants UNION ALL "
			      "SELECT tenant_id, name, NULL, NULL, NULL FROM databases UNION ALL "
			      "SELECT d.tenant_id, d.name, c.name, c.id, c.dimension "
			      "FROM databases d JOIN collections c ON c.database_id = d.id "
			      "ORDER BY 1, 2, 3",
			      NULL, list, err);
}

struct span chroma_catalogue_name(sqlite3_stmt *list, enum chroma_level level)
{
	return select_text(list, (int)level);
}

void chroma_collection_finish(struct chroma_collection *collection)
{
	json_decref(collection->hnsw);
	json_decref(collection->metadata);
	json_decref(collection->for_clients);
}

/* A segment's id becomes a path, so it must be nothing but a UUID. */
static bool copy_uuid(struct span text, char out[CHROMA_UUID_SIZE])
{
	if (text.size != CHROMA_UUID_SIZE - 1 ||
	    strspn(text.data, "0123456789abcdefABCDEF-") != text.size)
		return false;
	memcpy(out, text.data, CHROMA_UUID_SIZE);
	return true;
}

static int read_segments(const struct chroma_database *database,
			 struct chroma_collection *collection, struct error *err)
{
	CLEANUP(select_finish) sqlite3_stmt *statement = NULL;
	int rc = select_prepare(database,
				"SELECT s.id, s.scope = 'VECTOR', m.seq_id FROM segments s "
				"LEFT JOIN max_seq_id m ON m.segment_id = s.id "
				"WHERE s.collection = ?1 AND s.scope IN ('VECTOR', 'METADATA')",
				collection->id, &statement, err);

	if (rc < 0)
		return rc;
	for (rc = select_step(statement, err); rc > 0; rc = select_step(statement, err)) {
		struct chroma_segment *segment = sqlite3_column_int(statement, 1)
							 ? &collection->vectors
							 : &collection->records;

		copy_uuid(select_text(statement, 0), segment->id);
		segment->position = select_position(statement, 2);
	}
	if (rc == 0 && (!*collection->vectors.id || !*collection->records.id))
		return error_set(err, EINVAL,
				 "the catalogue is damaged: the collection lacks a segment");
	return rc;
}

static int read_metadata(const struct chroma_database *database, const char *table,
			 const char *owner, const char *id, json_t **out, struct error *err)
{
	CLEANUP(select_finish) sqlite3_stmt *statement = NULL;
	char sql[160];

	snprintf(sql, sizeof(sql),
		 "SELECT key, str_value, int_value, float_value%s FROM %s WHERE %s = ?1",
		 chroma_database_has(database, table, "bool_value") ? ", bool_value" : "", table,
		 owner);
	*out = json_object();

	int rc = *out ? select_prepare(database, sql, id, &statement, err) : error_nomem(err);
	if (rc < 0)
		return rc;
	for (rc = select_step(statement, err); rc > 0; rc = select_step(statement, err))
		if (select_add_metadata(statement, *out, false, err) < 0)
			return error_result(err);
	return rc;
}

/* Leaves *out NULL if this version has no such column, or the collection has nothing in it. */
static int read_json_column(const struct chroma_database *database, const char *id,
			    const char *column, json_t **out, struct error *err)
{
	CLEANUP(select_finish) sqlite3_stmt *statement = NULL;
	char sql[80];

	if (!chroma_database_has(database, "collections", column))
		return 0;
	snprintf(sql, sizeof(sql), "SELECT %s FROM collections WHERE id = ?1", column);
	if (select_prepare(database, sql, id, &statement, err) < 0 ||
	    select_step(statement, err) < 0)
		return error_result(err);

	struct span text = select_text(statement, 0);
	if (text.size == 0)
		return 0;
	int rc = json_tree_parse(text, JSON_ALLOW_NUL, JSON_TREE_UNLIMITED, out, NULL);
	if (rc == -EINVAL)
		return error_set(err, EINVAL, "the catalogue is damaged: %s is not JSON", column);
	return rc < 0 ? error_nomem(err) : 0;
}

/* Follows a list of keys that ends in NULL. */
static json_t *dig(json_t *value, const char *const *keys)
{
	while (*keys)
		value = json_object_get(value, *keys++);
	return value;
}

#define DIG(value, ...) dig(value, (const char *const[]){__VA_ARGS__, NULL})

static json_t *vector_index_of(json_t *schema)
{
	return DIG(schema, "keys", "#embedding", "float_list", "vector_index", "config");
}

static json_t *function_of(json_t *schema, json_t *config)
{
	return DIG(vector_index_of(schema) ? vector_index_of(schema) : config,
		   "embedding_function");
}

static int set_space(struct chroma_collection *collection, const json_t *value, struct error *err)
{
	static const char *const spaces[] = {"l2", "cosine", "ip"};
	const char *name = json_is_string(value) ? json_string_value(value) : spaces[0];

	for (size_t i = 0; i < COUNT_OF(spaces); i++)
		if (!strcmp(name, spaces[i]))
			collection->space = spaces[i];
	return collection->space
		       ? 0
		       : error_set(err, EINVAL, "the space \"%s\" is not understood", name);
}

static void set_function(struct chroma_collection *collection, json_t *function)
{
	const char *name = json_string_value(json_object_get(function, "name"));

	snprintf(collection->function_name, sizeof(collection->function_name), "%s",
		 name ? name : "");
	collection->function =
		name && (!strcmp(name, "default") || !strcmp(name, "onnx_mini_lm_l6_v2"))
			? FUNCTION_DEFAULT
			: FUNCTION_OTHER;
}

/*
 * Takes each setting from the schema, else from the configuration, else from the segment's
 * metadata. The hnsw_configuration of Chroma 0.5 and 0.6 is ignored, because it holds their
 * defaults whatever the collection uses.
 */
static int choose_settings(struct chroma_collection *collection, json_t *schema, json_t *config,
			   json_t *segment, struct error *err)
{
	static const char *const keys[][2] = {
		{"max_neighbors", "hnsw:M"},
		{"ef_construction", "hnsw:construction_ef"},
		{"ef_search", "hnsw:search_ef"},
	};
	json_t *index = vector_index_of(schema);
	json_t *hnsw = index ? DIG(index, "hnsw") : DIG(config, "vector_index", "hnsw");
	json_t *spaces[] = {DIG(index, "space"), DIG(hnsw, "space"),
			    DIG(config, "vector_index", "spann", "space"),
			    DIG(segment, "hnsw:space")};
	size_t chosen = 0;

	collection->hnsw = json_object();
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		json_t *value = json_is_integer(DIG(hnsw, keys[i][0])) ? DIG(hnsw, keys[i][0])
								       : DIG(segment, keys[i][1]);

		if (!collection->hnsw || (json_is_integer(value) &&
					  json_object_set(collection->hnsw, keys[i][0], value) < 0))
			return error_nomem(err);
	}
	if (index || DIG(config, "vector_index"))
		set_function(collection, function_of(schema, config));
	while (chosen + 1 < COUNT_OF(spaces) && !json_is_string(spaces[chosen]))
		chosen++;
	return set_space(collection, spaces[chosen], err);
}

/* Replaces each URL among the values with null, at any depth. Returns whether there was one. */
static bool drop_addresses(json_t *container)
{
	bool found = false;
	const char *key;
	json_t *value;
	size_t i;

	json_object_foreach(container, key, value) {
		if (json_is_string(value) && strstr(json_string_value(value), "://"))
			found |= json_object_set(container, key, json_null()) == 0;
		else
			found |= drop_addresses(value);
	}
	json_array_foreach(container, i, value)
		found |= drop_addresses(value);
	return found;
}

/*
 * Keeps what a client of the HTTP API could not do without: a name that is too long for a
 * directory, and an embedding function other than the default. The directory may be a stranger's,
 * and clients send their documents and keys wherever that function says, so no address in it is
 * kept.
 */
static int keep_for_clients(struct chroma_collection *collection, struct span name,
			    json_t *function, struct error *err)
{
	char shortened[NAME_SIZE];

	collection->for_clients = json_object();
	collection->lacks_address = drop_addresses(function);
	if (!collection->for_clients ||
	    (collection->function == FUNCTION_OTHER && *collection->function_name &&
	     json_object_set(collection->for_clients, "embedding_function", function) < 0) ||
	    (name_for_directory(name, shortened) &&
	     json_object_set_new(collection->for_clients, "name",
				 json_stringn(name.data, name.size)) < 0))
		return error_nomem(err);
	return 0;
}

int chroma_catalogue_describe(const struct chroma_database *database, sqlite3_stmt *list,
			      struct chroma_collection *collection, struct error *err)
{
	json_auto_t *schema = NULL;
	json_auto_t *config = NULL;
	json_auto_t *segment = NULL;

	*collection = (struct chroma_collection){
		.dimension = sqlite3_column_int64(list, COLUMN_DIMENSION)};
	if (!copy_uuid(select_text(list, COLUMN_ID), collection->id))
		return error_set(err, EINVAL,
				 "the catalogue is damaged: the collection's id is no UUID");
	if (read_segments(database, collection, err) < 0 ||
	    read_metadata(database, "collection_metadata", "collection_id", collection->id,
			  &collection->metadata, err) < 0 ||
	    read_metadata(database, "segment_metadata", "segment_id", collection->vectors.id,
			  &segment, err) < 0 ||
	    read_json_column(database, collection->id, "schema_str", &schema, err) < 0 ||
	    read_json_column(database, collection->id, "config_json_str", &config, err) < 0)
		return error_result(err);
	if (choose_settings(collection, schema, config, segment, err) < 0)
		return error_result(err);
	return keep_for_clients(collection, chroma_catalogue_name(list, CHROMA_LEVEL_COLLECTION),
				function_of(schema, config), err);
}
