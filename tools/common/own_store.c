#include "tools/common/own_store.h"

#include "tools/common/child.h"
#include "tools/common/mount_point.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

int user_path(const char *variable, const char *fallback, struct buffer *out, struct error *err)
{
	const char *given = variable ? getenv(variable) : NULL;
	const char *home = getenv("HOME");

	buffer_truncate(out, 0);
	if (given && *given)
		buffer_add_text(out, given);
	else if (home && *home)
		buffer_printf(out, "%s/%s", home, fallback);
	else
		return error_set(err, ENOENT, "HOME is not set");
	return buffer_check(out, err);
}

int own_store_path(struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer given = {0};

	if (user_path("VECFS_STORE", ".local/share/vecfs/store", &given, err) < 0)
		return error_result(err);
	return path_resolve(given.data, out, err);
}

/* ~/vecfs may well be taken, as by a clone of this project. */
static int choose_mount_point(const char *store, struct buffer *mount, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer usual = {0};

	if (user_path("VECFS_MOUNT", "vecfs", &usual, err) < 0)
		return error_result(err);
	int is_empty = path_is_empty_folder(usual.data, err);

	if (is_empty > 0 || is_empty == -ENOENT)
		return path_resolve(usual.data, mount, err);
	say("%s is not an empty folder, so the store is mounted beside itself", usual.data);
	buffer_truncate(mount, 0);
	buffer_printf(mount, "%s.mount", store);
	return buffer_check(mount, err);
}

/* Returns a descriptor that holds a lock on the store's parent, so that one command mounts. */
static int lock_parent(const char *store, struct error *err)
{
	CLEANUP(free_pointer) char *parent = strndup(store, strrchr(store, '/') - store + 1);

	if (!parent)
		return error_nomem(err);
	if (path_make_parents(store, ACCESSPERMS, err) < 0)
		return error_result(err);
	int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 && flock(fd, LOCK_EX) == 0)
		return fd;
	error_fill_errno(err, "cannot lock %s", parent);
	close_fd(&fd);
	return error_result(err);
}

int own_store_mount(struct buffer *mount, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer store = {0};
	const char *given = getenv("VECFS_OPTIONS");
	const char *options = given && *given ? given : "defaults";

	if (own_store_path(&store, err) < 0)
		return error_result(err);
	if (mount_point_of_store(store.data, mount) && !mount_point_is_stale(mount->data))
		return 0;

	CLEANUP(close_fd) int lock = lock_parent(store.data, err);
	if (lock < 0)
		return lock;
	if (mount_point_of_store(store.data, mount)) {
		if (!mount_point_is_stale(mount->data))
			return 0;
		if (child_run_vecfs((const char *[]){"unmount", mount->data, NULL}, err) < 0)
			return error_result(err);
	}
	if (choose_mount_point(store.data, mount, err) < 0)
		return error_result(err);
	say("mounting %s at %s", store.data, mount->data);
	return child_run_vecfs((const char *[]){"mount", "-o", "shortcuts", "-o", options,
						store.data, mount->data, NULL},
			       err);
}
