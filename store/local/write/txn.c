#include "store/local/write/txn.h"

#include "store/local/cache/index_file.h"
#include "store/local/cache/keywords.h"
#include "store/local/sql/entries.h"
#include "store/local/sql/totals.h"
#include "store/local/state/index_queue.h"

#include <stdlib.h>

int txn_begin(struct txn *txn, struct local_store *store, enum txn_purpose purpose,
	      struct error *err)
{
	int rc = store_check_writable(&store->base, err);

	if (rc < 0)
		return rc;
	*txn = (struct txn){.store = store, .db = engine_lock_writer(store->engine)};
	txn->last_change = &txn->changes;
	return engine_begin(store->engine, purpose == TXN_GROW, err);
}

int txn_begin_in_turn(struct txn *txn, struct local_collection *collection,
		      enum txn_purpose purpose, struct error *err)
{
	ticket_lock_acquire(&collection->turn);

	int rc = txn_begin(txn, collection->store, purpose, err);
	txn->turn = collection;
	return rc;
}

/* Lets go of whichever of the engine's write lock and the turn it still holds. */
static void let_others_write(struct txn *txn)
{
	if (txn->db)
		engine_unlock_writer(txn->store->engine);
	if (txn->turn)
		ticket_lock_release(&txn->turn->turn);
	txn->db = NULL;
	txn->turn = NULL;
}

int txn_begin_in(struct txn *txn, struct local_collection *collection, enum txn_purpose purpose,
		 struct txn_collection **out, struct error *err)
{
	int rc = txn_begin_in_turn(txn, collection, purpose, err);

	return rc < 0 ? rc : txn_join(txn, collection, out, err);
}

int txn_join(struct txn *txn, struct local_collection *collection, struct txn_collection **out,
	     struct error *err)
{
	struct txn_collection **link = &txn->collections;

	assert(engine_holds_writer(txn->store->engine));
	/* In the order of their inode numbers, which is the order of their locks. */
	while (*link && (*link)->collection->base.ino < collection->base.ino)
		link = &(*link)->next;

	struct txn_collection *pending = *link;
	if (!pending || pending->collection != collection) {
		int rc = collection_check_present(collection, err);

		if (rc < 0)
			return rc;
		pending = malloc(sizeof(*pending));
		if (!pending)
			return error_nomem(err);
		*pending = (struct txn_collection){
			.next = *link,
			.collection = local_collection_retain(collection),
			.counts = collection->counts,
			.settings = &collection->settings,
		};
		*link = pending;
	}
	*out = pending;
	return 0;
}

struct record_change *txn_add_change(struct txn *txn, struct local_collection *collection)
{
	struct record_change *change = calloc(1, sizeof(*change));

	if (change) {
		change->collection = collection;
		*txn->last_change = change;
		txn->last_change = &change->next;
	}
	return change;
}

struct settings *txn_edit_settings(struct txn_collection *pending)
{
	if (pending->settings != &pending->changed) {
		settings_finish(&pending->changed);
		if (!settings_copy(&pending->changed, pending->settings))
			return NULL;
		pending->settings = &pending->changed;
	}
	return &pending->changed;
}

int txn_save_settings(struct txn *txn, struct txn_collection *pending, struct attrs *attrs,
		      struct error *err)
{
	struct address address = {pending->collection->base.ino, AREA_HOME,
				  .name = span_of(SETTINGS_NAME)};
	CLEANUP(buffer_finish) struct buffer json = {0};
	struct entry entry = {0};

	if (!attrs) {
		int rc = entry_find(txn->db, address, &entry, err);

		if (rc < 0)
			return rc;
		attrs = &entry.attrs;
		attrs->mtime = time_now();
	}
	settings_render(pending->settings, &json);
	if (json.failed)
		return error_nomem(err);
	attrs->ctime = time_now();
	attrs->size = json.size;
	pending->settings_ino = attrs->ino;
	counts_limit_log(&pending->counts, pending->settings);
	return entry_put(txn->db, address, KIND_SETTINGS, attrs, buffer_span(&json),
			 (struct span){0}, err);
}

int txn_log(struct txn *txn, struct txn_collection *pending, enum log_op op, struct span id,
	    struct error *err)
{
	if (pending->collection->log_end_is_damaged)
		return log_damaged(err);
	pending->counts.log_last++;
	if (op == LOG_DELETE)
		pending->counts.log_last_delete = pending->counts.log_last;
	counts_limit_log(&pending->counts, pending->settings);

	struct log_row row = {.collection = pending->collection->base.ino,
			      .seq = pending->counts.log_last,
			      .time = time_to_nanoseconds(time_now()) / 1000000,
			      .op = op,
			      .id = id};
	return log_row_insert(txn->db, &row, err);
}

int txn_claim_ino(struct txn *txn, uint64_t collection, uint64_t *ino, struct error *err)
{
	int taken = *ino ? totals_has_ino(txn->db, collection, *ino, err) : 1;

	if (taken > 0)
		*ino = txn->store->base.next_ino++;
	return taken < 0 ? taken : 0;
}

/* Gives the collection its new counts and settings. Returns whether its index has work to do. */
static bool publish(struct txn_collection *pending)
{
	struct local_collection *collection = pending->collection;
	bool logged = pending->counts.log_last != collection->counts.log_last;
	bool outdated =
		pending->reembedded || !cache_config_equal(cache_config(pending->settings),
							   cache_config(&collection->settings));

	if (collection->counts.vectors == 0 &&
	    (outdated || !collection->cache || !collection->cache->is_indexed))
		collection->is_new = true;
	if (outdated || pending->removed)
		cache_drop(collection);
	if (strcmp(settings_language(pending->settings),
		   settings_language(&collection->settings)) != 0)
		keywords_drop(collection->cache);
	if (pending->settings == &pending->changed) {
		struct settings old = collection->settings;

		collection->settings = pending->changed;
		pending->changed = old;
	}
	collection->counts = pending->counts;
	collection->base.log_last = pending->counts.log_last;
	collection->base.reembeds += pending->reembedded;
	if (logged)
		collection->last_changed = collection->last_used = time_elapsed();
	if (pending->removed)
		collection_unregister(collection);
	return !pending->removed && (logged || (outdated && pending->counts.vectors));
}

/* Commits, and brings the counts and caches up to date before any search can look. */
static int commit_and_follow(struct txn *txn, struct error *err)
{
	for (struct txn_collection *pending = txn->collections; pending; pending = pending->next)
		lock_acquire_write(&pending->collection->lock);

	int rc = engine_commit(txn->store->engine, err);
	if (rc == 0 && txn->erases_nothing)
		engine_note_nothing_to_erase(txn->store->engine);
	for (struct txn_collection *pending = txn->collections; rc == 0 && pending;
	     pending = pending->next)
		pending->wakes_indexer = publish(pending);

	bool only_adds = changes_only_add(txn->changes);
	/* Encoding vectors takes time, and growing a large cache far more. Others need not wait. */
	if (rc == 0 && only_adds && !changes_need_tables(txn->changes)) {
		engine_unlock_writer(txn->store->engine);
		txn->db = NULL;
	}
	for (struct record_change *change = txn->changes; rc == 0 && change; change = change->next)
		(only_adds ? cache_follow_addition : cache_follow)(change, txn->db);

	for (struct txn_collection *pending = txn->collections; pending; pending = pending->next)
		lock_release_rwlock(&pending->collection->lock);
	return rc;
}

/* With no lock held: wakes the indexer, and tells the watchers. */
static void tell_others(const struct txn *txn)
{
	for (struct txn_collection *pending = txn->collections; pending; pending = pending->next) {
		struct change event = {.kind = CHANGE_SETTINGS,
				       .collection = pending->collection->base.ino,
				       .ino = pending->settings_ino};

		if (pending->wakes_indexer)
			index_queue_add(pending->collection);
		if (pending->removed)
			index_file_remove(pending->collection);
		if (pending->settings_ino)
			store_tell_change(&txn->store->base, &event);
	}
	for (struct record_change *change = txn->changes; change; change = change->next) {
		struct change event = {change->kind, change->collection->base.ino, change->ino,
				       .id = buffer_span(&change->id)};

		if (change->id.data)
			store_tell_change(&txn->store->base, &event);
	}
}

int txn_commit(struct txn *txn, struct error *err)
{
	struct local_store *store = txn->store;
	struct local_collection *created = txn->created;

	/* Registering can fail, so it comes before the commit. */
	txn->created = NULL;

	int rc = created ? collection_register(created, err) : 0;
	if (rc == 0) {
		rc = commit_and_follow(txn, err);
		if (rc < 0 && created)
			collection_unregister(created);
	}
	if (rc == 0) {
		let_others_write(txn);
		tell_others(txn);
	}
	txn_finish(txn);
	return rc == 0 && store->base.options.sync ? engine_flush(store->engine, err) : rc;
}

void txn_finish(struct txn *txn)
{
	if (txn->db)
		engine_rollback(txn->store->engine);
	let_others_write(txn);
	if (txn->created)
		collection_drop_reference(&txn->created->base);
	txn->created = NULL;
	while (txn->changes) {
		struct record_change *change = txn->changes;

		txn->changes = change->next;
		buffer_finish(&change->id);
		buffer_finish(&change->old_metadata);
		buffer_finish(&change->new_metadata);
		free(change);
	}
	while (txn->collections) {
		struct txn_collection *pending = txn->collections;

		txn->collections = pending->next;
		settings_finish(&pending->changed);
		local_collection_release(pending->collection);
		free(pending);
	}
}
