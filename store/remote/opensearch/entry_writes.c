#include "store/remote/opensearch/entry_writes.h"

#include "store/remote/opensearch/index.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <uuid/uuid.h>

/* A directory's time moves at most this often, so that not every new record costs two writes. */
#define TOUCH_NANOSECONDS NANOSECONDS_PER_SECOND

/* A batch's operations on a copy of one catalogue. */
struct edit {
	struct cluster_store *store;
	struct cluster_collection *collection; /* NULL for the tree, and for a new collection */
	struct catalogue *copy;
	struct operation *results; /* a copy of the batch's operations */
	bool names_changed, is_changed;
	/* What has to go once the copy is saved: numbers of blobs, and pointers to collections. */
	struct buffer old_blobs, removed;
};

static void edit_finish(struct edit *edit)
{
	catalogue_release(&edit->copy);
	free(edit->results);
	buffer_finish(&edit->old_blobs);
	buffer_finish(&edit->removed);
}

static int copy_catalogue(struct cluster_store *store, struct cluster_collection *collection,
			  bool may_be_cached, struct catalogue **out, struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *original = NULL;

	catalogue_release(out);
	if (catalogue_get(store, collection, may_be_cached, &original, err) < 0)
		return error_result(err);
	*out = catalogue_copy(original);
	return *out ? 0 : error_nomem(err);
}

/* Writes the catalogue's settings into its config.json. */
static int save_settings(struct catalogue *copy, struct listed_entry *listed, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};

	settings_render(&copy->settings, &json);
	listed->data = arena_copy(&copy->memory, buffer_span(&json));
	listed->entry.attrs.size = json.size;
	listed->entry.attrs.ctime = time_now();
	return json.failed || copy->memory.failed ? error_nomem(err) : 0;
}

/* Returns 1 if the settings take on something of the draft's. */
static int admit_draft(struct cluster_collection *collection, struct settings *settings,
		       const struct draft *draft, struct error *err)
{
	bool sets_dimension = draft->record.vector_count && !settings->dimension;
	bool sets_embedder = draft->embedder[0] && !settings->embedder[0];
	struct totals totals = {0};

	if ((sets_embedder && index_count(collection, 0, &totals, err) < 0) ||
	    draft_check_fit(draft, settings, totals.vectors, err) < 0)
		return error_result(err);
	if (sets_dimension)
		settings->dimension = draft->record.dimension;
	if (sets_embedder)
		memcpy(settings->embedder, draft->embedder, sizeof(settings->embedder));
	return sets_dimension || sets_embedder;
}

/* Returns 1 if it has changed the copy. */
static int admit(struct cluster_collection *collection, struct catalogue *copy,
		 const struct operation *operations, size_t count, size_t *failed_at,
		 struct error *err)
{
	struct listed_entry *config = catalogue_find(copy, settings_address(collection->base.ino));
	bool has_puts = false;
	bool adopts = false;

	for (size_t i = 0; i < count; i++) {
		if (operations[i].kind != OP_PUT_RECORD)
			continue;

		int rc = admit_draft(collection, &copy->settings, operations[i].draft, err);
		if (rc < 0) {
			*failed_at = i;
			return rc;
		}
		has_puts = true;
		adopts |= rc > 0;
	}
	if (!config)
		return fail_reply(err, "a catalogue");
	if (adopts)
		config->entry.attrs.mtime = time_now();
	if (adopts && save_settings(copy, config, err) < 0)
		return error_result(err);

	int rc = has_puts ? index_prepare(collection, copy, err) : 0;
	return rc != 0 ? rc : adopts;
}

int settings_admit(struct cluster_collection *collection, const struct operation *operations,
		   size_t count, size_t *failed_at, struct catalogue **out, struct error *err)
{
	struct cluster_store *store = store_of(collection);
	unsigned tries = 0;
	int rc;

	do {
		size_t failed = SIZE_MAX;

		rc = copy_catalogue(store, collection, tries == 0, out, err);
		if (rc < 0)
			return rc;

		bool may_be_stale = tries == 0 && (*out)->index.shards == 0;
		rc = may_be_stale ? -EAGAIN
				  : admit(collection, *out, operations, count, &failed, err);
		if (rc == -EINVAL && tries == 0)
			rc = -EAGAIN;
		else if (failed != SIZE_MAX)
			*failed_at = failed;
		if (rc > 0 && (rc = catalogue_save(store, collection->base.ino, *out, err)) == 0)
			rc = -EAGAIN;
	} while (records_should_retry(&rc, &tries, err));
	return MIN(rc, 0);
}

/* Checks the precondition. *out is NULL if there is no entry, which only some operations allow. */
static int find_target(struct edit *edit, struct address address,
		       const struct precondition *condition, bool must_exist,
		       struct listed_entry **out, struct error *err)
{
	*out = catalogue_find(edit->copy, address);
	if ((must_exist && !*out) ||
	    !precondition_holds(condition, *out ? &(*out)->entry.attrs : NULL, 0))
		return fail_precondition(err);
	return 0;
}

/* Nothing may be put into a directory that was removed meanwhile. */
static int check_parent(struct edit *edit, uint64_t parent, struct error *err)
{
	bool is_tree = catalogue_find(edit->copy, (struct address){.ino = STORE_ROOT});

	return is_tree && !catalogue_find(edit->copy, (struct address){.ino = parent})
		       ? fail_precondition(err)
		       : 0;
}

static int configure(struct edit *edit, struct operation *operation, struct listed_entry *listed,
		     struct error *err)
{
	const struct settings *old = &edit->copy->original->settings;
	struct settings *settings = &edit->copy->settings;
	struct totals totals;

	if (settings_apply(settings, operation->data, err) < 0 ||
	    index_count(edit->collection, 0, &totals, err) < 0 ||
	    settings_check_change(settings, old, totals.records, totals.vectors,
				  operation->may_change_embedder, err) < 0)
		return error_result(err);
	if (totals.records && strcmp(settings_language(settings), settings_language(old)) != 0)
		return error_set(
			err, ENOTSUP,
			"in a cluster \"language\" cannot change while there are records; use a new collection");
	attrs_change(&listed->entry.attrs, operation->which, &operation->attrs);
	return save_settings(edit->copy, listed, err);
}

static int add_entry(struct edit *edit, struct operation *operation, struct listed_entry **out,
		     struct error *err)
{
	struct address address = operation->address;
	struct listed_entry listed = {
		{operation->entry_kind, address.parent, address.area, operation->attrs},
		.name = address.name};

	if (!listed.entry.attrs.ino ||
	    catalogue_find(edit->copy, (struct address){.ino = listed.entry.attrs.ino}))
		listed.entry.attrs.ino = store_reserve_ino(&edit->store->base);
	if (check_parent(edit, address.parent, err) < 0 ||
	    catalogue_insert(edit->copy, listed, err) < 0)
		return error_result(err);
	edit->names_changed = true;
	operation->outcome = OUTCOME_ADDED;
	*out = catalogue_find(edit->copy, address);
	return 0;
}

static void drop_blob(struct edit *edit, const struct listed_entry *listed)
{
	if (listed->blob)
		buffer_add(&edit->old_blobs, &listed->blob, sizeof(listed->blob));
}

static int put_entry(struct edit *edit, struct operation *operation, struct listed_entry **target,
		     struct error *err)
{
	if (*target && (*target)->entry.kind != operation->entry_kind)
		return fail_precondition(err);
	if (*target)
		attrs_change(&(*target)->entry.attrs, operation->which, &operation->attrs);
	else if (add_entry(edit, operation, target, err) < 0)
		return error_result(err);

	struct listed_entry *listed = *target;
	drop_blob(edit, listed);
	listed->blob = 0;
	listed->data = operation->data;
	listed->entry.attrs.size = operation->data.size;
	if (operation->metadata.data)
		listed->metadata = operation->metadata;
	if (listed->entry.kind == KIND_COLLECTION) {
		char text[UUID_SIZE];
		uuid_t uuid;

		uuid_generate_random(uuid);
		uuid_unparse_lower(uuid, text);
		listed->data = arena_copy(&edit->copy->memory, span_of(text));
		return edit->copy->memory.failed ? error_nomem(err) : 0;
	}
	if (listed->entry.kind != KIND_SCRATCH)
		return 0;
	listed->entry.attrs.ctime = time_now();
	if (operation->data.size <= INLINE_BYTES_MAX)
		return 0;
	listed->data = (struct span){0};
	return blob_create(edit->store, operation->data, &listed->blob, err);
}

static int check_empty(struct cluster_collection *collection, struct error *err)
{
	struct totals totals;
	int rc = index_count(collection, 0, &totals, err);

	if (rc < 0 || totals.records == 0)
		return rc == -ENOENT ? 0 : rc;
	return error_set(err, ENOTEMPTY, "the collection has %llu records; remove it with rm -r",
			 (unsigned long long)totals.records);
}

/* It is frozen and counted again, or a record that another mount adds just now would be lost. */
static int remove_collection(struct edit *edit, uint64_t ino, bool with_records, struct error *err)
{
	struct cluster_collection *collection;
	int rc = collection_find(edit->store, ino, &collection, err);

	if (rc <= 0)
		return rc < 0 ? rc : fail_precondition(err);
	if (!with_records && check_empty(collection, err) < 0)
		return error_result(err);
	buffer_add(&edit->removed, (void *)&collection, sizeof(void *));
	if (edit->removed.failed)
		return error_nomem(err);
	if (with_records || index_refresh(collection, INFINITY, NULL, err) <= 0)
		return 0;
	rc = index_set_frozen(collection, true, err);
	return rc < 0 ? rc : check_empty(collection, err);
}

static int remove_entry(struct edit *edit, struct listed_entry *listed, bool with_records,
			struct error *err)
{
	struct entry_range inside = {.after = {listed->entry.attrs.ino, .name = span_of("")}};

	if (listed->entry.kind < KIND_COLLECTION && catalogue_first(edit->copy, inside, false))
		return error_set(err, ENOTEMPTY, "the directory is not empty");
	if (listed->entry.kind == KIND_COLLECTION &&
	    remove_collection(edit, listed->entry.attrs.ino, with_records, err) < 0)
		return error_result(err);
	drop_blob(edit, listed);
	catalogue_remove(edit->copy, listed);
	edit->names_changed = true;
	return 0;
}

static int move_entry(struct edit *edit, struct operation *operation, struct listed_entry *target,
		      struct error *err)
{
	struct address from = {.ino = operation->source.ino};
	struct listed_entry *source;

	if (find_target(edit, from, &operation->source.condition, true, &source, err) < 0 ||
	    check_parent(edit, operation->address.parent, err) < 0)
		return error_result(err);
	if (source == target) {
		operation->outcome = OUTCOME_SAME;
		return 0;
	}

	struct listed_entry moved = *source;
	if (target && remove_entry(edit, target, false, err) < 0)
		return error_result(err);
	catalogue_remove(edit->copy, catalogue_find(edit->copy, from));
	moved.entry.parent = operation->address.parent;
	moved.entry.area = operation->address.area;
	moved.name = operation->address.name;
	moved.entry.attrs.ctime = time_now();
	/* A derived number belongs to its path, so it stays behind. */
	if (from.ino & INO_DERIVED)
		moved.entry.attrs.ino = store_reserve_ino(&edit->store->base);
	edit->names_changed = true;
	return catalogue_insert(edit->copy, moved, err);
}

static bool touch(struct attrs *attrs)
{
	struct timespec now = time_now();
	double age = difftime(now.tv_sec, attrs->mtime.tv_sec) * NANOSECONDS_PER_SECOND +
		     (double)(now.tv_nsec - attrs->mtime.tv_nsec);

	if (age >= 0 && age < TOUCH_NANOSECONDS)
		return false;
	attrs->mtime = attrs->ctime = now;
	return true;
}

static int run_operation(struct edit *edit, struct operation *operation, struct error *err)
{
	enum operation_kind kind = operation->kind;
	bool must_exist = kind != OP_PUT_ENTRY && kind != OP_MOVE_ENTRY && kind != OP_TOUCH_ENTRY;
	struct address address = kind == OP_CONFIGURE ? settings_address(operation->collection->ino)
						      : operation->address;
	struct listed_entry *listed;
	int rc = find_target(edit, address, &operation->condition, must_exist, &listed, err);

	operation->outcome = OUTCOME_CHANGED;
	if (rc < 0)
		return rc;
	if (kind == OP_MOVE_ENTRY)
		return move_entry(edit, operation, listed, err);
	if (kind == OP_DELETE_ENTRY)
		return remove_entry(edit, listed, operation->with_records, err);
	if (kind == OP_PUT_ENTRY) {
		rc = put_entry(edit, operation, &listed, err);
	} else if (kind == OP_CONFIGURE) {
		rc = configure(edit, operation, listed, err);
	} else if (kind == OP_SET_ENTRY_METADATA) {
		listed->metadata = operation->metadata;
		listed->entry.attrs.ctime = time_now();
	} else if (kind == OP_SET_ENTRY_ATTRS) {
		if (!attrs_change(&listed->entry.attrs, operation->which, &operation->attrs))
			operation->outcome = OUTCOME_SAME;
	} else if (!listed || !edit->names_changed || !touch(&listed->entry.attrs)) {
		operation->outcome = OUTCOME_SKIPPED;
	}
	if (rc == 0 && listed)
		operation->attrs = listed->entry.attrs;
	return rc;
}

/* The collection that the batch makes, or 0. */
static uint64_t new_collection(const struct write_batch *batch)
{
	const struct operation *first = batch->operations;

	return first->kind == OP_PUT_ENTRY && first->entry_kind == KIND_COLLECTION
		       ? first->attrs.ino
		       : 0;
}

/* Whose catalogue an operation changes; 0 for one on a record. */
static uint64_t owner_of(const struct write_batch *batch, size_t index)
{
	const struct operation *operation = &batch->operations[index];

	if (operation_is_on_record(operation))
		return 0;
	if (operation->collection && operation->address.ino != operation->collection->ino)
		return operation->collection->ino;
	if (operation->address.parent && operation->address.parent == new_collection(batch))
		return operation->address.parent;
	return STORE_ROOT;
}

static int run_operations(struct edit *edit, struct write_batch *batch, uint64_t owner,
			  struct error *err)
{
	edit->results = reallocarray(NULL, batch->count, sizeof(*edit->results));
	if (!edit->results)
		return error_nomem(err);
	memcpy(edit->results, batch->operations, batch->count * sizeof(*edit->results));
	for (size_t i = 0; i < batch->count; i++) {
		struct operation *operation = &edit->results[i];
		int rc = owner_of(batch, i) == owner ? run_operation(edit, operation, err) : 1;

		if (rc == -EAGAIN && operation->condition.or_skip) {
			operation->outcome = OUTCOME_SKIPPED;
		} else if (rc < 0) {
			batch->failed_at = i;
			return rc;
		}
		edit->is_changed |= rc == 0 && (operation->outcome == OUTCOME_ADDED ||
						operation->outcome == OUTCOME_CHANGED);
	}
	return 0;
}

/* The names are gone already, so a failure only leaves something unused, and is reported. */
static void delete_collection(struct cluster_collection *collection)
{
	CLEANUP(catalogue_release) struct catalogue *catalogue = NULL;
	struct cluster_store *store = store_of(collection);
	struct error err;

	if (catalogue_get(store, collection, true, &catalogue, &err) == 0)
		for (const struct listed_entry *each = catalogue_begin(catalogue);
		     each < catalogue_end(catalogue); each++)
			if (each->blob)
				blob_delete(store, each->blob);
	catalogue_delete(store, collection->base.ino);
	collection->writes++;
	if (index_delete(collection, &err) == 0)
		return;
	error_prepend(&err, "the index %s of a removed collection is left: ", collection->alias);
	store_tell_failure(&store->base, NULL, &err);
}

static void clean_up(struct edit *edit, bool is_saved)
{
	struct cluster_collection **removed = (struct cluster_collection **)edit->removed.data;
	const uint64_t *blobs = (const uint64_t *)edit->old_blobs.data;
	struct error ignored;

	for (size_t i = 0; is_saved && i < edit->old_blobs.size / sizeof(*blobs); i++)
		blob_delete(edit->store, blobs[i]);
	for (size_t i = 0; i < edit->removed.size / sizeof(void *); i++) {
		if (is_saved) {
			delete_collection(removed[i]);
			continue;
		}

		/* Not even Ctrl-C may leave it frozen. */
		const struct cancel *cancel = cancel_of_thread();
		cancel_set_for_thread(&cancel_never);
		index_set_frozen(removed[i], false, &ignored);
		cancel_set_for_thread(cancel);
	}
}

struct job {
	struct cluster_store *store;
	struct write_batch *batch;
	bool names_changed, is_trial;
};

/* Returns 1 if another writer came first. */
static int edit_once(struct job *job, uint64_t owner, struct collection *collection,
		     bool may_be_cached, struct error *err)
{
	CLEANUP(edit_finish)
	struct edit edit = {job->store,
			    owner == STORE_ROOT ? NULL : cluster_collection_of(collection),
			    .names_changed = job->names_changed};
	int rc;

	if (owner == new_collection(job->batch))
		rc = (edit.copy = catalogue_copy(NULL)) ? 0 : error_nomem(err);
	else
		rc = copy_catalogue(job->store, edit.collection, may_be_cached, &edit.copy, err);
	if (rc == 0)
		rc = run_operations(&edit, job->batch, owner, err);
	if (rc == 0)
		rc = edit.is_changed && !job->is_trial
			     ? catalogue_save(job->store, owner, edit.copy, err)
			     : 1;
	clean_up(&edit, rc > 0 && !job->is_trial);
	if (rc <= 0)
		return rc < 0 ? rc : 1;
	if (!job->is_trial) {
		memcpy(job->batch->operations, edit.results,
		       job->batch->count * sizeof(*edit.results));
		job->names_changed = edit.names_changed;
	}
	return 0;
}

/* Takes all the operations on the catalogue that the one at `first` changes. */
static int edit_catalogue(struct job *job, size_t first, struct error *err)
{
	const struct write_batch *batch = job->batch;
	uint64_t owner = owner_of(batch, first);
	bool only_touches = true;
	unsigned tries = 0;
	int rc;

	for (size_t i = 0; i < batch->count; i++) {
		if (owner_of(batch, i) == owner && i < first)
			return 0;
		only_touches &=
			owner_of(batch, i) != owner || batch->operations[i].kind == OP_TOUCH_ENTRY;
	}
	if (only_touches && (!job->names_changed || job->is_trial))
		return 0;
	do
		rc = edit_once(job, owner, batch->operations[first].collection,
			       only_touches && tries == 0, err);
	while (should_go_round(&rc, &tries, err));
	/* The change itself has been made, so a time that could not be moved must not fail it. */
	return only_touches ? 0 : rc;
}

int entry_writes_apply(struct cluster_store *store, struct write_batch *batch, bool names_changed,
		       bool is_trial, struct error *err)
{
	struct job job = {store, batch, names_changed, is_trial};
	uint64_t made = new_collection(batch);
	uint64_t last_owner = 0;
	int rc = 0;

	/* The tree comes last, so that a collection is whole before it has a name. */
	for (size_t i = 0; rc == 0 && i < batch->count; i++) {
		uint64_t owner = owner_of(batch, i);

		if (owner > STORE_ROOT && owner != last_owner)
			rc = edit_catalogue(&job, i, err);
		last_owner = owner;
	}
	for (size_t i = 0; rc == 0 && i < batch->count; i++) {
		if (owner_of(batch, i) != STORE_ROOT)
			continue;
		rc = edit_catalogue(&job, i, err);
		break;
	}
	if (made && rc == -EAGAIN)
		catalogue_delete(store, made);
	return rc;
}
