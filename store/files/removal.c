/* Removing a directory with all that is in it. */
#include "store/backend.h"

#define RECORDS_PER_STEP 32

/* Starts as {0}, but for the store. */
struct removal {
	struct store *store;
	struct write_batch batch; /* what is in a directory comes before the directory */
};

static void removal_finish(struct removal *removal)
{
	write_batch_finish(&removal->batch);
}

static int add_directory(struct removal *removal, const struct entry *entry, struct span name,
			 struct error *err)
{
	CLEANUP(buffer_finish) struct buffer child_name = {0};

	while (entry->kind < KIND_COLLECTION) {
		struct entry child;
		int rc = entries_next(removal->store, entry->attrs.ino, &child, &child_name, err);

		if (rc == 0)
			break;
		if (rc > 0)
			rc = add_directory(removal, &child, buffer_span(&child_name), err);
		if (rc < 0)
			return rc;
	}
	if (entry->kind == KIND_ROOT)
		return 0;

	/* The address keeps the name, with a NUL, for the watchers. */
	struct address address = {
		entry->parent, AREA_HOME, {name.data, name.size + 1}, entry->attrs.ino};
	write_batch_add(&removal->batch,
			(struct operation){OP_DELETE_ENTRY, .address = address,
					   .entry_kind = entry->kind, .with_records = true});
	return 0;
}

/* Deletes a collection's records in commits that fit in the room kept back on a full disk. */
static int empty_in_steps(struct store *store, uint64_t ino, struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	struct record_scan scan = {.limit = RECORDS_PER_STEP};
	struct collection *collection = NULL;
	int rc = collection_open(store, ino, &collection, err);

	while (rc == 0 && !page.is_last) {
		CLEANUP(write_batch_finish) struct write_batch batch = {0};

		rc = records_scan(collection, &scan, &page, err);
		for (size_t i = 0; rc == 0 && i < page.count; i++)
			write_batch_add(&batch,
					(struct operation){OP_DELETE_RECORD, collection,
							   buffer_span(&page.records[i].record.id),
							   .condition.or_skip = true});
		if (rc == 0)
			rc = records_apply(store, &batch, err);
		if (rc == -ENOSPC && scan.limit > 1) {
			scan.limit = 1;
			page.is_last = false;
			rc = 0;
		}
	}
	collection_release(collection);
	return rc;
}

static int apply(struct removal *removal, struct error *err)
{
	struct write_batch *batch = &removal->batch;
	int rc = records_apply(removal->store, batch, err);

	if (rc != -ENOSPC)
		return rc;
	for (size_t i = 0; i < batch->count; i++) {
		const struct operation *operation = &batch->operations[i];

		if (operation->entry_kind == KIND_COLLECTION &&
		    empty_in_steps(removal->store, operation->address.ino, err) < 0)
			return error_result(err);
	}
	return records_apply(removal->store, batch, err);
}

static int remove_once(struct store *store, uint64_t ino, struct error *err)
{
	CLEANUP(removal_finish) struct removal removal = {.store = store};
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct entry entry;
	int rc = entries_get(store, (struct address){.ino = ino},
			     (struct entry_parts){.name = &name}, &entry, err);

	if (rc == 0 || (rc > 0 && entry.kind > KIND_COLLECTION))
		return error_set(err, ENOENT, "there is no such directory");
	if (rc > 0)
		rc = add_directory(&removal, &entry, buffer_span(&name), err);
	if (rc < 0)
		return rc;

	size_t count = removal.batch.count;
	write_batch_add(&removal.batch,
			(struct operation){OP_TOUCH_ENTRY, .address.ino = entry.kind == KIND_ROOT
										  ? ino
										  : entry.parent});
	rc = apply(&removal, err);
	for (size_t i = 0; rc == 0 && i < count; i++) {
		const struct address *address = &removal.batch.operations[i].address;

		store_tell_change(store,
				  &(struct change){CHANGE_DIRECTORY, .ino = address->ino,
						   .from = {address->parent, address->name.data}});
	}
	/* Someone has made a directory in it meanwhile. */
	return rc == -ENOTEMPTY ? fail_precondition(err) : rc;
}

int directory_remove_all(struct store *store, uint64_t ino, struct error *err)
{
	unsigned tries = 0;
	int rc = store_check_writable(store, err);

	if (rc < 0)
		return rc;
	do
		rc = remove_once(store, ino, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}
