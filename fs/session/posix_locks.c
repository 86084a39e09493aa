#include "fs/session/posix_locks.h"

#include "fs/session/dispatch.h"

#include <stdlib.h>
#include <sys/file.h>
#include <utlist.h>

#define END_OF_FILE INT64_MAX
/* Every request searches the lists, and each entry takes memory. */
#define HELD_LOCKS_MAX 65536
/* How many owners, each waiting for the next, are followed in search of a deadlock. */
#define DEADLOCK_DEPTH_MAX 16

/* A lock that is held, or asked for. */
struct posix_lock {
	struct handle *handle;
	uint64_t owner; /* a process for fcntl; otherwise an open file description */
	bool is_flock;	/* flock and fcntl locks do not see each other */
	short type;	/* F_RDLCK, F_WRLCK or F_UNLCK */
	int64_t first, last;
	pid_t pid;
	fuse_req_t req; /* until it is answered */
	bool may_block;
	int error; /* once it is decided */
	struct posix_lock *prev, *next;
};

struct posix_locks {
	pthread_mutex_t mutex;
	struct posix_lock *held;
	struct posix_lock *waiting; /* oldest first */
	atomic_size_t held_count;
};

struct posix_locks *posix_locks_create(void)
{
	struct posix_locks *locks = calloc(1, sizeof(*locks));

	if (locks)
		pthread_mutex_init(&locks->mutex, NULL);
	return locks;
}

void posix_locks_fail_waiters(struct posix_locks *locks)
{
	while (locks->waiting) {
		struct posix_lock *waiter = locks->waiting;

		DL_DELETE(locks->waiting, waiter);
		fuse_reply_err(waiter->req, ENOTCONN);
		free(waiter);
	}
}

void posix_locks_destroy(struct posix_locks *locks)
{
	if (!locks)
		return;
	for (struct posix_lock *lock = locks->held, *next; lock; lock = next) {
		next = lock->next;
		free(lock);
	}
	pthread_mutex_destroy(&locks->mutex);
	free(locks);
}

static bool overlap(const struct posix_lock *a, const struct posix_lock *b)
{
	return a->handle->node == b->handle->node && a->is_flock == b->is_flock &&
	       a->first <= b->last && b->first <= a->last;
}

/* A lock in the way of `wanted`, and if possible one that is not about to be released. */
static const struct posix_lock *find_conflict(const struct posix_locks *locks,
					      const struct posix_lock *wanted)
{
	const struct posix_lock *found = NULL;

	assert(lock_is_held(&locks->mutex));
	for (const struct posix_lock *lock = locks->held; lock; lock = lock->next) {
		if (lock->owner == wanted->owner || !overlap(lock, wanted) ||
		    (lock->type != F_WRLCK && wanted->type != F_WRLCK))
			continue;
		if (!lock->handle->is_closing)
			return lock;
		found = lock;
	}
	return found;
}

static bool would_deadlock(const struct posix_locks *locks, const struct posix_lock *wanted)
{
	const struct posix_lock *waiter = wanted;

	for (int depth = 0; waiter && depth < DEADLOCK_DEPTH_MAX; depth++) {
		const struct posix_lock *blocker = find_conflict(locks, waiter);

		if (!blocker || blocker->handle->is_closing)
			return false;
		if (blocker->owner == wanted->owner)
			return true;
		DL_SEARCH_SCALAR(locks->waiting, waiter, owner, blocker->owner);
	}
	return false;
}

static int add_held(struct posix_locks *locks, const struct posix_lock *model)
{
	struct posix_lock *lock = locks->held_count < HELD_LOCKS_MAX ? malloc(sizeof(*lock)) : NULL;

	assert(lock_is_held(&locks->mutex));
	if (!lock)
		return ENOLCK;
	*lock = *model;
	DL_APPEND(locks->held, lock);
	locks->held_count++;
	return 0;
}

static void remove_held(struct posix_locks *locks, struct posix_lock *lock)
{
	assert(lock_is_held(&locks->mutex));
	DL_DELETE(locks->held, lock);
	locks->held_count--;
	free(lock);
}

/* Removes a range from all its owner's locks except `kept`. Returns 0 or an errno. */
static int clear_range(struct posix_locks *locks, const struct posix_lock *range,
		       const struct posix_lock *kept)
{
	assert(lock_is_held(&locks->mutex));
	for (struct posix_lock *lock = locks->held, *next; lock; lock = next) {
		next = lock->next;
		if (lock == kept || lock->owner != range->owner || !overlap(lock, range))
			continue;
		if (lock->first < range->first && lock->last > range->last) {
			struct posix_lock tail = *lock;

			tail.first = range->last + 1;
			if (add_held(locks, &tail))
				return ENOLCK;
		}
		if (lock->first < range->first)
			lock->last = range->first - 1;
		else if (lock->last > range->last)
			lock->first = range->last + 1;
		else
			remove_held(locks, lock);
	}
	return 0;
}

/* Adds a lock, joined with those of its owner and type that it touches. Returns 0 or an errno. */
static int acquire(struct posix_locks *locks, const struct posix_lock *wanted)
{
	struct posix_lock joined = *wanted;

	for (const struct posix_lock *lock = locks->held; lock; lock = lock->next) {
		if (lock->handle != wanted->handle || lock->owner != wanted->owner ||
		    lock->is_flock != wanted->is_flock || lock->type != wanted->type ||
		    lock->first - 1 > wanted->last || wanted->first - 1 > lock->last)
			continue;
		joined.first = lock->first < joined.first ? lock->first : joined.first;
		joined.last = lock->last > joined.last ? lock->last : joined.last;
	}
	if (add_held(locks, &joined))
		return ENOLCK;
	struct posix_lock *added = locks->held->prev;
	int error = clear_range(locks, &joined, added);
	if (error)
		remove_held(locks, added);
	return error;
}

/*
 * Grants or refuses a request, or returns false if it must wait. close(2) returns before its
 * release is served, so a lock of a closing handle is as good as gone: even a request that may not
 * block waits for it.
 */
static bool decide(struct posix_locks *locks, struct posix_lock *wanted)
{
	const struct posix_lock *blocker = find_conflict(locks, wanted);

	if (blocker && (wanted->may_block || blocker->handle->is_closing))
		return false;
	wanted->error = blocker ? EAGAIN : acquire(locks, wanted);
	return true;
}

/* Replies to a request that has been decided, and frees it. Do not hold the mutex. */
static void answer(struct posix_locks *locks, struct posix_lock *request)
{
	struct handle *handle = request->handle;

	if (!request->error && handle->ops->after_lock) {
		CALL(call, request->req, handle->inode_id);
		bool is_partial = request->first > 0 || request->last < END_OF_FILE;
		int rc = handle->ops->after_lock(&call, handle,
						 is_partial && request->type == F_WRLCK);

		if (rc < 0) {
			call_log(&call, NULL);
			LOCKED(&locks->mutex);
			clear_range(locks, request, NULL);
			request->error = -rc;
		}
	}
	fuse_reply_err(request->req, request->error);
	free(request);
}

static struct posix_lock *take_decided_waiter(struct posix_locks *locks)
{
	LOCKED(&locks->mutex);

	for (struct posix_lock *waiter = locks->waiting; waiter; waiter = waiter->next) {
		if (decide(locks, waiter)) {
			DL_DELETE(locks->waiting, waiter);
			return waiter;
		}
	}
	return NULL;
}

static void answer_waiters(struct posix_locks *locks)
{
	for (;;) {
		struct posix_lock *waiter = take_decided_waiter(locks);

		if (!waiter)
			return;
		answer(locks, waiter);
	}
}

/* Releases the locks on a node that were taken through `handle`, or else by fcntl for `owner`. */
static void release(struct posix_locks *locks, const struct node *node, const struct handle *handle,
		    uint64_t owner)
{
	if (!locks->held_count)
		return;
	lock_acquire(&locks->mutex);
	for (struct posix_lock *lock = locks->held, *next; lock; lock = next) {
		next = lock->next;
		if (handle ? lock->handle == handle
			   : lock->handle->node == node && !lock->is_flock && lock->owner == owner)
			remove_held(locks, lock);
	}
	lock_release(&locks->mutex);
	answer_waiters(locks);
}

void posix_locks_release_owner(struct mount *mount, const struct node *node, uint64_t owner)
{
	release(mount->locks, node, NULL, owner);
}

void posix_locks_release_handle(struct mount *mount, struct handle *handle)
{
	release(mount->locks, handle->node, handle, 0);
}

static void on_interrupt(fuse_req_t req, void *context)
{
	struct posix_locks *locks = context;
	struct posix_lock *waiter;

	lock_acquire(&locks->mutex);
	DL_SEARCH_SCALAR(locks->waiting, waiter, req, req);
	if (waiter)
		DL_DELETE(locks->waiting, waiter);
	lock_release(&locks->mutex);
	if (waiter) {
		waiter->error = EINTR;
		answer(locks, waiter);
	}
}

/* Whether a request would end, or weaken, an exclusive lock of its owner. */
static bool gives_up_write_lock(struct posix_locks *locks, const struct posix_lock *wanted)
{
	LOCKED(&locks->mutex);

	for (const struct posix_lock *lock = locks->held; lock; lock = lock->next)
		if (lock->owner == wanted->owner && overlap(lock, wanted) && lock->type == F_WRLCK)
			return wanted->type != F_WRLCK;
	return false;
}

/* Returns 0 or an errno. */
static int commit_before_unlock(const struct posix_lock *wanted)
{
	struct handle *handle = wanted->handle;

	if (!handle->ops->before_unlock)
		return 0;
	CALL(call, wanted->req, handle->inode_id);
	LOCKED(&handle->lock);
	return -handle_note(&call, handle, handle->ops->before_unlock(&call, handle));
}

/* Returns whether the request is decided. If not, it belongs to the list of those that wait. */
static bool decide_or_queue(struct posix_locks *locks, struct posix_lock *request)
{
	LOCKED(&locks->mutex);

	if (decide(locks, request))
		return true;
	/*
	 * A waiting flock first gives up the lock that it has, as in the kernel. Otherwise two that
	 * both upgrade a shared lock would wait for ever.
	 */
	if (request->is_flock)
		clear_range(locks, request, NULL);
	else if (request->may_block && would_deadlock(locks, request))
		request->error = EDEADLK;
	if (!request->error && fuse_req_interrupted(request->req))
		request->error = EINTR;
	if (request->error)
		return true;
	DL_APPEND(locks->waiting, request);
	return false;
}

static void set_lock(const struct posix_lock *wanted)
{
	struct mount *mount = fuse_req_userdata(wanted->req);
	struct posix_locks *locks = mount->locks;
	int error = 0;

	if (wanted->type == F_UNLCK || gives_up_write_lock(locks, wanted))
		error = commit_before_unlock(wanted);
	if (wanted->type == F_UNLCK) {
		/* Unlock even if the commit failed, since few programs would try again. */
		lock_acquire(&locks->mutex);
		int unlock_error = clear_range(locks, wanted, NULL);
		lock_release(&locks->mutex);
		fuse_reply_err(wanted->req, error ? error : unlock_error);
		answer_waiters(locks);
		return;
	}
	struct posix_lock *request = error ? NULL : malloc(sizeof(*request));
	if (!request) {
		fuse_reply_err(wanted->req, error ? error : ENOLCK);
		return;
	}
	*request = *wanted;
	/*
	 * Register this before queueing. If the request is already interrupted, libfuse calls the
	 * function at once, and it must then find nothing to reply to.
	 */
	fuse_req_interrupt_func(request->req, on_interrupt, locks);
	if (decide_or_queue(locks, request))
		answer(locks, request);
	answer_waiters(locks);
}

static struct posix_lock lock_from_range(fuse_req_t req, const struct fuse_file_info *fi,
					 const struct flock *range)
{
	return (struct posix_lock){
		.handle = handle_of(fi),
		.owner = fi->lock_owner,
		.type = range->l_type,
		.first = range->l_start,
		.last = range->l_len ? range->l_start + (range->l_len - 1) : END_OF_FILE,
		.pid = range->l_pid,
		.req = req,
	};
}

static void on_getlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi, struct flock *range)
{
	struct mount *mount = fuse_req_userdata(req);
	struct posix_lock wanted = lock_from_range(req, fi, range);
	struct flock found = {.l_type = F_UNLCK};

	lock_acquire(&mount->locks->mutex);
	const struct posix_lock *lock = find_conflict(mount->locks, &wanted);
	if (lock && !lock->handle->is_closing)
		found = (struct flock){
			.l_type = lock->type,
			.l_start = lock->first,
			.l_len = lock->last == END_OF_FILE ? 0 : lock->last - lock->first + 1,
			.l_pid = lock->pid,
		};
	lock_release(&mount->locks->mutex);
	fuse_reply_lock(req, &found);
}

static void on_setlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi, struct flock *range,
		     int may_block)
{
	struct posix_lock wanted = lock_from_range(req, fi, range);

	wanted.may_block = may_block;
	set_lock(&wanted);
}

static void on_flock(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi, int operation)
{
	struct flock whole = {.l_type = F_UNLCK};

	if (operation & (LOCK_SH | LOCK_EX))
		whole.l_type = operation & LOCK_EX ? F_WRLCK : F_RDLCK;
	struct posix_lock wanted = lock_from_range(req, fi, &whole);
	wanted.is_flock = true;
	wanted.may_block = !(operation & LOCK_NB);
	set_lock(&wanted);
}

void dispatch_locks(struct fuse_lowlevel_ops *ops)
{
	ops->getlk = on_getlk;
	ops->setlk = on_setlk;
	ops->flock = on_flock;
}
