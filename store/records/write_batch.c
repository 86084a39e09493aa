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
	return (struct precondition){.test = IF_UNCHANGED, .ino = attrs->ino, .ctime = attrs->ctime};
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

int records_apply(struct store *store, struct write_batch *batch, struct error *err)
{
	int rc = store_check_writable(store, err);

	batch->failed_at = batch->count;
	if (rc == 0 && batch->out_of_memory)
		rc = error_nomem(err);
	return rc < 0 || batch->count == 0 ? rc : store->backend->apply(store, batch, err);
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
