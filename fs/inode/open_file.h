/*
 * The state that a user's file has while it is open, or while a call is changing it.
 *
 * A new file is provisional until its first commit: it has a node and an open_file, and is listed,
 * but the store does not have it.
 */
#pragma once

#include "store/store.h"

#include <pthread.h>

struct call;
struct mount;
struct node;

/* What a call is doing to the file in the store; see kernel_cache_begin_own_change. */
enum own_change {
	OWN_CHANGE_NONE,
	OWN_CHANGE_UPDATE, /* of its content or attributes */
	OWN_CHANGE_NAME,   /* it is being removed, renamed, or replaced by a rename */
};

struct open_file {
	struct node *node;
	/* Held to change the file or a working copy of it, so that no commit crosses a rename. */
	pthread_mutex_t change_lock;
	struct working_copy *working_copies; /* the handles that may write; under `change_lock` */
	/* Only of a provisional file. Changing it takes both `change_lock` and the mount's lock. */
	struct buffer metadata;

	/* The mount's lock guards the rest. */
	unsigned users;
	struct inode_user *inode_users;
	bool provisional;
	bool withdrawn; /* it is provisional and its write failed, so it is no longer listed */
	struct attrs attrs;
	uint64_t stamp;	  /* the subtree's stamp when `attrs` were read; 0 if they never were */
	uint64_t changed; /* the subtree's stamp after the latest change to this file */
	enum own_change own_change;
	bool heard_change, heard_removal; /* from the store, while that call was under way */
	/* What stat shows to the process that has uncommitted changes. */
	struct {
		const struct working_copy *copy; /* the one changed last, or NULL if none */
		uint64_t size;
		struct timespec mtime;
		pid_t opener, writer;
	} staged;
	struct open_file *prev, *next; /* among the mount's provisional files */
};

/* Each gives a reference to the open file. The caller must keep the node alive meanwhile. */
int open_file_retain(struct call *call, struct node *node, struct open_file **out);
int open_file_begin_provisional(struct call *call, const struct attrs *attrs,
				struct open_file **out);
/* Accepts NULL. A provisional file vanishes with its last reference. */
void open_file_release(struct mount *mount, struct open_file *file);

/* Appends the name of each provisional file in a directory, and a NUL. */
void open_file_list_provisional(struct mount *mount, const struct node *directory,
				struct buffer *out);
