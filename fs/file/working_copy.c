/*
 * A handle on one of the user's files. It copies the file at the open, and again when it is clean
 * and is granted a lock. Reads come from that working copy; staging.h has how it is changed and
 * committed.
 */
#include "fs/file/working_copy.h"

#include "fs/file/partial_writes.h"
#include "fs/file/staging.h"
#include "fs/file/user_file.h"
#include "fs/inode/former_sizes.h"
#include "fs/inode/inode_versions.h"
#include "fs/inode/kernel_cache.h"
#include "store/format/json/framer.h"

#include <utlist.h>

/* Programs that read to the end of a file, whatever its size, do so in multiples of this. */
#define READ_BLOCK_SIZE 512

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
	copy->commits_each_write |= writes_range && !copy_is_json(copy);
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
	staging_restart_checks(copy);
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

static int open_to_read(struct call *call, struct working_copy *copy)
{
	struct handle *handle = &copy->handle;
	bool empties = handle->flags & O_TRUNC;
	int rc = user_file_load(call, &handle->content, &copy->version);

	if (rc == 0)
		rc = staging_charge(call, copy, 0);
	if (rc == 0)
		rc = inode_join(call, &copy->inode_user, O_RDONLY, empties ? NULL : &copy->version,
				last_byte_of(handle));
	if (rc < 0)
		return rc;
	if (empties && !copy_is_json(copy)) {
		buffer_finish(&handle->content);
		rc = staging_commit_empty(call, copy);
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
	rc = staging_charge(call, copy, 0);
	if (rc < 0)
		return rc;
	if (!copy->sized && handle->content.size && copy_is_json(copy)) {
		copy->partial.writer = partial_write_identify_writer(call);
		copy->partial.in_place = copy->partial.writer.id != 0;
	}

	LOCKED(&copy->file->change_lock);
	DL_APPEND(copy->file->working_copies, copy);
	copy->opener = call->caller.pid;
	copy->changed_since_open = copy->sized;
	if (empties || copy->sized)
		staging_mark_changed(copy);
	staging_publish_attrs(call->mount, copy, call->caller.pid);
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
		staging_publish_attrs(mount, copy, 0);
		DL_DELETE(copy->file->working_copies, copy);
	}
	inode_leave(mount, handle->node, &copy->inode_user);
	framer_destroy(copy->framer);
	open_file_release(mount, copy->file);
}

const struct handle_ops working_copy_handle = {
	.size = sizeof(struct working_copy),
	.open = open_copy,
	.write = staging_write,
	.truncate = staging_truncate,
	.flush = staging_flush,
	.sync = staging_sync,
	.after_lock = reload_after_lock,
	.before_unlock = staging_before_unlock,
	.release = staging_release,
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
