#include "fs/file/permissions.h"

#include "fs/file/node_address.h"

#include <stdlib.h>
#include <unistd.h>

/* The caller, with their supplementary groups if /proc shows them. NULL if memory is short. */
static struct sticky_user *describe_caller(struct call *call)
{
	int reported = fuse_req_getgroups(call->req, 0, NULL);
	int room = reported > 0 ? reported : 0;
	struct sticky_user *user = calloc(1, sizeof(*user) + ((size_t)room + 1) * sizeof(gid_t));

	if (!user)
		return NULL;
	user->uid = call->caller.uid;
	user->groups[0] = call->caller.gid;
	user->group_count = 1;

	int count = room ? fuse_req_getgroups(call->req, room, user->groups + 1) : 0;
	if (count > 0)
		user->group_count += (size_t)(count < room ? count : room);
	return user;
}

bool caller_is_in_group(struct call *call, gid_t gid)
{
	if (call->caller.gid == gid)
		return true;

	CLEANUP(free_pointer) struct sticky_user *user = describe_caller(call);
	for (size_t i = 0; user && i < user->group_count; i++)
		if (user->groups[i] == gid)
			return true;
	return false;
}

bool caller_has_access(struct call *call, const struct attrs *attrs, unsigned wanted)
{
	uint32_t mode = attrs->mode;

	if (call->caller.uid == 0)
		return true;
	if (call->caller.uid == attrs->uid)
		mode >>= 6;
	else if (caller_is_in_group(call, attrs->gid))
		mode >>= 3;
	return (mode & wanted) == wanted;
}

void caller_attrs_for_new_record(const struct call *call, struct attrs *attrs)
{
	attrs->uid = call->caller.uid;
	attrs->gid = attrs->mode & S_ISGID ? attrs->gid : call->caller.gid;
	/* A sticky directory is open to others so that they can add records, not change these. */
	if (attrs->mode & S_ISVTX)
		attrs->mode &= ~(uint32_t)(S_IWGRP | S_IWOTH);
	attrs->mode &= DEFFILEMODE;
}

int caller_as_sticky_user(struct call *call, struct sticky_user **out)
{
	struct attrs records;

	*out = NULL;
	if (call->caller.uid == 0 || !call->subtree->collection)
		return 0;

	int rc = node_address_stat_records(call, &records);
	if (rc < 0 || !(records.mode & S_ISVTX) || records.uid == call->caller.uid)
		return rc;
	*out = describe_caller(call);
	return *out ? 0 : error_nomem(&call->err);
}

int caller_check_sticky(struct call *call, const char *name, enum sticky_change change)
{
	CLEANUP(free_pointer) struct sticky_user *user = NULL;
	NODE_ADDRESS(address);
	int rc = call->node->ops->area == AREA_DOCUMENTS ? caller_as_sticky_user(call, &user) : 0;

	if (rc < 0 || !user)
		return rc;
	rc = node_address_find(call, name, &address);
	return rc < 0 ? rc : file_check_sticky(&address.place, user, change, &call->err);
}

int mounter_attrs(struct call *call, uint32_t mode, struct attrs *attrs)
{
	int rc = directory_stat(call->mount->store, STORE_ROOT, attrs, &call->err);

	attrs->ino = attrs->size = 0;
	attrs->mode = mode;
	attrs->uid = call->mount->uid;
	attrs->gid = call->mount->gid;
	return rc;
}

/* `rc` is that of looking for the live directory. */
static int check_live(struct call *call, int rc, const struct attrs *live, unsigned wanted)
{
	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	if (caller_has_access(call, live, wanted))
		return 0;
	return error_set(&call->err, EACCES, "the mode of the live directory keeps user %u out",
			 call->caller.uid);
}

static bool needs_check(const struct call *call)
{
	return call->subtree->id.snapshot && call->caller.uid != 0 &&
	       call->caller.uid != call->mount->uid;
}

int caller_check_live_directory(struct call *call, uint64_t ino, unsigned wanted)
{
	struct attrs live = {0};

	if (!needs_check(call))
		return 0;
	return check_live(call, directory_stat(call->mount->store, ino, &live, &call->err), &live,
			  wanted);
}

int caller_check_live_records(struct call *call)
{
	struct place place = {.area = AREA_HOME, .path = "records"};
	struct attrs live = {0};
	enum kind kind;

	if (!needs_check(call))
		return 0;
	int rc = collection_open(call->mount->store, call->subtree->id.collection,
				 &place.collection, &call->err);
	if (rc == 0) {
		rc = file_stat(&place, &kind, &live, &call->err);
		collection_release(place.collection);
	}
	return check_live(call, rc, &live, R_OK | X_OK);
}
