/* One request from the kernel: who asks, about which node, and what went wrong. */
#pragma once

#include "fs/inode/node.h"

struct call {
	struct mount *mount;
	fuse_req_t req;
	struct fuse_ctx caller; /* its pid is a thread's, and 0 if the daemon cannot see it */
	struct node *node;	/* not to be touched after the reply */
	fuse_ino_t id;		/* the inode it came through; see inode_versions.h */
	struct subtree *subtree;
	uint64_t stamp, moves; /* as they were when the call began; see kernel_cache.h */
	bool clears_set_id;    /* it is a write by a caller who may not keep set-ID bits */
	struct cancel cancel;  /* the thread's, unless the call is within another */
	struct error err;
};

/* Declares a call on a node, which ends with the block. */
#define CALL(name, req, id)                                                                        \
	CLEANUP(call_finish) struct call name;                                                     \
	call_init(&(name), req, id)
/* Declares a call by the same caller on another node. */
#define CALL_ON(name, other, node) CALL(name, (other)->req, node_id((other)->mount, node))

void call_init(struct call *call, fuse_req_t req, fuse_ino_t id);
void call_finish(struct call *call);
/* Makes the call count as having begun now, for a second try. */
void call_restart(struct call *call);

/* Tells slow work to stop if the caller is being killed or interrupted, or the daemon stopped. */
struct cancel call_cancel(struct call *call);

/* EROFS in a snapshot or a read-only mount. */
int call_check_writable(struct call *call);
/* Fails a change that the node's kind does not have. `change` is such as "make a folder". */
void call_fill_refusal(struct call *call, const char *change);
#define call_refuse(call, change) (call_fill_refusal(call, change), error_result(&(call)->err))
/* Fails with ESTALE, at which the kernel looks the path up again. */
#define call_stale(call) error_set(&(call)->err, ESTALE, "the file is gone")

/* The call's failure, in the form that later calls on a broken handle should repeat. */
struct error call_lasting_failure(const struct call *call);

/* Fails as an earlier call did. */
static inline int call_repeat(struct call *call, const struct error *failure)
{
	call->err = *failure;
	return error_result(&call->err);
}

/* Adds the call's failure to `errors`. `name` is that of a child, or NULL for the node itself. */
void call_log(struct call *call, const char *name);
/* Replies with the status, and logs a failure unless it is a routine one such as ENOENT. */
void call_reply(struct call *call, const char *name, int rc);

/* FUSE hands back as integers the addresses that it was given for nodes and handles. */
static inline void *fuse_pointer(uint64_t number)
{
	return (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}
