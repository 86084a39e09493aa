#include "fs/requests.h"

#include <stdlib.h>
#include <utlist.h>

#define COUNT_MAX 4096
#define MEMORY_MAX ((size_t)128 << 20)
#define FIRST_SWEEP 64

struct requests {
	pthread_mutex_t lock; /* no flush takes it, so /proc may be read under it */
	struct pending *list; /* the latest first */
	size_t count, next_sweep;
};

struct requests *requests_create(void)
{
	struct requests *requests = calloc(1, sizeof(*requests));

	if (requests)
		pthread_mutex_init(&requests->lock, NULL);
	return requests;
}

void pending_release(struct pending *pending)
{
	if (!pending || --pending->refs)
		return;
	batch_destroy(pending->batch);
	scope_release(pending->scope);
	pthread_mutex_destroy(&pending->lock);
	free(pending);
}

void pending_note_size(struct pending *pending)
{
	pending->memory = batch_memory(pending->batch);
}

static void forget(struct requests *requests, struct pending *pending)
{
	LL_DELETE(requests->list, pending);
	requests->count--;
	pending_release(pending);
}

void requests_destroy(struct requests *requests)
{
	if (!requests)
		return;
	for (struct pending *pending = requests->list, *next; pending; pending = next) {
		next = pending->next;
		pending_release(pending);
	}
	pthread_mutex_destroy(&requests->lock);
	free(requests);
}

void requests_drop(struct requests *requests, struct scope_id scope)
{
	LOCKED(&requests->lock);

	for (struct pending *pending = requests->list, *next; pending; pending = next) {
		next = pending->next;
		if (scope_id_within(pending->scope->id, scope))
			forget(requests, pending);
	}
}

void requests_trim(struct requests *requests)
{
	LOCKED(&requests->lock);
	size_t count = 0;
	size_t memory = 0;

	/* Oldest first, so that nobody is left with an earlier request than their last. */
	for (struct pending *pending = requests->list, *next; pending; pending = next) {
		next = pending->next;
		memory += pending->memory;
		if (++count > 1 && (count > COUNT_MAX || memory > MEMORY_MAX))
			forget(requests, pending);
	}
}

/* Steps along a lineage. A caller that /proc does not show is process 0, which never exits. */
struct walk {
	struct process at;
	pid_t next;
};

static struct walk walk_begin(pid_t thread)
{
	struct process_info info = {0};

	process_read(thread, &info);
	return (struct walk){info.self, info.parent};
}

static bool walk_up(struct walk *walk)
{
	if (!walk->next)
		return false;
	*walk = walk_begin(walk->next);
	return walk->at.id != 0;
}

static bool have_exited(const struct process *processes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!processes[i].id || !process_has_exited(processes[i]))
			return false;
	return true;
}

/* Forgets those that nobody is left to read, each time that the list has doubled. */
static void sweep(struct requests *requests)
{
	if (requests->count < requests->next_sweep)
		return;
	for (struct pending *pending = requests->list, *next; pending; pending = next) {
		next = pending->next;
		if (have_exited(pending->lineage, pending->was_read ? 1 : pending->depth))
			forget(requests, pending);
	}
	requests->next_sweep = 2 * requests->count + FIRST_SWEEP;
}

static bool is_for(const struct pending *pending, const struct call *call)
{
	return pending->uid == call->caller.uid &&
	       scope_id_within(pending->scope->id, call->scope->id);
}

static void add(struct call *call, struct pending *added)
{
	struct requests *requests = call->mount->requests;
	LOCKED(&requests->lock);

	for (struct pending *pending = requests->list, *next; pending; pending = next) {
		next = pending->next;
		if (is_for(pending, call) && process_equal(pending->lineage[0], added->lineage[0]))
			forget(requests, pending);
	}
	sweep(requests);
	added->refs++;
	LL_PREPEND(requests->list, added);
	requests->count++;
}

int requests_begin(struct call *call, struct pending **out)
{
	struct pending *pending = calloc(1, sizeof(*pending));
	struct walk walk = walk_begin(call->caller.pid);

	if (!pending)
		return error_nomem(&call->err);
	pending->refs = 1;
	pending->scope = scope_retain(call->scope);
	pending->uid = call->caller.uid;
	pthread_mutex_init(&pending->lock, NULL);
	int rc = batch_create(call->scope->collection, &pending->batch, &call->err);
	if (rc < 0) {
		pending_release(pending);
		return rc;
	}
	do
		pending->lineage[pending->depth++] = walk.at;
	while (pending->depth < LINEAGE_MAX && walk_up(&walk));
	add(call, pending);
	*out = pending;
	return 0;
}

static bool may_take(const struct pending *pending, struct process process)
{
	size_t depth = pending->was_read ? 1 : pending->depth;

	for (size_t i = 0; i < depth; i++)
		if (process_equal(pending->lineage[i], process))
			return have_exited(pending->lineage, i);
	return false;
}

/* The latest request of one process becomes its own, and its earlier ones go. */
static struct pending *take(struct call *call, struct process process)
{
	struct requests *requests = call->mount->requests;
	struct pending *taken = NULL;
	LOCKED(&requests->lock);

	for (struct pending *pending = requests->list, *next; pending; pending = next) {
		next = pending->next;
		if (!is_for(pending, call) || !may_take(pending, process))
			continue;
		if (taken) {
			forget(requests, pending);
			continue;
		}
		taken = pending;
		taken->lineage[0] = process;
		taken->was_read = true;
		taken->refs++;
	}
	return taken;
}

struct pending *requests_find(struct call *call)
{
	struct walk walk = walk_begin(call->caller.pid);
	struct pending *pending = take(call, walk.at);

	while (!pending && walk_up(&walk))
		pending = take(call, walk.at);
	return pending;
}
