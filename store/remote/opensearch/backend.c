/* The OpenSearch back end: opening and closing a store, and the table of its operations. */
#include "store/remote.h"
#include "store/remote/opensearch/entry_writes.h"
#include "store/remote/opensearch/hits.h"
#include "store/remote/opensearch/reading.h"
#include "store/remote/opensearch/record_writes.h"
#include "store/remote/opensearch/search.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* Of cache_seconds. The rest is for catalogues, windows and the time between refreshes. */
#define KERNEL_SHARE 0.25

static const struct remote_dialect dialect = {
	.engine = "the OpenSearch cluster", .takes_password = true, .requests_max = 32};

static int close_store(struct store *base, struct error *err)
{
	struct cluster_store *store = cluster_store_of(base);

	windows_finish(store);
	while (store->collections) {
		struct cluster_collection *collection = store->collections;

		store->collections = collection->next;
		collection_drop_reference(&collection->base);
	}
	catalogue_release(&store->tree.catalogue);
	remote_client_destroy(store->client);
	store_finish(base);
	free(store);
	return 0;
}

static int open_store(const char *path, const struct store_options *options, struct store **out,
		      struct error *err)
{
	struct cluster_store *store = calloc(1, sizeof(*store));
	struct remote_address address;

	if (!store)
		return error_nomem(err);
	pthread_mutex_init(&store->lock, NULL);
	pthread_cond_init(&store->prefetch.ended, NULL);

	int rc = store_init(&store->base, &opensearch_backend, path, options, NULL, err);
	store->base.cache_seconds = options->cache_seconds * KERNEL_SHARE;
	store->cache_seconds = options->cache_seconds - store->base.cache_seconds;
	store->preference = stamp_create();
	if (rc == 0)
		rc = remote_address_parse(path, &address, err);
	if (rc == 0) {
		memcpy(store->name, address.name, sizeof(store->name));
		snprintf(store->catalogue_alias, sizeof(store->catalogue_alias), "%s.tree",
			 address.name);
		rc = remote_client_create(&address, &dialect, options, &store->client, err);
	}
	if (rc == 0)
		rc = tree_open(store, err);
	if (rc == 0 && !options->read_only)
		rc = cluster_reserve_inos(store, err);
	if (rc < 0)
		close_store(&store->base, err);
	else
		*out = &store->base;
	return rc;
}

static int open_collection(struct store *store, uint64_t ino, struct collection **out,
			   struct error *err)
{
	struct cluster_collection *collection;
	int rc = collection_find(cluster_store_of(store), ino, &collection, err);

	if (rc <= 0)
		return rc < 0 ? rc : error_set(err, ENOENT, "there is no such collection");
	*out = collection_retain(&collection->base);
	return 0;
}

static int open_by_uuid(struct store *store, const char *uuid, struct collection **out,
			struct error *err)
{
	for (int round = 0; round < 2; round++) {
		CLEANUP(catalogue_release) struct catalogue *tree = NULL;

		if (catalogue_get(cluster_store_of(store), NULL, round == 0, &tree, err) < 0)
			return error_result(err);
		for (const struct listed_entry *each = catalogue_begin(tree);
		     each < catalogue_end(tree); each++)
			if (span_equal(each->data, span_of(uuid)))
				return open_collection(store, each->entry.attrs.ino, out, err);
	}
	return error_set(err, ENOENT, "there is no such collection");
}

static void free_collection(struct collection *base)
{
	struct cluster_collection *collection = cluster_collection_of(base);

	catalogue_release(&collection->entries.catalogue);
	buffer_finish(&collection->last_missed);
	free(collection);
}

static int describe_settings(struct collection *base, struct collection_info *out,
			     struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *catalogue = NULL;
	struct cluster_collection *collection = cluster_collection_of(base);

	if (catalogue_get(store_of(collection), collection, true, &catalogue, err) < 0)
		return error_result(err);

	*out = collection_info_of_settings(&catalogue->settings);
	return 0;
}

static int describe(struct collection *base, struct collection_info *out, struct error *err)
{
	struct cluster_collection *collection = cluster_collection_of(base);
	struct totals totals;

	if (describe_settings(base, out, err) < 0 ||
	    index_count(collection, store_of(collection)->cache_seconds, &totals, err) < 0)
		return error_result(err);
	out->records = totals.records;
	out->vectors = totals.vectors;
	out->bytes = totals.bytes;
	return 0;
}

static int collection_stats(struct collection *base, struct collection_stats *out,
			    struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *catalogue = NULL;
	struct cluster_collection *collection = cluster_collection_of(base);

	if (catalogue_get(store_of(collection), collection, true, &catalogue, err) < 0)
		return error_result(err);

	const struct index_shape *index = &catalogue->index;
	if (index->knn_dimension != out->info.dimension || index->knn_space != out->info.space ||
	    !index->knn_dimension)
		out->index_state = "none";
	return 0;
}

static int store_stats(struct store *base, struct store_stats *out, struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *tree = NULL;
	struct cluster_store *store = cluster_store_of(base);

	if (catalogue_get(store, NULL, true, &tree, err) < 0)
		return error_result(err);
	for (const struct listed_entry *each = catalogue_begin(tree); each < catalogue_end(tree);
	     each++) {
		struct cluster_collection *collection;
		struct totals totals = {0};
		int rc = collection_find(store, each->entry.attrs.ino, &collection, err);

		if (rc > 0)
			rc = index_count(collection, store->cache_seconds, &totals, err);
		if (rc < 0 && rc != -ENOENT)
			return rc;
		out->tenants += each->entry.kind == KIND_TENANT;
		out->databases += each->entry.kind == KIND_DATABASE;
		out->collections += each->entry.kind == KIND_COLLECTION;
		out->records += totals.records;
	}
	return 0;
}

/* Records come first, so that a scratch file outlasts the write of the record that it becomes. */
static int apply(struct store *base, struct write_batch *batch, struct error *err)
{
	struct cluster_store *store = cluster_store_of(base);
	const struct operation *operations = batch->operations;
	bool names_changed = false;
	bool has_records = false;

	for (size_t i = 0; i < batch->count; i++) {
		if (operations[i].kind == OP_REEMBED)
			return error_set(err, ENOTSUP,
					 "a cluster cannot change all records at once");
		if (operations[i].kind == OP_MOVE_ENTRY &&
		    operations[i].source.collection != operations[i].collection)
			return error_set(
				err, EXDEV,
				"in a cluster, only records move between collections; copy it");
		has_records |= operation_is_on_record(&operations[i]);
	}

	int rc = cluster_reserve_inos(store, err);
	if (rc == 0 && has_records)
		rc = entry_writes_apply(store, batch, false, true, err);
	for (size_t first = 0, end; rc == 0 && first < batch->count; first = MAX(end, first + 1)) {
		for (end = first; end < batch->count && operation_is_on_record(&operations[end]) &&
				  operations[end].collection == operations[first].collection;)
			end++;
		rc = record_writes_apply(batch, first, end, &names_changed, err);
	}
	return rc < 0 ? rc : entry_writes_apply(store, batch, names_changed, false, err);
}

/* A write is on the disks of its shard's copies before it returns, and the server does the rest. */
static int upkeep(struct store *store, struct collection *collection, enum upkeep_task task,
		  const struct cancel *cancel, struct error *err)
{
	if (task == UPKEEP_PURGE)
		return error_set(
			err, ENOTSUP,
			"a cluster erases what is deleted only when it merges its segments");
	if (task == UPKEEP_VACUUM || task == UPKEEP_REINDEX)
		return error_set(err, ENOTSUP, "a cluster looks after its own indexes");
	return 0;
}

const struct backend opensearch_backend = {
	.capabilities = STORE_KEEPS_ATTRS | STORE_HAS_KEYWORDS | STORE_KEEPS_BITS |
			STORE_HAS_PASSAGES | STORE_SCANS_BY_ID | STORE_MOVES_DIRECTORIES |
			STORE_IS_REMOTE,
	.open = open_store,
	.close = close_store,
	.get_entry = cluster_get_entry,
	.first_entry = cluster_first_entry,
	.open_collection = open_collection,
	.open_by_uuid = open_by_uuid,
	.free_collection = free_collection,
	.describe = describe,
	.describe_settings = describe_settings,
	.get = cluster_get,
	.scan = cluster_scan,
	.apply = apply,
	.retrieve = cluster_retrieve,
	.fetch = cluster_fetch,
	.count = cluster_count,
	.browse = cluster_browse,
	.upkeep = upkeep,
	.collection_stats = collection_stats,
	.store_stats = store_stats,
};
