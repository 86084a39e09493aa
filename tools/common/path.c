#include "tools/common/path.h"

#include <assert.h>
#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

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
	assert(*path);
	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		CLEANUP(free_pointer) char *folder = strndup(path, (size_t)(slash - path));

		if (!folder)
			return error_nomem(err);
		if (mkdir(folder, mode) < 0 && errno != EEXIST)
			return error_errno(err, "cannot make the folder %s", folder);
	}
	return 0;
}

int path_is_empty_folder(const char *path, struct error *err)
{
	DIR *folder = opendir(path);
	size_t names = 0;

	if (!folder)
		return error_errno(err, "cannot open %s", path);
	/* Two of them are . and .. */
	while (names <= 2 && readdir(folder))
		names++;
	closedir(folder);
	return names <= 2;
}
