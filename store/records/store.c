/* Opening and closing a store, and the calls that go straight to its back end. */
#include "index/embed/embed.h"
#include "store/backend.h"
#include "store/local.h"
#include "store/records/past_vectors.h"
#include "store/remote.h"

static int unsupported(const char *what, struct error *err)
{
	return error_set(err, ENOTSUP, "this kind of store has no %s", what);
}

int store_open_with(const struct backend *backend, const char *path,
		    const struct store_options *options, struct store **out, struct error *err)
{
	struct past_vectors *past_vectors = NULL;
	struct embedders *embedders = NULL;
	int rc = simd_init(err);

	if (rc == 0)
		rc = embedders_create(options->embedders, &embedders, err);
	if (rc == 0)
		rc = past_vectors_create(&past_vectors, err);
	if (rc == 0)
		rc = backend->open(path, options, out, err);
	if (rc < 0) {
		past_vectors_destroy(past_vectors);
		embedders_destroy(embedders);
		return rc;
	}
	(*out)->embedders = embedders;
	(*out)->past_vectors = past_vectors;
	return 0;
}

bool store_is_address(const char *path)
{
	size_t scheme = strcspn(path, ":/");

	return scheme > 0 && span_starts_with(span_of(path + scheme), span_of("://"));
}

int store_open(const char *dir, const struct store_options *options, struct store **out,
	       struct error *err)
{
	const struct backend *backend = &local_backend;

	if (store_is_address(dir) && remote_choose_backend(dir, &backend, err) < 0)
		return error_result(err);
	return store_open_with(backend, dir, options, out, err);
}

int store_close(struct store *store, struct error *err)
{
	if (!store)
		return 0;
	past_vectors_destroy(store->past_vectors);
	embedders_destroy(store->embedders);
	return store->backend->close(store, err);
}

bool store_can(const struct store *store, enum store_capability capability)
{
	return store->backend->capabilities & capability;
}

double store_cache_seconds(const struct store *store)
{
	return store->cache_seconds;
}

uint64_t store_reserve_ino(struct store *store)
{
	return store->next_ino++;
}

const char *store_path(const struct store *store)
{
	return store->path;
}

bool store_is_read_only(const struct store *store)
{
	return store->options.read_only;
}

bool store_has_chosen_embedder(const struct store *store)
{
	return store->options.embedder ||
	       embedders_file_defines(store->embedders, EMBEDDER_DEFAULT);
}

int store_upkeep(struct store *store, struct collection *collection, enum upkeep_task task,
		 const struct cancel *cancel, struct error *err)
{
	int rc = task == UPKEEP_FLUSH ? 0 : store_check_writable(store, err);

	return rc < 0 ? rc : store->backend->upkeep(store, collection, task, cancel, err);
}

int store_flush(struct store *store, struct error *err)
{
	return store_upkeep(store, NULL, UPKEEP_FLUSH, NULL, err);
}

static bool count_item(void *count, const struct item *item)
{
	++*(uint64_t *)count;
	return true;
}

int store_get_stats(struct store *store, struct store_stats *out, struct error *err)
{
	*out = (struct store_stats){0};

	int rc = snapshot_list(store, 0, count_item, &out->snapshots, err);
	return rc < 0 || !store->backend->store_stats
		       ? rc
		       : store->backend->store_stats(store, out, err);
}

int entries_get(struct store *store, struct address address, struct entry_parts parts,
		struct entry *out, struct error *err)
{
	return store->backend->get_entry(store, address, parts, out, err);
}

int entries_first(struct store *store, struct entry_range range, bool from_end, struct entry *out,
		  struct buffer *name, struct error *err)
{
	return store->backend->first_entry(store, range, from_end, out, name, err);
}

int entries_next(struct store *store, uint64_t parent, struct entry *out, struct buffer *name,
		 struct error *err)
{
	CLEANUP(buffer_finish) struct buffer previous = *name;
	struct entry_range range = {
		.after = {parent, .name = previous.data ? buffer_span(&previous) : span_of("")}};

	*name = (struct buffer){0};
	return entries_first(store, range, false, out, name, err);
}

int collection_open(struct store *store, uint64_t ino, struct collection **out, struct error *err)
{
	return store->backend->open_collection(store, ino, out, err);
}

int collection_open_by_uuid(struct store *store, const char *uuid, struct collection **out,
			    struct error *err)
{
	if (!store->backend->open_by_uuid)
		return unsupported("index of UUIDs", err);
	return store->backend->open_by_uuid(store, uuid, out, err);
}

const char *collection_uuid(const struct collection *collection)
{
	return collection->uuid;
}

struct store *collection_store(const struct collection *collection)
{
	return collection->store;
}

uint64_t collection_ino(const struct collection *collection)
{
	return collection->ino;
}

uint64_t log_position(const struct collection *collection)
{
	return collection->log_last;
}

int collection_describe(struct collection *collection, struct collection_info *out,
			struct error *err)
{
	return collection->store->backend->describe(collection, out, err);
}

int collection_describe_settings(struct collection *collection, struct collection_info *out,
				 struct error *err)
{
	const struct backend *backend = collection->store->backend;

	return backend->describe_settings ? backend->describe_settings(collection, out, err)
					  : backend->describe(collection, out, err);
}

int collection_get_stats(struct collection *collection, struct collection_stats *out,
			 struct error *err)
{
	const struct backend *backend = collection->store->backend;

	*out = (struct collection_stats){.index_state = "ready",
					 .passages_embedded = collection->passages_embedded,
					 .store_bytes = STORE_BYTES_UNKNOWN};
	memcpy(out->uuid, collection->uuid, sizeof(out->uuid));

	int rc = collection_describe(collection, &out->info, err);
	return rc < 0 || !backend->collection_stats
		       ? rc
		       : backend->collection_stats(collection, out, err);
}

int records_read_log(struct collection *collection, uint64_t seq, size_t limit,
		     struct log_page *page, struct error *err)
{
	if (!store_can(collection->store, STORE_HAS_LOG))
		return unsupported("log", err);
	log_page_finish(page);
	page->rows = arena_allocate(&page->memory, limit * sizeof(*page->rows));
	if (!page->rows)
		return error_nomem(err);
	return collection->store->backend->read_log(collection, seq, limit, page, err);
}

void log_page_finish(struct log_page *page)
{
	arena_finish(&page->memory);
	*page = (struct log_page){0};
}

int snapshot_make(struct store *store, const char *name, const struct cancel *cancel,
		  struct error *err)
{
	if (!store_can(store, STORE_HAS_SNAPSHOTS))
		return unsupported("snapshots", err);

	int rc = store_check_writable(store, err);
	return rc < 0 ? rc : store->backend->snapshots->make(store, name, cancel, err);
}

int snapshot_remove(struct store *store, const char *name, struct error *err)
{
	if (!store_can(store, STORE_HAS_SNAPSHOTS))
		return unsupported("snapshots", err);

	int rc = store_check_writable(store, err);
	return rc < 0 ? rc : store->backend->snapshots->remove(store, name, err);
}

int snapshot_list(struct store *store, uint64_t after, item_visitor visit, void *context,
		  struct error *err)
{
	if (!store_can(store, STORE_HAS_SNAPSHOTS))
		return 0;
	return store->backend->snapshots->list(store, after, visit, context, err);
}

int snapshot_open(struct store *store, const char *name, struct store **out, struct error *err)
{
	if (!store_can(store, STORE_HAS_SNAPSHOTS))
		return error_set(err, ENOENT, "there is no such snapshot");
	return store->backend->snapshots->open(store, name, out, err);
}

int snapshot_creation_time(const struct store *snapshot, struct timespec *out, struct error *err)
{
	*out = snapshot->creation_time;
	return 0;
}

uint64_t snapshot_number(const struct store *snapshot)
{
	return snapshot->number;
}
