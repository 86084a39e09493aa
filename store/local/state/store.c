/* Opening a store's database, and loading its collections into memory. */
#include "store/local/sql/consistency.h"
#include "store/local/sql/entries.h"
#include "store/local/sql/log.h"
#include "store/local/sql/totals.h"
#include "store/local/state/folder_lock.h"
#include "store/local/state/state.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static int load_settings(struct db *db, struct local_collection *collection, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	struct address address = {collection->base.ino, AREA_HOME, .name = span_of(SETTINGS_NAME)};
	struct entry entry;
	int rc = entry_find(db, address, &entry, err);

	if (rc > 0 && entry_read(db, entry.attrs.ino, &json, NULL, err) == 0 &&
	    settings_apply(&collection->settings, buffer_span(&json), err) == 0)
		return 0;
	if (rc != 0 && err->code == ENOMEM)
		return -ENOMEM;
	return error_set(err, EIO, "the settings of collection %s are damaged; run vecfs check",
			 collection->base.uuid);
}

static int load_collection(struct local_store *store, struct db *db,
			   const struct collection_row *row, struct error *err)
{
	struct local_collection *collection;
	struct collection_totals totals;

	if (row->is_damaged)
		return error_set(err, EIO, "a collection's row is damaged; run vecfs check");

	int rc = collection_create(store, row->ino, row->uuid, &collection, err);
	if (rc == 0)
		rc = collection_register(collection, err);
	if (rc == 0)
		rc = load_settings(db, collection, err);
	if (rc == 0)
		rc = totals_of_collection(db, row->ino, &totals, err);
	if (rc != 0)
		return rc;
	rc = log_end_is_sound(db, row->ino, err);
	if (rc < 0)
		return rc;
	collection->log_end_is_damaged = rc == 0;
	collection->lacks_ids = totals.lacks_ids;
	collection->counts = (struct collection_counts){
		.records = totals.records,
		.vectors = totals.vectors,
		.bytes = totals.bytes,
		.log_last = MAX(totals.last_log_seq, row->purged),
		.log_first = row->purged + 1,
		.log_purged = row->purged,
		.log_last_delete = totals.last_log_seq,
	};
	counts_limit_log(&collection->counts, &collection->settings);
	collection->base.log_last = collection->counts.log_last;
	if (totals.last_ino >= store->base.next_ino)
		store->base.next_ino = totals.last_ino + 1;
	return 0;
}

/* Registers every collection in the tables, and sets the store's counters from them. */
static int load_collections(struct local_store *store, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	struct collection_row row = {0};
	uint64_t last_ino;
	int64_t last_key;
	int rc = reader_begin(&reader, store->engine, err);

	if (rc == 0)
		rc = totals_last_ino_and_key(reader.db, &last_ino, &last_key, err);
	if (rc != 0)
		return rc;
	store->base.next_ino = last_ino + 1;
	store->next_key = last_key + 1;
	rc = consistency_check_catalogue(reader.db, err);
	while (rc == 0) {
		rc = collection_row_next(reader.db, row.ino, &row, err);
		if (rc <= 0)
			break;
		rc = load_collection(store, reader.db, &row, err);
	}
	return rc;
}

int local_store_create(const struct backend *backend, const char *dir,
		       const struct store_options *options, struct local_store *live,
		       struct local_store **out, struct error *err)
{
	struct local_store *store = malloc(sizeof(*store));
	struct error ignored;

	if (!store)
		return error_nomem(err);
	*store = (struct local_store){
		.live = live ? live : store,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.snapshot_making = PTHREAD_MUTEX_INITIALIZER,
		.vacuuming = PTHREAD_MUTEX_INITIALIZER,
		.snapshots_lock = PTHREAD_MUTEX_INITIALIZER,
	};

	int rc = store_init(&store->base, backend, dir, options, live ? &live->base : NULL, err);
	if (!options->memory)
		store->base.options.memory =
			(size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)getpagesize();
	if (rc == 0)
		rc = engine_open(dir, options->read_only, &store->engine, err);
	if (rc == 0)
		rc = load_collections(store, err);
	if (rc < 0) {
		local_store_destroy(store, &ignored);
		return rc;
	}
	*out = store;
	return 0;
}

int local_store_destroy(struct local_store *store, struct error *err)
{
	while (store->collections)
		collection_unregister(store->collections);

	int rc = engine_close(store->engine, err);
	folder_lock_release(store->folder_lock);
	store_finish(&store->base);
	free(store);
	return rc;
}
