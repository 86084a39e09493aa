#include "store/tables/attrs.h"

#define BILLION 1000000000

struct timespec time_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now;
}

int64_t time_to_nanoseconds(struct timespec time)
{
	return (int64_t)time.tv_sec * BILLION + time.tv_nsec;
}

struct timespec time_from_nanoseconds(int64_t nanoseconds)
{
	return (struct timespec){nanoseconds / BILLION, nanoseconds % BILLION};
}

double time_elapsed(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / BILLION;
}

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
