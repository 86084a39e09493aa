#include "fs/live/pending_queries.h"

#include "fs/callers/programs.h"

#include <stdlib.h>
#include <utlist.h>

#define COUNT_MAX 4096
#define MEMORY_MAX ((size_t)128 << 20)
#define FIRST_SWEEP 64
/* A group that has asked nothing for this long is taken to have abandoned what it did not read. */
#define ABANDONED_AFTER_SECONDS 60

#define USE_ONE_DESCRIPTOR "write and read on one descriptor, as `vecfs query` does"

struct pending_queries {
	pthread_mutex_t lock;	    /* no flush takes it, so /proc may be read under it */
	struct pending_query *list; /* the latest first */
	size_t count, next_sweep;
};

struct pending_queries *pending_queries_create(void)
{
	struct pending_queries *pending_queries = calloc(1, sizeof(*pending_queries));

	if (pending_queries)
		pthread_mutex_init(&pending_queries->lock, NULL);
	return pending_queries;
}

void pending_query_release(struct pending_query *pending)
{
	if (!pending || --pending->refs)
		return;
	batch_destroy(pending->batch);
	subtree_release(pending->subtree);
	pthread_mutex_destroy(&pending->lock);
	free(pending);
}

void pending_query_note_size(struct pending_query *pending)
{
	assert(lock_is_held(&pending->lock));
	pending->memory = batch_memory(pending->batch);
}

static void forget(struct pending_queries *pending_queries, struct pending_query *pending)
{
	assert(lock_is_held(&pending_queries->lock));
	LL_DELETE(pending_queries->list, pending);
	pending_queries->count--;
	pending_query_release(pending);
}

void pending_queries_destroy(struct pending_queries *pending_queries)
{
	if (!pending_queries)
		return;
	for (struct pending_query *pending = pending_queries->list, *next; pending;
	     pending = next) {
		next = pending->next;
		pending_query_release(pending);
	}
	pthread_mutex_destroy(&pending_queries->lock);
	free(pending_queries);
}

void pending_queries_drop(struct pending_queries *pending_queries, struct subtree_id subtree)
{
	LOCKED(&pending_queries->lock);

	for (struct pending_query *pending = pending_queries->list, *next; pending;
	     pending = next) {
		next = pending->next;
		if (subtree_id_within(pending->subtree->id, subtree))
			forget(pending_queries, pending);
	}
}

/*
 * Frees the batch but keeps the request, so that its reader gets an error and not an empty answer.
 */
static void drop_batch(struct pending_query *pending)
{
	batch_destroy(pending->batch);
	pending->batch = NULL;
	pending->memory = 0;
	error_fill(&pending->failure, ENOMEM,
		   "the request was dropped to make room for later ones; write it again");
}

void pending_queries_trim(struct pending_queries *pending_queries)
{
	LOCKED(&pending_queries->lock);
	size_t count = 0;
	size_t memory = 0;

	/*
	 * Drop the oldest. Dropping a newer one would give its reader the answer to an earlier
	 * request.
	 */
	for (struct pending_query *pending = pending_queries->list, *next; pending;
	     pending = next) {
		next = pending->next;
		memory += pending->memory;
		if (++count > COUNT_MAX)
			forget(pending_queries, pending);
		/* With no other reference, nobody holds its lock or can come to. */
		else if (count > 1 && memory > MEMORY_MAX && pending->refs == 1 && pending->memory)
			drop_batch(pending);
	}
}

/* Process 0, which never exits, if /proc does not show the caller or it acts for others. */
static struct process_info identify(const struct call *call)
{
	struct process_info info;

	if (!process_read(call->caller.pid, &info) || program_has(&info, PROGRAM_SERVES_OTHERS))
		return (struct process_info){0};
	return info;
}

static bool move_to_parent(struct process_info *info)
{
	return info->parent && process_read(info->parent, info);
}

static bool have_exited(const struct process *processes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!processes[i].id || !process_has_exited(processes[i]))
			return false;
	return true;
}

static bool has_no_reader_left(const struct pending_query *pending)
{
	if (pending->other_reader.id && !process_has_exited(pending->other_reader))
		return false;
	return have_exited(pending->lineage, pending->was_read ? 1 : pending->depth);
}

/* Forgets those that nobody is left to read, each time that the list has doubled. */
static void drop_unused(struct pending_queries *pending_queries)
{
	if (pending_queries->count < pending_queries->next_sweep)
		return;
	for (struct pending_query *pending = pending_queries->list, *next; pending;
	     pending = next) {
		next = pending->next;
		if (has_no_reader_left(pending))
			forget(pending_queries, pending);
	}
	pending_queries->next_sweep = 2 * pending_queries->count + FIRST_SWEEP;
}

static bool is_for(const struct pending_query *pending, const struct call *call)
{
	return pending->uid == call->caller.uid &&
	       subtree_id_within(pending->subtree->id, call->subtree->id);
}

static bool belongs_to(const struct pending_query *pending, const struct call *call,
		       struct process process)
{
	return process_equal(pending->process, process) && is_for(pending, call);
}

/*
 * Gives a request to the process at `index` in its lineage, as if its main thread had written it.
 */
static void pass_up(struct pending_query *pending, size_t index)
{
	assert(index < pending->depth);
	pending->depth -= index;
	memmove(pending->lineage, pending->lineage + index,
		pending->depth * sizeof(pending->lineage[0]));
	pending->process = pending->lineage[0];
}

/*
 * Treats the process as a group (see pending_queries.h): keeps only its latest request, and counts
 * the others in that. Returns the latest, or NULL.
 */
static struct pending_query *merge_into_group(struct call *call, struct process process)
{
	struct pending_queries *pending_queries = call->mount->pending_queries;
	struct pending_query *latest = NULL;
	size_t outstanding = 0;
	bool overlapped = false;

	assert(lock_is_held(&pending_queries->lock));
	for (struct pending_query *pending = pending_queries->list, *next; pending;
	     pending = next) {
		next = pending->next;
		if (!belongs_to(pending, call, process))
			continue;
		if (!latest)
			latest = pending;
		size_t unread = pending->group.active
					? pending->group.outstanding
					: !pending->was_read && !pending->write_failed;
		if (pending == latest) {
			outstanding = unread;
			overlapped = pending->group.overlapped;
		} else if (unread && latest->begun - pending->begun < ABANDONED_AFTER_SECONDS) {
			outstanding += unread;
			overlapped = true;
		}
		if (pending != latest)
			forget(pending_queries, pending);
	}
	if (!latest)
		return NULL;
	if (!process_equal(latest->lineage[0], process))
		pass_up(latest, 1);
	latest->group.active = true;
	latest->group.outstanding = outstanding;
	latest->group.overlapped = overlapped;
	return latest;
}

static void add(struct call *call, struct pending_query *added)
{
	struct pending_queries *pending_queries = call->mount->pending_queries;
	bool is_group = added->process.id == 0;
	LOCKED(&pending_queries->lock);

	for (struct pending_query *pending = pending_queries->list, *next; pending;
	     pending = next) {
		next = pending->next;
		if (!belongs_to(pending, call, added->process))
			continue;
		added->shares_work |= pending->shares_work;
		if (pending->group.active)
			is_group = true;
		else if (process_equal(pending->lineage[0], added->lineage[0]))
			forget(pending_queries, pending);
		else if (pending->claim == CLAIM_DISPUTED && !pending->was_read)
			pending->claim = CLAIM_VOID;
	}
	drop_unused(pending_queries);
	added->refs++;
	LL_PREPEND(pending_queries->list, added);
	pending_queries->count++;
	if (is_group)
		merge_into_group(call, added->process);
}

int pending_queries_begin(struct call *call, struct pending_query **out)
{
	struct pending_query *pending = calloc(1, sizeof(*pending));
	struct process_info info = identify(call);
	bool is_thread = info.is_thread;
	struct timespec now;

	if (!pending)
		return error_nomem(&call->err);
	pending->refs = 1;
	pending->subtree = subtree_retain(call->subtree);
	pending->uid = call->caller.uid;
	pthread_mutex_init(&pending->lock, NULL);
	int rc = batch_create(call->subtree->collection, &pending->batch, &call->err);
	if (rc < 0) {
		pending_query_release(pending);
		return rc;
	}
	do
		pending->lineage[pending->depth++] = info.self;
	while (pending->depth < LINEAGE_MAX && move_to_parent(&info));
	pending->process = pending->lineage[is_thread && pending->depth > 1 ? 1 : 0];
	pending->opener = call->caller.pid;
	pending->opener_process = pending->process.id;
	clock_gettime(CLOCK_MONOTONIC, &now);
	pending->begun = now.tv_sec;
	add(call, pending);
	*out = pending;
	return 0;
}

void pending_queries_note_write(struct call *call, struct pending_query *pending, bool failed)
{
	/*
	 * An unknown caller's request stays outstanding even if its write failed, since a shell may
	 * go on to read.
	 */
	if (!pending->opener_process)
		return;
	bool changed_thread = call->caller.pid != pending->opener &&
			      process_has_thread(pending->opener_process, call->caller.pid);
	if (!changed_thread && !failed)
		return;

	LOCKED(&call->mount->pending_queries->lock);
	bool is_counted = !pending->write_failed && !pending->was_read;
	struct pending_query *latest = changed_thread || pending->group.active
					       ? merge_into_group(call, pending->process)
					       : NULL;
	if (!failed)
		return;
	pending->write_failed = true;
	if (latest && is_counted && latest->group.outstanding)
		latest->group.outstanding--;
}

static int take(struct pending_query *pending, struct pending_query **out)
{
	pending->was_read = true;
	pending->refs++;
	*out = pending;
	return 0;
}

static int take_from_group(struct call *call, struct process process, struct pending_query **out)
{
	struct pending_query *latest = merge_into_group(call, process);
	size_t outstanding = latest->group.outstanding;
	const char *who = process.id ? "the threads of this process" : "this user's processes";

	if (outstanding)
		latest->group.outstanding--;
	if (latest->group.overlapped)
		return error_set(&call->err, EBUSY,
				 "requests overlapped, and the daemon cannot tell %s apart; %s",
				 who, USE_ONE_DESCRIPTOR);
	if (!outstanding && !process.id)
		return error_set(
			&call->err, EBUSY,
			"the answer was read already, and the daemon cannot tell %s apart; %s", who,
			USE_ONE_DESCRIPTOR);
	return take(latest, out);
}

/*
 * Gives the process the requests that its descendants left unread when they exited. Only the latest
 * is kept.
 */
static void inherit(struct call *call, struct process process)
{
	struct pending_queries *pending_queries = call->mount->pending_queries;
	bool has_later = false;

	assert(lock_is_held(&pending_queries->lock));
	for (struct pending_query *pending = pending_queries->list, *next; pending;
	     pending = next) {
		next = pending->next;
		if (!is_for(pending, call))
			continue;
		bool may_pass = !pending->was_read && !process_equal(pending->process, process);
		for (size_t i = 1; may_pass && i < pending->depth; i++) {
			if (process_equal(pending->lineage[i], process) &&
			    have_exited(pending->lineage, i)) {
				pass_up(pending, i);
				pending->group.active = false;
				break;
			}
		}
		if (!process_equal(pending->lineage[0], process) || pending->group.active)
			continue;
		if (has_later)
			forget(pending_queries, pending);
		has_later = true;
	}
}

/* The requests of one process, as one of its threads sees them. Each is the latest of its sort. */
struct candidates {
	struct pending_query *latest;
	struct pending_query *own;    /* that the thread wrote or read */
	struct pending_query *unread; /* that can be answered, whoever wrote it */
	size_t unread_count;
	bool is_group;
	bool shares_work;
};

static struct candidates find_candidates(struct call *call, struct process process,
					 struct process thread)
{
	struct candidates found = {0};

	for (struct pending_query *pending = call->mount->pending_queries->list; pending;
	     pending = pending->next) {
		if (!belongs_to(pending, call, process))
			continue;
		if (!found.latest)
			found.latest = pending;
		if (!found.own && (process_equal(pending->lineage[0], thread) ||
				   process_equal(pending->other_reader, thread)))
			found.own = pending;
		if (!pending->was_read && !pending->write_failed && pending->claim != CLAIM_VOID) {
			found.unread = found.unread ? found.unread : pending;
			found.unread_count++;
		}
		found.is_group |= pending->group.active;
		found.shares_work |= pending->shares_work;
	}
	return found;
}

/*
 * Fails the read with EBUSY. One of the process's requests has now lost its reader, and must not
 * answer a later read, so all are marked as disputed.
 */
static int refuse(struct call *call, struct process process)
{
	for (struct pending_query *pending = call->mount->pending_queries->list; pending;
	     pending = pending->next)
		if (belongs_to(pending, call, process) && pending->claim == CLAIM_CLEAR)
			pending->claim = CLAIM_DISPUTED;
	return error_set(
		&call->err, EBUSY,
		"several threads of this process have requests, and the daemon cannot tell "
		"which is meant; " USE_ONE_DESCRIPTOR);
}

/*
 * An unknown reader may descend from any known writer, so it is refused while any request is
 * unread.
 */
static int check_none_unread(struct call *call)
{
	for (struct pending_query *pending = call->mount->pending_queries->list; pending;
	     pending = pending->next)
		if (is_for(pending, call) && !pending->was_read)
			return error_set(&call->err, EBUSY,
					 "the daemon cannot see which process is reading; %s",
					 USE_ONE_DESCRIPTOR);
	return 0;
}

/*
 * Finds the request of `process` that `thread` means. If the reader is a descendant, it is not
 * known which thread started it, and `thread` is the main one.
 */
static int take_from_process(struct call *call, struct process process, struct process thread,
			     bool is_descendant, struct pending_query **out)
{
	LOCKED(&call->mount->pending_queries->lock);

	inherit(call, process);
	struct candidates found = find_candidates(call, process, thread);
	struct pending_query *own = found.own;

	if (!found.latest)
		return process.id ? 0 : check_none_unread(call);
	if (found.is_group)
		return take_from_group(call, process, out);
	if (is_descendant && found.unread_count > 1)
		return refuse(call, process);
	if (own && !own->was_read) {
		if (own->claim == CLAIM_VOID) {
			own->was_read = true;
			return refuse(call, process);
		}
		/*
		 * In a thread pool, a write that failed on this thread may have been for another
		 * task.
		 */
		if (!own->write_failed || !found.shares_work || own == found.latest)
			return take(own, out);
	}
	if (found.unread_count > 1)
		return refuse(call, process);
	if (found.unread) {
		found.unread->other_reader = thread;
		found.unread->shares_work = true;
		return take(found.unread, out);
	}
	if (found.latest->write_failed && !found.latest->was_read && (!own || found.shares_work))
		return take(found.latest, out);
	/* All have been read. A thread of a pool may well mean a later request than its own. */
	if (own && (own->claim == CLAIM_VOID || (own->other_reader.id && own != found.latest)))
		return refuse(call, process);
	if (own)
		return take(own, out);
	if (found.latest->other_reader.id || process_equal(found.latest->lineage[0], process))
		return take(found.latest, out);
	return refuse(call, process);
}

/* The usual case for a thread, which needs nothing more from /proc. */
static bool take_own_unread(struct call *call, struct process thread, struct pending_query **out)
{
	LOCKED(&call->mount->pending_queries->lock);

	for (struct pending_query *pending = call->mount->pending_queries->list; pending;
	     pending = pending->next) {
		if (!process_equal(pending->lineage[0], thread) || !is_for(pending, call))
			continue;
		if (pending->was_read || pending->write_failed || pending->claim == CLAIM_VOID)
			return false;
		take(pending, out);
		return true;
	}
	return false;
}

int pending_queries_find(struct call *call, struct pending_query **out)
{
	struct process_info info = identify(call);
	struct process thread = info.self;

	*out = NULL;
	if (info.is_thread && take_own_unread(call, thread, out))
		return 0;
	if (info.is_thread)
		move_to_parent(&info);
	int rc = take_from_process(call, info.self, thread, false, out);
	while (rc == 0 && !*out && move_to_parent(&info))
		rc = take_from_process(call, info.self, info.self, true, out);
	return rc;
}
