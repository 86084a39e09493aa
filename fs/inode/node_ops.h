/* A kind of node is a table of operations. Those that a kind leaves out are refused. */
#pragma once

#include "store/files.h"

#include <sys/stat.h>

struct call;
struct handle_ops;
struct readdir_reply;
struct subtree;

/* Each link NAME of a collection points to LIVE_PREFIX NAME. */
#define LIVE_PREFIX ".live/"

/* One record is shown in several places. Each has its own range of st_ino, so that all differ. */
enum ino_range {
	INO_RANGE_DATA,
	INO_RANGE_DOCUMENTS,
	INO_RANGE_SNAPSHOTS,
	/* These are numbered within their collection. */
	INO_RANGE_LIVE,
	INO_RANGE_LOG,
	INO_RANGE_BELOW_LIVE, /* by the hash of the path; see live_attrs_below */
};

/* What the kernel may cache of a kind of node; see kernel_cache.h. */
enum {
	CACHE_NAME = 1,
	CACHE_ATTRS = 2,
	CACHE_ALL = CACHE_NAME | CACHE_ATTRS,
};

/* What a name in a directory stands for. */
struct node_info {
	const struct node_ops *ops;
	struct attrs attrs;
	unsigned uncached; /* what the kernel may not remember this time, whatever the kind says */
};

/* Each operation acts on the call's node, and leaves its failure in the call. */
struct node_ops {
	mode_t type;
	enum ino_range ino_range;
	unsigned cache;
	bool generated;	   /* not the user's data: changing it is EACCES rather than EPERM */
	bool is_user_file; /* a record, a document, config.json or a scratch file */
	bool has_metadata; /* as extended attributes */
	bool hides_names;  /* its path and its children's names quote metadata, so no log gets them
			    */
	unsigned block_size;
	enum kind kind; /* for what the store holds */
	enum area area; /* for a directory of files: the one that they are in */

	/* For a snapshot or a collection: makes its subtree. The call is on its parent. */
	int (*create_subtree)(struct call *call, const char *name, uint64_t ino,
			      struct subtree **out);

	int (*stat)(struct call *call, struct node_info *entry);
	/* Sets those named by `which`, as in store.h. */
	int (*set_attrs)(struct call *call, unsigned which, const struct attrs *attrs);

	int (*lookup)(struct call *call, const char *name, struct node_info *entry);
	int (*list)(struct call *call, struct readdir_reply *reply);
	/* These three get the new mode and owner in `entry`, and fill in the rest. */
	int (*mkdir)(struct call *call, const char *name, struct node_info *entry);
	int (*symlink)(struct call *call, const char *name, const char *target,
		       struct node_info *entry);
	/* Returns 1 if the file is a provisional file, which the store does not have yet. */
	int (*create)(struct call *call, const char *name, struct node_info *entry);
	/*
	 * These three also update the tree. A rename is refused unless both directories have the
	 * same function for it.
	 */
	int (*rmdir)(struct call *call, const char *name);
	int (*unlink)(struct call *call, const char *name);
	int (*rename)(struct call *call, const char *name, struct call *target,
		      const char *new_name, bool replace);

	const struct handle_ops *handle;
	/* Appends the whole content, for generated_handle, or the target of a symbolic link. */
	int (*render)(struct call *call, struct buffer *out);
	/* For an entry of .live/: what the collection's README says of it. Optional. */
	const char *readme_lines;
};

/* In fs/nodes/. */
extern const struct node_ops root_ops, tenant_ops, database_ops, collection_ops, link_ops;
extern const struct node_ops snapshots_ops, snapshot_ops;
extern const struct node_ops records_ops, documents_ops, folder_ops, scratch_folder_ops;
extern const struct node_ops record_ops, settings_ops, document_ops;
extern const struct node_ops scratch_ops, document_scratch_ops;
/* In fs/live/. The entries of .live/ itself are declared by the table in live.c. */
extern const struct node_ops live_ops, wal_entry_ops;

/* The table for what the store calls `kind`, in an area. */
const struct node_ops *ops_of_kind(enum area area, enum kind kind);
