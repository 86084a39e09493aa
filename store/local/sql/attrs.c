#include "store/local/sql/attrs.h"

#include "store/local/sql/checksum.h"

struct attrs attrs_from_row(const struct sql *sql, int first_column)
{
	return (struct attrs){
		.ino = (uint64_t)sql_int(sql, first_column),
		.mode = (uint32_t)sql_int(sql, first_column + 1),
		.uid = (uint32_t)sql_int(sql, first_column + 2),
		.gid = (uint32_t)sql_int(sql, first_column + 3),
		.mtime = {sql_int(sql, first_column + 4), sql_int(sql, first_column + 5)},
		.ctime = time_from_nanoseconds(sql_int(sql, first_column + 6)),
		.size = (uint64_t)sql_int(sql, first_column + ATTR_COUNT),
	};
}

int32_t attrs_checksum(const struct attrs *attrs, bool with_size)
{
	return CHECKSUM((struct span){0}, (int64_t)attrs->ino, attrs->mode, attrs->uid, attrs->gid,
			attrs->mtime.tv_sec, attrs->mtime.tv_nsec,
			time_to_nanoseconds(attrs->ctime), with_size ? (int64_t)attrs->size : 0);
}
