#include "store/local/upkeep/purge.h"

#include "store/local/write/txn.h"

#define ENTRIES_PER_COMMIT 8192

/* Entries at or before this time, in milliseconds, are too old. */
static int64_t age_limit(const struct settings *settings)
{
	int64_t now = time_to_nanoseconds(time_now()) / 1000000;

	return settings->keep_seconds > now / 1000 ? -1 : now - settings->keep_seconds * 1000;
}

static bool needs_trim(struct local_collection *collection)
{
	const struct collection_counts *counts = &collection->counts;

	lock_acquire_read(&collection->lock);
	bool needed = counts->log_purged + 1 < counts->log_first ||
		      (counts->log_first <= counts->log_last &&
		       counts->log_oldest_time <= age_limit(&collection->settings));
	lock_release_rwlock(&collection->lock);
	return needed;
}

/* Moves log_first past the entries that are too old. */
static int expire(struct txn *txn, struct txn_collection *pending, struct error *err)
{
	uint64_t seq = pending->counts.log_first;
	int64_t time = age_limit(pending->settings);
	int rc = log_find_newer(txn->db, pending->collection->base.ino, &seq, &time, err);

	if (rc < 0)
		return rc;
	/* A damaged entry's age is unknown. It stays, so that readers of the log learn of it. */
	if (rc == 0)
		time = seq <= pending->counts.log_last ? time_to_nanoseconds(time_now()) / 1000000
						       : 0;
	pending->counts.log_first = seq;
	pending->counts.log_oldest_time = time;
	return 0;
}

/* Hides the entries up to `through` as well, and deletes up to `most`. 1 if more are to go. */
static int trim_some(struct local_collection *collection, uint64_t through, uint64_t most,
		     struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	struct txn_collection *pending;
	int rc = txn_begin_in(&txn, collection, TXN_SHRINK, &pending, err);

	if (rc < 0)
		return rc;

	struct collection_counts *counts = &pending->counts;
	if (counts->log_first <= through)
		counts->log_first = through + 1;
	rc = expire(&txn, pending, err);
	if (rc < 0)
		return rc;

	/* An id leaves the store only with the entry that tells of its deletion. */
	txn.erases_nothing = counts->log_purged >= counts->log_last_delete;

	bool more = counts->log_first - 1 - counts->log_purged > most;
	counts->log_purged = more ? counts->log_purged + most : counts->log_first - 1;
	rc = log_delete_through(txn.db, collection->base.ino, (int64_t)counts->log_purged, err);
	if (rc >= 0)
		rc = collection_save_purged(txn.db, collection, counts->log_purged, err);
	if (rc >= 0)
		rc = txn_commit(&txn, err);
	if (rc < 0)
		return rc;
	return more;
}

static int trim(struct local_collection *collection, uint64_t through, bool may_put_off,
		struct error *err)
{
	uint64_t most = ENTRIES_PER_COMMIT;

	for (;;) {
		if (may_put_off && collection->is_in_long_save)
			return 0;

		int rc = trim_some(collection, through, most, err);

		/* On a full disk, smaller steps may fit. */
		if (rc == -ENOSPC && most >= 4)
			most /= 4;
		else if (rc <= 0)
			return rc;
	}
}

int log_purge(struct local_collection *collection, struct error *err)
{
	return trim(collection, collection->base.log_last, false, err);
}

static int trim_all(struct local_store *store, bool may_put_off, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	struct error failure;
	int rc = collection_set_add(&set, store, NULL, err);

	/* One collection's failure holds back no other. */
	for (size_t i = 0; i < set.count; i++) {
		if (needs_trim(set.items[i]) && trim(set.items[i], 0, may_put_off, &failure) < 0 &&
		    failure.code != ENOENT) {
			*err = failure;
			rc = error_result(err);
		}
	}
	return rc;
}

int logs_trim(struct local_store *store, struct error *err)
{
	return trim_all(store, false, err);
}

static int trim_and_erase(struct local_store *store, bool is_routine, struct error *err)
{
	struct error trimming;
	int trimmed = trim_all(store, is_routine, &trimming);
	int rc = (is_routine ? engine_checkpoint : engine_erase)(store->engine, err);

	if (rc < 0 || trimmed == 0)
		return rc;
	*err = trimming;
	return trimmed;
}

int local_sync(struct local_store *store, struct error *err)
{
	return trim_and_erase(store, false, err);
}

int local_sync_promptly(struct local_store *store, struct error *err)
{
	return trim_and_erase(store, true, err);
}
