/*
 * Deletes leave pages part empty. A row that is given a new key, past all the others, is appended
 * to full pages, and the pages that it leaves are reused as they empty. So moving every row once
 * packs the tables in place, with no second copy, in commits as small as any other.
 */
#include "store/local/upkeep/vacuum.h"

#include "store/local/cache/index_file.h"
#include "store/local/cache/indexer.h"
#include "store/local/sql/packing.h"
#include "store/local/upkeep/purge.h"
#include "store/local/write/txn.h"

#define MOVES_PER_COMMIT 256
#define MOVED_BYTES_PER_COMMIT ((uint64_t)1 << 20)
#define COMMITS_PER_ERASURE 8 /* which bounds the -wal file */

/* The checksums depend on the key, so the record is written anew. A damaged one stays in place. */
static int move(struct txn *txn, const struct record_row *stored, struct error *err)
{
	CLEANUP(local_collection_release_pointer) struct local_collection *collection = NULL;
	CLEANUP(draft_finish) struct draft draft = {0};
	struct record_row moved = *stored;
	struct txn_collection *pending;
	int rc = record_load_draft(&draft, txn->db, stored, err);

	if (rc < 0)
		return rc == -EIO && db_is_in_transaction(txn->db) ? 0 : rc;
	rc = local_collection_open(txn->store, stored->collection, &collection, err);
	if (rc >= 0)
		rc = txn_join(txn, collection, &pending, err);
	if (rc < 0)
		return rc;

	struct record_change *change = txn_add_change(txn, collection);
	if (!change)
		return error_nomem(err);
	change->ino = stored->attrs.ino;
	change->old_version = change->version = stored->version;
	change->key = moved.key = txn->store->next_key;
	txn->store->next_key += stored->vector_count ? record_row_vector_keys(stored) : 1;
	rc = record_delete(txn->db, stored->key, err);
	if (rc >= 0)
		rc = record_delete_vectors(txn->db, stored, err);
	if (rc >= 0)
		rc = record_insert(txn->db, &moved, &draft.record, err);
	if (rc < 0)
		return rc;
	return vectors_insert(txn->db, moved.key, &draft.record, draft.digests, err);
}

/* Moves records whose keys are above *after and below `limit`. Returns 1 if there may be more. */
static int move_some(struct local_store *store, int64_t *after, int64_t limit, size_t most,
		     struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	int64_t last = *after;
	uint64_t bytes = 0;
	bool more = true;
	int rc = txn_begin(&txn, store, TXN_SHRINK, err);

	for (; rc >= 0 && more && most && bytes < MOVED_BYTES_PER_COMMIT; most--) {
		struct record_row stored;

		rc = record_after_key(txn.db, last, &stored, NULL, err);
		more = rc > 0 && stored.key < limit;
		if (more) {
			last = stored.key;
			bytes += stored.attrs.size;
			rc = move(&txn, &stored, err);
		}
	}
	if (rc >= 0)
		rc = txn_commit(&txn, err);
	if (rc < 0)
		return rc;
	*after = last;
	return more;
}

static int pack_records(struct local_store *store, const struct cancel *cancel, struct error *err)
{
	size_t most = MOVES_PER_COMMIT;
	int64_t after = 0;
	int rc = 1;

	engine_lock_writer(store->engine);
	int64_t limit = store->next_key;
	engine_unlock_writer(store->engine);

	for (int commits = 1; rc > 0; commits++) {
		rc = cancel_check(cancel, err);
		if (rc == 0 && commits % COMMITS_PER_ERASURE == 0)
			rc = engine_erase(store->engine, err);
		if (rc < 0)
			return rc;
		/* On a full disk, smaller steps may fit. */
		rc = move_some(store, &after, limit, most, err);
		while (rc == -ENOSPC && most >= 4) {
			most /= 4;
			rc = move_some(store, &after, limit, most, err);
		}
	}
	return rc;
}

/* Runs one of the calls of packing.h in a transaction of its own. */
static int commit_packing(struct local_store *store,
			  int (*pack)(struct db *, unsigned, struct error *), unsigned argument,
			  struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	int rc = txn_begin(&txn, store, TXN_SHRINK, err);

	if (rc >= 0)
		rc = pack(txn.db, argument, err);
	if (rc < 0)
		return rc;
	return txn_commit(&txn, err);
}

/* Each is one long commit, so nothing may be waiting to be erased when it starts. */
static int pack_indexes(struct local_store *store, const struct cancel *cancel, struct error *err)
{
	int rc = 0;

	for (unsigned group = 0; rc == 0 && group < PACKING_INDEX_GROUPS; group++) {
		rc = cancel_check(cancel, err);
		if (rc == 0)
			rc = engine_erase(store->engine, err);
		if (rc == 0)
			rc = commit_packing(store, packing_rebuild_indexes, group, err);
		/* With no room to pack an index, the rest is still worth having. */
		if (rc == -ENOSPC)
			rc = 0;
	}
	return rc;
}

int vacuum_step(struct local_store *store, struct error *err)
{
	int64_t total;
	int64_t unused;
	int rc = engine_space(store->engine, &total, &unused, err);

	if (rc < 0 || unused == 0)
		return rc;
	rc = commit_packing(store, packing_cut_pages, 128, err);
	if (rc == -ENOSPC)
		rc = commit_packing(store, packing_cut_pages, 16, err);
	return rc < 0 ? rc : 1;
}

static int cut_free_pages(struct local_store *store, const struct cancel *cancel, struct error *err)
{
	int rc;

	for (int steps = 1; (rc = vacuum_step(store, err)) > 0; steps++) {
		rc = cancel_check(cancel, err);
		if (rc == 0 && steps % COMMITS_PER_ERASURE == 0)
			rc = engine_erase(store->engine, err);
		if (rc < 0)
			break;
	}
	return rc < 0 ? rc : engine_erase(store->engine, err);
}

/* An index file shrinks once the links of the deleted vectors are repaired and it is saved. */
static int save_indexes(struct local_store *store, const struct cancel *cancel, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	int rc = collection_set_add(&set, store, NULL, err);

	for (size_t i = 0; rc == 0 && i < set.count; i++) {
		if (set.items[i]->last_changed == 0)
			continue;
		rc = indexer_drain(set.items[i], cancel, err);
		if (rc == 0)
			rc = index_file_save(set.items[i], err);
		if (rc == -ENOENT || rc == -ENOSPC)
			rc = 0;
	}
	return rc;
}

int vacuum(struct local_store *store, const struct cancel *cancel, struct error *err)
{
	lock_acquire(&store->vacuuming);
	int rc = local_sync(store, err);
	if (rc == 0)
		engine_fit_reserve(store->engine);
	/* Cutting first makes room on a disk that is full. */
	if (rc == 0)
		rc = cut_free_pages(store, cancel, err);
	if (rc == 0)
		rc = pack_records(store, cancel, err);
	if (rc == 0)
		rc = pack_indexes(store, cancel, err);
	if (rc == 0)
		rc = cut_free_pages(store, cancel, err);
	if (rc == 0)
		rc = save_indexes(store, cancel, err);
	lock_release(&store->vacuuming);
	return rc;
}
