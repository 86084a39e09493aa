/* The columns for a file's attributes, which entries and records have alike. */
#pragma once

#include "store/local/sql/db.h"
#include "store/store.h"

#define ATTR_COLUMNS "ino, mode, uid, gid, mtime, mtime_ns, ctime"
#define ATTR_PLACES "?, ?, ?, ?, ?, ?, ?"
#define ATTR_COUNT 7
#define ATTR_VALUES(attrs)                                                                         \
	INT((attrs)->ino), INT((attrs)->mode), INT((attrs)->uid), INT((attrs)->gid),               \
		INT((attrs)->mtime.tv_sec), INT((attrs)->mtime.tv_nsec),                           \
		INT(time_to_nanoseconds((attrs)->ctime))
/* The same without the inode number, which SQLite would update in every index. */
#define ATTR_ASSIGNMENTS                                                                           \
	"mode = ?2, uid = ?3, gid = ?4, mtime = ?5, mtime_ns = ?6, ctime = ?7, attrs_checksum = ?8"

/* Reads ATTR_COLUMNS, and then the size, from a row. */
struct attrs attrs_from_row(const struct sql *sql, int first_column);
/* It leaves out the size unless `with_size`: that of an entry is the length of its data. */
int32_t attrs_checksum(const struct attrs *attrs, bool with_size);
