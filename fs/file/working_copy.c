/*
 * A handle on one of the user's files. It copies the file at the open, takes writes and truncation
 * in that copy, and commits whole versions:
 *
 *   a record or config.json   at the write that completes its JSON
 *   a document                when whoever wrote last closes a descriptor, and at release
 *   a scratch file            whenever a descriptor is closed
 *
 * and each at fsync and at an unlock. A flush says only that one descriptor was closed: a shell
 * sends one before it writes, and so does every child that inherits the file. So a flush never
 * drops what is staged. A handle that is granted a lock copies the file again.
 */
#include "fs/callers/killed_writer.h"
#include "fs/callers/process.h"
#include "fs/file/bulk_read.h"
#include "fs/file/partial_writes.h"
#include "fs/file/user_file.h"
#include "fs/file/utf8_stream.h"
#include "fs/inode/former_sizes.h"
#include "fs/inode/inode_versions.h"
#include "fs/inode/kernel_cache.h"
#include "fs/session/loop.h"
#include "store/format/json/framer.h"
#include "store/format/json/limits.h"

#include <utlist.h>

/* Programs that read to the end of a file, whatever its size, do so in multiples of this. */
#define READ_BLOCK_SIZE 512

struct stage {
	struct handle handle;
	struct open_file *file;
	struct inode_user inode_user;
	/* For a read-only handle; see former_sizes.h. */
	bool was_resized; /* shortly before the open */
	struct timespec opened_at;
	size_t last_read_size;

	pid_t opener;
	pid_t truncator; /* who made the latest change, if that was an ftruncate */

	/* The rest, and the content, change under the file's `busy`. */
	struct attrs version;	 /* the latest that it loaded or committed */
	bool commits_each_write; /* others may hold locks on other parts of the file */
	bool dirty;
	bool changed_since_open; /* by a write or a truncation */
	bool given_up; /* what is staged was refused, or its writer killed: do not try it again */
	struct error broken; /* a write failed and left a gap; only emptying it mends that */
	struct timespec mtime;
	bool sized; /* JSON that was given its size while empty: its pieces come in any order */
	struct piecework piecework; /* of one who may close it unfinished and come back */

	/* How far the content has been checked, and as what. */
	const struct node_ops *checked_as;
	struct text_check text;
	size_t checked; /* of JSON */
	struct framer *framer;
	bool complete;	/* the JSON in the checked part has ended and was committed */
	bool scattered; /* a write went back into the checked part; only the whole can tell now */

	struct stage *prev, *next;
};

static enum kind kind_of(const struct stage *stage)
{
	return stage->handle.node->ops->kind;
}

static bool is_json(const struct stage *stage)
{
	return kind_of(stage) == KIND_RECORD || kind_of(stage) == KIND_SETTINGS;
}

static bool is_pending(const struct stage *stage)
{
	return stage->dirty && !stage->given_up && !stage->broken.code;
}

/* Tells the tree what stat and ls should show. */
static void publish(struct mount *mount, struct stage *stage, pid_t writer)
{
	struct open_file *file = stage->file;
	LOCKED(&mount->lock);

	file->withdrawn = file->draft && !is_pending(stage) && stage->dirty &&
			  file->stages == stage && !stage->next;
	if (is_pending(stage)) {
		file->staged.stage = stage;
		file->staged.size = stage->handle.content.size;
		file->staged.mtime = stage->mtime;
		file->staged.opener = stage->opener;
		file->staged.writer = writer ? writer : file->staged.writer;
	} else if (file->staged.stage == stage) {
		file->staged.stage = NULL;
	}
}

static void restart_checks(struct stage *stage)
{
	framer_destroy(stage->framer);
	stage->framer = NULL;
	stage->checked_as = stage->handle.node->ops;
	stage->text = (struct text_check){0};
	stage->checked = 0;
	stage->complete = stage->scattered = false;
}

static void touch(struct stage *stage)
{
	stage->dirty = true;
	stage->given_up = false;
	stage->mtime = time_now();
}

static int charge(struct call *call, struct stage *stage, size_t size)
{
	size_t capacity = stage->handle.content.capacity;

	return handle_charge(call, &stage->handle,
			     (size > capacity ? size : capacity) +
				     (stage->framer ? framer_memory(stage->framer) : 0));
}

/* Makes the content at least `size` long, with zeros. */
static int extend(struct call *call, struct stage *stage, uint64_t size)
{
	struct buffer *content = &stage->handle.content;

	if (size > LIMIT_FILE)
		return error_set(&call->err, EFBIG, "a file holds at most %zu MiB",
				 LIMIT_FILE >> 20);
	size_t more = size > content->size ? size - content->size : 0;
	int rc = charge(call, stage, size);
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
static bool is_only_emptied(const struct stage *stage)
{
	return stage->dirty && !stage->changed_since_open;
}

static int commit(struct call *call, struct stage *stage, struct span content)
{
	int rc = file_commit(call, stage->file, content, stage->mtime, &stage->version);

	if (rc < 0)
		return rc;
	stage->dirty = false;
	/* An O_TRUNC that came before this version must not empty it, as `9>FILE` for flock would.
	 */
	for (struct stage *other = stage->file->stages; other; other = other->next) {
		if (is_only_emptied(other) && !is_json(other)) {
			other->dirty = false;
			publish(call->mount, other, 0);
		}
	}
	return stage->handle.flags & O_DSYNC ? store_flush(call->scope->store, &call->err) : 0;
}

/* Checks the JSON up to `end`, and commits it if it ends there. An old tail may lie beyond. */
static int check_json(struct call *call, struct stage *stage, size_t end)
{
	CLEANUP(buffer_finish) struct buffer whole = {0};
	const char *data = stage->handle.content.data;
	struct span value;
	int rc = stage->framer ? 0 : framer_create(FRAME_ONE, &stage->framer, &call->err);

	if (rc < 0)
		return rc;
	framer_feed(stage->framer, (struct span){data + stage->checked, end - stage->checked});
	stage->checked = end;
	/* A copy, since what follows the value must be checked before it is committed. */
	while ((rc = framer_next(stage->framer, &value, &call->err)) == 1)
		buffer_add_span(&whole, value);
	if (rc == 0)
		rc = buffer_check(&whole, &call->err);
	if (rc == 0 && whole.data) {
		rc = commit(call, stage, buffer_span(&whole));
		stage->complete = rc == 0;
	}
	if (stage->complete)
		stage->dirty = false;
	return rc;
}

static int check_written(struct call *call, struct stage *stage, size_t start, size_t end)
{
	if (kind_of(stage) == KIND_DOCUMENT) {
		int rc = 0;

		if (!stage->text.end)
			rc = file_check_embedder(call->scope->collection, &call->err);
		if (rc < 0)
			return rc;
		return text_check_write(&stage->text, stage->handle.content.data, start, end,
					&call->err);
	}
	if (!is_json(stage) || stage->piecework.in_place)
		return 0;
	stage->scattered |= start < stage->checked;
	/* JSON has no zero byte, so the first one after this piece is the start of a gap. */
	if (stage->sized) {
		const struct buffer *content = &stage->handle.content;

		if (start > stage->checked + strnlen(content->data + stage->checked,
						     content->size - stage->checked))
			return 0;
		end += strnlen(content->data + end, content->size - end);
	}
	return stage->scattered ? 0 : check_json(call, stage, end);
}

/* An appender goes on from the latest version, which need not be the one that it opened. */
static int catch_up(struct call *call, struct stage *stage)
{
	CLEANUP(buffer_finish) struct buffer latest = {0};

	if (stage->dirty || is_json(stage) || !node_is_named(call->mount, call->node))
		return 0;
	int rc = file_load(call, &latest, &stage->version);
	if (rc < 0)
		return rc == -ESTALE ? 0 : rc;
	buffer_set(&stage->handle.content, buffer_span(&latest));
	return 0;
}

static int write_held(struct call *call, struct stage *stage, uint64_t offset, struct span data)
{
	struct handle *handle = &stage->handle;

	if ((handle->flags & O_APPEND) || stage->commits_each_write) {
		int rc = catch_up(call, stage);

		if (rc < 0)
			return rc;
	}
	if (handle->flags & O_APPEND)
		offset = handle->content.size;
	if (offset == 0 || stage->commits_each_write || stage->checked_as != handle->node->ops)
		restart_checks(stage);
	touch(stage);
	stage->truncator = 0;
	int rc = extend(call, stage, offset + data.size);
	if (rc < 0)
		return rc;
	memcpy(handle->content.data + offset, data.data, data.size);
	stage->piecework.written += data.size;
	rc = check_written(call, stage, offset, offset + data.size);
	if (rc == 0 && stage->commits_each_write)
		rc = commit(call, stage, buffer_span(&handle->content));
	return rc;
}

/* Under `busy`. */
static void begin_change(struct call *call, struct stage *stage)
{
	stage->changed_since_open = true;
	inode_begin_writing(call->mount, &stage->inode_user);
}

static int stage_write(struct call *call, struct handle *handle, uint64_t offset, struct span data)
{
	struct stage *stage = (struct stage *)handle;
	/* The kernel leaves this to the daemon for a write that bypasses the page cache. */
	int rc = loop_write_clears_set_id() ? file_clear_set_id(call) : 0;
	LOCKED(&stage->file->busy);

	/* Even at offset 0, where a stream's second piece comes if its first failed. */
	if (stage->broken.code)
		return call_repeat(call, &stage->broken);
	begin_change(call, stage);
	if (rc >= 0)
		rc = write_held(call, stage, offset, data);
	if (rc < 0) {
		stage->broken = call_lasting_failure(call);
		restart_checks(stage);
		buffer_finish(&handle->content);
		charge(call, stage, 0);
	}
	publish(call->mount, stage, call->caller.pid);
	return rc;
}

static int stage_truncate(struct call *call, struct handle *handle, uint64_t size)
{
	struct stage *stage = (struct stage *)handle;
	bool sizes = size && !handle->content.size && is_json(stage);
	struct process resumer = sizes ? pieces_writer(call) : (struct process){0};
	LOCKED(&stage->file->busy);
	/* rsync --inplace cuts the old tail from a record that is already committed. */
	bool cuts_tail = stage->complete && !stage->scattered && size == stage->checked;

	if (size == handle->content.size && size)
		return 0;
	int rc = extend(call, stage, size);
	if (rc < 0)
		return rc;
	begin_change(call, stage);
	buffer_truncate(&handle->content, size);
	if (cuts_tail)
		return 0;
	if (size == 0)
		stage->broken.code = 0;
	if (size < stage->checked || size < stage->text.end)
		restart_checks(stage);
	stage->complete = false;
	stage->sized = sizes;
	if (!stage->piecework.in_place)
		stage->piecework.writer = resumer;
	stage->truncator = call->caller.pid;
	touch(stage);
	publish(call->mount, stage, call->caller.pid);
	return 0;
}

static int commit_whole_json(struct call *call, struct stage *stage)
{
	size_t size = stage->handle.content.size;
	struct span value;
	int rc = 0;

	if (stage->scattered || stage->checked != size) {
		restart_checks(stage);
		rc = size ? check_json(call, stage, size) : 0;
	}
	if (rc == 0 && stage->dirty && stage->framer)
		rc = framer_end(stage->framer, &value, &call->err);
	if (rc < 0 || !stage->dirty)
		return rc;
	return error_set(&call->err, EINVAL,
			 "no JSON was written, so nothing changed; to delete a record, remove it");
}

/* Commits what is staged, as it stands. */
static int settle(struct call *call, struct stage *stage)
{
	struct span content = buffer_span(&stage->handle.content);

	if (!is_pending(stage))
		return 0;
	int rc = is_json(stage) ? commit_whole_json(call, stage)
				: commit(call, stage, content.data ? content : span_of(""));
	stage->given_up = rc < 0;
	publish(call->mount, stage, 0);
	return rc;
}

static bool awaits_pieces(const struct stage *stage)
{
	const struct buffer *content = &stage->handle.content;

	if (stage->piecework.in_place)
		return stage->piecework.written < content->size;
	return stage->piecework.writer.id && memchr(content->data, 0, content->size);
}

static int set_aside(struct call *call, struct stage *stage)
{
	int rc = pieces_keep(call, stage->piecework, &stage->handle.content);

	if (rc < 0)
		return rc;
	stage->dirty = stage->sized = false;
	stage->piecework = (struct piecework){0};
	restart_checks(stage);
	publish(call->mount, stage, 0);
	return charge(call, stage, 0);
}

static int stage_flush(struct call *call, struct handle *handle, uint64_t owner)
{
	struct stage *stage = (struct stage *)handle;
	LOCKED(&stage->file->busy);

	if (!is_pending(stage) || kind_of(stage) == KIND_SCRATCH)
		return settle(call, stage);
	uint64_t writer = is_json(stage) ? handle->first_writer : handle->last_writer;
	bool is_writer = (handle->written && owner == writer) ||
			 (stage->truncator && stage->truncator == call->caller.pid);
	/* An emptied document is committed at release, unless its writer was killed. */
	bool may_be_writer = is_writer || (!handle->written && !is_json(stage));

	/* Unfinished JSON fails anyway, so it is not worth the wait for an unknown caller. */
	if (may_be_writer && writer_was_killed(call, !is_json(stage))) {
		error_fill(&call->err, EINTR, "its writer was killed, so nothing changed");
		stage->given_up = true;
		if (handle->written)
			stage->broken = call_lasting_failure(call);
		publish(call->mount, stage, 0);
		return -EINTR;
	}
	if (!is_writer)
		return 0;
	return awaits_pieces(stage) ? set_aside(call, stage) : settle(call, stage);
}

static int stage_release(struct call *call, struct handle *handle)
{
	struct stage *stage = (struct stage *)handle;

	if (!handle_may_write(handle))
		return 0;
	LOCKED(&stage->file->busy);
	return settle(call, stage);
}

static int stage_sync(struct call *call, struct handle *handle)
{
	struct stage *stage = (struct stage *)handle;

	if (!handle_may_write(handle))
		return 0;
	LOCKED(&stage->file->busy);
	if (stage->broken.code)
		return call_repeat(call, &stage->broken);
	stage->given_up = false;
	return settle(call, stage);
}

static char last_byte_of(const struct handle *handle)
{
	const struct buffer *content = &handle->content;

	if (!content->size)
		return 0;
	return content->data[content->size - 1];
}

/* Returns 1 if the content is now that of another version, whose attributes it gives. */
static int reload(struct call *call, struct stage *stage, bool writes_range, struct attrs *version)
{
	CLEANUP(buffer_finish) struct buffer latest = {0};
	struct handle *handle = &stage->handle;
	LOCKED(&stage->file->busy);

	stage->was_resized = false;
	stage->commits_each_write |= writes_range && !is_json(stage);
	if (stage->dirty || stage->broken.code || !node_is_named(call->mount, call->node))
		return 0;
	call_restart(call);
	int rc = file_load(call, &latest, version);
	if (rc < 0)
		return rc == -ESTALE ? 0 : rc;
	/* What it committed itself is loaded too: JSON is stored in another form than was written.
	 */
	if ((attrs_are_same_version(version, &stage->version) && !stage->changed_since_open) ||
	    version->ino != call->node->ino)
		return 0;
	rc = handle_charge(call, handle, latest.capacity);
	if (rc < 0)
		return rc;
	buffer_finish(&handle->content);
	handle->content = latest;
	latest = (struct buffer){0};
	stage->version = *version;
	restart_checks(stage);
	return 1;
}

static int stage_after_lock(struct call *call, struct handle *handle, bool writes_range)
{
	struct stage *stage = (struct stage *)handle;
	struct attrs version;

	pthread_mutex_lock(&handle->lock);
	int rc = reload(call, stage, writes_range, &version);
	char last_byte = last_byte_of(handle);
	pthread_mutex_unlock(&handle->lock);
	if (rc == 1)
		inode_switch_version(call, &stage->inode_user, &version, last_byte);
	return rc < 0 ? rc : 0;
}

static int stage_before_unlock(struct call *call, struct handle *handle)
{
	struct stage *stage = (struct stage *)handle;

	if (!handle_may_write(handle))
		return 0;
	LOCKED(&stage->file->busy);
	return is_only_emptied(stage) && is_json(stage) ? 0 : settle(call, stage);
}

static void check_for_resize(struct call *call, struct stage *stage)
{
	struct mount *mount = call->mount;

	stage->opened_at = time_now();
	pthread_mutex_lock(&mount->lock);
	former_sizes_note_version(mount, call->node, &stage->version);
	stage->was_resized = former_sizes_exist(mount, call->node, stage->opened_at);
	pthread_mutex_unlock(&mount->lock);
	/* So that an fstat, which shows that the reader has the right size, reaches the daemon. */
	if (stage->was_resized)
		fuse_lowlevel_notify_inval_inode(mount->session, call->id, -1, 0);
}

/* For O_CREAT or O_TRUNC on a read-only handle, which has no later moment to commit. */
static int commit_empty(struct call *call, struct stage *stage)
{
	LOCKED(&stage->file->busy);

	stage->mtime = time_now();
	return commit(call, stage, span_of(""));
}

static int open_to_read(struct call *call, struct stage *stage)
{
	struct handle *handle = &stage->handle;
	bool empties = handle->flags & O_TRUNC;
	int rc = file_load(call, &handle->content, &stage->version);

	if (rc == 0)
		rc = charge(call, stage, 0);
	if (rc == 0)
		rc = inode_join(call, &stage->inode_user, O_RDONLY,
				empties ? NULL : &stage->version, last_byte_of(handle));
	if (rc < 0)
		return rc;
	if (empties && !is_json(stage)) {
		buffer_finish(&handle->content);
		rc = commit_empty(call, stage);
		if (rc == 0)
			inode_switch_version(call, &stage->inode_user, &stage->version, 0);
	} else if (!empties) {
		check_for_resize(call, stage);
		if (!stage->was_resized)
			pin_try(call, handle);
	}
	return rc;
}

static int open_to_write(struct call *call, struct stage *stage)
{
	struct handle *handle = &stage->handle;
	bool empties = handle->flags & O_TRUNC;
	int access = handle->flags & O_ACCMODE;
	bool resumes = !empties && pieces_are_left(call);
	bool reads_version = access == O_RDWR && !empties && !resumes;
	int rc = file_load(call, empties || resumes ? NULL : &handle->content, &stage->version);

	if (rc == 0)
		rc = inode_join(call, &stage->inode_user, access,
				reads_version ? &stage->version : NULL, last_byte_of(handle));
	if (rc < 0)
		return rc;
	/* Only now, since a refused open would drop them. */
	if (resumes)
		stage->sized = pieces_resume(call, &stage->piecework, &handle->content);
	rc = charge(call, stage, 0);
	if (rc < 0)
		return rc;
	if (!stage->sized && handle->content.size && is_json(stage)) {
		stage->piecework.writer = pieces_writer(call);
		stage->piecework.in_place = stage->piecework.writer.id != 0;
	}

	LOCKED(&stage->file->busy);
	DL_APPEND(stage->file->stages, stage);
	stage->opener = call->caller.pid;
	stage->changed_since_open = stage->sized;
	if (empties || stage->sized)
		touch(stage);
	publish(call->mount, stage, call->caller.pid);
	/* The kernel sets its size to 0, and for a moment would show that to others. */
	if (empties && !stage->file->draft)
		cache_invalidate(call->mount, call->node);
	return 0;
}

static int stage_open(struct call *call, struct handle *handle)
{
	struct stage *stage = (struct stage *)handle;

	pieces_sweep(call);
	int rc = file_retain(call, call->node, &stage->file);
	if (rc < 0)
		return rc;
	/* The kernel does not clear them for O_TRUNC, nor say whether the caller is privileged. */
	if ((handle->flags & O_TRUNC) && !(handle->flags & O_CREAT) && call->caller.uid != 0)
		rc = file_clear_set_id(call);
	if (rc >= 0)
		rc = handle_may_write(handle) ? open_to_write(call, stage)
					      : open_to_read(call, stage);
	if (rc == -ESTALE)
		inode_expect_retry(call);
	return rc;
}

static void stage_finish(struct mount *mount, struct handle *handle)
{
	struct stage *stage = (struct stage *)handle;

	if (stage->prev) { /* it is in the list */
		LOCKED(&stage->file->busy);
		stage->given_up = true;
		publish(mount, stage, 0);
		DL_DELETE(stage->file->stages, stage);
	}
	inode_leave(mount, handle->node, &stage->inode_user);
	framer_destroy(stage->framer);
	file_release(mount, stage->file);
}

const struct handle_ops stage_handle = {
	.size = sizeof(struct stage),
	.open = stage_open,
	.write = stage_write,
	.truncate = stage_truncate,
	.flush = stage_flush,
	.sync = stage_sync,
	.after_lock = stage_after_lock,
	.before_unlock = stage_before_unlock,
	.release = stage_release,
	.finish = stage_finish,
};

bool stage_may_expect_former_size(struct mount *mount, struct handle *handle)
{
	struct stage *stage = (struct stage *)handle;

	if (!stage->was_resized)
		return false;
	LOCKED(&mount->lock);
	return !stage->inode_user.size_was_asked;
}

int stage_check_read(struct call *call, struct handle *handle, uint64_t offset, size_t size,
		     bool fills_page_cache)
{
	struct stage *stage = (struct stage *)handle;
	/* One who copies a known size asks for all of it at once, or for less in the last read. */
	bool looks_final = offset ? size < stage->last_read_size : size % READ_BLOCK_SIZE != 0;
	bool is_suspect = stage_may_expect_former_size(call->mount, handle);

	if (fills_page_cache) {
		if (!inode_may_cache_pages(call->mount, handle->node, &stage->inode_user))
			return error_set(
				&call->err, EINVAL,
				"the kernel may have the size or pages of another version, so this "
				"descriptor cannot be mapped or spliced; open it again");
		return 0;
	}
	stage->last_read_size = size;
	if (!is_suspect || !looks_final || offset + size == handle->content.size)
		return 0;
	LOCKED(&call->mount->lock);
	if (!former_sizes_include(call->mount, handle->node, stage->opened_at, offset + size))
		return 0;
	return error_set(&call->err, ESTALE,
			 "it changed between a reader's stat and open, so the copy would be cut or "
			 "padded; copy from a snapshot");
}

uint64_t stage_size(struct handle *handle)
{
	LOCKED(&handle->lock);

	return handle->content.size;
}

bool stages_set_mtime(struct mount *mount, struct open_file *file, struct timespec mtime)
{
	bool any = false;

	for (struct stage *stage = file->stages; stage; stage = stage->next) {
		if (!is_pending(stage))
			continue;
		stage->mtime = mtime;
		publish(mount, stage, 0);
		any = true;
	}
	return any;
}

int stages_commit(struct call *call, struct open_file *file)
{
	int rc = 0;

	for (struct stage *stage = file->stages; stage && rc == 0; stage = stage->next)
		rc = settle(call, stage);
	return rc;
}
