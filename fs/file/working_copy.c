/*
 * A handle on one of the user's files. It copies the file at the open, stages writes and truncation
 * in that working copy, and commits whole versions:
 *
 *   a record or config.json   at the write that completes its JSON
 *   a document                when whoever wrote last closes a descriptor, and at release
 *   a scratch file            whenever a descriptor is closed
 *
 * and each at fsync and at an unlock. A flush says only that one descriptor was closed: a shell
 * sends one before it writes, and so does every child that inherits the file. So a flush never
 * drops what is staged. A clean handle that is granted a lock copies the file again.
 *
 * A copy starts CLEAN, or STAGED if it was opened with O_TRUNC. A dash means that the state stays:
 *
 *   event                               CLEAN    STAGED    REFUSED       BROKEN
 *   a write                             STAGED   -         STAGED        - (it fails)
 *   a write that fails                  BROKEN   BROKEN    BROKEN        -
 *   a truncation to 0                   STAGED   -         STAGED        STAGED
 *   any other truncation                STAGED   -         STAGED        -
 *   a commit                                     CLEAN
 *   a commit that fails, not in a write          REFUSED
 *   the writer is killed                -        BROKEN*   -             -
 *   fsync                               -        commits   tries again   - (it fails)
 *
 *   * REFUSED if it only truncated the file.
 *
 * STAGED also becomes CLEAN when a partial write is suspended (partial_writes.h), and when all that
 * is staged is an O_TRUNC and another handle commits first.
 */
#include "fs/file/working_copy.h"

#include "fs/callers/killed_writer.h"
#include "fs/callers/process.h"
#include "fs/file/partial_writes.h"
#include "fs/file/user_file.h"
#include "fs/file/utf8_stream.h"
#include "fs/inode/former_sizes.h"
#include "fs/inode/inode_versions.h"
#include "fs/inode/kernel_cache.h"
#include "store/format/json/framer.h"
#include "store/format/json/limits.h"

#include <utlist.h>

/* Programs that read to the end of a file, whatever its size, do so in multiples of this. */
#define READ_BLOCK_SIZE 512

enum copy_state {
	COPY_CLEAN,   /* there is nothing to commit */
	COPY_STAGED,  /* it has changes, which the next occasion commits */
	COPY_REFUSED, /* it has changes, but a close must not commit them */
	COPY_BROKEN,  /* some bytes were lost, so what follows them must not be committed */
};

/* How far the bytes of a record or of config.json are known to be one JSON value. */
enum json_check {
	CHECK_UNDER_WAY,    /* the first `checked` bytes can begin a value */
	CHECK_COMMITTED,    /* they hold a whole value, which was committed */
	CHECK_OUT_OF_ORDER, /* a write changed some of them; all is checked again at the commit */
};

struct working_copy {
	struct handle handle;
	struct open_file *file;
	struct inode_user inode_user;
	/* For a read-only handle; see former_sizes.h. */
	bool was_resized; /* shortly before the open */
	struct timespec opened_at;
	size_t last_read_size;

	pid_t opener;
	pid_t truncator; /* who made the latest change, if that was an ftruncate */

	/* The rest, and the content, change under the file's `change_lock`. */
	struct attrs version;	 /* the latest that it loaded or committed */
	bool commits_each_write; /* others may hold locks on other parts of the file */
	enum copy_state state;
	struct error broken_by;	 /* in COPY_BROKEN, the failure that later calls repeat */
	bool changed_since_open; /* by a write or a truncation */
	struct timespec mtime;
	bool sized; /* it is JSON that was given its size while empty, so writes may come in any
		       order */
	struct partial_write partial;

	/* How far the content has been checked, and as what. */
	const struct node_ops *checked_as;
	struct utf8_stream text;
	size_t checked; /* of JSON */
	struct framer *framer;
	enum json_check json;

	struct working_copy *prev, *next;
};

static enum kind kind_of(const struct working_copy *copy)
{
	return copy->handle.node->ops->kind;
}

static bool is_json(const struct working_copy *copy)
{
	return kind_of(copy) == KIND_RECORD || kind_of(copy) == KIND_SETTINGS;
}

/* Copies to the open file what stat and ls need to know of this copy. */
static void publish_staged_attrs(struct mount *mount, struct working_copy *copy, pid_t writer)
{
	struct open_file *file = copy->file;
	bool has_failed = copy->state == COPY_REFUSED || copy->state == COPY_BROKEN;
	LOCKED(&mount->lock);

	assert(lock_is_held(&file->change_lock));

	file->withdrawn =
		file->provisional && has_failed && file->working_copies == copy && !copy->next;
	if (copy->state == COPY_STAGED) {
		file->staged.copy = copy;
		file->staged.size = copy->handle.content.size;
		file->staged.mtime = copy->mtime;
		file->staged.opener = copy->opener;
		file->staged.writer = writer ? writer : file->staged.writer;
	} else if (file->staged.copy == copy) {
		file->staged.copy = NULL;
	}
}

static void restart_checks(struct working_copy *copy)
{
	framer_destroy(copy->framer);
	copy->framer = NULL;
	copy->checked_as = copy->handle.node->ops;
	copy->text = (struct utf8_stream){0};
	copy->checked = 0;
	copy->json = CHECK_UNDER_WAY;
}

static void mark_changed(struct working_copy *copy)
{
	assert(lock_is_held(&copy->file->change_lock));
	if (copy->state != COPY_BROKEN)
		copy->state = COPY_STAGED;
	copy->mtime = time_now();
}

static void mark_broken(struct call *call, struct working_copy *copy)
{
	copy->state = COPY_BROKEN;
	copy->broken_by = call_lasting_failure(call);
}

static int charge(struct call *call, struct working_copy *copy, size_t size)
{
	size_t capacity = copy->handle.content.capacity;

	return handle_charge(call, &copy->handle,
			     (size > capacity ? size : capacity) +
				     (copy->framer ? framer_memory(copy->framer) : 0));
}

/* Makes the content at least `size` long, with zeros. */
static int extend(struct call *call, struct working_copy *copy, uint64_t size)
{
	struct buffer *content = &copy->handle.content;

	if (size > LIMIT_FILE)
		return error_set(&call->err, EFBIG, "a file holds at most %zu MiB",
				 LIMIT_FILE >> 20);
	size_t more = size > content->size ? size - content->size : 0;
	int rc = charge(call, copy, size);
	if (rc < 0)
		return rc;
	char *end = buffer_reserve(content, more);
	if (!end)
		return error_nomem(&call->err);
	memset(end, 0, more);
	buffer_advance(content, more);
	return 0;
}

/* Whether all that is staged is the O_TRUNC of the open. */
static bool is_only_emptied(const struct working_copy *copy)
{
	return copy->state != COPY_CLEAN && !copy->changed_since_open;
}

static int commit(struct call *call, struct working_copy *copy, struct span content)
{
	assert(copy->state != COPY_BROKEN);
	int rc = user_file_commit(call, copy->file, content, copy->mtime, &copy->version);

	if (rc < 0)
		return rc;
	copy->state = COPY_CLEAN;
	/*
	 * `flock 9 ... 9>FILE` opens with O_TRUNC and never writes. That must not empty this later
	 * version.
	 */
	for (struct working_copy *other = copy->file->working_copies; other; other = other->next) {
		if (is_only_emptied(other) && !is_json(other)) {
			other->state = COPY_CLEAN;
			publish_staged_attrs(call->mount, other, 0);
		}
	}
	return copy->handle.flags & O_DSYNC ? store_flush(call->subtree->store, &call->err) : 0;
}

/*
 * Checks the JSON up to `end`, and commits it if it ends there. What lies beyond `end` is ignored:
 * rsync --inplace leaves the rest of the old version there until it truncates.
 */
static int check_json(struct call *call, struct working_copy *copy, size_t end)
{
	CLEANUP(buffer_finish) struct buffer whole = {0};
	const char *data = copy->handle.content.data;
	struct span value;
	int rc = copy->framer ? 0 : framer_create(FRAME_ONE, &copy->framer, &call->err);

	if (rc < 0)
		return rc;
	framer_feed(copy->framer, (struct span){data + copy->checked, end - copy->checked});
	copy->checked = end;
	/*
	 * The value is copied out, since the bytes after it must be checked before it is committed.
	 */
	do {
		rc = framer_next(copy->framer, &value, &call->err);
		if (rc == 1)
			buffer_add_span(&whole, value);
	} while (rc == 1);
	if (rc == 0)
		rc = buffer_check(&whole, &call->err);
	if (rc == 0 && whole.data) {
		rc = commit(call, copy, buffer_span(&whole));
		copy->json = rc == 0 ? CHECK_COMMITTED : CHECK_UNDER_WAY;
	}
	/* White space after a committed value leaves nothing more to commit. */
	if (copy->json == CHECK_COMMITTED)
		copy->state = COPY_CLEAN;
	return rc;
}

static int check_written(struct call *call, struct working_copy *copy, size_t start, size_t end)
{
	if (kind_of(copy) == KIND_DOCUMENT) {
		int rc = 0;

		if (!copy->text.end)
			rc = records_check_embedder(call->subtree->collection, &call->err);
		if (rc < 0)
			return rc;
		return utf8_stream_check(&copy->text, copy->handle.content.data, start, end,
					 &call->err);
	}
	if (!is_json(copy) || copy->partial.in_place)
		return 0;
	if (start < copy->checked)
		copy->json = CHECK_OUT_OF_ORDER;
	/* Check as far as the first gap. A gap is still zeros, and JSON has no zero byte. */
	if (copy->sized) {
		const struct buffer *content = &copy->handle.content;

		if (start > copy->checked + strnlen(content->data + copy->checked,
						    content->size - copy->checked))
			return 0;
		end += strnlen(content->data + end, content->size - end);
	}
	return copy->json == CHECK_OUT_OF_ORDER ? 0 : check_json(call, copy, end);
}

/* An append must extend the latest version, which may be newer than the one that was opened. */
static int reload_if_clean(struct call *call, struct working_copy *copy)
{
	CLEANUP(buffer_finish) struct buffer latest = {0};

	if (copy->state != COPY_CLEAN || is_json(copy) || !node_is_named(call->mount, call->node))
		return 0;
	int rc = user_file_load(call, &latest, &copy->version);
	if (rc < 0)
		return rc == -ESTALE ? 0 : rc;
	buffer_set(&copy->handle.content, buffer_span(&latest));
	return 0;
}

static int write_held(struct call *call, struct working_copy *copy, uint64_t offset,
		      struct span data)
{
	struct handle *handle = &copy->handle;

	if ((handle->flags & O_APPEND) || copy->commits_each_write) {
		int rc = reload_if_clean(call, copy);

		if (rc < 0)
			return rc;
	}
	if (handle->flags & O_APPEND)
		offset = handle->content.size;
	if (offset == 0 || copy->commits_each_write || copy->checked_as != handle->node->ops)
		restart_checks(copy);
	mark_changed(copy);
	copy->truncator = 0;
	int rc = extend(call, copy, offset + data.size);
	if (rc < 0)
		return rc;
	memcpy(handle->content.data + offset, data.data, data.size);
	copy->partial.written += data.size;
	rc = check_written(call, copy, offset, offset + data.size);
	if (rc == 0 && copy->commits_each_write)
		rc = commit(call, copy, buffer_span(&handle->content));
	return rc;
}

static void begin_change(struct call *call, struct working_copy *copy)
{
	assert(lock_is_held(&copy->file->change_lock));
	copy->changed_since_open = true;
	inode_begin_writing(call->mount, &copy->inode_user);
}

static int write_copy(struct call *call, struct handle *handle, uint64_t offset, struct span data)
{
	struct working_copy *copy = (struct working_copy *)handle;
	/* The kernel does not clear set-ID bits for a write that bypasses the page cache. */
	int rc = call->clears_set_id ? user_file_clear_set_id(call) : 0;
	LOCKED(&copy->file->change_lock);

	/*
	 * A write at offset 0 is no fresh start: a failed write does not move the offset, so the
	 * next part of the same stream comes there.
	 */
	if (copy->state == COPY_BROKEN)
		return call_repeat(call, &copy->broken_by);
	begin_change(call, copy);
	if (rc >= 0)
		rc = write_held(call, copy, offset, data);
	if (rc < 0) {
		mark_broken(call, copy);
		restart_checks(copy);
		buffer_finish(&handle->content);
		charge(call, copy, 0);
	}
	publish_staged_attrs(call->mount, copy, call->caller.pid);
	return rc;
}

static int truncate_copy(struct call *call, struct handle *handle, uint64_t size)
{
	struct working_copy *copy = (struct working_copy *)handle;
	bool sizes = size && !handle->content.size && is_json(copy);
	struct process resumer = sizes ? partial_write_identify_writer(call) : (struct process){0};
	LOCKED(&copy->file->change_lock);
	/* rsync --inplace cuts the old tail from a record that is already committed. */
	bool cuts_tail = copy->json == CHECK_COMMITTED && size == copy->checked;

	if (size == handle->content.size && size)
		return 0;
	int rc = extend(call, copy, size);
	if (rc < 0)
		return rc;
	begin_change(call, copy);
	buffer_truncate(&handle->content, size);
	if (cuts_tail)
		return 0;
	if (size == 0)
		copy->state = COPY_STAGED;
	if (size < copy->checked || size < copy->text.end)
		restart_checks(copy);
	if (copy->json == CHECK_COMMITTED)
		copy->json = CHECK_UNDER_WAY;
	copy->sized = sizes;
	if (!copy->partial.in_place)
		copy->partial.writer = resumer;
	copy->truncator = call->caller.pid;
	mark_changed(copy);
	publish_staged_attrs(call->mount, copy, call->caller.pid);
	return 0;
}

static int commit_whole_json(struct call *call, struct working_copy *copy)
{
	size_t size = copy->handle.content.size;
	struct span value;
	int rc = 0;

	if (copy->json == CHECK_OUT_OF_ORDER || copy->checked != size) {
		restart_checks(copy);
		rc = size ? check_json(call, copy, size) : 0;
	}
	if (rc == 0 && copy->state == COPY_STAGED && copy->framer)
		rc = framer_end(copy->framer, &value, &call->err);
	if (rc < 0 || copy->state == COPY_CLEAN)
		return rc;
	return error_set(&call->err, EINVAL,
			 "no JSON was written, so nothing changed; to delete a record, remove it");
}

/* Commits what is staged, as it stands. */
static int commit_staged(struct call *call, struct working_copy *copy)
{
	struct span content = buffer_span(&copy->handle.content);

	assert(lock_is_held(&copy->file->change_lock));
	if (copy->state != COPY_STAGED)
		return 0;
	int rc = is_json(copy) ? commit_whole_json(call, copy)
			       : commit(call, copy, content.data ? content : span_of(""));
	if (rc < 0 && copy->state == COPY_STAGED)
		copy->state = COPY_REFUSED;
	publish_staged_attrs(call->mount, copy, 0);
	return rc;
}

static bool awaits_pieces(const struct working_copy *copy)
{
	const struct buffer *content = &copy->handle.content;

	if (copy->partial.in_place)
		return copy->partial.written < content->size;
	return copy->partial.writer.id && memchr(content->data, 0, content->size);
}

static int suspend_partial_write(struct call *call, struct working_copy *copy)
{
	int rc = partial_write_suspend(call, copy->partial, &copy->handle.content);

	if (rc < 0)
		return rc;
	copy->state = COPY_CLEAN;
	copy->sized = false;
	copy->partial = (struct partial_write){0};
	restart_checks(copy);
	publish_staged_attrs(call->mount, copy, 0);
	return charge(call, copy, 0);
}

static int flush_copy(struct call *call, struct handle *handle, uint64_t owner)
{
	struct working_copy *copy = (struct working_copy *)handle;
	LOCKED(&copy->file->change_lock);

	if (copy->state != COPY_STAGED || kind_of(copy) == KIND_SCRATCH)
		return commit_staged(call, copy);
	uint64_t writer = is_json(copy) ? handle->first_writer : handle->last_writer;
	bool is_writer = (handle->written && owner == writer) ||
			 (copy->truncator && copy->truncator == call->caller.pid);
	/* An emptied document is committed at release, unless its writer was killed. */
	bool may_be_writer = is_writer || (!handle->written && !is_json(copy));

	/*
	 * Detection is slow for a caller that /proc does not show. Skip that for JSON, which fails
	 * anyway if it is unfinished.
	 */
	if (may_be_writer && killed_writer_detect(call->req, !is_json(copy))) {
		error_fill(&call->err, EINTR, "its writer was killed, so nothing changed");
		if (handle->written)
			mark_broken(call, copy);
		else
			copy->state = COPY_REFUSED;
		publish_staged_attrs(call->mount, copy, 0);
		return -EINTR;
	}
	if (!is_writer)
		return 0;
	return awaits_pieces(copy) ? suspend_partial_write(call, copy) : commit_staged(call, copy);
}

static int release_copy(struct call *call, struct handle *handle)
{
	struct working_copy *copy = (struct working_copy *)handle;

	if (!handle_may_write(handle))
		return 0;
	LOCKED(&copy->file->change_lock);
	return commit_staged(call, copy);
}

static int sync_copy(struct call *call, struct handle *handle)
{
	struct working_copy *copy = (struct working_copy *)handle;

	if (!handle_may_write(handle))
		return 0;
	LOCKED(&copy->file->change_lock);
	if (copy->state == COPY_BROKEN)
		return call_repeat(call, &copy->broken_by);
	if (copy->state == COPY_REFUSED)
		copy->state = COPY_STAGED;
	return commit_staged(call, copy);
}

static char last_byte_of(const struct handle *handle)
{
	const struct buffer *content = &handle->content;

	if (!content->size)
		return 0;
	return content->data[content->size - 1];
}

/* Returns 1 if the content is now that of another version, whose attributes it gives. */
static int reload(struct call *call, struct working_copy *copy, bool writes_range,
		  struct attrs *version)
{
	CLEANUP(buffer_finish) struct buffer latest = {0};
	struct handle *handle = &copy->handle;
	LOCKED(&copy->file->change_lock);

	copy->was_resized = false;
	copy->commits_each_write |= writes_range && !is_json(copy);
	if (copy->state != COPY_CLEAN || !node_is_named(call->mount, call->node))
		return 0;
	call_restart(call);
	int rc = user_file_load(call, &latest, version);
	if (rc < 0)
		return rc == -ESTALE ? 0 : rc;
	/*
	 * Reload after its own commit too, since JSON is stored in another form than was written.
	 */
	if ((inode_is_same_version(version, &copy->version) && !copy->changed_since_open) ||
	    version->ino != call->node->ino)
		return 0;
	rc = handle_charge(call, handle, latest.capacity);
	if (rc < 0)
		return rc;
	buffer_finish(&handle->content);
	handle->content = latest;
	latest = (struct buffer){0};
	copy->version = *version;
	restart_checks(copy);
	return 1;
}

static int reload_after_lock(struct call *call, struct handle *handle, bool writes_range)
{
	struct working_copy *copy = (struct working_copy *)handle;
	struct attrs version;

	lock_acquire(&handle->lock);
	int rc = reload(call, copy, writes_range, &version);
	char last_byte = last_byte_of(handle);
	lock_release(&handle->lock);
	if (rc == 1)
		inode_switch_version(call, &copy->inode_user, &version, last_byte);
	return rc < 0 ? rc : 0;
}

static int commit_before_unlock(struct call *call, struct handle *handle)
{
	struct working_copy *copy = (struct working_copy *)handle;

	if (!handle_may_write(handle))
		return 0;
	LOCKED(&copy->file->change_lock);
	return is_only_emptied(copy) && is_json(copy) ? 0 : commit_staged(call, copy);
}

static void check_for_resize(struct call *call, struct working_copy *copy)
{
	struct mount *mount = call->mount;

	copy->opened_at = time_now();
	lock_acquire(&mount->lock);
	former_sizes_note_version(mount, call->node, &copy->version);
	copy->was_resized = former_sizes_exist(mount, call->node, copy->opened_at);
	lock_release(&mount->lock);
	/* A reader who calls fstat has the right size. Make sure that the daemon sees that call. */
	if (copy->was_resized)
		fuse_lowlevel_notify_inval_inode(mount->session, call->id, -1, 0);
}

/* For O_CREAT or O_TRUNC on a read-only handle, which has no later moment to commit. */
static int commit_empty(struct call *call, struct working_copy *copy)
{
	LOCKED(&copy->file->change_lock);

	copy->mtime = time_now();
	return commit(call, copy, span_of(""));
}

static int open_to_read(struct call *call, struct working_copy *copy)
{
	struct handle *handle = &copy->handle;
	bool empties = handle->flags & O_TRUNC;
	int rc = user_file_load(call, &handle->content, &copy->version);

	if (rc == 0)
		rc = charge(call, copy, 0);
	if (rc == 0)
		rc = inode_join(call, &copy->inode_user, O_RDONLY, empties ? NULL : &copy->version,
				last_byte_of(handle));
	if (rc < 0)
		return rc;
	if (empties && !is_json(copy)) {
		buffer_finish(&handle->content);
		rc = commit_empty(call, copy);
		if (rc == 0)
			inode_switch_version(call, &copy->inode_user, &copy->version, 0);
	} else if (!empties) {
		check_for_resize(call, copy);
	}
	return rc;
}

static int open_to_write(struct call *call, struct working_copy *copy)
{
	struct handle *handle = &copy->handle;
	bool empties = handle->flags & O_TRUNC;
	int access = handle->flags & O_ACCMODE;
	bool resumes = !empties && partial_write_is_suspended(call);
	bool reads_version = access == O_RDWR && !empties && !resumes;
	int rc = user_file_load(call, empties || resumes ? NULL : &handle->content, &copy->version);

	if (rc == 0)
		rc = inode_join(call, &copy->inode_user, access,
				reads_version ? &copy->version : NULL, last_byte_of(handle));
	if (rc < 0)
		return rc;
	/*
	 * Resume only after inode_join, since a failed open would discard what it had taken over.
	 */
	if (resumes)
		copy->sized = partial_write_resume(call, &copy->partial, &handle->content);
	rc = charge(call, copy, 0);
	if (rc < 0)
		return rc;
	if (!copy->sized && handle->content.size && is_json(copy)) {
		copy->partial.writer = partial_write_identify_writer(call);
		copy->partial.in_place = copy->partial.writer.id != 0;
	}

	LOCKED(&copy->file->change_lock);
	DL_APPEND(copy->file->working_copies, copy);
	copy->opener = call->caller.pid;
	copy->changed_since_open = copy->sized;
	if (empties || copy->sized)
		mark_changed(copy);
	publish_staged_attrs(call->mount, copy, call->caller.pid);
	/* O_TRUNC sets the kernel's size to 0, which other processes must not be shown. */
	if (empties && !copy->file->provisional)
		kernel_cache_invalidate(call->mount, call->node);
	return 0;
}

static int open_copy(struct call *call, struct handle *handle)
{
	struct working_copy *copy = (struct working_copy *)handle;

	partial_writes_drop_abandoned(call);
	int rc = open_file_retain(call, call->node, &copy->file);
	if (rc < 0)
		return rc;
	/*
	 * The kernel does not clear set-ID bits for O_TRUNC, nor say if the caller may keep them.
	 */
	if ((handle->flags & O_TRUNC) && !(handle->flags & O_CREAT) && call->caller.uid != 0)
		rc = user_file_clear_set_id(call);
	if (rc >= 0)
		rc = handle_may_write(handle) ? open_to_write(call, copy)
					      : open_to_read(call, copy);
	if (rc == -ESTALE)
		inode_expect_retry(call);
	return rc;
}

static void finish_copy(struct mount *mount, struct handle *handle)
{
	struct working_copy *copy = (struct working_copy *)handle;

	if (copy->prev) { /* it is among the file's working copies */
		LOCKED(&copy->file->change_lock);
		if (copy->state == COPY_STAGED)
			copy->state = COPY_REFUSED;
		publish_staged_attrs(mount, copy, 0);
		DL_DELETE(copy->file->working_copies, copy);
	}
	inode_leave(mount, handle->node, &copy->inode_user);
	framer_destroy(copy->framer);
	open_file_release(mount, copy->file);
}

const struct handle_ops working_copy_handle = {
	.size = sizeof(struct working_copy),
	.open = open_copy,
	.write = write_copy,
	.truncate = truncate_copy,
	.flush = flush_copy,
	.sync = sync_copy,
	.after_lock = reload_after_lock,
	.before_unlock = commit_before_unlock,
	.release = release_copy,
	.finish = finish_copy,
};

bool working_copy_may_expect_former_size(struct mount *mount, struct handle *handle)
{
	struct working_copy *copy = (struct working_copy *)handle;

	if (!copy->was_resized)
		return false;
	LOCKED(&mount->lock);
	return !copy->inode_user.size_was_asked;
}

int working_copy_check_read(struct call *call, struct handle *handle, uint64_t offset, size_t size,
			    bool fills_page_cache)
{
	struct working_copy *copy = (struct working_copy *)handle;
	/*
	 * A program that copies a known size asks for all of it at once, or for less in its last
	 * read than in the one before.
	 */
	bool looks_final = offset ? size < copy->last_read_size : size % READ_BLOCK_SIZE != 0;
	bool is_suspect = working_copy_may_expect_former_size(call->mount, handle);

	assert(lock_is_held(&handle->lock));
	if (fills_page_cache) {
		if (!inode_may_cache_pages(call->mount, handle->node, &copy->inode_user))
			return error_set(
				&call->err, EINVAL,
				"the kernel may have the size or pages of another version, so this "
				"descriptor cannot be mapped or spliced; open it again");
		return 0;
	}
	copy->last_read_size = size;
	if (!is_suspect || !looks_final || offset + size == handle->content.size)
		return 0;
	LOCKED(&call->mount->lock);
	if (!former_sizes_include(call->mount, handle->node, copy->opened_at, offset + size))
		return 0;
	return error_set(&call->err, ESTALE,
			 "it changed between a reader's stat and open, so the copy would be cut or "
			 "padded; copy from a snapshot");
}

uint64_t working_copy_size(struct handle *handle)
{
	LOCKED(&handle->lock);

	return handle->content.size;
}

bool working_copies_set_mtime(struct mount *mount, struct open_file *file, struct timespec mtime)
{
	bool any = false;

	assert(lock_is_held(&file->change_lock));
	for (struct working_copy *copy = file->working_copies; copy; copy = copy->next) {
		if (copy->state != COPY_STAGED)
			continue;
		copy->mtime = mtime;
		publish_staged_attrs(mount, copy, 0);
		any = true;
	}
	return any;
}

int working_copies_commit(struct call *call, struct open_file *file)
{
	int rc = 0;

	assert(lock_is_held(&file->change_lock));
	for (struct working_copy *copy = file->working_copies; copy && rc == 0; copy = copy->next)
		rc = commit_staged(call, copy);
	return rc;
}
