/* Making, showing, changing and removing collections. */
#include "fs/links.h"
#include "store/format/json/text.h"
#include "store/format/name.h"
#include "tools/serve/arguments.h"
#include "tools/serve/configuration.h"
#include "tools/serve/schema.h"

#include <sys/stat.h>

static void release_pointer(struct collection **collection)
{
	collection_release(*collection);
}

/* The name that the client gave, if the directory's is still the short form of that. */
static json_t *name_of(const json_t *config, const char *directory_name)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	json_t *whole = JSON_PATH(config, "chroma", "name");
	char shortened[NAME_SIZE];

	if (json_string_length(whole) && name_for_directory(json_tree_string(whole), shortened) &&
	    strcmp(shortened, directory_name) == 0)
		return json_incref(whole);
	api_add_name(&name, directory_name);
	return name.failed ? NULL : json_stringn(name.data, name.size);
}

/* Prints a collection that is in the path's database. With `with_keys`, see chroma_schema_add_keys.
 */
static int print(struct api_call *call, const char *directory_name, uint64_t ino, bool with_keys)
{
	CLEANUP(release_pointer) struct collection *collection = NULL;
	CLEANUP(json_tree_finish) struct json_tree tree = {0};

	if (collection_open(call->store, ino, &collection, call->err) < 0 ||
	    configuration_load(call, ino, &tree) < 0)
		return error_result(call->err);

	json_t *config = tree.root, *metadata = JSON_PATH(config, "metadata");
	json_auto_t *name = name_of(config, directory_name);
	json_auto_t *hnsw = configuration_get_hnsw(config);
	json_auto_t *function = chroma_function_of_config(config);
	json_auto_t *schema =
		hnsw && function ? chroma_schema_complete(JSON_PATH(config, "chroma", "schema"),
							  hnsw, function)
				 : NULL;
	if (!schema)
		return error_nomem(call->err);
	if (with_keys && chroma_schema_add_keys(call, collection, schema) < 0)
		return error_result(call->err);
	/* Chroma shows these in the schema alone. */
	json_object_del(hnsw, "num_threads");
	json_object_del(hnsw, "batch_size");

	json_auto_t *shown =
		json_pack("{s:s, s:O, s:{s:O, s:n, s:O}, s:O, s:O?, s:O?, s:s%, s:s%, s:i, s:i}",
			  "id", collection_uuid(collection), "name", name, "configuration_json",
			  "hnsw", hnsw, "spann", "embedding_function", function, "schema", schema,
			  "metadata", json_object_size(metadata) ? metadata : NULL, "dimension",
			  JSON_PATH(config, "dimension"), "tenant", call->tenant.data,
			  call->tenant.size, "database", call->database.data, call->database.size,
			  "log_position", 0, "version", 0);
	return json_tree_print(shown, call->reply, call->err);
}

/* Prints the collection with this inode number, or gives ENOENT if it is not in `database`. */
static int print_one(struct api_call *call, uint64_t database, uint64_t ino)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct entry entry;
	int rc = entries_get(call->store, (struct address){.ino = ino},
			     (struct entry_parts){.name = &name}, &entry, call->err);

	if (rc == 0 || (rc > 0 && entry.parent != database))
		return error_set(call->err, ENOENT, "the collection has gone from the database");
	return rc < 0 ? rc : print(call, name.data, ino, true);
}

static int print_listed(struct api_call *call, const char *directory_name, uint64_t ino)
{
	return print(call, directory_name, ino, false);
}

static int print_by_name(struct api_call *call, struct span name)
{
	uint64_t database, ino;
	int rc = api_find_database(call, &database);

	if (rc == 0)
		rc = api_find_directory(call, database, name, &ino);
	if (rc == 0)
		rc = print_one(call, database, ino);
	return rc == -ENOENT ? api_no_such_collection(call, name) : rc;
}

int route_get_collection(struct api_call *call)
{
	return print_by_name(call, call->name);
}

int route_get_collection_by_id(struct api_call *call)
{
	uint64_t database;
	int rc = api_find_database(call, &database);

	return rc < 0 ? rc : print_one(call, database, collection_ino(call->collection));
}

int route_list_collections(struct api_call *call)
{
	uint64_t database;
	int rc = api_find_database(call, &database);

	return rc < 0 && rc != -ENOENT ? rc : api_list(call, database, print_listed);
}

int route_delete_collection(struct api_call *call)
{
	uint64_t ino;
	int rc = api_find_database(call, &ino);

	if (rc == 0)
		rc = api_find_directory(call, ino, call->name, &ino);
	if (rc == 0)
		rc = directory_remove_all(call->store, ino, call->err);
	buffer_add_text(call->reply, "{}");
	return rc == -ENOENT ? api_no_such_collection(call, call->name) : rc;
}

/* What a request to make or to change a collection has. Starts as {0}. */
struct wishes {
	struct buffer name;
	struct json_tree metadata, configuration, schema;
	char directory_name[NAME_SIZE];
	struct buffer settings; /* JSON for config.json; absent if nothing there changes */
};

static void wishes_finish(struct wishes *wishes)
{
	buffer_finish(&wishes->name);
	json_tree_finish(&wishes->metadata);
	json_tree_finish(&wishes->configuration);
	json_tree_finish(&wishes->schema);
	buffer_finish(&wishes->settings);
}

static int read_metadata(struct api_call *call, struct span json, bool may_remove,
			 struct wishes *wishes)
{
	if (argument_read_metadata(call, "metadata", json, may_remove, &wishes->metadata) < 0)
		return error_result(call->err);
	if (json.data && json_object_size(wishes->metadata.root) == 0)
		return error_set(call->err, EINVAL, "metadata cannot be empty; leave it out");
	return 0;
}

/* Checks the name, adds it and the metadata to `changes`, and makes the settings from that. */
static int complete(struct api_call *call, struct wishes *wishes, json_t *changes)
{
	json_t *chroma = JSON_PATH(changes, "chroma"), *metadata = wishes->metadata.root;
	struct span name = buffer_span(&wishes->name);
	int failed = 0;

	if (name.data && api_check_name(call, name) < 0)
		return error_result(call->err);
	if (name.data && name_for_directory(name, wishes->directory_name))
		failed = json_object_set_new(chroma, "name", json_stringn(name.data, name.size));
	else if (name.data)
		json_object_del(chroma, "name");
	if (json_object_size(chroma) == 0)
		failed |= json_object_set(changes, "chroma", json_null());
	if (failed || (metadata && json_object_set(changes, "metadata", metadata) < 0))
		return error_nomem(call->err);
	return json_tree_print(changes, &wishes->settings, call->err);
}

static int name_is_taken(struct api_call *call, const struct wishes *wishes)
{
	return error_set(call->err, EEXIST, "Collection [%s] already exists",
			 label_of(buffer_span(&wishes->name)).text);
}

static int make(struct api_call *call, struct wishes *wishes)
{
	json_auto_t *changes = json_object();
	struct attrs attrs = api_new_attrs(call->api, ACCESSPERMS);
	struct live_links links = live_list_links(true);
	uint64_t database;

	if (store_check_writable(call->store, call->err) < 0 ||
	    chroma_schema_check(call, wishes->schema.root) < 0 ||
	    configuration_create(call, wishes->configuration.root, wishes->schema.root,
				 wishes->metadata.root, changes) < 0 ||
	    complete(call, wishes, changes) < 0)
		return error_result(call->err);

	int rc = api_find_database(call, &database);
	if (rc == 0)
		rc = directory_make_with(call->store,
					 (struct directory_place){database, wishes->directory_name},
					 call->api->umask, links.names,
					 buffer_span(&wishes->settings), &attrs, NULL, call->err);
	if (rc == -ENOENT)
		return error_set(call->err, EINVAL, "Database [%s] does not exist",
				 label_of(call->database).text);
	if (rc < 0)
		return rc == -EEXIST ? name_is_taken(call, wishes) : rc;
	return print(call, wishes->directory_name, attrs.ino, false);
}

int route_create_collection(struct api_call *call)
{
	CLEANUP(wishes_finish) struct wishes wishes = {0};
	struct span name = {0}, metadata = {0}, configuration = {0}, schema = {0}, or_get = {0};
	const struct argument arguments[] = {
		{"name", &name, true},
		{"metadata", &metadata, false},
		{"configuration", &configuration, false},
		{"schema", &schema, false},
		{"get_or_create", &or_get, false},
	};

	if (arguments_find(call, arguments, COUNT_OF(arguments)) < 0 ||
	    argument_read_string(call, "name", name, &wishes.name) < 0 ||
	    read_metadata(call, metadata, false, &wishes) < 0 ||
	    argument_read_object(call, "configuration", configuration, &wishes.configuration) < 0 ||
	    argument_read_object(call, "schema", schema, &wishes.schema) < 0)
		return error_result(call->err);
	if (!or_get.data || span_equal(or_get, span_of("false")))
		return make(call, &wishes);
	if (!span_equal(or_get, span_of("true")))
		return argument_refuse_shape(call, "get_or_create", "expected true or false");

	/* Getting comes first, so that it finds one made by mkdir under a name that Chroma refuses.
	 */
	unsigned tries = 0;
	int rc;
	do {
		rc = wishes.name.size ? print_by_name(call, buffer_span(&wishes.name)) : -ENOENT;
		buffer_finish(&wishes.settings);
		if (rc == -ENOENT)
			rc = make(call, &wishes);
		if (rc == -EEXIST)
			rc = -EAGAIN;
	} while (records_should_retry(&rc, &tries, call->err));
	return rc;
}

int route_modify_collection(struct api_call *call)
{
	CLEANUP(wishes_finish) struct wishes wishes = {0};
	CLEANUP(json_tree_finish) struct json_tree config = {0};
	struct span name = {0}, metadata = {0}, configuration = {0};
	const struct argument arguments[] = {
		{"new_name", &name, false},
		{"new_metadata", &metadata, false},
		{"new_configuration", &configuration, false},
	};

	if (arguments_find(call, arguments, COUNT_OF(arguments)) < 0 ||
	    argument_read_string(call, "new_name", name, &wishes.name) < 0 ||
	    read_metadata(call, metadata, true, &wishes) < 0 ||
	    argument_read_object(call, "new_configuration", configuration, &wishes.configuration) <
		    0)
		return error_result(call->err);

	API_LOCK lock = api_lock_collection(call);
	if (configuration_load(call, collection_ino(call->collection), &config) < 0)
		return error_result(call->err);

	json_t *chroma = JSON_PATH(config.root, "chroma");
	json_auto_t *changes =
		chroma ? json_pack("{s:O}", "chroma", chroma) : json_pack("{s:{}}", "chroma");
	if (!changes)
		return error_nomem(call->err);
	if (configuration_update(call, wishes.configuration.root, changes) < 0 ||
	    complete(call, &wishes, changes) < 0)
		return error_result(call->err);

	int rc = collection_update(call->collection, name.data ? wishes.directory_name : NULL,
				   buffer_span(&wishes.settings), call->err);
	buffer_add_text(call->reply, "{}");
	return rc == -EEXIST ? name_is_taken(call, &wishes) : rc;
}
