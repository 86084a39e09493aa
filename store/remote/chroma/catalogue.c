/*
 * What the server said is believed for the store's cache_seconds, but never that a name is missing.
 * While the server is silent, directories that are known stay, so that `errors` can be reached.
 */
#include "store/remote/chroma/catalogue.h"

#include "store/format/name.h"
#include "store/remote/chroma/api.h"
#include "store/remote/chroma/description.h"
#include "store/remote/chroma/reading.h"

#include <stdio.h>
#include <stdlib.h>

#define NAMES_PER_REQUEST 100
#define TRIES_MAX 20

static struct tree_node *find_ino(struct chroma_store *store, uint64_t ino)
{
	return ino ? tree_find(store, (struct address){.ino = ino}) : NULL;
}

/* Whether what is known of a directory is later than an answer that was asked for then. */
static bool outranks_answer(const struct tree_node *node, double asked_at)
{
	return node->checked_at >= asked_at ||
	       (node->collection && node->collection->is_being_made_again);
}

static void add_children_path(struct chroma_store *store, const struct tree_node *node,
			      struct buffer *path)
{
	if (node->entry.kind == KIND_ROOT) {
		buffer_add_text(path, API_ROOT "/tenants");
		return;
	}
	add_children_path(store, find_ino(store, node->entry.parent), path);
	buffer_add_text(path, "/");
	url_add_segment(path, buffer_span(&node->data));
	buffer_add_text(path, node->entry.kind == KIND_TENANT ? "/databases" : "/collections");
}

int directory_copy(struct chroma_store *store, uint64_t ino, struct directory *out,
		   struct error *err)
{
	STORE_LOCKED(store);
	const struct tree_node *node = find_ino(store, ino);

	directory_finish(out);
	if (!node || node->entry.kind > KIND_COLLECTION)
		return error_set(err, ENOENT, "the directory was removed");
	out->entry = node->entry;
	out->changes = store->changes;
	buffer_set(&out->name, buffer_span(&node->name));
	add_children_path(store, node, &out->children_path);
	return out->name.failed ? error_nomem(err) : buffer_check(&out->children_path, err);
}

void directory_finish(struct directory *directory)
{
	buffer_finish(&directory->name);
	buffer_finish(&directory->children_path);
}

static int add_own_entry(struct chroma_store *store, const struct tree_node *home, const char *name,
			 enum kind kind, uint32_t mode, struct error *err)
{
	struct address address = {home->entry.attrs.ino, AREA_HOME, .name = span_of(name)};
	struct attrs attrs = home->entry.attrs;
	struct tree_node *node;

	attrs.ino = 0;
	attrs.mode = mode;
	if (tree_add(store, address, kind, attrs, &node, err) < 0)
		return error_result(err);
	if (kind == KIND_LINK)
		buffer_printf(&node->data, LINK_TARGET_FORMAT, name);
	node->entry.attrs.size = node->data.size;
	return buffer_check(&node->data, err);
}

static int add_collection(struct chroma_store *store, struct tree_node *node,
			  const struct directory *parent, struct error *err)
{
	struct chroma_collection *collection = calloc(1, sizeof(*collection));
	const struct buffer *links = &store->links;

	if (!collection)
		return error_nomem(err);
	collection->base.store = &store->base;
	collection->base.ino = node->entry.attrs.ino;
	collection->base.references = 1;
	node->collection = collection;
	buffer_set(&collection->path, buffer_span(&parent->children_path));

	int rc = buffer_check(&collection->path, err);
	if (rc == 0)
		rc = add_own_entry(store, node, SETTINGS_NAME, KIND_SETTINGS, 0644, err);
	if (rc == 0)
		rc = add_own_entry(store, node, RECORDS_NAME, KIND_RECORDS, 0755, err);
	for (size_t at = 0; rc == 0 && at < links->size; at += strlen(links->data + at) + 1)
		rc = add_own_entry(store, node, links->data + at, KIND_LINK, 0777, err);
	return rc;
}

int catalogue_show_settings(struct chroma_collection *collection, struct error *err)
{
	struct address address = {collection->base.ino, AREA_HOME, .name = span_of(SETTINGS_NAME)};
	struct tree_node *node = tree_find(store_of(collection), address);
	struct buffer json = {0};

	if (!node)
		return 0;
	settings_render(&collection->settings, &json);
	if (json.failed) {
		buffer_finish(&json);
		return error_nomem(err);
	}
	if (node->data.data && !span_equal(buffer_span(&json), buffer_span(&node->data)))
		node->entry.attrs.mtime = node->entry.attrs.ctime = time_now();
	buffer_finish(&node->data);
	node->data = json;
	node->entry.attrs.size = json.size;
	return 0;
}

static int note_collection(struct chroma_collection *collection, json_t *description,
			   struct error *err)
{
	const char *uuid = json_string_value(JSON_PATH(description, "id"));
	CLEANUP(settings_finish) struct settings settings;

	settings_init(&settings);
	if (description_read(description, &settings, err) < 0)
		return error_result(err);
	/* The answer may be from just before this process wrote the first record. */
	if (!settings.dimension && collection->records)
		settings.dimension = collection->settings.dimension;

	struct settings old = collection->settings;
	collection->settings = settings;
	settings = old;
	/* Only what is read later is kept, since a schema is large. */
	json_object_del(description, "schema");
	json_decref(collection->description);
	collection->description = json_deep_copy(description);
	snprintf(collection->uuid, UUID_SIZE, "%s", uuid);
	if (!collection->base.uuid[0])
		snprintf(collection->base.uuid, UUID_SIZE, "%s", uuid);
	return collection->description ? catalogue_show_settings(collection, err)
				       : error_nomem(err);
}

int catalogue_note(struct chroma_store *store, const struct directory *parent, json_t *description,
		   struct attrs attrs, double asked_at, struct error *err)
{
	struct span original = json_tree_string(JSON_PATH(description, "name"));
	struct span uuid = json_tree_string(JSON_PATH(description, "id"));
	enum kind kind = parent->entry.kind + 1;
	char name[NAME_SIZE];
	int rc = 0;

	if (!original.size || (kind == KIND_COLLECTION && uuid.size != UUID_SIZE - 1))
		return api_fail_shape(store, err);
	if (!find_ino(store, parent->entry.attrs.ino))
		return 0;
	name_for_directory(original, name);

	struct address address = {parent->entry.attrs.ino, AREA_HOME, .name = span_of(name)};
	struct tree_node *node = tree_find(store, address);
	if (node && outranks_answer(node, asked_at))
		return 0;
	/* Another collection has taken the name. */
	if (node && node->collection && !span_equal(span_of(node->collection->uuid), uuid)) {
		tree_remove(store, node);
		node = NULL;
	}

	bool is_new = !node;
	if (is_new && tree_add(store, address, kind, attrs, &node, err) < 0)
		return error_result(err);
	if (is_new) {
		buffer_set(&node->data, original);
		rc = buffer_check(&node->data, err);
	}
	if (rc == 0 && is_new && kind == KIND_COLLECTION)
		rc = add_collection(store, node, parent, err);
	if (rc == 0 && kind == KIND_COLLECTION)
		rc = note_collection(node->collection, description, err);
	if (rc == 0)
		node->checked_at = asked_at;
	else if (is_new)
		tree_remove(store, node);
	return rc;
}

static int fail_changing(struct error *err)
{
	return error_set(err, EBUSY, "the server's directories keep changing; try again");
}

/* Returns 1 if this process removed a directory meanwhile, so that the answer may be out of date.
 */
static int check_once(struct chroma_store *store, struct address address, struct span original,
		      struct error *err)
{
	CLEANUP(directory_finish) struct directory parent = {0};
	CLEANUP(json_tree_finish) struct json_tree answer = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	double asked_at = time_elapsed();

	if (directory_copy(store, address.parent, &parent, err) < 0)
		return error_result(err);
	buffer_printf(&path, "%s/", parent.children_path.data);
	url_add_segment(&path, original);

	int rc = api_call(store, "GET", &path, NULL, &answer, err);
	if (rc < 0 && rc != -ENOENT && rc != -EINVAL)
		return rc;

	STORE_LOCKED(store);
	struct tree_node *node = tree_find(store, address);
	if (rc == 0 && !node && store->changes != parent.changes)
		return 1;
	if (rc == 0 && span_equal(json_tree_string(JSON_PATH(answer.root, "name")), original))
		return catalogue_note(store, &parent, answer.root, store->owner, asked_at, err);
	if (rc == 0 && !JSON_PATH(answer.root, "name"))
		return api_fail_shape(store, err);

	if (node && !outranks_answer(node, asked_at))
		tree_remove(store, node);
	return 0;
}

int catalogue_check(struct chroma_store *store, uint64_t parent, struct span name,
		    struct error *err)
{
	CLEANUP(buffer_finish) struct buffer original = {0};
	struct address address = {parent, AREA_HOME, .name = name};
	char text[NAME_SIZE];
	int rc = 1;

	snprintf(text, sizeof(text), "%.*s", (int)name.size, name.data);
	pthread_mutex_lock(&store->lock);
	const struct tree_node *node = tree_find(store, address);
	if (node)
		buffer_set(&original, buffer_span(&node->data));
	pthread_mutex_unlock(&store->lock);

	if (!node && name_to_id(text, &original, err) < 0)
		return err->code == ENOMEM ? -ENOMEM : 0;
	if (original.failed)
		return error_nomem(err);
	for (int tries = 0; rc > 0 && tries < TRIES_MAX; tries++)
		rc = check_once(store, address, buffer_span(&original), err);
	return rc > 0 ? fail_changing(err) : rc;
}

int catalogue_check_ino(struct chroma_store *store, uint64_t ino, struct error *err)
{
	CLEANUP(directory_finish) struct directory directory = {0};
	int rc = directory_copy(store, ino, &directory, err);

	if (rc == 0 && directory.entry.kind != KIND_ROOT)
		rc = catalogue_check(store, directory.entry.parent, buffer_span(&directory.name),
				     err);
	return rc < 0 ? rc : directory_copy(store, ino, &directory, err);
}

/* Drops the children that the server has not spoken of since then. Hold the lock. */
static void drop_unseen(struct chroma_store *store, uint64_t parent, double since)
{
	struct entry_range range = {.after = {parent, AREA_HOME, .name = span_of("")}};

	for (struct tree_node *node; (node = tree_first(store, range, false));) {
		if (!outranks_answer(node, since))
			tree_remove(store, node);
		else
			range.after.name = buffer_span(&node->name);
	}
}

/*
 * Returns 1 if it must start again. Each page begins with the last name of the one before, so that
 * a removal meanwhile, which would make it skip one, is noticed.
 */
static int list_once(struct chroma_store *store, uint64_t ino, struct error *err)
{
	CLEANUP(directory_finish) struct directory parent = {0};
	CLEANUP(json_tree_finish) struct json_tree last = {0};
	double asked_at = time_elapsed();

	if (directory_copy(store, ino, &parent, err) < 0)
		return error_result(err);
	for (size_t offset = 0;; offset += NAMES_PER_REQUEST - 1) {
		CLEANUP(json_tree_finish) struct json_tree page = {0};
		CLEANUP(buffer_finish) struct buffer path = {0};

		buffer_printf(&path, "%s?limit=%d&offset=%zu", parent.children_path.data,
			      NAMES_PER_REQUEST, offset);
		if (api_call(store, "GET", &path, NULL, &page, err) < 0)
			return error_result(err);
		if (!json_is_array(page.root) || json_array_size(page.root) > NAMES_PER_REQUEST)
			return api_fail_shape(store, err);

		STORE_LOCKED(store);
		size_t count = json_array_size(page.root);
		if (store->changes != parent.changes ||
		    (offset &&
		     !json_equal(last.root, JSON_PATH(json_array_get(page.root, 0), "name"))))
			return 1;
		for (size_t i = 0; i < count; i++)
			if (catalogue_note(store, &parent, json_array_get(page.root, i),
					   store->owner, asked_at, err) < 0)
				return error_result(err);
		if (count < NAMES_PER_REQUEST) {
			drop_unseen(store, ino, asked_at);
			return 0;
		}
		json_tree_finish(&last);
		last.root = json_incref(JSON_PATH(json_array_get(page.root, count - 1), "name"));
	}
}

/* Chroma cannot list its tenants, so this asks about those that it was told of, or has met. */
static int list_tenants(struct chroma_store *store, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer names = {0};
	struct entry_range range = {.after = {STORE_ROOT, AREA_HOME, .name = span_of("")}};
	int rc = 0;

	pthread_mutex_lock(&store->lock);
	for (const struct tree_node *node; (node = tree_first(store, range, false));) {
		range.after.name = buffer_span(&node->name);
		buffer_add(&names, node->name.data, node->name.size + 1);
	}
	for (size_t at = 0; at < store->tenants.size; at += strlen(store->tenants.data + at) + 1) {
		range.after.name = span_of(store->tenants.data + at);
		if (!tree_find(store, range.after))
			buffer_add(&names, range.after.name.data, range.after.name.size + 1);
	}
	pthread_mutex_unlock(&store->lock);
	for (size_t at = 0; rc == 0 && at < names.size; at += strlen(names.data + at) + 1)
		rc = catalogue_check(store, STORE_ROOT, span_of(names.data + at), err);
	return rc < 0 ? rc : buffer_check(&names, err);
}

int catalogue_list(struct chroma_store *store, uint64_t parent, struct error *err)
{
	double asked_at = time_elapsed();
	int rc = parent == STORE_ROOT ? list_tenants(store, err) : 1;

	for (int tries = 0; rc > 0 && tries < TRIES_MAX; tries++)
		rc = list_once(store, parent, err);
	if (rc != 0)
		return rc > 0 ? fail_changing(err) : rc;

	STORE_LOCKED(store);
	struct tree_node *node = find_ino(store, parent);
	if (node)
		node->listed_at = asked_at;
	return 0;
}

/* The directory that an entry is, or is in, if it is time to ask about that again; otherwise 0. */
static uint64_t find_stale(struct chroma_store *store, const struct tree_node *node)
{
	if (node && node->entry.kind > KIND_COLLECTION)
		node = node->entry.kind == KIND_SETTINGS ? find_ino(store, node->entry.parent)
							 : NULL;
	if (!node || node->entry.kind == KIND_ROOT || is_fresh(store, node->checked_at))
		return 0;
	return node->entry.attrs.ino;
}

int chroma_get_entry(struct store *base, struct address address, struct entry_parts parts,
		     struct entry *out, struct error *err)
{
	struct chroma_store *store = chroma_store_of(base);
	int rc = 0;

	pthread_mutex_lock(&store->lock);
	const struct tree_node *node = tree_find(store, address);
	const struct tree_node *parent = address.ino ? NULL : find_ino(store, address.parent);
	bool is_unknown = !node && parent && parent->entry.kind < KIND_COLLECTION;
	uint64_t stale = find_stale(store, node);
	pthread_mutex_unlock(&store->lock);

	if (is_unknown)
		rc = catalogue_check(store, address.parent, address.name, err);
	if (stale)
		rc = catalogue_check_ino(store, stale, err);
	if (rc < 0 && rc != -ENOENT && !(rc == -EIO && stale && !parts.data))
		return rc;

	STORE_LOCKED(store);
	return tree_read(tree_find(store, address), parts, out, err);
}

int chroma_first_entry(struct store *base, struct entry_range range, bool from_end,
		       struct entry *out, struct buffer *name, struct error *err)
{
	struct chroma_store *store = chroma_store_of(base);
	int rc = 0;

	pthread_mutex_lock(&store->lock);
	const struct tree_node *parent = find_ino(store, range.after.parent);
	bool must_list = parent && parent->entry.kind < KIND_COLLECTION && !range.after.name.size &&
			 !is_fresh(store, parent->listed_at);
	uint64_t stale = parent && parent->collection ? find_stale(store, parent) : 0;
	pthread_mutex_unlock(&store->lock);

	if (must_list)
		rc = catalogue_list(store, range.after.parent, err);
	/* A listing of a collection gives the size of its config.json. */
	if (stale && range.after.area == AREA_HOME)
		rc = catalogue_check_ino(store, stale, err);
	if (rc < 0)
		return rc;

	STORE_LOCKED(store);
	return tree_read(tree_first(store, range, from_end), (struct entry_parts){.name = name},
			 out, err);
}

int chroma_describe_settings(struct collection *base, struct collection_info *out,
			     struct error *err)
{
	struct chroma_collection *collection = chroma_collection_of(base);
	struct chroma_store *store = store_of(collection);

	pthread_mutex_lock(&store->lock);
	bool must_check = collection->is_removed || find_stale(store, find_ino(store, base->ino));
	pthread_mutex_unlock(&store->lock);

	if (must_check && catalogue_check_ino(store, base->ino, err) < 0)
		return error_result(err);

	STORE_LOCKED(store);
	*out = collection_info_of_settings(&collection->settings);
	return 0;
}

int chroma_describe(struct collection *base, struct collection_info *out, struct error *err)
{
	struct chroma_collection *collection = chroma_collection_of(base);
	struct chroma_store *store = store_of(collection);
	int rc = chroma_describe_settings(base, out, err);

	pthread_mutex_lock(&store->lock);
	bool must_count = !is_fresh(store, collection->count_time);
	out->records = collection->records;
	pthread_mutex_unlock(&store->lock);

	if (rc == 0 && must_count)
		rc = collection_count_now(collection, &out->records, NULL, err);
	out->vectors = out->records;
	return rc;
}
