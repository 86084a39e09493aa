#include "fs/file/staging.h"

#include "fs/callers/killed_writer.h"
#include "fs/callers/process.h"
#include "fs/file/user_file.h"
#include "fs/file/working_copy.h"
#include "store/format/json/limits.h"

void staging_publish_attrs(struct mount *mount, struct working_copy *copy, pid_t writer)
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

void staging_restart_checks(struct working_copy *copy)
{
	framer_destroy(copy->framer);
	copy->framer = NULL;
	copy->checked_as = copy->handle.node->ops;
	copy->text = (struct utf8_stream){0};
	copy->checked = 0;
	copy->json = CHECK_UNDER_WAY;
}

void staging_mark_changed(struct working_copy *copy)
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

int staging_charge(struct call *call, struct working_copy *copy, size_t size)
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
	int rc = staging_charge(call, copy, size);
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
		if (is_only_emptied(other) && !copy_is_json(other)) {
			other->state = COPY_CLEAN;
			staging_publish_attrs(call->mount, other, 0);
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
	if (copy_kind(copy) == KIND_DOCUMENT) {
		int rc = 0;

		if (!copy->text.end)
			rc = records_check_embedder(call->subtree->collection, &call->err);
		if (rc < 0)
			return rc;
		return utf8_stream_check(&copy->text, copy->handle.content.data, start, end,
					 &call->err);
	}
	if (!copy_is_json(copy) || copy->partial.in_place)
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

	if (copy->state != COPY_CLEAN || copy_is_json(copy) ||
	    !node_is_named(call->mount, call->node))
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
		staging_restart_checks(copy);
	staging_mark_changed(copy);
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

int staging_write(struct call *call, struct handle *handle, uint64_t offset, struct span data)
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
		staging_restart_checks(copy);
		buffer_finish(&handle->content);
		staging_charge(call, copy, 0);
	}
	staging_publish_attrs(call->mount, copy, call->caller.pid);
	return rc;
}

int staging_truncate(struct call *call, struct handle *handle, uint64_t size)
{
	struct working_copy *copy = (struct working_copy *)handle;
	bool sizes = size && !handle->content.size && copy_is_json(copy);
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
		staging_restart_checks(copy);
	if (copy->json == CHECK_COMMITTED)
		copy->json = CHECK_UNDER_WAY;
	copy->sized = sizes;
	if (!copy->partial.in_place)
		copy->partial.writer = resumer;
	copy->truncator = call->caller.pid;
	staging_mark_changed(copy);
	staging_publish_attrs(call->mount, copy, call->caller.pid);
	return 0;
}

static int commit_whole_json(struct call *call, struct working_copy *copy)
{
	size_t size = copy->handle.content.size;
	struct span value;
	int rc = 0;

	if (copy->json == CHECK_OUT_OF_ORDER || copy->checked != size) {
		staging_restart_checks(copy);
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
	int rc = copy_is_json(copy) ? commit_whole_json(call, copy)
				    : commit(call, copy, content.data ? content : span_of(""));
	if (rc < 0 && copy->state == COPY_STAGED)
		copy->state = COPY_REFUSED;
	staging_publish_attrs(call->mount, copy, 0);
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
	staging_restart_checks(copy);
	staging_publish_attrs(call->mount, copy, 0);
	return staging_charge(call, copy, 0);
}

int staging_flush(struct call *call, struct handle *handle, uint64_t owner)
{
	struct working_copy *copy = (struct working_copy *)handle;
	LOCKED(&copy->file->change_lock);

	if (copy->state != COPY_STAGED || copy_kind(copy) == KIND_SCRATCH)
		return commit_staged(call, copy);
	uint64_t writer = copy_is_json(copy) ? handle->first_writer : handle->last_writer;
	bool is_writer = (handle->written && owner == writer) ||
			 (copy->truncator && copy->truncator == call->caller.pid);
	/* An emptied document is committed at release, unless its writer was killed. */
	bool may_be_writer = is_writer || (!handle->written && !copy_is_json(copy));

	/*
	 * Detection is slow for a caller that /proc does not show. Skip that for JSON, which fails
	 * anyway if it is unfinished.
	 */
	if (may_be_writer && killed_writer_detect(call->req, !copy_is_json(copy))) {
		error_fill(&call->err, EINTR, "its writer was killed, so nothing changed");
		if (handle->written)
			mark_broken(call, copy);
		else
			copy->state = COPY_REFUSED;
		staging_publish_attrs(call->mount, copy, 0);
		return -EINTR;
	}
	if (!is_writer)
		return 0;
	return awaits_pieces(copy) ? suspend_partial_write(call, copy) : commit_staged(call, copy);
}

int staging_release(struct call *call, struct handle *handle)
{
	struct working_copy *copy = (struct working_copy *)handle;

	if (!handle_may_write(handle))
		return 0;
	LOCKED(&copy->file->change_lock);
	return commit_staged(call, copy);
}

int staging_sync(struct call *call, struct handle *handle)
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

int staging_before_unlock(struct call *call, struct handle *handle)
{
	struct working_copy *copy = (struct working_copy *)handle;

	if (!handle_may_write(handle))
		return 0;
	LOCKED(&copy->file->change_lock);
	return is_only_emptied(copy) && copy_is_json(copy) ? 0 : commit_staged(call, copy);
}

int staging_commit_empty(struct call *call, struct working_copy *copy)
{
	LOCKED(&copy->file->change_lock);

	copy->mtime = time_now();
	return commit(call, copy, span_of(""));
}

bool working_copies_set_mtime(struct mount *mount, struct open_file *file, struct timespec mtime)
{
	bool any = false;

	assert(lock_is_held(&file->change_lock));
	for (struct working_copy *copy = file->working_copies; copy; copy = copy->next) {
		if (copy->state != COPY_STAGED)
			continue;
		copy->mtime = mtime;
		staging_publish_attrs(mount, copy, 0);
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
