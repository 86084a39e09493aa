/*
 * Chroma removes by name, and with all that is inside. So each removal first asks whether the name
 * is still that of the same directory, and whether that is empty.
 */
#include "store/remote/chroma/directories.h"

#include "store/format/name.h"
#include "store/remote/chroma/api.h"
#include "store/remote/chroma/catalogue.h"
#include "store/remote/chroma/description.h"
#include "store/remote/chroma/reading.h"

#include <stdio.h>

static int set_name(json_t *body, const char *member, struct span name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer original = {0};
	char text[NAME_SIZE];

	snprintf(text, sizeof(text), "%.*s", (int)name.size, name.data);
	if (name_to_id(text, &original, err) < 0)
		return error_result(err);
	return json_object_set_new(body, member, json_stringn(original.data, original.size)) < 0
		       ? error_nomem(err)
		       : 0;
}

int server_make_directory(struct chroma_store *store, struct operation *operation,
			  struct span settings_json, struct error *err)
{
	CLEANUP(directory_finish) struct directory parent = {0};
	CLEANUP(json_tree_finish) struct json_tree made = {0};
	CLEANUP(settings_finish) struct settings settings;
	bool is_collection = operation->entry_kind == KIND_COLLECTION;
	json_auto_t *body = is_collection ? NULL : json_object();

	settings_init(&settings);
	if ((settings_json.data && settings_apply(&settings, settings_json, err) < 0) ||
	    (is_collection && description_write(&settings, NULL, true, &body, err) < 0) ||
	    set_name(body, "name", operation->address.name, err) < 0 ||
	    directory_copy(store, operation->address.parent, &parent, err) < 0 ||
	    api_call(store, "POST", &parent.children_path, body, &made, err) < 0)
		return error_result(err);

	STORE_LOCKED(store);
	/* A lookup may have found it already, and given it another number. */
	struct tree_node *found = tree_find(store, operation->address);
	if (found)
		tree_remove(store, found);
	operation->outcome = OUTCOME_ADDED;
	return catalogue_note(store, &parent, is_collection ? made.root : body, operation->attrs,
			      time_elapsed(), err);
}

static int check_empty(struct chroma_store *store, const struct directory *directory,
		       struct error *err)
{
	uint64_t ino = directory->entry.attrs.ino;
	struct collection *collection = NULL;
	uint64_t records = 0;

	if (directory->entry.kind == KIND_DATABASE) {
		if (catalogue_list(store, ino, err) < 0)
			return error_result(err);

		STORE_LOCKED(store);
		return tree_first(store, (struct entry_range){.after = {ino, .name = span_of("")}},
				  false)
			       ? error_set(err, ENOTEMPTY, "the directory is not empty")
			       : 0;
	}

	int rc = collection_open(&store->base, ino, &collection, err);
	if (rc == 0)
		rc = collection_count_now(chroma_collection_of(collection), &records, NULL, err);
	collection_release(collection);
	if (rc == 0 && records)
		return error_set(err, ENOTEMPTY,
				 "the collection has %llu records; remove it with rm -r",
				 (unsigned long long)records);
	return rc;
}

/* Sends the DELETE, and leaves the tree as it is. */
static int delete_by_name(struct chroma_store *store, uint64_t ino, struct error *err)
{
	CLEANUP(directory_finish) struct directory directory = {0};
	struct buffer *path = &directory.children_path;

	if (directory_copy(store, ino, &directory, err) < 0)
		return error_result(err);
	buffer_truncate(path, (size_t)(strrchr(path->data, '/') - path->data));
	return api_call(store, "DELETE", path, NULL, NULL, err);
}

int server_remove_directory(struct chroma_store *store, uint64_t ino, bool with_records,
			    struct error *err)
{
	CLEANUP(directory_finish) struct directory directory = {0};

	if (catalogue_check_ino(store, ino, err) < 0 ||
	    directory_copy(store, ino, &directory, err) < 0)
		return error_result(err);
	if (directory.entry.kind == KIND_TENANT)
		return error_set(err, ENOTSUP, "a Chroma server cannot remove a tenant");
	if ((!with_records && check_empty(store, &directory, err) < 0) ||
	    delete_by_name(store, ino, err) < 0)
		return error_result(err);

	STORE_LOCKED(store);
	struct tree_node *node = tree_find(store, (struct address){.ino = ino});
	if (node)
		tree_remove(store, node);
	store->changes++;
	return 0;
}

static int put_collection(struct chroma_store *store, uint64_t ino, const json_t *body,
			  struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct collection *collection = NULL;
	int rc = collection_open(&store->base, ino, &collection, err);

	if (rc == 0)
		rc = api_collection_path(chroma_collection_of(collection), &path, err);
	collection_release(collection);
	return rc < 0 ? rc : api_call(store, "PUT", &path, body, NULL, err);
}

/* Makes way for a rename. Returns 1 if the name is that of the source itself. */
static int clear_target(struct chroma_store *store, const struct operation *operation,
			struct error *err)
{
	struct entry target;
	int rc = entries_get(&store->base, operation->address, (struct entry_parts){0}, &target,
			     err);

	if (rc <= 0 || target.attrs.ino == operation->source.ino)
		return rc;
	if (!precondition_holds(&operation->condition, &target.attrs, 0))
		return fail_precondition(err);
	return server_remove_directory(store, target.attrs.ino, false, err);
}

int server_move_directory(struct chroma_store *store, struct operation *operation,
			  struct error *err)
{
	CLEANUP(directory_finish) struct directory source = {0};
	json_auto_t *body = json_object();

	if (directory_copy(store, operation->source.ino, &source, err) < 0)
		return error_result(err);
	if (source.entry.kind == KIND_TENANT)
		return error_set(err, ENOTSUP, "a Chroma server cannot rename a tenant");
	if (source.entry.kind != KIND_COLLECTION ||
	    source.entry.parent != operation->address.parent)
		return error_set(err, EXDEV,
				 "a Chroma server renames only a collection, within its database; "
				 "mv copies the rest");

	int rc = set_name(body, "new_name", operation->address.name, err);
	if (rc == 0)
		rc = clear_target(store, operation, err);
	if (rc == 0)
		rc = put_collection(store, operation->source.ino, body, err);
	if (rc != 0)
		return rc < 0 ? rc : 0;

	STORE_LOCKED(store);
	struct tree_node *node = tree_find(store, (struct address){.ino = operation->source.ino});
	struct tree_node *found = tree_find(store, operation->address);
	store->changes++;
	operation->outcome = OUTCOME_CHANGED;
	if (!node)
		return 0;
	if (found)
		tree_remove(store, found);
	node->checked_at = time_elapsed();
	buffer_set(&node->data, json_tree_string(JSON_PATH(body, "new_name")));
	return node->data.failed ? error_nomem(err)
				 : tree_move(store, node, operation->address, err);
}

/* An empty collection takes a setting that Chroma fixes at creation by being made again. */
static int make_again(struct chroma_collection *collection, const struct settings *settings,
		      const json_t *current, struct error *err)
{
	struct chroma_store *store = store_of(collection);
	CLEANUP(json_tree_finish) struct json_tree made = {0};
	const struct cancel *cancel = cancel_of_thread();
	json_auto_t *body = NULL;

	if (description_write(settings, current, true, &body, err) < 0)
		return error_result(err);
	if (json_object_set(body, "name", JSON_PATH(current, "name")) < 0)
		return error_nomem(err);
	pthread_mutex_lock(&store->lock);
	collection->is_being_made_again = true;
	pthread_mutex_unlock(&store->lock);
	cancel_set_for_thread(&cancel_never);

	int rc = delete_by_name(store, collection->base.ino, err);
	if (rc == 0 && api_call(store, "POST", &collection->path, body, &made, err) < 0)
		rc = error_prefix(err, "the empty collection was removed, and not made again: ");
	cancel_set_for_thread(cancel);

	STORE_LOCKED(store);
	const char *uuid = json_string_value(JSON_PATH(made.root, "id"));
	if (uuid)
		snprintf(collection->uuid, UUID_SIZE, "%s", uuid);
	struct tree_node *node = tree_find(store, (struct address){.ino = collection->base.ino});
	if (node)
		node->checked_at = time_elapsed();
	collection->is_being_made_again = false;
	return rc;
}

/* Copies the settings twice, and the description. */
static int copy_state(struct chroma_collection *collection, struct settings *old,
		      struct settings *settings, struct json_tree *current, struct error *err)
{
	STORE_LOCKED(store_of(collection));

	current->root = json_deep_copy(collection->description);
	return current->root && settings_copy(old, &collection->settings) &&
			       settings_copy(settings, &collection->settings)
		       ? 0
		       : error_nomem(err);
}

int server_configure(struct chroma_collection *collection, struct span json,
		     bool may_change_embedder, struct error *err)
{
	struct chroma_store *store = store_of(collection);
	CLEANUP(settings_finish) struct settings old = {0};
	CLEANUP(settings_finish) struct settings settings = {0};
	CLEANUP(json_tree_finish) struct json_tree current = {0};
	uint64_t ino = collection->base.ino;
	json_auto_t *body = NULL;
	uint64_t records = 0;

	if (catalogue_check_ino(store, ino, err) < 0 ||
	    copy_state(collection, &old, &settings, &current, err) < 0 ||
	    settings_apply(&settings, json, err) < 0 ||
	    collection_count_now(collection, &records, NULL, err) < 0 ||
	    settings_check_change(&settings, &old, records, records, may_change_embedder, err) < 0)
		return error_result(err);

	const char *fixed = description_find_fixed(current.root, &old, &settings);
	if (fixed && records)
		return error_set(err, ENOTSUP,
				 "a Chroma server cannot change \"%s\" while there are records; "
				 "use a new collection",
				 fixed);
	/* The change comes first in any case, so that what the server refuses removes nothing. */
	if (description_write(&settings, current.root, false, &body, err) < 0 ||
	    put_collection(store, ino, body, err) < 0)
		return error_result(err);
	if (fixed && (collection_count_now(collection, &records, NULL, err) < 0 ||
		      (records ? fail_precondition(err)
			       : make_again(collection, &settings, current.root, err)) < 0))
		return error_result(err);
	return catalogue_check_ino(store, ino, err);
}
