#include "store/tables/attrs.h"

struct attrs attrs_from_row(const struct sql *sql)
{
	return (struct attrs){
		.ino = (uint64_t)sql_int(sql, 0),
		.mode = (uint32_t)sql_int(sql, 1),
		.uid = (uint32_t)sql_int(sql, 2),
		.gid = (uint32_t)sql_int(sql, 3),
		.mtime = {sql_int(sql, 4), sql_int(sql, 5)},
		.ctime = time_from_nanoseconds(sql_int(sql, 6)),
		.size = (uint64_t)sql_int(sql, ATTR_COUNT),
	};
}

bool attrs_change(struct attrs *attrs, unsigned which, const struct attrs *wanted)
{
	struct attrs old = *attrs;

	if (which & SET_MODE)
		attrs->mode = wanted->mode & 07777;
	if (which & SET_UID)
		attrs->uid = wanted->uid;
	if (which & SET_GID)
		attrs->gid = wanted->gid;
	if (which & SET_MTIME)
		attrs->mtime = wanted->mtime;
	if (old.mode == attrs->mode && old.uid == attrs->uid && old.gid == attrs->gid &&
	    old.mtime.tv_sec == attrs->mtime.tv_sec && old.mtime.tv_nsec == attrs->mtime.tv_nsec)
		return false;
	attrs->ctime = time_now();
	return true;
}
