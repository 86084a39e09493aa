#include "tools/common/mount_point.h"

#include "fs/fs.h"

#include <limits.h>
#include <mntent.h>
#include <sys/statvfs.h>

bool mount_point_find(const char *path, struct buffer *store)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	char line[4 * PATH_MAX];
	struct mntent entry;
	bool found = false;

	if (!table)
		return false;
	while (getmntent_r(table, &entry, line, sizeof(line))) {
		if (strcmp(entry.mnt_dir, path) != 0)
			continue;
		found = strcmp(entry.mnt_type, "fuse." FS_SUBTYPE) == 0;
		buffer_set(store, span_of(entry.mnt_fsname));
	}
	endmntent(table);
	return found;
}

bool mount_point_is_stale(const char *path)
{
	struct statvfs st;

	/* Unlike stat, this is never answered from the kernel's cache. */
	return statvfs(path, &st) < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

bool mount_point_of_store(const char *store, struct buffer *path)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	char line[4 * PATH_MAX];
	struct mntent entry;
	bool found = false;

	if (!table)
		return false;
	while (!found && getmntent_r(table, &entry, line, sizeof(line)))
		found = strcmp(entry.mnt_type, "fuse." FS_SUBTYPE) == 0 &&
			strcmp(entry.mnt_fsname, store) == 0;
	if (found)
		buffer_set(path, span_of(entry.mnt_dir));
	endmntent(table);
	return found && !path->failed;
}
