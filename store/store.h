/*
 * A store: opening it, watching it, its directories down to collections, and its snapshots.
 * records.h has its records, and files.h and special.h show them as files.
 *
 * Every call is thread-safe, commits before it returns, and holds nothing afterwards. Those that
 * take a struct cancel may be slow. Changes to a read-only store get EROFS, and a missing thing
 * ENOENT.
 */
#pragma once

#include "index/base/bytes.h"
#include "index/base/clock.h"

#define STORE_ROOT ((uint64_t)1)
/* Inode numbers are below 2^STORE_INO_BITS; they are stable, and unique within a store. */
#define STORE_INO_BITS 48

#define UUID_SIZE 37 /* as text, with a NUL */

struct backend;
struct store;
struct collection;

struct attrs {
	uint64_t ino, size;
	uint32_t mode; /* permission bits alone */
	uint32_t uid, gid;
	struct timespec mtime, ctime;
};

/* Which of the attributes a call sets. */
enum {
	SET_MODE = 1,
	SET_UID = 2,
	SET_GID = 4,
	SET_MTIME = 8,
	SET_INO = 16, /* only for a put that stands for a rename */
	SET_ALL = 31,
};

/* Copies those named by `which`. Returns whether any differed, and if so moves the ctime. */
bool attrs_change(struct attrs *attrs, unsigned which, const struct attrs *wanted);

/*
 * A user whom the sticky bit of records/ limits: they may remove only their own records, and
 * overwrite only those and the ones whose mode allows it. NULL stands for a user with no such
 * limit.
 */
struct sticky_user {
	uint32_t uid;
	size_t group_count;
	uint32_t groups[];
};

/* The values up to KIND_FOLDER are part of the format. */
enum kind {
	KIND_ROOT,
	KIND_TENANT,
	KIND_DATABASE,
	KIND_COLLECTION,
	KIND_SETTINGS, /* config.json */
	KIND_RECORDS,  /* records/ */
	KIND_LINK,     /* query, wal and the rest */
	KIND_SCRATCH,
	KIND_FOLDER, /* in documents/, or for scratch files */
	KIND_RECORD,
	KIND_DOCUMENT,
	KIND_SNAPSHOT,
	KIND_LOG_ENTRY,
};

/* One name in a directory. It is valid during the visit alone. */
struct item {
	const char *name;
	enum kind kind;
	struct attrs attrs; /* a record whose size is 0 has only its inode number */
	uint64_t cursor;    /* 1 or more, below 2^62: pass it as `after` to go on past this item */
};

/* Returns false to stop. It must be quick, and must not call the store. */
typedef bool (*item_visitor)(void *context, const struct item *item);

/*
 * The state of reading one directory, for one thread at a time. A name that exists throughout is
 * visited exactly once, whatever else changes. Reading after 0 starts afresh. Reading after any
 * cursor that was given works, but fails with EINVAL if that is both far back and of a removed
 * name.
 */
struct listing;

int listing_create(struct listing **out, struct error *err);
size_t listing_memory(const struct listing *listing);
void listing_destroy(struct listing *listing);

enum change_kind {
	CHANGE_ADDED,
	CHANGE_UPDATED, /* a record's content or attributes */
	CHANGE_REMOVED,
	CHANGE_SETTINGS,
	CHANGE_DIRECTORY, /* a tenant, database or collection was made, moved or removed */
};

/* Where a directory is. The name is NULL for nowhere. */
struct directory_place {
	uint64_t parent;
	const char *name;
};

struct change {
	enum change_kind kind;
	uint64_t collection; /* its inode number */
	uint64_t ino;	     /* of the record or of config.json */
	struct span id;	     /* of the record; absent for CHANGE_SETTINGS */
	/* For CHANGE_DIRECTORY, which has these three and the directory's `ino` alone. */
	struct directory_place from, to;
	const void
		*origin; /* as whoever made the change gave it, so that they know it for theirs */
};

/*
 * Someone who wants to hear what happens in a store. The functions are optional. They are called on
 * any thread, perhaps on several at once, with none of the store's locks held.
 */
struct watcher {
	/*
	 * After a change is committed, if the store has STORE_TELLS_CHANGES. Any store tells of a
	 * CHANGE_DIRECTORY that this process makes, and does so on the thread that makes it.
	 */
	void (*changed)(void *context, const struct change *change);
	/* For a failure in the background; `collection` is 0 for the store's own. */
	void (*failed)(void *context, uint64_t collection, const struct error *err);
	void *context;
	struct watcher *next; /* the store's */
};

/* What a store's back end can do. A call that needs what it lacks fails with ENOTSUP. */
enum store_capability {
	STORE_KEEPS_ATTRS = 1 << 0, /* a record's owner, mode and times */
	STORE_HAS_LOG = 1 << 1,	    /* a numbered log of changes */
	STORE_HAS_SNAPSHOTS = 1 << 2,
	STORE_HAS_ATOMIC_BATCHES = 1 << 3, /* so a rename is atomic too */
	STORE_ERASES = 1 << 4,		   /* what is deleted leaves the disk */
	/* Watchers hear of every change to a record or to settings, before its call returns. */
	STORE_TELLS_CHANGES = 1 << 5,
	STORE_HAS_KEYWORDS = 1 << 6, /* keyword and hybrid search */
	STORE_KEEPS_BITS = 1 << 7,   /* vectors and doubles come back bit for bit */
	STORE_HAS_PASSAGES = 1 << 8, /* a record may have several vectors, or none */
	STORE_SCANS_BY_ID = 1 << 9,  /* records_scan goes in the order of the ids */
	/* Tenants and databases can be renamed, and a directory can move to another parent. */
	STORE_MOVES_DIRECTORIES = 1 << 10,
	STORE_IS_REMOTE = 1 << 11, /* each call may be a round trip to a server */
};

#define CACHE_SECONDS_DEFAULT 1.0
#define TIMEOUT_SECONDS_DEFAULT 30.0
#define TENANTS_MAX 32

struct store_options {
	bool read_only;
	bool sync;	       /* make each change durable before its call returns */
	size_t memory;	       /* for loaded indexes; 0 for half of the machine's */
	const char *embedder;  /* NULL for the default */
	const char *embedders; /* a file, or NULL */
	const char *holder;    /* its mount point or URL, to tell whoever else tries */
	/* Gets the failures in the background that no watcher does, as while closing. Optional. */
	void (*failed)(void *context, const struct error *err);
	void *context;

	/* For a remote store. The strings need not outlast the opening. */
	const char *token_file; /* or NULL */
	const char *tenants[TENANTS_MAX];
	size_t tenant_count;
	const char *const
		*links;	      /* for a collection that vecfs did not make; as in directory_make */
	unsigned shards;      /* of each new collection in a cluster; 0 for one on each data node */
	bool allow_write;     /* to data that vecfs did not make */
	double cache_seconds; /* within which another client's change must show */
	double timeout_seconds; /* for a request with all its tries; 0 for the default */
};

/* Whether this is meant as the address of a remote store, and not as a folder. */
bool store_is_address(const char *path);
/*
 * Opens the store in `dir`, making both if they are new. It starts threads, so fork first. EBUSY
 * if another process has it; EINVAL, with nothing changed, for a newer format or another folder.
 * `dir` may also be an address.
 */
int store_open(const char *dir, const struct store_options *options, struct store **out,
	       struct error *err);
/* The same for a store of any back end, whose address is `path`. */
int store_open_with(const struct backend *backend, const char *path,
		    const struct store_options *options, struct store **out, struct error *err);
/* Saves the indexes and closes. Release every collection and snapshot first. */
int store_close(struct store *store, struct error *err);

/* The watcher must stay valid until store_unwatch, which waits for calls that are under way. */
void store_watch(struct store *store, struct watcher *watcher);
void store_unwatch(struct store *store, struct watcher *watcher);

bool store_can(const struct store *store, enum store_capability capability);
/*
 * For how long what the store has said may be shown again without asking. INFINITY if it can change
 * only through this process, and watchers hear of it.
 */
double store_cache_seconds(const struct store *store);

/* Makes all that is committed survive a power cut. */
int store_flush(struct store *store, struct error *err);
/* An inode number for a file that is about to be written. */
uint64_t store_reserve_ino(struct store *store);
const char *store_path(const struct store *store);
bool store_is_read_only(const struct store *store);
/* Whether its options name the embedder for new collections, or say where the default one is. */
bool store_has_chosen_embedder(const struct store *store);
/* EROFS for a snapshot or a read-only mount. */
int store_check_writable(const struct store *store, struct error *err);

/* The root, tenants, databases and collections, by inode number. Names have their escapes. */

int directory_stat(struct store *store, uint64_t ino, struct attrs *attrs, struct error *err);
int directory_lookup(struct store *store, uint64_t parent, const char *name, struct attrs *attrs,
		     struct error *err);
int directory_list(struct store *store, struct listing *listing, uint64_t parent, uint64_t after,
		   item_visitor visit, void *context, struct error *err);
/*
 * Takes the mode and owner from `attrs`, and fills in the rest. A collection gets config.json,
 * records/, and a symbolic link to .live/NAME for each name in `links`, which ends with NULL. They
 * have the same owner, and the widest mode less `umask`.
 */
int directory_make(struct store *store, uint64_t parent, const char *name, uint32_t umask,
		   const char *const *links, struct attrs *attrs, struct error *err);
/*
 * The same, and in that commit gives a collection the settings that the JSON names. Here and below,
 * `origin` is for struct change, and may be NULL.
 */
int directory_make_with(struct store *store, struct directory_place place, uint32_t umask,
			const char *const *links, struct span settings, struct attrs *attrs,
			const void *origin, struct error *err);
/*
 * Removes a directory with all that is in it, or empties the root. That is one commit, unless the
 * disk is too full for it.
 */
int directory_remove_all(struct store *store, uint64_t ino, struct error *err);
/* ENOTEMPTY while it has directories or records. */
int directory_remove(struct store *store, uint64_t parent, const char *name, const void *origin,
		     struct error *err);
/* Within one level, or EPERM. It replaces an empty directory if `replace`; otherwise EEXIST. */
int directory_rename(struct store *store, uint64_t parent, const char *name, uint64_t new_parent,
		     const char *new_name, bool replace, const void *origin, struct error *err);
/* Sets those named by `which`, and fills `attrs` with the result. */
int directory_set_attrs(struct store *store, uint64_t ino, unsigned which, struct attrs *attrs,
			struct error *err);
/* Appends "TENANT/DATABASE/COLLECTION", or as much of it as applies. */
int directory_path(struct store *store, uint64_t ino, struct buffer *out, struct error *err);

/* A counted reference. It outlives the collection's removal, after which calls get ENOENT. */
int collection_open(struct store *store, uint64_t ino, struct collection **out, struct error *err);
/* The same by its UUID, in lower case. */
int collection_open_by_uuid(struct store *store, const char *uuid, struct collection **out,
			    struct error *err);
struct collection *collection_retain(struct collection *collection);
void collection_release(struct collection *collection);
/*
 * In one commit, renames the collection within its database and merges JSON into its settings.
 * Either may be absent. EEXIST if another has the name.
 */
int collection_update(struct collection *collection, const char *new_name, struct span settings,
		      struct error *err);
struct store *collection_store(const struct collection *collection);
uint64_t collection_ino(const struct collection *collection);
const char *collection_uuid(const struct collection *collection);
/* The number of the latest entry of its log, purged or not. It takes no lock. */
uint64_t log_position(const struct collection *collection);

/* Snapshots. Each is a read-only store, with the inode numbers that the live one had. */

int snapshot_make(struct store *store, const char *name, const struct cancel *cancel,
		  struct error *err);
int snapshot_remove(struct store *store, const char *name, struct error *err);
/* Only the name, the cursor and the kind of each item are set. */
int snapshot_list(struct store *store, uint64_t after, item_visitor visit, void *context,
		  struct error *err);
/* A counted reference, which outlives the snapshot's removal as a collection's does. */
int snapshot_open(struct store *store, const char *name, struct store **out, struct error *err);
int snapshot_creation_time(const struct store *snapshot, struct timespec *out, struct error *err);
/* A number that stays with a snapshot across mounts and is not 0; 0 for the live store. */
uint64_t snapshot_number(const struct store *snapshot);
void snapshot_release(struct store *snapshot);
