/*
 * Makes system calls for the shell tests, and prints what came of them.
 *
 *     fscall [-u UID:GID] CALL ARG... [: CALL ARG...]...
 *
 * It prints the values that the calls give, with spaces between, or 0 if they give none. The first
 * failure ends the chain and prints its errno's name, followed by "@N" unless it was the last call.
 * With a "-" before a call's name, its failure is printed as a value and the chain goes on.
 * A descriptor is named by the order in which it was opened, from 0.
 */
#include "fs/control.h"
#include "index/base/bytes.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

static int descriptors[16];
static size_t descriptor_count;
static char data[1 << 16];
static const char *separator = "";

static void start_value(void)
{
	fputs(separator, stdout);
	separator = " ";
}

static long number(const char *text)
{
	return strtol(text, NULL, 0);
}

static int descriptor(const char *text)
{
	return descriptors[(size_t)number(text) % COUNT_OF(descriptors)];
}

/* Prints what a call left in `data`, less a last line break. */
static long show_data(long size)
{
	if (size < 0)
		return size;
	start_value();
	if (size == 0)
		fputs("EOF", stdout);
	else
		fwrite(data, 1, (size_t)size - (data[size - 1] == '\n'), stdout);
	return 0;
}

static int flags_of(const char *text)
{
	static const struct {
		const char *name;
		int value;
	} flags[] = {
		{"O_WRONLY", O_WRONLY},
		{"O_RDWR", O_RDWR},
		{"O_CREAT", O_CREAT},
		{"O_EXCL", O_EXCL},
		{"O_TRUNC", O_TRUNC},
		{"O_APPEND", O_APPEND},
		{"O_NOFOLLOW", O_NOFOLLOW},
		{"O_DIRECTORY", O_DIRECTORY},
		{"O_CLOEXEC", O_CLOEXEC},
		{"NOREPLACE", RENAME_NOREPLACE},
		{"EXCHANGE", RENAME_EXCHANGE},
		{"XATTR_CREATE", XATTR_CREATE},
		{"XATTR_REPLACE", XATTR_REPLACE},
	};
	int value = 0;

	for (size_t i = 0; text && i < COUNT_OF(flags); i++)
		if (strstr(text, flags[i].name))
			value |= flags[i].value;
	return value;
}

static void show_field(const struct stat *st, const char *field)
{
	if (strcmp(field, "type") == 0)
		fputs(S_ISDIR(st->st_mode)   ? "dir"
		      : S_ISLNK(st->st_mode) ? "link"
					     : "file",
		      stdout);
	else if (strcmp(field, "mode") == 0)
		printf("%04o", st->st_mode & ALLPERMS);
	else if (strcmp(field, "owner") == 0)
		printf("%u:%u", st->st_uid, st->st_gid);
	else if (strcmp(field, "mtime") == 0)
		printf("%lld.%09ld", (long long)st->st_mtim.tv_sec, st->st_mtim.tv_nsec);
	else if (strcmp(field, "size") == 0)
		printf("%lld", (long long)st->st_size);
	else if (strcmp(field, "nlink") == 0)
		printf("%llu", (unsigned long long)st->st_nlink);
	else if (strcmp(field, "ino") == 0)
		printf("%llu", (unsigned long long)st->st_ino);
}

static long show_stat(int directory, const char *path, int flags, char *fields)
{
	struct stat st;

	if (fstatat(directory, path, &st, flags) < 0)
		return -1;
	for (const char *field; (field = strsep(&fields, ","));) {
		start_value();
		show_field(&st, field);
	}
	return 0;
}

static long open_file(const char *path, const char *flags, const char *mode)
{
	int fd = open(path, flags_of(flags), mode ? (mode_t)number(mode) : DEFFILEMODE);

	if (fd >= 0)
		descriptors[descriptor_count++ % COUNT_OF(descriptors)] = fd;
	return fd;
}

static long put_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, DEFFILEMODE);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		return -1;
	return close(fd);
}

static long get_file(const char *path)
{
	int fd = open(path, O_RDONLY);

	if (fd < 0 || show_data(read(fd, data, sizeof(data))) < 0)
		return -1;
	return close(fd);
}

static long list_directory(const char *path)
{
	struct dirent **entries;
	int count = scandir(path, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0) {
			start_value();
			fputs(entries[i]->d_name, stdout);
		}
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return count;
}

static long set_mtime(const char *path, const char *seconds, const char *nanoseconds)
{
	struct timespec time = {number(seconds), number(nanoseconds)};

	return utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
}

static long show_failure(int fd)
{
	struct vecfs_failure failure;

	if (ioctl(fd, VECFS_IOC_FAILURE, &failure) < 0)
		return -1;
	start_value();
	fputs(failure.code ? strerrorname_np(failure.code) : "none", stdout);
	return 0;
}

static long wait_for_priority(int fd, const char *milliseconds)
{
	int ready = poll(&(struct pollfd){fd, POLLPRI, 0}, 1, (int)number(milliseconds));

	start_value();
	fputs(ready > 0 ? "ready" : "quiet", stdout);
	return ready;
}

static long become_shell(char *command)
{
	fflush(stdout);
	return execv("/bin/sh", (char *[]){"sh", "-c", command, NULL});
}

/* In a child, which inherits the descriptors. A failure of the command is ECHILD. */
static long run_shell(char *command)
{
	int status = -1;

	fflush(stdout);
	pid_t child = fork();
	if (child == 0)
		_exit((int)become_shell(command));
	if (child > 0)
		waitpid(child, &status, 0);
	errno = ECHILD;
	return status == 0 ? 0 : -1;
}

/* Each is a name, the least number of arguments, and what to do with them. */
#define CALLS(X)                                                                                   \
	X(open, 2, open_file(a[0], a[1], a[2]))                                                    \
	X(close, 1, close(descriptor(a[0])))                                                       \
	X(read, 1, show_data(read(descriptor(a[0]), data, a[1] ? number(a[1]) : 4096)))            \
	X(pread, 2, show_data(pread(descriptor(a[0]), data, 4096, number(a[1]))))                  \
	X(write, 2, write(descriptor(a[0]), a[1], strlen(a[1])))                                   \
	X(pwrite, 3, pwrite(descriptor(a[0]), a[1], strlen(a[1]), number(a[2])))                   \
	X(ftruncate, 2, ftruncate(descriptor(a[0]), number(a[1])))                                 \
	X(fsync, 1, fsync(descriptor(a[0])))                                                       \
	X(fchmod, 2, fchmod(descriptor(a[0]), number(a[1])))                                       \
	X(fstat, 2, show_stat(descriptor(a[0]), "", AT_EMPTY_PATH, a[1]))                          \
	X(failure, 1, show_failure(descriptor(a[0])))                                              \
	X(poll, 2, wait_for_priority(descriptor(a[0]), a[1]))                                      \
	X(put, 2, put_file(a[0], a[1]))                                                            \
	X(get, 1, get_file(a[0]))                                                                  \
	X(list, 1, list_directory(a[0]))                                                           \
	X(stat, 2, show_stat(AT_FDCWD, a[0], 0, a[1]))                                             \
	X(lstat, 2, show_stat(AT_FDCWD, a[0], AT_SYMLINK_NOFOLLOW, a[1]))                          \
	X(truncate, 2, truncate(a[0], number(a[1])))                                               \
	X(unlink, 1, unlink(a[0]))                                                                 \
	X(rename, 2, renameat2(AT_FDCWD, a[0], AT_FDCWD, a[1], flags_of(a[2])))                    \
	X(mkdir, 1, mkdir(a[0], a[1] ? number(a[1]) : ACCESSPERMS))                                \
	X(rmdir, 1, rmdir(a[0]))                                                                   \
	X(symlink, 2, symlink(a[0], a[1]))                                                         \
	X(readlink, 1, show_data(readlink(a[0], data, sizeof(data))))                              \
	X(link, 2, link(a[0], a[1]))                                                               \
	X(mkfifo, 1, mkfifo(a[0], DEFFILEMODE))                                                    \
	X(mknod, 1, mknod(a[0], S_IFREG | DEFFILEMODE, 0))                                         \
	X(chmod, 2, chmod(a[0], number(a[1])))                                                     \
	X(chown, 3, lchown(a[0], number(a[1]), number(a[2])))                                      \
	X(utimensat, 3, set_mtime(a[0], a[1], a[2]))                                               \
	X(getxattr, 2, show_data(getxattr(a[0], a[1], data, sizeof(data))))                        \
	X(setxattr, 3, setxattr(a[0], a[1], a[2], strlen(a[2]), flags_of(a[3])))                   \
	X(removexattr, 2, removexattr(a[0], a[1]))                                                 \
	X(sh, 1, run_shell(a[0]))                                                                  \
	X(exec, 1, become_shell(a[0]))                                                             \
	X(kill, 0, raise(SIGKILL))

#define DEFINE(name, least, action)                                                                \
	static long call_##name(char **a)                                                          \
	{                                                                                          \
		return action;                                                                     \
	}
#define ROW(name, least, action) {#name, least, call_##name},

CALLS(DEFINE)

static const struct call {
	const char *name;
	int least;
	long (*run)(char **args);
} calls[] = {CALLS(ROW)};

static const struct call *find_call(const char *name, int count)
{
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		if (strcmp(calls[i].name, name) == 0 && count >= calls[i].least)
			return &calls[i];
	fprintf(stderr, "fscall: no call '%s' with %d arguments\n", name, count);
	exit(2);
}

static void become_user(const char *owner)
{
	char *rest;
	uid_t uid = (uid_t)strtol(owner, &rest, 10);

	if (setgroups(0, NULL) < 0 || setgid((gid_t)number(rest + 1)) < 0 || setuid(uid) < 0) {
		perror("fscall: cannot change user");
		exit(2);
	}
}

static int run_chain(char **words)
{
	for (int position = 1; *words; position++) {
		const char *name = *words++;
		bool may_fail = name[0] == '-';
		char **args = words;

		while (*words && strcmp(*words, ":") != 0)
			words++;
		const struct call *call = find_call(name + may_fail, (int)(words - args));
		if (*words)
			*words++ = NULL;
		if (call->run(args) >= 0)
			continue;
		const char *code = strerrorname_np(errno);
		start_value();
		fputs(code, stdout);
		if (may_fail)
			continue;
		if (*words)
			printf("@%d", position);
		return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	bool as_user = argc > 2 && strcmp(argv[1], "-u") == 0;

	if (as_user)
		become_user(argv[2]);
	int status = run_chain(argv + (as_user ? 3 : 1));
	puts(*separator ? "" : "0");
	fflush(stdout);
	/* Not exit: a leak checker cannot inspect a process that has changed its user. */
	_exit(status);
}
