#include "tools/mount_point.h"

#include "fs/fs.h"

#include <libgen.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

int path_resolve(const char *path, struct buffer *out, struct error *err)
{
	CLEANUP(free_pointer) char *real = realpath(path, NULL);

	if (real) {
		buffer_set(out, span_of(real));
		return buffer_check(out, err);
	}
	int rc = error_errno(err, "cannot use '%s'", path);
	CLEANUP(free_pointer) char *head = strdup(path);
	CLEANUP(free_pointer) char *tail = strdup(path);
	if (!head || !tail)
		return error_nomem(err);
	const char *name = basename(tail);
	if ((rc != -ENOENT && rc != -ENOTCONN && rc != -EACCES) || strcmp(name, ".") == 0 ||
	    strcmp(name, "..") == 0)
		return rc;
	rc = path_resolve(dirname(head), out, err);
	if (rc < 0)
		return rc;
	buffer_printf(out, "%s%s", out->size > 1 ? "/" : "", name);
	return buffer_check(out, err);
}

bool path_is_within(const char *path, const char *top)
{
	size_t size = strlen(top);

	return strncmp(path, top, size) == 0 && (size == 1 || !path[size] || path[size] == '/');
}

int path_make_parents(const char *path, mode_t mode, struct error *err)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		CLEANUP(free_pointer) char *folder = strndup(path, (size_t)(slash - path));

		if (!folder)
			return error_nomem(err);
		if (mkdir(folder, mode) < 0 && errno != EEXIST)
			return error_errno(err, "cannot make the folder %s", folder);
	}
	return 0;
}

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
