/*
 * Staging writes and truncation in a handle's working copy, and committing whole versions:
 *
 *   a record or config.json   at the write that completes its JSON
 *   a document                when whoever wrote last closes a descriptor, and at release
 *   a scratch file            whenever a descriptor is closed
 *
 * and each at fsync and at an unlock. A flush says only that one descriptor was closed: a shell
 * sends one before it writes, and so does every child that inherits the file. So a flush never
 * drops what is staged.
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
#pragma once

#include "fs/file/partial_writes.h"
#include "fs/file/utf8_stream.h"
#include "fs/inode/handle.h"
#include "fs/inode/inode_versions.h"
#include "store/format/json/framer.h"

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

static inline enum kind copy_kind(const struct working_copy *copy)
{
	return copy->handle.node->ops->kind;
}

static inline bool copy_is_json(const struct working_copy *copy)
{
	return copy_kind(copy) == KIND_RECORD || copy_kind(copy) == KIND_SETTINGS;
}

/* The operations of struct handle_ops. */
int staging_write(struct call *call, struct handle *handle, uint64_t offset, struct span data);
int staging_truncate(struct call *call, struct handle *handle, uint64_t size);
int staging_flush(struct call *call, struct handle *handle, uint64_t owner);
int staging_sync(struct call *call, struct handle *handle);
int staging_before_unlock(struct call *call, struct handle *handle);
int staging_release(struct call *call, struct handle *handle);

/* For O_CREAT or O_TRUNC on a read-only handle, which has no later moment to commit. */
int staging_commit_empty(struct call *call, struct working_copy *copy);
/* Copies to the open file what stat and ls need to know of this copy. */
void staging_publish_attrs(struct mount *mount, struct working_copy *copy, pid_t writer);
/* Forgets how far the content has been checked. */
void staging_restart_checks(struct working_copy *copy);
/* Makes it STAGED, unless it is BROKEN, and moves its time. */
void staging_mark_changed(struct working_copy *copy);
/* Counts its memory against the mount's limit, as if the content had at least `size` bytes. */
int staging_charge(struct call *call, struct working_copy *copy, size_t size);
