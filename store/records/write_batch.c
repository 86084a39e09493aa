/* Gathering operations, and applying them together. */
#include "store/backend.h"

#include <stdlib.h>

#define TRIES_MAX 1000

struct precondition precondition_of_record(const struct stored_record *stored)
{
	if (!stored->exists)
		return (struct precondition){.test = IF_ABSENT};

	struct precondition condition = precondition_of_entry(&stored->info.attrs);
	condition.version = stored->info.version;
	return condition;
}

struct precondition precondition_of_entry(const struct attrs *attrs)
{
	return (struct precondition){
		.test = IF_UNCHANGED, .ino = attrs->ino, .ctime = attrs->ctime};
}

size_t write_batch_add(struct write_batch *batch, struct operation operation)
{
	if (batch->count == batch->capacity) {
		size_t capacity = batch->capacity * 2 + 2;
		struct operation *grown = reallocarray(batch->operations, capacity, sizeof(*grown));

		if (!grown) {
			batch->out_of_memory = true;
			return batch->count;
		}
		batch->operations = grown;
		batch->capacity = capacity;
	}
	operation.id = arena_copy(&batch->names, operation.id);
	operation.source.id = arena_copy(&batch->names, operation.source.id);
	operation.address.name = arena_copy(&batch->names, operation.address.name);
	batch->out_of_memory |= batch->names.failed;
	batch->operations[batch->count] = operation;
	return batch->count++;
}

void write_batch_finish(struct write_batch *batch)
{
	free(batch->operations);
	arena_finish(&batch->names);
	*batch = (struct write_batch){0};
}

/* Only records count. A move counts for the collection that the record goes to. */
static void count_writes(struct store *store, const struct write_batch *batch, double started,
			 int rc)
{
	struct collection *collection = NULL;
	uint64_t written = 0;

	for (size_t i = 0; i < batch->count; i++) {
		const struct operation *operation = &batch->operations[i];

		if (operation->kind != OP_PUT_RECORD && operation->kind != OP_MOVE_RECORD &&
		    operation->kind != OP_DELETE_RECORD && operation->kind != OP_MERGE_METADATA)
			continue;
		collection = operation->collection;
		written += operation->outcome != OUTCOME_SKIPPED;
	}
	if (collection)
		activity_count_call(store, collection, ACTIVITY_WRITE, written, started, rc);
}

int records_apply(struct store *store, struct write_batch *batch, struct error *err)
{
	double started = time_elapsed();
	int rc = store_check_writable(store, err);

	batch->failed_at = batch->count;
	if (rc == 0 && batch->out_of_memory)
		rc = error_nomem(err);
	if (rc == 0 && batch->count > 0)
		rc = store->backend->apply(store, batch, err);
	count_writes(store, batch, started, rc);
	return rc;
}

bool records_should_retry(int *rc, unsigned *tries, struct error *err)
{
	if (*rc != -EAGAIN)
		return false;
	if (++*tries < TRIES_MAX)
		return true;
	*rc = error_set(err, EBUSY, "it keeps changing; try again");
	return false;
}
