/* vecfs unmount: takes the mount away, and waits for its daemon to close the store. */
#include "fs/control.h"
#include "tools/common/commands.h"
#include "tools/common/mount_point.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <getopt.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUIET_WAIT_MS 5000
#define USERS_SHOWN 5

static const char help[] =
	"Usage: vecfs unmount MOUNT\n"
	"Unmounts a store, and returns when it is closed. It also clears the mount of a\n"
	"daemon that has died.\n\n"
	"  -h, --help  show this help\n";

/* Descriptors, each -1 if the daemon cannot be seen. */
struct daemon {
	int exited;  /* becomes readable then */
	int outcome; /* see control.h */
};

static void daemon_finish(struct daemon *daemon)
{
	close_fd(&daemon->exited);
	close_fd(&daemon->outcome);
}

/* Opens the outcome file that has this inode, or any if that is 0, and says whose it is. */
static int open_outcome(const char *pattern, uint64_t inode, pid_t *owner)
{
	glob_t links = {0};
	int fd = -1;

	glob(pattern, GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc && fd < 0; i++) {
		const char *link = links.gl_pathv[i];
		char target[64] = "";
		struct stat st;

		if (readlink(link, target, sizeof(target) - 1) < 0 ||
		    strcmp(target, "/memfd:" VECFS_OUTCOME " (deleted)") != 0 ||
		    stat(link, &st) < 0 || (inode && st.st_ino != inode))
			continue;
		fd = open(link, O_RDONLY | O_CLOEXEC);
		*owner = (pid_t)strtol(link + strlen("/proc/"), NULL, 10);
	}
	globfree(&links);
	return fd;
}

/* Whether the numbers in /proc are those of this process's pid namespace. */
static bool proc_is_ours(void)
{
	char self[32] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

static struct daemon find_daemon(const char *mount)
{
	CLEANUP(close_fd) int root = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct vecfs_identity identity = {.caller = getpid()}; /* an older daemon does not say */
	struct daemon daemon = {-1, -1};
	char pattern[64] = "/proc/[0-9]*/fd/*";
	int32_t pid;
	pid_t owner = 0;

	if (root < 0 || ioctl(root, VECFS_IOC_DAEMON, &pid) < 0)
		return daemon;
	ioctl(root, VECFS_IOC_IDENTITY, &identity);
	bool same_namespace = identity.caller == getpid();

	if (same_namespace && proc_is_ours())
		snprintf(pattern, sizeof(pattern), "/proc/%d/fd/*", pid);
	else if (!identity.outcome_inode)
		pattern[0] = '\0';
	daemon.outcome = open_outcome(pattern, identity.outcome_inode, &owner);
	if (!same_namespace)
		pid = daemon.outcome >= 0 && proc_is_ours() ? owner : 0;
	if (pid > 0)
		daemon.exited = (int)syscall(SYS_pidfd_open, pid, 0);
	return daemon;
}

static int check_outcome(int outcome, const char *store, struct error *err)
{
	char line[sizeof(err->message) + 1];
	ssize_t size = read(outcome, line, sizeof(line));

	if (size <= 0)
		return error_set(err, EIO, "unmounted, but the daemon died while closing %s",
				 store);
	if (size > 1)
		return error_set(err, EIO, "unmounted, but %s did not close cleanly: %.*s", store,
				 (int)size - 1, line);
	return 0;
}

static int wait_for_close(const struct daemon *daemon, const char *store, struct error *err)
{
	struct pollfd exited = {.fd = daemon->exited, .events = POLLIN};

	if (daemon->exited < 0) {
		say("unmounted, but cannot see the daemon: %s may still be closing", store);
		return 0;
	}
	if (poll(&exited, 1, QUIET_WAIT_MS) == 0) {
		say("waiting for %s to close: it may be saving its indexes, or still be mounted "
		    "in a container or by a bind mount",
		    store);
		poll(&exited, 1, -1);
	}
	return daemon->outcome < 0 ? 0 : check_outcome(daemon->outcome, store, err);
}

static void add_user(struct buffer *users, long pid)
{
	char path[64];
	char command[32] = "";

	snprintf(path, sizeof(path), "/proc/%ld/comm", pid);
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, command, sizeof(command) - 1) < 0)
		return;
	command[strcspn(command, "\n")] = '\0';
	buffer_printf(users, "%s%s (process %ld)", users->size ? ", " : "", command, pid);
}

/* Names the processes that are in the mount or have a file in it open, as far as /proc shows. */
static void list_users(const char *mount, struct buffer *users)
{
	glob_t links = {0};
	size_t shown = 0;
	long last = getpid();

	glob("/proc/[0-9]*/{cwd,fd/*}", GLOB_BRACE | GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc && shown < USERS_SHOWN; i++) {
		char target[PATH_MAX] = "";
		long pid = strtol(links.gl_pathv[i] + strlen("/proc/"), NULL, 10);

		if (pid == last || pid == getpid() ||
		    readlink(links.gl_pathv[i], target, sizeof(target) - 1) < 0 ||
		    !path_is_within(target, mount))
			continue;
		add_user(users, pid);
		last = pid;
		shown++;
	}
	globfree(&links);
}

static int explain_busy(const char *mount, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer users = {0};

	list_users(mount, &users);
	return error_set(
		err, EBUSY,
		"%s is busy, in use by %s: cd out of it and close its files, then try again", mount,
		users.size ? users.data : "some process");
}

/* Those who are not root unmount through FUSE's set-uid helper. */
static int run_fusermount(const char *mount, bool lazily, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer users = {0};
	char *argv[] = {"fusermount3", lazily ? "-uz" : "-u", "--", (char *)mount, NULL};
	pid_t helper;
	int status;

	errno = posix_spawnp(&helper, argv[0], NULL, NULL, argv, environ);
	if (errno || waitpid(helper, &status, 0) < 0)
		return error_errno(err, "cannot run fusermount3, from the package fuse3");
	if (status == 0)
		return 0;
	list_users(mount, &users);
	if (users.size)
		return explain_busy(mount, err);
	return error_set(err, EPERM, "cannot unmount %s", mount);
}

static int take_away(const char *mount, bool lazily, struct error *err)
{
	if (umount2(mount, UMOUNT_NOFOLLOW | (lazily ? MNT_DETACH : 0)) == 0)
		return 0;
	if (errno == EPERM)
		return run_fusermount(mount, lazily, err);
	return errno == EBUSY ? explain_busy(mount, err)
			      : error_errno(err, "cannot unmount %s", mount);
}

static int unmount(const char *path, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer mount = {0};
	CLEANUP(buffer_finish) struct buffer store = {0};
	int rc = path_resolve(path, &mount, err);

	if (rc < 0)
		return rc;
	if (!mount_point_find(mount.data, &store))
		return error_set(
			err, EINVAL,
			"%s is not mounted by vecfs; 'findmnt -t fuse.vecfs' lists what is",
			mount.data);
	/* A stale mount is detached even if it is busy, since nobody can use it any more. */
	if (mount_point_is_stale(mount.data))
		return take_away(mount.data, true, err);

	CLEANUP(daemon_finish) struct daemon daemon = find_daemon(mount.data);
	rc = take_away(mount.data, false, err);
	return rc < 0 ? rc : wait_for_close(&daemon, store.data, err);
}

int unmount_main(int argc, char **argv)
{
	int status;
	struct error err;

	if (answer_options("unmount", help, argc, argv, &status))
		return status;
	if (argc - optind != 1)
		return say_usage("unmount", "unmount takes one MOUNT");
	return unmount(argv[optind], &err) < 0 ? say_failure(&err) : EXIT_SUCCESS;
}
