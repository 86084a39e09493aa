/*
 * What the handlers of the API's routes share. A handler appends its JSON to the reply, or returns
 * a failure, whose code chooses the status (api.c).
 */
#pragma once

#include "store/format/json/tree.h"
#include "tools/serve/api.h"

#define DEFAULT_TENANT "default_tenant"
#define DEFAULT_DATABASE "default_database"

/* Well-formed JSON that has a member of the wrong type, or lacks one. Other mistakes are EINVAL. */
#define WRONG_SHAPE EBADMSG

struct api_call {
	struct api *api;
	struct store *store;
	struct exchange *exchange;
	struct buffer *reply;
	/* From the path, without escapes. `name` is a collection's name or UUID. */
	struct span tenant, database, name;
	struct collection *collection; /* if the path has a UUID */
	size_t tree_bytes;	       /* charged so far for parsing */
	struct error *err;
};

static inline int api_charge(struct api_call *call, size_t bytes)
{
	return charge_add(&call->exchange->request_memory, bytes, call->err);
}

/* `API_LOCK lock = api_lock_collection(call)` holds that collection's lock to the block's end. */
#define API_LOCK CLEANUP(api_unlock) __attribute__((unused)) pthread_mutex_t *const
pthread_mutex_t *api_lock_collection(struct api_call *call);
void api_unlock(pthread_mutex_t *const *lock);
/* What something new gets: the daemon's user, the present time, and `mode` less the umask. */
struct attrs api_new_attrs(const struct api *api, uint32_t mode);
int api_no_such_collection(struct api_call *call, struct span name);

/* databases.c */
int api_make_defaults(struct api *api, struct error *err);
/* Gives the inode number of the path's database, or ENOENT. */
int api_find_database(struct api_call *call, uint64_t *ino);
/* Finds a directory by the name that a client knows it by, or gives ENOENT. */
int api_find_directory(struct api_call *call, uint64_t parent, struct span name, uint64_t *ino);
/* Appends the name that a client knows a directory by. */
void api_add_name(struct buffer *out, const char *directory_name);
/* EINVAL unless Chroma would give a new collection this name. */
int api_check_name(struct api_call *call, struct span name);
/*
 * Replies with an array of the directories in `parent`, or the page of it that the query asks for.
 * `print` may return ENOENT, with nothing printed, for one that has gone.
 */
int api_list(struct api_call *call, uint64_t parent,
	     int (*print)(struct api_call *call, const char *directory_name, uint64_t ino));
int route_reset(struct api_call *call);
int route_create_tenant(struct api_call *call);
int route_get_tenant(struct api_call *call);
int route_create_database(struct api_call *call);
int route_get_database(struct api_call *call);
int route_list_databases(struct api_call *call);
int route_delete_database(struct api_call *call);
int route_count_collections(struct api_call *call);

/* collections.c */
int route_create_collection(struct api_call *call);
int route_get_collection(struct api_call *call);
int route_get_collection_by_id(struct api_call *call);
int route_list_collections(struct api_call *call);
int route_modify_collection(struct api_call *call);
int route_delete_collection(struct api_call *call);

/* reads.c */
int route_count(struct api_call *call);
int route_get(struct api_call *call);
int route_query(struct api_call *call);

/* writes.c */
int route_add(struct api_call *call);
int route_update(struct api_call *call);
int route_upsert(struct api_call *call);
int route_delete(struct api_call *call);
