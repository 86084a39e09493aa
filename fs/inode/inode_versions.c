#include "fs/inode/inode_versions.h"

#include "fs/inode/name_invalidator.h"

#include <utlist.h>
#include <xxhash.h>

/* Far longer than the kernel takes from an ESTALE to its second lookup. */
#define CONTENDED_SECONDS 5

static time_t seconds_now(void)
{
	return clock_read(CLOCK_MONOTONIC_COARSE).tv_sec;
}

/* Names may share a slot, which costs the other name a few lookups and does no harm. */
static time_t *contended_until(struct mount *mount, const struct node *node)
{
	assert(lock_is_held(&mount->lock));
	return &mount->contended_until[node->name_hash % COUNT_OF(mount->contended_until)];
}

static struct reported_size *reported_size_slot(struct mount *mount, fuse_ino_t id)
{
	return &mount->reported_sizes[XXH3_64bits(&id, sizeof(id)) %
				      COUNT_OF(mount->reported_sizes)];
}

void inode_note_size(struct mount *mount, fuse_ino_t id, uint64_t size)
{
	struct reported_size *reported = reported_size_slot(mount, id);

	assert(lock_is_held(&mount->lock));
	if (reported->id != id || size > reported->greatest)
		*reported = (struct reported_size){.id = id, .greatest = (uint32_t)size};
	reported->latest = (uint32_t)size;
}

/*
 * Whether the kernel may think that the file is longer than `size`, because it shrank after the
 * last reply. The kernel ignores a reply if the inode changed while it was on its way, so for a
 * contended name it may still have the size from any earlier reply.
 */
static bool kernel_size_may_exceed(struct call *call, uint64_t size)
{
	const struct reported_size *reported = reported_size_slot(call->mount, call->id);
	bool is_contended = seconds_now() < *contended_until(call->mount, call->node);

	if (reported->id != call->id)
		return is_contended;
	return (is_contended ? reported->greatest : reported->latest) > size;
}

static struct inode_user *users_of(const struct node *node)
{
	return node && node->file ? node->file->inode_users : NULL;
}

static bool times_are_equal(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool inode_is_same_version(const struct attrs *a, const struct attrs *b)
{
	return a->ino == b->ino && a->size == b->size && times_are_equal(a->mtime, b->mtime) &&
	       times_are_equal(a->ctime, b->ctime);
}

static bool may_share(const struct inode_user *a, const struct inode_user *b)
{
	if (a->access == O_WRONLY && b->access == O_WRONLY)
		return true;
	/*
	 * An open invalidates the inode, so the kernel might ignore the reply that corrects its
	 * size.
	 */
	if (a->kernel_size_is_doubtful || b->kernel_size_is_doubtful)
		return false;
	return a->access == O_RDONLY && b->access == O_RDONLY && a->reads_version &&
	       b->reads_version && inode_is_same_version(&a->version, &b->version);
}

/*
 * Whether `user` may use its inode. A thread that was refused and comes back to the same inode has
 * no name to look up again: it is opening /dev/fd/N or a bind mount. It is let in, and
 * inode_may_cache_pages then keeps it from the page cache.
 */
static bool may_join(const struct node *node, const struct inode_user *user)
{
	for (struct inode_user *other = users_of(node); other; other = other->next) {
		if (other->id != user->id || may_share(user, other))
			continue;
		bool is_back = user->opener && other->refused == user->opener;
		other->refused = is_back ? 0 : user->opener;
		return is_back;
	}
	return true;
}

/*
 * Storing the last byte in the page cache makes the kernel's size at least `size`. There is no such
 * way to lower it: only a reply with attributes is sure to.
 */
static void raise_kernel_size(struct mount *mount, fuse_ino_t id, uint64_t size, char last_byte)
{
	struct fuse_bufvec data = FUSE_BUFVEC_INIT(1);

	data.buf[0].mem = &last_byte;
	if (size)
		fuse_lowlevel_notify_store(mount->session, id, (off_t)size - 1, &data,
					   FUSE_BUF_NO_SPLICE);
}

int inode_join(struct call *call, struct inode_user *user, int access, const struct attrs *version,
	       char last_byte)
{
	struct mount *mount = call->mount;
	struct node *node = call->node;

	assert(!user->prev);
	*user = (struct inode_user){
		.id = call->id,
		.access = access,
		.opener = call->caller.pid,
		.reads_version = version != NULL,
		.version = version ? *version : (struct attrs){0},
	};
	lock_acquire(&mount->lock);
	user->kernel_size_is_doubtful = version && kernel_size_may_exceed(call, version->size);
	if (!may_join(node, user)) {
		lock_release(&mount->lock);
		return error_set(&call->err, ESTALE, "the file is in use at another version");
	}
	DL_APPEND(node->file->inode_users, user);
	bool has_changed = node->file->changed > call->stamp;
	bool kernel_has_size = version && !user->kernel_size_is_doubtful && !has_changed &&
			       node->cached && call->id == node_id(mount, node) &&
			       node->size == version->size;
	/*
	 * If the file changed after it was loaded, that change saw no reader and left the name
	 * cached.
	 */
	if (version && has_changed && node->state == NODE_NAMED)
		name_invalidator_queue(mount->invalidator, node_id(mount, node->parent),
				       node->name);
	lock_release(&mount->lock);

	if (!version)
		return 0;
	/* This also makes the kernel ignore any reply with another size that is on its way. */
	if (!kernel_has_size)
		fuse_lowlevel_notify_inval_inode(mount->session, call->id, -1, 0);
	/*
	 * After a recent change, the kernel may not yet have applied the reply that gave the new
	 * size.
	 */
	if (!kernel_has_size || time_now().tv_sec - version->ctime.tv_sec < CONTENDED_SECONDS)
		raise_kernel_size(mount, call->id, version->size, last_byte);
	return 0;
}

void inode_leave(struct mount *mount, struct node *node, struct inode_user *user)
{
	LOCKED(&mount->lock);

	if (!user->prev)
		return;
	DL_DELETE(node->file->inode_users, user);
	/* A write or O_TRUNC changes the kernel's size, even if it is never committed. */
	if (user->access != O_RDONLY || !user->reads_version)
		node->size = 0;
}

void inode_switch_version(struct call *call, struct inode_user *user, const struct attrs *version,
			  char last_byte)
{
	struct mount *mount = call->mount;

	lock_acquire(&mount->lock);
	user->version = *version;
	user->reads_version = user->access != O_WRONLY;
	lock_release(&mount->lock);
	fuse_lowlevel_notify_inval_inode(mount->session, user->id, 0, 0);
	raise_kernel_size(mount, user->id, version->size, last_byte);
}

void inode_begin_writing(struct mount *mount, struct inode_user *user)
{
	LOCKED(&mount->lock);

	user->reads_version = false;
}

void inode_set_mtime(struct call *call, struct timespec mtime)
{
	LOCKED(&call->mount->lock);

	for (struct inode_user *user = users_of(call->node); user; user = user->next)
		if (user->id == call->id)
			user->version.mtime = mtime;
}

bool inode_may_cache_pages(struct mount *mount, const struct node *node,
			   const struct inode_user *user)
{
	LOCKED(&mount->lock);

	if (user->kernel_size_is_doubtful && user->reads_version)
		return false;
	for (const struct inode_user *other = users_of(node); other; other = other->next)
		if (other != user && other->id == user->id && other->reads_version &&
		    !(user->reads_version &&
		      inode_is_same_version(&user->version, &other->version)))
			return false;
	return true;
}

void inode_expect_retry(struct call *call)
{
	LOCKED(&call->mount->lock);

	*contended_until(call->mount, call->node) = seconds_now() + CONTENDED_SECONDS;
}

static bool is_in_use(const struct node *node, fuse_ino_t id)
{
	for (const struct inode_user *user = users_of(node); user; user = user->next)
		if (user->id == id)
			return true;
	return false;
}

bool inode_renew(struct mount *mount, struct node *node, const struct attrs *latest)
{
	assert(lock_is_held(&mount->lock));
	if (!node->ops->is_user_file)
		return false;
	fuse_ino_t id = node_id(mount, node);
	bool is_contended = seconds_now() < *contended_until(mount, node);
	bool must_renew = is_contended || node->tag_is_private;

	for (const struct inode_user *user = users_of(node); user; user = user->next)
		must_renew |= user->id == id && user->reads_version &&
			      !inode_is_same_version(&user->version, latest);
	if (!must_renew)
		return false;
	/* Tags wrap round, so skip those in use. If all are, an inode has to be shared. */
	for (unsigned tries = 0; tries < UINT16_MAX; tries++) {
		node->tag++;
		if (!is_in_use(node, node_id(mount, node)))
			break;
	}
	node->tag_is_private = is_contended;
	return true;
}

bool inode_apply_version(const struct node *node, fuse_ino_t id, pid_t caller, struct attrs *attrs)
{
	struct inode_user *reader = NULL;

	/*
	 * Prefer the caller's own handle. Readers of one inode have different versions only if one
	 * has taken a lock, or was let in by may_join.
	 */
	for (struct inode_user *user = users_of(node); user; user = user->next) {
		if (user->id != id || !user->reads_version)
			continue;
		user->kernel_size_is_doubtful &= user->opener != caller;
		if (!reader || user->opener == caller || reader->opener != caller)
			reader = user;
	}
	if (!reader)
		return false;
	reader->size_was_asked |= reader->opener == caller;
	bool differs = attrs->size != reader->version.size ||
		       !times_are_equal(attrs->mtime, reader->version.mtime);
	attrs->size = reader->version.size;
	attrs->mtime = reader->version.mtime;
	return differs;
}

bool inode_is_cacheable(struct mount *mount, const struct node *node, fuse_ino_t id)
{
	assert(lock_is_held(&mount->lock));
	if (id != node_id(mount, node) || node->tag_is_private)
		return false;
	/* The kernel does not apply a write or a chmod through another inode to this one. */
	for (const struct inode_user *user = users_of(node); user; user = user->next)
		if (user->id != id)
			return false;
	return true;
}

bool inode_has_readers(const struct node *node)
{
	for (const struct inode_user *user = users_of(node); user; user = user->next)
		if (user->reads_version)
			return true;
	return false;
}
