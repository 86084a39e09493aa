#include "store/local/write/txn.h"

#include "store/format/name.h"
#include "store/local/cache/cache.h"
#include "store/local/cache/index_file.h"
#include "store/local/cache/indexer.h"
#include "store/local/sql/entries.h"

#include <stdlib.h>

int txn_begin(struct txn *txn, struct store *store, enum txn_purpose purpose, struct error *err)
{
	int rc = store_check_writable(store, err);

	if (rc < 0)
		return rc;
	*txn = (struct txn){.store = store, .db = engine_lock(store->engine)};
	txn->last_edit = &txn->edits;
	return engine_begin(store->engine, purpose == TXN_GROW, err);
}

int txn_begin_in(struct txn *txn, struct collection *collection, enum txn_purpose purpose,
		 struct touch **out, struct error *err)
{
	int rc = txn_begin(txn, collection->store, purpose, err);

	return rc < 0 ? rc : txn_touch(txn, collection, out, err);
}

int txn_touch(struct txn *txn, struct collection *collection, struct touch **out, struct error *err)
{
	struct touch **link = &txn->touches;

	/* In the order of their inode numbers, which is the order of their locks. */
	while (*link && (*link)->collection->ino < collection->ino)
		link = &(*link)->next;

	struct touch *touch = *link;
	if (!touch || touch->collection != collection) {
		int rc = collection_check_present(collection, err);

		if (rc < 0)
			return rc;
		if (!(touch = malloc(sizeof(*touch))))
			return error_nomem(err);
		*touch = (struct touch){
			.next = *link,
			.collection = collection_retain(collection),
			.tally = collection->tally,
			.settings = &collection->settings,
		};
		*link = touch;
	}
	*out = touch;
	return 0;
}

struct edit *txn_add_edit(struct txn *txn, struct collection *collection)
{
	struct edit *edit = calloc(1, sizeof(*edit));

	if (edit) {
		edit->collection = collection;
		*txn->last_edit = edit;
		txn->last_edit = &edit->next;
	}
	return edit;
}

struct settings *touch_edit_settings(struct touch *touch)
{
	if (touch->settings != &touch->changed) {
		touch->changed = *touch->settings;
		touch->changed.metadata = (struct buffer){0};
		buffer_set(&touch->changed.metadata, buffer_span(&touch->settings->metadata));
		touch->settings = &touch->changed;
	}
	return touch->changed.metadata.failed ? NULL : &touch->changed;
}

int txn_save_settings(struct txn *txn, struct touch *touch, struct attrs *attrs, struct error *err)
{
	struct address address = {touch->collection->ino, AREA_HOME, span_of(SETTINGS_NAME)};
	CLEANUP(buffer_finish) struct buffer json = {0};
	struct entry entry = {0};

	if (!attrs) {
		int rc = entry_find(txn->db, address, &entry, err);

		if (rc < 0)
			return rc;
		attrs = &entry.attrs;
		attrs->mtime = time_now();
	}
	settings_render(touch->settings, &json);
	if (json.failed)
		return error_nomem(err);
	attrs->ctime = time_now();
	attrs->size = json.size;
	touch->settings_ino = attrs->ino;
	tally_bound_log(&touch->tally, touch->settings);
	return entry_put(txn->db, address, KIND_SETTINGS, attrs, buffer_span(&json),
			 (struct span){0}, err);
}

int txn_log(struct txn *txn, struct touch *touch, enum log_op op, struct span id, struct error *err)
{
	touch->tally.log_last++;
	tally_bound_log(&touch->tally, touch->settings);

	struct log_row row = {.collection = touch->collection->ino,
			      .seq = touch->tally.log_last,
			      .time = time_to_nanoseconds(time_now()) / 1000000,
			      .op = op,
			      .id = id};
	return log_row_insert(txn->db, &row, err);
}

/* Returns whether the collection's index has something new to do. */
static bool adopt(struct touch *touch)
{
	struct collection *collection = touch->collection;
	bool logged = touch->tally.log_last != collection->tally.log_last;
	bool outdated = !cache_config_equal(cache_config(touch->settings),
					    cache_config(&collection->settings));

	if (collection->tally.vectors == 0 && (outdated || !collection->cache))
		collection->is_new = true;
	if (outdated || touch->removed)
		cache_drop(collection);
	if (touch->settings == &touch->changed) {
		struct settings old = collection->settings;

		collection->settings = touch->changed;
		touch->changed = old;
	}
	collection->tally = touch->tally;
	collection->log_position = touch->tally.log_last;
	if (logged)
		collection->last_changed = collection->last_used = time_elapsed();
	if (touch->removed)
		collection_unregister(collection);
	return !touch->removed && (logged || (outdated && touch->tally.vectors));
}

static int commit_and_follow(struct txn *txn, struct error *err)
{
	for (struct touch *touch = txn->touches; touch; touch = touch->next)
		pthread_rwlock_wrlock(&touch->collection->lock);

	int rc = engine_commit(txn->store->engine, err);
	for (struct touch *touch = txn->touches; rc == 0 && touch; touch = touch->next)
		touch->wakes_indexer = adopt(touch);
	for (struct edit *edit = txn->edits; rc == 0 && edit; edit = edit->next)
		cache_follow(edit, txn->db);

	for (struct touch *touch = txn->touches; touch; touch = touch->next)
		pthread_rwlock_unlock(&touch->collection->lock);
	return rc;
}

static void announce(const struct txn *txn)
{
	const struct store_options *options = &txn->store->options;
	char name[NAME_SIZE];

	for (struct touch *touch = txn->touches; touch; touch = touch->next) {
		struct change change = {CHANGE_SETTINGS, touch->collection->ino,
					touch->settings_ino, NULL};

		if (touch->wakes_indexer)
			indexer_wake(touch->collection);
		if (touch->removed)
			index_file_remove(touch->collection);
		if (touch->settings_ino && options->changed)
			options->changed(options->context, &change);
	}
	for (struct edit *edit = txn->edits; edit && options->changed; edit = edit->next) {
		struct change change = {edit->kind, edit->collection->ino, edit->ino, name};

		if (!edit->id.data)
			continue;
		name_from_id(buffer_span(&edit->id), name);
		options->changed(options->context, &change);
	}
}

int txn_commit(struct txn *txn, struct error *err)
{
	struct store *store = txn->store;
	int rc = commit_and_follow(txn, err);

	if (rc == 0) {
		engine_unlock(store->engine);
		txn->db = NULL;
		txn->committed = true;
		announce(txn);
	}
	txn_finish(txn);
	return rc == 0 && store->options.sync ? engine_flush(store->engine, err) : rc;
}

void txn_finish(struct txn *txn)
{
	if (txn->db) {
		engine_rollback(txn->store->engine);
		engine_unlock(txn->store->engine);
		txn->db = NULL;
	}
	while (txn->edits) {
		struct edit *edit = txn->edits;

		txn->edits = edit->next;
		buffer_finish(&edit->id);
		buffer_finish(&edit->old_metadata);
		free(edit);
	}
	while (txn->touches) {
		struct touch *touch = txn->touches;

		txn->touches = touch->next;
		settings_finish(&touch->changed);
		collection_release(touch->collection);
		free(touch);
	}
}
