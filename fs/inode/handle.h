/* An open file or directory. A kind with more state puts this struct first in its own. */
#pragma once

#include "fs/control.h"
#include "fs/inode/call.h"

#include <fcntl.h>

struct handle {
	const struct handle_ops *ops;
	struct node *node;
	fuse_ino_t inode_id;	/* which of the node's inodes it was opened through */
	atomic_bool is_closing; /* its release has arrived */
	pthread_mutex_t lock;	/* held for each operation */
	int flags;		/* those of open(2) */

	struct buffer content;
	size_t charged;
	/* Who wrote first and last: FUSE's lock owners, which the threads of a process share. */
	bool written;
	uint64_t first_writer, last_writer;
	struct error failure; /* the latest */
	struct handle *prev, *next;
};

/* Any function may be NULL. A file without `write` cannot be opened for writing. */
struct handle_ops {
	size_t size;		    /* of the kind's struct, which starts as zeros */
	bool writes_change_nothing; /* so they are allowed in a read-only store */
	bool is_stream;		    /* it has no size, and each handle has its own content */
	int (*open)(struct call *call, struct handle *handle);
	/* *out lasts until the next operation. Without this, reads come from `content`. */
	int (*read)(struct call *call, struct handle *handle, uint64_t offset, size_t size,
		    struct span *out);
	int (*write)(struct call *call, struct handle *handle, uint64_t offset, struct span data);
	int (*truncate)(struct call *call, struct handle *handle, uint64_t size);
	/* `owner` closed one descriptor; there may be others. Not called on a read-only handle. */
	int (*flush)(struct call *call, struct handle *handle, uint64_t owner);
	int (*sync)(struct call *call, struct handle *handle);
	/*
	 * It has been granted a file lock; `writes_range` if that is exclusive and covers only a
	 * part. This alone is called without the handle's lock.
	 */
	int (*after_lock)(struct call *call, struct handle *handle, bool writes_range);
	int (*before_unlock)(struct call *call, struct handle *handle);
	/*
	 * The last descriptor was closed. A failure reaches no caller, and shows only in `errors`.
	 */
	int (*release)(struct call *call, struct handle *handle);
	/* Returns events beyond reading and writing, and takes over `waiter` if there is one. */
	unsigned (*poll)(struct call *call, struct handle *handle, struct fuse_pollhandle *waiter);
	/* Answers VECFS_IOC_IMPORT_STOP. *out starts as zeros. */
	void (*describe_stop)(const struct handle *handle, struct vecfs_import_stop *out);
	/* Frees the state, after a failed open too. */
	void (*finish)(struct mount *mount, struct handle *handle);
};

/* Reads what the node's `render` gave at the open. */
extern const struct handle_ops generated_handle;
int generated_open(struct call *call, struct handle *handle);

/* Opens the call's node. */
int handle_create(struct call *call, const struct handle_ops *ops, int flags, struct handle **out);
void handle_destroy(struct mount *mount, struct handle *handle);
/* Sets what the kernel needs to know of a new handle. */
void handle_describe(struct handle *handle, struct fuse_file_info *fi);

static inline struct handle *handle_of(const struct fuse_file_info *fi)
{
	return fuse_pointer(fi->fh);
}

static inline bool handle_may_write(const struct handle *handle)
{
	return (handle->flags & O_ACCMODE) != O_RDONLY;
}

/*
 * Sets the memory that is counted for the handle to `bytes`. ENOMEM, with nothing changed, if the
 * handles of the mount would together hold too much.
 */
int handle_charge(struct call *call, struct handle *handle, size_t bytes);
/* Keeps the call's failure for the ioctl, and logs it unless it repeats the last. Returns rc. */
int handle_note(struct call *call, struct handle *handle, int rc);
/* Up to `size` bytes of `content`. */
struct span handle_slice(const struct handle *handle, uint64_t offset, size_t size);
