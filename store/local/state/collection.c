/* A collection in memory: making, finding and referring to it. */
#include "store/local/state/state.h"

#include <stdio.h>
#include <stdlib.h>

int collection_create(struct local_store *store, uint64_t ino, const char *uuid,
		      struct local_collection **out, struct error *err)
{
	struct local_collection *collection = malloc(sizeof(*collection));

	if (!collection)
		return error_nomem(err);
	*collection = (struct local_collection){
		.base = {.store = &store->base, .ino = ino, .references = 1},
		.store = store,
		/* A stream of queries must not keep a write out. */
		.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.counts = {.log_first = 1},
		.loading = PTHREAD_MUTEX_INITIALIZER,
		.saving = PTHREAD_MUTEX_INITIALIZER,
		.turn = TICKET_LOCK_INITIALIZER,
	};
	snprintf(collection->base.uuid, UUID_SIZE, "%s", uuid);
	settings_init(&collection->settings);
	*out = collection;
	return 0;
}

int collection_register(struct local_collection *collection, struct error *err)
{
	struct local_store *store = collection->store;

	lock_acquire(&store->lock);
	HASH_ADD(hh, store->collections, base.ino, sizeof(collection->base.ino), collection);
	if (collection->hh.tbl)
		HASH_ADD(uuid_handle, store->collections_by_uuid, base.uuid, UUID_SIZE - 1,
			 collection);
	bool added = collection->uuid_handle.tbl;
	if (!added && collection->hh.tbl)
		HASH_DELETE(hh, store->collections, collection);
	lock_release(&store->lock);
	if (added)
		return 0;
	collection_drop_reference(&collection->base);
	return error_nomem(err);
}

void collection_unregister(struct local_collection *collection)
{
	struct local_store *store = collection->store;

	collection->gone = true;
	lock_acquire(&store->lock);
	HASH_DELETE(hh, store->collections, collection);
	HASH_DELETE(uuid_handle, store->collections_by_uuid, collection);
	lock_release(&store->lock);
	collection_drop_reference(&collection->base);
}

int local_collection_open(struct local_store *store, uint64_t ino, struct local_collection **out,
			  struct error *err)
{
	struct local_collection *collection;

	lock_acquire(&store->lock);
	HASH_FIND(hh, store->collections, &ino, sizeof(ino), collection);
	if (collection)
		*out = local_collection_retain(collection);
	lock_release(&store->lock);
	return collection ? 0 : error_set(err, ENOENT, "the collection was removed");
}

int local_open_by_uuid(struct store *store, const char *uuid, struct collection **out,
		       struct error *err)
{
	struct local_store *local = local_store_of(store);
	struct local_collection *collection;

	lock_acquire(&local->lock);
	HASH_FIND(uuid_handle, local->collections_by_uuid, uuid, strlen(uuid), collection);
	if (collection)
		*out = collection_retain(&collection->base);
	lock_release(&local->lock);
	return collection ? 0 : error_set(err, ENOENT, "there is no such collection");
}

struct local_collection *local_collection_retain(struct local_collection *collection)
{
	return local_collection_of(collection_retain(&collection->base));
}

void local_collection_release(struct local_collection *collection)
{
	if (collection)
		collection_release(&collection->base);
}

void local_collection_release_pointer(struct local_collection **collection)
{
	local_collection_release(*collection);
}

int collection_check_present(const struct local_collection *collection, struct error *err)
{
	if (collection->gone || collection->store->gone)
		return error_set(err, ENOENT, "the collection was removed");
	return 0;
}

int collection_read(struct local_collection *collection, struct reader *reader, struct error *err)
{
	int rc = collection_check_present(collection, err);

	return rc < 0 ? rc : reader_begin(reader, collection->store->engine, err);
}

int collection_find_record(const struct local_collection *collection, struct db *db, struct span id,
			   struct record_row *out, struct error *err)
{
	int rc = record_find(db, collection->base.ino, id, out, err);

	if (rc != 0)
		return rc;
	return collection->lacks_ids ? db_damaged(err)
				     : record_confirm_absent(db, collection->base.ino, id, err);
}

struct collection_counts collection_get_counts(struct local_collection *collection)
{
	lock_acquire_read(&collection->lock);
	struct collection_counts counts = collection->counts;
	lock_release_rwlock(&collection->lock);
	return counts;
}

int collection_save_purged(struct db *db, const struct local_collection *collection,
			   uint64_t purged, struct error *err)
{
	struct collection_row row = {.ino = collection->base.ino, .purged = purged};

	memcpy(row.uuid, collection->base.uuid, sizeof(row.uuid));
	return collection_row_put(db, &row, err);
}

void counts_limit_log(struct collection_counts *counts, const struct settings *settings)
{
	uint64_t keep = (uint64_t)settings->keep_entries;

	if (counts->log_last + 1 - counts->log_first > keep)
		counts->log_first = counts->log_last + 1 - keep;
}

int collection_set_add(struct collection_set *set, struct local_store *store,
		       struct local_collection *only, struct error *err)
{
	lock_acquire(&store->lock);
	size_t room = set->count + HASH_COUNT(store->collections) + 1;
	struct local_collection **items =
		reallocarray(set->items, room, sizeof(struct local_collection *));
	if (items) {
		set->items = items;
		for (struct local_collection *next = only ? only : store->collections; next;
		     next = only ? NULL : next->hh.next)
			items[set->count++] = local_collection_retain(next);
	}
	lock_release(&store->lock);
	return items ? 0 : error_nomem(err);
}

int collection_set_add_with_snapshots(struct collection_set *set, struct local_store *live,
				      struct error *err)
{
	int rc = collection_set_add(set, live, NULL, err);

	lock_acquire(&live->snapshots_lock);
	for (struct local_store *next = live->snapshots; rc == 0 && next;
	     next = next->next_snapshot)
		rc = collection_set_add(set, next, NULL, err);
	lock_release(&live->snapshots_lock);
	return rc;
}

void collection_set_finish(struct collection_set *set)
{
	while (set->count)
		local_collection_release(set->items[--set->count]);
	free(set->items);
	set->items = NULL;
}
