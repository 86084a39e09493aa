/* The life of a collection in memory. Each reference but the store's own also holds the store. */
#include "store/local/cache/cache.h"
#include "store/local/sql/entries.h"
#include "store/local/state/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

int collection_create(struct store *store, uint64_t ino, const char *uuid, struct collection **out,
		      struct error *err)
{
	struct collection *collection = malloc(sizeof(*collection));

	if (!collection)
		return error_nomem(err);
	*collection = (struct collection){
		.store = store,
		.ino = ino,
		.references = 1,
		/* A stream of queries must not keep a write out. */
		.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.counts = {.log_first = 1},
		.loading = PTHREAD_MUTEX_INITIALIZER,
		.saving = PTHREAD_MUTEX_INITIALIZER,
	};
	snprintf(collection->uuid, UUID_SIZE, "%s", uuid);
	settings_init(&collection->settings);
	*out = collection;
	return 0;
}

static void drop_reference(struct collection *collection)
{
	if (--collection->references > 0)
		return;
	cache_release(collection->cache);
	settings_finish(&collection->settings);
	free(collection);
}

int collection_register(struct collection *collection, struct error *err)
{
	struct store *store = collection->store;

	pthread_mutex_lock(&store->lock);
	HASH_ADD(hh, store->collections, ino, sizeof(collection->ino), collection);
	bool added = collection->hh.tbl;
	pthread_mutex_unlock(&store->lock);
	if (added)
		return 0;
	drop_reference(collection);
	return error_nomem(err);
}

void collection_unregister(struct collection *collection)
{
	struct store *store = collection->store;

	collection->gone = true;
	pthread_mutex_lock(&store->lock);
	HASH_DELETE(hh, store->collections, collection);
	pthread_mutex_unlock(&store->lock);
	drop_reference(collection);
}

int collection_open(struct store *store, uint64_t ino, struct collection **out, struct error *err)
{
	struct collection *collection;

	pthread_mutex_lock(&store->lock);
	HASH_FIND(hh, store->collections, &ino, sizeof(ino), collection);
	if (collection)
		*out = collection_retain(collection);
	pthread_mutex_unlock(&store->lock);
	return collection ? 0 : error_set(err, ENOENT, "the collection was removed");
}

struct collection *collection_retain(struct collection *collection)
{
	collection->references++;
	collection->store->references++;
	return collection;
}

void collection_release(struct collection *collection)
{
	if (!collection)
		return;

	struct store *store = collection->store;
	drop_reference(collection);
	snapshot_release(store);
}

void collection_release_pointer(struct collection **collection)
{
	collection_release(*collection);
}

int collection_check_present(const struct collection *collection, struct error *err)
{
	if (collection->gone || collection->store->gone)
		return error_set(err, ENOENT, "the collection was removed");
	return 0;
}

int collection_read(struct collection *collection, struct reader *reader, struct error *err)
{
	int rc = collection_check_present(collection, err);

	return rc < 0 ? rc : reader_begin(reader, collection->store->engine, err);
}

struct collection_counts collection_get_counts(struct collection *collection)
{
	pthread_rwlock_rdlock(&collection->lock);
	struct collection_counts counts = collection->counts;
	pthread_rwlock_unlock(&collection->lock);
	return counts;
}

int collection_check_scan(struct collection *collection, uint64_t position, uint64_t records_seen,
			  struct error *err)
{
	struct collection_counts counts = collection_get_counts(collection);

	if (counts.log_last != position || counts.records == records_seen)
		return 0;
	return error_set(
		err, EIO,
		"%llu of %llu records were found, so the database is damaged; unmount and run vecfs check",
		(unsigned long long)records_seen, (unsigned long long)counts.records);
}

int collection_save_purged(struct db *db, const struct collection *collection, uint64_t purged,
			   struct error *err)
{
	struct collection_row row = {.ino = collection->ino, .purged = purged};

	memcpy(row.uuid, collection->uuid, sizeof(row.uuid));
	return collection_row_put(db, &row, err);
}

void counts_limit_log(struct collection_counts *counts, const struct settings *settings)
{
	uint64_t keep = (uint64_t)settings->keep_entries;

	if (counts->log_last + 1 - counts->log_first > keep)
		counts->log_first = counts->log_last + 1 - keep;
}

int collection_set_add(struct collection_set *set, struct store *store, struct collection *only,
		       struct error *err)
{
	pthread_mutex_lock(&store->lock);
	size_t room = set->count + HASH_COUNT(store->collections) + 1;
	struct collection **items = reallocarray(set->items, room, sizeof(struct collection *));
	if (items) {
		set->items = items;
		for (struct collection *next = only ? only : store->collections; next;
		     next = only ? NULL : next->hh.next)
			items[set->count++] = collection_retain(next);
	}
	pthread_mutex_unlock(&store->lock);
	return items ? 0 : error_nomem(err);
}

int collection_set_add_family(struct collection_set *set, struct store *live, struct error *err)
{
	int rc = collection_set_add(set, live, NULL, err);

	pthread_mutex_lock(&live->snapshots_lock);
	for (struct store *next = live->snapshots; rc == 0 && next; next = next->next_snapshot)
		rc = collection_set_add(set, next, NULL, err);
	pthread_mutex_unlock(&live->snapshots_lock);
	return rc;
}

void collection_set_finish(struct collection_set *set)
{
	while (set->count)
		collection_release(set->items[--set->count]);
	free(set->items);
	set->items = NULL;
}

static int load_settings(struct db *db, struct collection *collection, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	struct address address = {collection->ino, AREA_HOME, span_of(SETTINGS_NAME)};
	struct entry entry;
	int rc = entry_find(db, address, &entry, err);

	if (rc > 0 && entry_read(db, entry.attrs.ino, &json, NULL, err) == 0 &&
	    settings_apply(&collection->settings, buffer_span(&json), err) == 0)
		return 0;
	if (rc != 0 && err->code == ENOMEM)
		return -ENOMEM;
	return error_set(err, EIO, "the settings of collection %s are damaged; run vecfs check",
			 collection->uuid);
}

static int load_counts(struct db *db, struct collection *collection, uint64_t purged,
		       struct error *err)
{
	struct store *store = collection->store;
	struct collection_counts *counts = &collection->counts;
	int64_t last;
	int64_t counted_by_id;
	SQL(sql, db,
	    "SELECT count(*), sum(vectors), sum(size), max(ino) FROM records"
	    " WHERE collection = ?",
	    INT(collection->ino));
	int rc = sql_step(&sql, err);

	if (rc < 0 ||
	    (rc = sql_number(db, &last, err, "SELECT max(seq) FROM log WHERE collection = ?",
			     INT(collection->ino))) < 0)
		return rc;
	/* Either index may have lost records. A scan of the one that has then comes up short. */
	rc = sql_number(db, &counted_by_id, err,
			"SELECT count(*) FROM records WHERE collection = ? AND id >= x''",
			INT(collection->ino));
	if (rc < 0)
		return rc;
	*counts = (struct collection_counts){
		.records = (uint64_t)MAX(sql_int(&sql, 0), counted_by_id),
		.vectors = (uint64_t)sql_int(&sql, 1),
		.bytes = (uint64_t)sql_int(&sql, 2),
		.log_last = (uint64_t)last > purged ? (uint64_t)last : purged,
		.log_first = purged + 1,
		.log_purged = purged,
	};
	counts_limit_log(counts, &collection->settings);
	collection->log_position = counts->log_last;
	if ((uint64_t)sql_int(&sql, 3) >= store->next_ino)
		store->next_ino = (uint64_t)sql_int(&sql, 3) + 1;
	return 0;
}

static int load_one(struct store *store, struct db *db, const struct collection_row *row,
		    struct error *err)
{
	struct collection *collection;

	if (row->is_damaged)
		return error_set(err, EIO, "a collection's row is damaged; run vecfs check");

	int rc = collection_create(store, row->ino, row->uuid, &collection, err);
	if (rc < 0 || (rc = collection_register(collection, err)) < 0 ||
	    (rc = load_settings(db, collection, err)) < 0)
		return rc;
	return load_counts(db, collection, row->purged, err);
}

/* A name that dropped out of an index would be missing from every backup, with no error. */
static int check_catalogue(struct db *db, struct error *err)
{
	int64_t sound;
	int rc = sql_number(db, &sound, err,
			    "SELECT (SELECT count(*) FROM entries WHERE kind = 3)"
			    " = (SELECT count(*) FROM collections WHERE ino > 0)");

	if (rc < 0)
		return rc;

	SQL(sql, db, "PRAGMA main.integrity_check(entries)");
	rc = sql_step(&sql, err);
	if (rc < 0 || (sound && rc > 0 && span_equal(sql_span(&sql, 0), span_of("ok"))))
		return rc;
	return error_set(err, EIO, "the table of directories is damaged; run vecfs check");
}

int collections_load(struct store *store, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	int64_t ino;
	int rc = reader_begin(&reader, store->engine, err);

	if (rc < 0 ||
	    (rc = sql_number(reader.db, &ino, err, "SELECT max(ino) FROM entries WHERE ino < ?",
			     INT(INO_DERIVED))) < 0 ||
	    (rc = sql_number(reader.db, &store->next_key, err,
			     "SELECT 1 + max((SELECT ifnull(max(key), 0) FROM records),"
			     " (SELECT ifnull(max(key), 0) FROM vectors))")) < 0)
		return rc;
	store->next_ino = (uint64_t)ino + 1;

	struct collection_row row = {0};
	rc = check_catalogue(reader.db, err);
	while (rc >= 0 && (rc = collection_row_next(reader.db, row.ino, &row, err)) > 0)
		rc = load_one(store, reader.db, &row, err);
	return rc;
}
