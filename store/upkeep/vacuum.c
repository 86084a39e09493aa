/*
 * Deletes leave pages part empty. A row that is given a new key, past all the others, is appended
 * to full pages, and the pages that it leaves are reused as they empty. So moving every row once
 * packs the tables in place, with no second copy, in commits as small as any other.
 */
#include "store/upkeep/vacuum.h"

#include "store/core/txn.h"
#include "store/search/index_file.h"
#include "store/search/indexer.h"
#include "store/upkeep/purge.h"

#define MOVES_PER_COMMIT 256
#define MOVED_BYTES_PER_COMMIT ((uint64_t)1 << 20)
#define COMMITS_PER_ERASURE 8 /* which bounds the -wal file */

static int move(struct txn *txn, uint64_t collection_ino, const struct stored *stored,
		struct error *err)
{
	CLEANUP(collection_release_pointer) struct collection *collection = NULL;
	int64_t key = txn->store->next_key;
	int64_t keys = stored->vector_count ? stored_vector_keys(stored) : 1;
	struct touch *touch;
	int rc = collection_open(txn->store, collection_ino, &collection, err);

	if (rc < 0 || (rc = txn_touch(txn, collection, &touch, err)) < 0)
		return rc;

	struct edit *edit = txn_add_edit(txn, collection);
	if (!edit)
		return error_nomem(err);
	edit->ino = stored->attrs.ino;
	edit->old_version = edit->version = stored->version;
	edit->key = key;
	txn->store->next_key += keys;
	rc = sql_run(txn->db, err, "UPDATE vectors SET key = key + ? WHERE key >= ? AND key < ?",
		     INT(key - stored->key), INT(stored->key), INT(stored->key + keys));
	if (rc < 0)
		return rc;
	return sql_run(txn->db, err, "UPDATE records SET key = ? WHERE key = ?", INT(key),
		       INT(stored->key));
}

/* Returns 1 with the record that has the lowest key, if that is below `limit`. */
static int find_first(struct db *db, int64_t limit, uint64_t *collection, struct stored *stored,
		      struct error *err)
{
	SQL(sql, db,
	    "SELECT " STORED_COLUMNS ", collection FROM records WHERE key < ? ORDER BY key",
	    INT(limit));
	int rc = sql_step(&sql, err);

	if (rc > 0) {
		*stored = stored_from_row(&sql);
		*collection = (uint64_t)sql_int(&sql, STORED_ID + 1);
	}
	return rc;
}

/* Returns 1 if there may be more below `limit`. */
static int move_some(struct store *store, int64_t limit, size_t most, struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	uint64_t bytes = 0;
	int more = 1;
	int rc = txn_begin(&txn, store, TXN_SHRINK, err);

	for (; rc == 0 && more > 0 && most && bytes < MOVED_BYTES_PER_COMMIT; most--) {
		struct stored stored;
		uint64_t collection;

		if ((more = find_first(txn.db, limit, &collection, &stored, err)) > 0) {
			bytes += stored.attrs.size;
			rc = move(&txn, collection, &stored, err);
		}
	}
	if (rc < 0 || more < 0)
		return rc < 0 ? rc : more;
	rc = txn_commit(&txn, err);
	return rc < 0 ? rc : more;
}

static int pack_records(struct store *store, const struct cancel *cancel, struct error *err)
{
	size_t most = MOVES_PER_COMMIT;
	int rc = 1;

	engine_lock(store->engine);
	int64_t limit = store->next_key;
	engine_unlock(store->engine);

	for (int commits = 1; rc > 0; commits++) {
		if ((rc = cancel_check(cancel, err)) < 0 ||
		    (commits % COMMITS_PER_ERASURE == 0 &&
		     (rc = engine_erase(store->engine, err)) < 0))
			return rc;
		/* On a full disk, smaller steps may fit. */
		while ((rc = move_some(store, limit, most, err)) == -ENOSPC && (most /= 4))
			;
	}
	return rc;
}

static int run_script(struct store *store, const char *script, struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	int rc = txn_begin(&txn, store, TXN_SHRINK, err);

	if (rc < 0 || (rc = db_script(txn.db, script, err)) < 0)
		return rc;
	return txn_commit(&txn, err);
}

/* Each is one long commit, so nothing may be waiting to be erased when it starts. */
static int pack_indexes(struct store *store, const struct cancel *cancel, struct error *err)
{
	static const char *const scripts[] = {
		"REINDEX records_by_id",
		"REINDEX records_by_ino",
		"REINDEX records_by_short_name; REINDEX entries",
		"REINDEX vectors_by_digest",
	};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < COUNT_OF(scripts); i++) {
		if ((rc = cancel_check(cancel, err)) == 0 &&
		    (rc = engine_erase(store->engine, err)) == 0)
			rc = run_script(store, scripts[i], err);
		/* With no room to pack an index, the rest is still worth having. */
		if (rc == -ENOSPC)
			rc = 0;
	}
	return rc;
}

int vacuum_step(struct store *store, struct error *err)
{
	int64_t total;
	int64_t unused;
	int rc = engine_space(store->engine, &total, &unused, err);

	if (rc < 0 || unused == 0)
		return rc;
	rc = run_script(store, "PRAGMA incremental_vacuum(128)", err);
	if (rc == -ENOSPC)
		rc = run_script(store, "PRAGMA incremental_vacuum(16)", err);
	return rc < 0 ? rc : 1;
}

static int cut_free_pages(struct store *store, const struct cancel *cancel, struct error *err)
{
	int rc;

	for (int steps = 1; (rc = vacuum_step(store, err)) > 0; steps++)
		if ((rc = cancel_check(cancel, err)) < 0 ||
		    (steps % COMMITS_PER_ERASURE == 0 &&
		     (rc = engine_erase(store->engine, err)) < 0))
			break;
	return rc < 0 ? rc : engine_erase(store->engine, err);
}

/* An index file shrinks once the links of the deleted vectors are repaired and it is saved. */
static int save_indexes(struct store *store, const struct cancel *cancel, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	int rc = collection_set_add(&set, store, NULL, err);

	for (size_t i = 0; rc == 0 && i < set.count; i++) {
		if (set.items[i]->last_changed == 0)
			continue;
		if ((rc = indexer_drain(set.items[i], cancel, err)) == 0)
			rc = index_file_save(set.items[i], err);
		if (rc == -ENOENT || rc == -ENOSPC)
			rc = 0;
	}
	return rc;
}

int vacuum(struct store *store, const struct cancel *cancel, struct error *err)
{
	pthread_mutex_lock(&store->vacuuming);
	int rc = store_settle(store, err);
	if (rc == 0)
		engine_fit_reserve(store->engine);
	/* Cutting first makes room on a disk that is full. */
	if (rc == 0 && (rc = cut_free_pages(store, cancel, err)) == 0 &&
	    (rc = pack_records(store, cancel, err)) == 0 &&
	    (rc = pack_indexes(store, cancel, err)) == 0 &&
	    (rc = cut_free_pages(store, cancel, err)) == 0)
		rc = save_indexes(store, cancel, err);
	pthread_mutex_unlock(&store->vacuuming);
	return rc;
}
