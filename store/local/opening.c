/* Opening and closing a store. */
#include "index/embed/embed.h"
#include "store/files/past_vectors.h"
#include "store/local/cache/index_file.h"
#include "store/local/cache/indexer.h"
#include "store/local/recovery/migration.h"
#include "store/local/state/folder_lock.h"
#include "store/local/state/state.h"
#include "store/local/upkeep/janitor.h"
#include "store/local/upkeep/snapshot.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

int store_create(const char *dir, const struct store_options *options, struct store *live,
		 struct store **out, struct error *err)
{
	struct store *store = malloc(sizeof(*store));
	struct error ignored;

	if (!store)
		return error_nomem(err);
	*store = (struct store){
		.path = strdup(dir),
		.options = *options,
		.references = 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.live = live ? live : store,
		.snapshot_making = PTHREAD_MUTEX_INITIALIZER,
		.vacuuming = PTHREAD_MUTEX_INITIALIZER,
		.snapshots_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	watchers_init(&store->watchers);
	store->options.embedder = strdup(options->embedder ? options->embedder : EMBEDDER_DEFAULT);
	store->options.embedders = store->options.holder = NULL;
	if (!options->memory)
		store->options.memory = (size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)getpagesize();

	int rc = store->path && store->options.embedder ? 0 : error_nomem(err);
	if (rc < 0 || (rc = engine_open(dir, options->read_only, &store->engine, err)) < 0 ||
	    (rc = collections_load(store, err)) < 0) {
		store_destroy(store, &ignored);
		return rc;
	}
	*out = store;
	return 0;
}

int store_destroy(struct store *store, struct error *err)
{
	while (store->collections)
		collection_unregister(store->collections);

	int rc = engine_close(store->engine, err);
	past_vectors_destroy(store->past_vectors);
	embedders_destroy(store->embedders);
	folder_lock_release(store->folder_lock);
	free((char *)store->options.embedder);
	free(store->path);
	free(store);
	return rc;
}

static int start(struct store *store, struct error *err)
{
	if (!store->options.read_only) {
		int rc = past_vectors_create(&store->past_vectors, err);

		if (rc < 0 || (rc = index_files_sweep(store, false, err)) < 0 ||
		    (rc = index_files_remove_ahead(store, err)) < 0 ||
		    (rc = janitor_start(store, &store->janitor, err)) < 0)
			return rc;
		snapshots_sweep(store);
	}
	return indexer_start(store, &store->indexer, err);
}

int store_open(const char *dir, const struct store_options *options, struct store **out,
	       struct error *err)
{
	struct embedders *embedders = NULL;
	struct folder_lock *folder_lock = NULL;
	struct store *store;
	struct error ignored;
	int rc = simd_init(err);

	if (rc < 0 || (rc = embedders_create(options->embedders, &embedders, err)) < 0 ||
	    (rc = folder_lock_acquire(dir, !options->read_only, options, &folder_lock, err)) < 0 ||
	    (!options->read_only && (rc = migration_run(folder_lock, NULL, NULL, err)) < 0) ||
	    (rc = store_create(folder_lock_path(folder_lock), options, NULL, &store, err)) < 0) {
		embedders_destroy(embedders);
		folder_lock_release(folder_lock);
		return rc;
	}
	store->embedders = embedders;
	store->folder_lock = folder_lock;
	if ((rc = start(store, err)) < 0) {
		store_close(store, &ignored);
		return rc;
	}
	*out = store;
	return 0;
}

int store_close(struct store *store, struct error *err)
{
	if (!store)
		return 0;
	janitor_stop(store->janitor);
	indexer_stop(store->indexer);
	snapshots_close(store);
	return store_destroy(store, err);
}

int store_flush(struct store *store, struct error *err)
{
	return engine_flush(store->engine, err);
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

int store_check_writable(const struct store *store, struct error *err)
{
	if (!store->options.read_only)
		return 0;
	return error_set(err, EROFS, "%s cannot be changed",
			 store->live == store ? "a read-only mount" : "a snapshot");
}

void store_report(struct store *store, const struct collection *collection, const struct error *err)
{
	const struct store_options *options = &store->live->options;

	uint64_t ino = collection && store == store->live ? collection->ino : 0;

	if (!watchers_tell_failure(&store->live->watchers, ino, err) && options->failed)
		options->failed(options->context, err);
}

void store_watch(struct store *store, struct watcher *watcher)
{
	watchers_add(&store->watchers, watcher);
}

void store_unwatch(struct store *store, struct watcher *watcher)
{
	watchers_remove(&store->watchers, watcher);
}

bool store_can(const struct store *store, enum store_capability capability)
{
	return true;
}

double store_cache_seconds(const struct store *store)
{
	return INFINITY;
}
