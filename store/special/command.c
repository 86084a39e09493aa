/* The commands of `ctl`. */
#include "store/files/places.h"
#include "store/files/sticky.h"
#include "store/format/request.h"
#include "store/local/cache/index_file.h"
#include "store/local/cache/indexer.h"
#include "store/local/search/selection.h"
#include "store/local/upkeep/purge.h"
#include "store/local/upkeep/vacuum.h"
#include "store/local/write/record_changes.h"
#include "store/special.h"

#define DELETES_PER_COMMIT 512
#define DELETE_BYTES_PER_COMMIT ((uint64_t)8 << 20)

/* In a list of them, each is followed by its id. */
struct match {
	uint64_t version;
	size_t id_size;
};

static int reindex(struct collection *collection, const struct cancel *cancel, struct error *err)
{
	pthread_mutex_lock(&collection->loading);
	pthread_mutex_lock(&collection->saving);
	index_file_remove(collection);
	pthread_rwlock_wrlock(&collection->lock);
	cache_drop(collection);
	pthread_rwlock_unlock(&collection->lock);
	pthread_mutex_unlock(&collection->saving);
	pthread_mutex_unlock(&collection->loading);

	int rc = indexer_drain(collection, cancel, err);
	return rc < 0 ? rc : index_file_save(collection, err);
}

/* Appends a struct match for each record that the filter matches. */
static int find_matches(struct collection *collection, const struct filter *filter,
			const struct cancel *cancel, struct buffer *matches, struct error *err)
{
	CLEANUP(view_finish) struct view view = {0};
	CLEANUP(selection_finish) struct selection selection = {0};
	int rc = view_open(&view, collection, true, cancel, err);

	if (rc < 0 || (rc = selection_make(&selection, &view, filter, cancel, err)) < 0)
		return rc;
	for (uint32_t row = 0; (row = bitmap_next(selection.bits, selection.words, row)) != NO_ROW;
	     row++) {
		struct span id = row_id(&view.cache->rows, row);
		struct match match = {view.cache->rows.items[row].version, id.size};

		buffer_add(matches, &match, sizeof(match));
		buffer_add_span(matches, id);
	}
	return buffer_check(matches, err);
}

/* Takes the first of a list of matches. Returns 1 if its record has not been rewritten since. */
static int take_match(struct db *db, const struct collection *collection, struct span *matches,
		      struct record_row *stored, struct error *err)
{
	struct match match;

	memcpy(&match, matches->data, sizeof(match));
	struct span id = {matches->data + sizeof(match), match.id_size};
	*matches = (struct span){id.data + id.size, matches->size - sizeof(match) - id.size};

	int rc = record_find(db, collection->ino, id, stored, err);
	return rc <= 0 ? rc : stored->version == match.version;
}

/* So that a command which the sticky bit refuses deletes nothing. */
static int check_matches(struct collection *collection, struct span matches,
			 const struct sticky_user *user, struct error *err)
{
	int rc = 0;

	while (rc == 0 && matches.size) {
		CLEANUP(reader_finish) struct reader reader = {0};

		rc = collection_read(collection, &reader, err);
		for (int i = 0; rc == 0 && matches.size && i < DELETES_PER_COMMIT; i++) {
			struct record_row stored;

			rc = take_match(reader.db, collection, &matches, &stored, err);
			if (rc > 0)
				rc = sticky_check(user, &stored.attrs, STICKY_REMOVE, err);
		}
	}
	return rc;
}

/* Deletes up to `most` from the front of `matches`, but for those that were rewritten since. */
static int delete_some(struct collection *collection, struct span *matches, size_t most,
		       struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	struct place records = {collection, AREA_RECORDS, ""};
	struct span rest = *matches;
	uint64_t bytes = 0;
	struct txn_collection *pending;
	int rc = txn_begin_in(&txn, collection, TXN_SHRINK, &pending, err);

	for (; rc >= 0 && rest.size && most && bytes < DELETE_BYTES_PER_COMMIT; most--) {
		struct record_row stored;

		rc = take_match(txn.db, collection, &rest, &stored, err);
		if (rc > 0) {
			bytes += stored.attrs.size;
			rc = stored_remove(&txn, pending, &stored, err);
		}
	}
	if (rc < 0 || (rc = place_touch_parent(&txn, &records, err)) < 0 ||
	    (rc = txn_commit(&txn, err)) < 0)
		return rc;
	*matches = rest;
	return 0;
}

static int delete_matches(struct collection *collection, const struct filter *filter,
			  const struct sticky_user *user, const struct cancel *cancel,
			  struct error *err)
{
	CLEANUP(buffer_finish) struct buffer matches = {0};
	size_t most = DELETES_PER_COMMIT;
	int rc = find_matches(collection, filter, cancel, &matches, err);

	if (rc == 0 && user)
		rc = check_matches(collection, buffer_span(&matches), user, err);
	for (struct span rest = buffer_span(&matches); rc == 0 && rest.size;) {
		rc = delete_some(collection, &rest, most, err);
		if (rc == -ENOSPC) {
			most = most / 4 + 1;
			rc = delete_some(collection, &rest, 1, err);
		}
		if (rc == 0)
			rc = cancel_check(cancel, err);
	}
	return rc;
}

static int run_in_each(struct store *store, struct collection *only, enum command_verb verb,
		       const struct cancel *cancel, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	int rc = collection_set_add(&set, store, only, err);

	for (size_t i = 0; rc == 0 && i < set.count; i++) {
		rc = verb == COMMAND_PURGE ? log_purge(set.items[i], err)
					   : reindex(set.items[i], cancel, err);
		if (rc == -ENOENT && !only)
			rc = 0;
	}
	return rc;
}

static int run(struct store *store, struct collection *collection, enum command_verb verb,
	       const struct filter *filter, const struct sticky_user *user,
	       const struct cancel *cancel, struct error *err)
{
	int rc = store_check_writable(store, err);

	if (rc < 0 || (collection && (rc = collection_check_present(collection, err)) < 0))
		return rc;
	switch (verb) {
	case COMMAND_SYNC:
		return local_sync(store, err);
	case COMMAND_PURGE:
		rc = run_in_each(store, collection, verb, cancel, err);
		return rc < 0 ? rc : local_sync(store, err);
	case COMMAND_VACUUM:
		return vacuum(store, cancel, err);
	case COMMAND_REINDEX:
		return run_in_each(store, collection, verb, cancel, err);
	case COMMAND_DELETE:
		break;
	}
	if (!collection)
		return error_set(err, EINVAL,
				 "delete works in one collection; write it to that one's ctl");
	if (!filter)
		return error_set(err, EINVAL, "delete needs a filter that can tell records apart");
	return delete_matches(collection, filter, user, cancel, err);
}

int command_run(struct store *store, struct collection *collection, struct span text,
		const struct sticky_user *user, const struct cancel *cancel, struct error *err)
{
	struct filter *filter = NULL;
	enum command_verb verb;
	int rc = command_parse(text, &verb, &filter, err);

	if (rc == 0)
		rc = run(store, collection, verb, filter, user, cancel, err);
	filter_destroy(filter);
	return rc;
}
