/* The Chroma back end: opening and closing a store, batches, and the table of its operations. */
#include "store/format/name.h"
#include "store/remote.h"
#include "store/remote/chroma/api.h"
#include "store/remote/chroma/cache.h"
#include "store/remote/chroma/catalogue.h"
#include "store/remote/chroma/directories.h"
#include "store/remote/chroma/reading.h"
#include "store/remote/chroma/record_writes.h"
#include "store/remote/chroma/search.h"

#include <stdlib.h>
#include <unistd.h>

/* The kernel's cache and the back end's add up. Fetching ahead needs the longer time. */
#define KERNEL_SHARE 0.25

/* One node fails so when writes collide, and when a record is deleted while it is being read. */
static const char *const busy_texts[] = {"database is locked", "Error finding id", NULL};

static const struct remote_dialect dialect = {
	.engine = "the Chroma server",
	.token_header = "X-Chroma-Token",
	.requests_max = 10, /* the hosted service's quota */
	.busy_texts = busy_texts,
};

static int close_store(struct store *base, struct error *err)
{
	struct chroma_store *store = chroma_store_of(base);

	cache_stop(store);

	struct tree_node *root = tree_find(store, (struct address){.ino = STORE_ROOT});
	if (root)
		tree_remove(store, root);
	pages_forget(store, 0);
	buffer_finish(&store->by_place);
	buffer_finish(&store->tenants);
	buffer_finish(&store->links);
	remote_client_destroy(store->client);
	store_finish(base);
	free(store);
	return 0;
}

static void add_tenant(struct chroma_store *store, struct span tenant)
{
	char name[NAME_SIZE];

	if (!tenant.size)
		return;
	name_for_directory(tenant, name);
	buffer_add(&store->tenants, name, strlen(name) + 1);
}

static int get_route(struct chroma_store *store, const char *route, struct json_tree *out,
		     struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};

	buffer_printf(&path, API_ROOT "/%s", route);

	int rc = api_call(store, "GET", &path, NULL, out, err);
	return rc == 0 && !json_is_object(out->root) ? api_fail_shape(store, err) : rc;
}

/* Shows that the server is there and takes the credential, and learns whose that is. */
static int greet(struct chroma_store *store, const struct store_options *options, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree answer = {0};

	if (get_route(store, "auth/identity", &answer, err) < 0)
		return error_result(err);
	add_tenant(store, json_tree_string(JSON_PATH(answer.root, "tenant")));
	for (size_t i = 0; i < options->tenant_count; i++)
		add_tenant(store, span_of(options->tenants[i]));
	for (const char *const *link = options->links; link && *link; link++)
		buffer_add(&store->links, *link, strlen(*link) + 1);
	if (store->tenants.failed || store->links.failed)
		return error_nomem(err);
	if (store->base.options.read_only)
		return 0;
	if (get_route(store, "pre-flight-checks", &answer, err) < 0)
		return error_result(err);
	store->takes_base64 = json_is_true(JSON_PATH(answer.root, "supports_base64_encoding"));
	return 0;
}

static int open_store(const char *path, const struct store_options *options, struct store **out,
		      struct error *err)
{
	struct chroma_store *store = calloc(1, sizeof(*store));
	struct remote_address address;
	struct timespec now = time_now();
	struct tree_node *root;

	if (!store)
		return error_nomem(err);

	int rc = store_init(&store->base, &chroma_backend, path, options, NULL, err);
	store->base.lacks_allow_write = !options->read_only && !options->allow_write;
	store->base.options.read_only |= !options->allow_write;
	store->base.next_ino = STORE_ROOT;
	store->base.cache_seconds = options->cache_seconds * KERNEL_SHARE;
	store->cache_seconds = options->cache_seconds - store->base.cache_seconds;
	store->owner = (struct attrs){
		.mode = 0755, .uid = geteuid(), .gid = getegid(), .mtime = now, .ctime = now};
	pthread_mutex_init(&store->lock, NULL);
	pthread_cond_init(&store->ahead.ended, NULL);
	if (rc == 0)
		rc = tree_add(store, (struct address){.name = span_of("")}, KIND_ROOT, store->owner,
			      &root, err);
	if (rc == 0)
		rc = remote_address_parse(path, &address, err);
	if (rc == 0)
		rc = remote_client_create(&address, &dialect, options, &store->client, err);
	if (rc == 0)
		rc = greet(store, options, err);
	if (rc < 0)
		close_store(&store->base, err);
	else
		*out = &store->base;
	return rc;
}

static int open_collection(struct store *base, uint64_t ino, struct collection **out,
			   struct error *err)
{
	STORE_LOCKED(chroma_store_of(base));
	const struct tree_node *node =
		tree_find(chroma_store_of(base), (struct address){.ino = ino});

	if (!node || !node->collection)
		return error_set(err, ENOENT, "there is no such collection");
	*out = collection_retain(&node->collection->base);
	return 0;
}

static void free_collection(struct collection *base)
{
	struct chroma_collection *collection = chroma_collection_of(base);

	buffer_finish(&collection->path);
	settings_finish(&collection->settings);
	json_decref(collection->description);
	free(collection);
}

static int configure(struct chroma_store *store, struct operation *operation, struct error *err)
{
	struct operation set_attrs = {
		OP_SET_ENTRY_ATTRS,
		.address = {operation->collection->ino, AREA_HOME, .name = span_of(SETTINGS_NAME)},
		.attrs = operation->attrs, .which = operation->which};

	if (server_configure(chroma_collection_of(operation->collection), operation->data,
			     operation->may_change_embedder, err) < 0)
		return error_result(err);

	STORE_LOCKED(store);
	int rc = tree_apply(store, &set_attrs, err);
	operation->attrs = set_attrs.attrs;
	operation->outcome = OUTCOME_CHANGED;
	return rc;
}

static struct span find_new_settings(const struct write_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		if (batch->operations[i].kind == OP_PUT_ENTRY &&
		    batch->operations[i].entry_kind == KIND_SETTINGS)
			return batch->operations[i].data;
	return (struct span){0};
}

static int apply_to_entry(struct chroma_store *store, const struct write_batch *batch,
			  struct operation *operation, struct error *err)
{
	if (operation->kind == OP_PUT_ENTRY && operation->entry_kind <= KIND_COLLECTION)
		return server_make_directory(store, operation, find_new_settings(batch), err);
	if (operation->kind == OP_MOVE_ENTRY && !operation->collection)
		return server_move_directory(store, operation, err);
	if (operation->kind == OP_DELETE_ENTRY && !operation->collection)
		return server_remove_directory(store, operation->address.ino,
					       operation->with_records, err);

	STORE_LOCKED(store);
	int rc = tree_apply(store, operation, err);
	if (rc != -EAGAIN || !operation->condition.or_skip)
		return rc;
	operation->outcome = OUTCOME_SKIPPED;
	return 0;
}

/*
 * Records and settings go first, and the tree after them. So a scratch file that is renamed onto a
 * record is still there if the server refuses the record.
 */
static int apply(struct store *base, struct write_batch *batch, struct error *err)
{
	struct chroma_store *store = chroma_store_of(base);
	struct operation *operations = batch->operations;
	size_t *at = &batch->failed_at;

	for (*at = 0; *at < batch->count; ++*at)
		if (record_operation_check(&operations[*at], err) < 0)
			return error_result(err);
	for (*at = 0; *at < batch->count;) {
		size_t done = 1;
		int rc = 0;

		if (operations[*at].kind == OP_CONFIGURE &&
		    configure(store, &operations[*at], err) < 0)
			return error_result(err);
		if (is_record_operation(&operations[*at]))
			rc = server_write_records(&operations[*at], batch->count - *at, &done, err);
		*at += done;
		if (rc < 0)
			return rc;
	}
	for (*at = 0; *at < batch->count; ++*at)
		if (!is_record_operation(&operations[*at]) &&
		    operations[*at].kind != OP_CONFIGURE &&
		    apply_to_entry(store, batch, &operations[*at], err) < 0)
			return error_result(err);
	return 0;
}

/* A write that has returned is the server's to keep and to index. */
static int upkeep(struct store *store, struct collection *collection, enum upkeep_task task,
		  const struct cancel *cancel, struct error *err)
{
	if (task != UPKEEP_PURGE && task != UPKEEP_VACUUM && task != UPKEEP_REINDEX)
		return 0;
	return error_set(
		err, ENOTSUP,
		"a Chroma server looks after its own disk and index, and has no such command");
}

/* Counts what can be reached from the tenants that are known. */
static int count_below(struct store *store, uint64_t parent, struct store_stats *out,
		       struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct entry entry;
	int rc;

	while ((rc = entries_next(store, parent, &entry, &name, err)) > 0) {
		struct collection *collection = NULL;
		struct collection_info info = {0};

		out->tenants += entry.kind == KIND_TENANT;
		out->databases += entry.kind == KIND_DATABASE;
		out->collections += entry.kind == KIND_COLLECTION;
		rc = entry.kind == KIND_COLLECTION
			     ? collection_open(store, entry.attrs.ino, &collection, err)
			     : count_below(store, entry.attrs.ino, out, err);
		if (collection)
			rc = collection_describe(collection, &info, err);
		collection_release(collection);
		out->records += info.records;
		if (rc < 0 && rc != -ENOENT)
			break;
	}
	return rc;
}

static int store_stats(struct store *store, struct store_stats *out, struct error *err)
{
	return count_below(store, STORE_ROOT, out, err);
}

const struct backend chroma_backend = {
	.capabilities = STORE_IS_REMOTE,
	.open = open_store,
	.close = close_store,
	.get_entry = chroma_get_entry,
	.first_entry = chroma_first_entry,
	.open_collection = open_collection,
	.free_collection = free_collection,
	.describe = chroma_describe,
	.describe_settings = chroma_describe_settings,
	.get = chroma_get,
	.scan = chroma_scan,
	.apply = apply,
	.retrieve = chroma_retrieve,
	.fetch = chroma_fetch,
	.count = chroma_count,
	.browse = chroma_browse,
	.upkeep = upkeep,
	.expect_reads = chroma_expect_reads,
	.store_stats = store_stats,
};
