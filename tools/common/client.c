#include "tools/common/client.h"

#include "fs/control.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utf8proc.h>

int client_open_collection(const char *path, struct error *err)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(err, "cannot open the collection %s", path);
	if (faccessat(fd, ".live/query", F_OK, 0) == 0)
		return fd;
	if (errno == ENOENT || errno == ENOTDIR)
		error_fill(err, EINVAL,
			   "%s is not a collection: give MOUNT/TENANT/DATABASE/COLLECTION", path);
	else
		error_fill_errno(err, "cannot open the collection %s", path);
	close(fd);
	return error_result(err);
}

int client_open_live(int collection, const char *name, int flags, struct error *err)
{
	char path[64];

	snprintf(path, sizeof(path), ".live/%s", name);
	int fd = openat(collection, path, flags | O_CLOEXEC);

	return fd < 0 ? error_errno(err, "cannot open the collection's %s", name) : fd;
}

bool client_is_direct(int fd)
{
	int32_t pid;

	return ioctl(fd, VECFS_IOC_DAEMON, &pid) == 0;
}

int client_check_uncached(int fd, struct error *err)
{
	if (client_is_direct(fd))
		return 0;
	/* FUSE refuses a shared mapping of just those files that bypass the page cache. */
	void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return 0;
	munmap(page, 1);
	return error_set(
		err, EOPNOTSUPP,
		"the collection is reached through a file system that caches reads, which would cut its files short: give sshfs -o direct_io, or run vecfs where the store is mounted");
}

int mount_failure(int fd, struct error *err)
{
	int code = errno ? errno : EIO;
	struct vecfs_failure failure = {0};
	char scratch[128];

	errno = 0;
	if (ioctl(fd, VECFS_IOC_FAILURE, &failure) == 0 && failure.code > 0)
		return error_set(err, failure.code, "%.*s", (int)sizeof(failure.message) - 1,
				 failure.message);
	bool is_relayed = errno == ENOTTY || errno == ENOSYS;

	return error_set(
		err, code, "%s%s", strerror_r(code, scratch, sizeof(scratch)),
		is_relayed
			? " (the cause does not pass through sshfs: see the collection's errors file, whose lines and counts are exact)"
			: "");
}

int client_read(int fd, struct buffer *out, struct error *err)
{
	if (read_to_end(fd, SIZE_MAX, out) == 0)
		return 0;
	return out->failed ? error_nomem(err) : mount_failure(fd, err);
}

int client_write(int fd, struct span data, struct error *err)
{
	return write_fully(fd, data) < 0 ? mount_failure(fd, err) : 0;
}

int client_confirm_writes(int fd, struct error *err)
{
	if (client_is_direct(fd))
		return 0;
	/* Closing any descriptor of the file makes sshfs wait, and report. */
	int copy = dup(fd);

	if (copy < 0)
		return error_errno(err, "cannot duplicate a descriptor");
	return close(copy) < 0 ? mount_failure(fd, err) : 0;
}

/* Appends the lines with control characters as \uXXXX, which leaves a line of JSON valid. */
static void add_inert(struct buffer *out, struct span lines)
{
	for (size_t at = 0; at < lines.size;) {
		const char *next = lines.data + at;
		size_t control = control_size((struct span){next, lines.size - at});
		int32_t character = 0;

		utf8proc_iterate((const uint8_t *)next, (ssize_t)control, &character);
		if (control == 0 || *next == '\n' || *next == '\t')
			buffer_add(out, next, 1);
		else
			buffer_printf(out, "\\u%04x", (unsigned)character);
		at += control ? control : 1;
	}
}

int client_print(struct span lines, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer inert = {0};

	if (isatty(STDOUT_FILENO)) {
		add_inert(&inert, lines);
		if (inert.failed)
			return error_nomem(err);
		lines = buffer_span(&inert);
	}
	return client_print_as_is(lines, err);
}

int client_print_as_is(struct span text, struct error *err)
{
	signal(SIGPIPE, SIG_IGN);
	if (write_fully(STDOUT_FILENO, text) < 0)
		return error_errno(err, "cannot write to standard output");
	return 0;
}

int client_exit_status(int result, const struct error *err)
{
	return result >= 0 || result == -EPIPE ? EXIT_SUCCESS : say_failure(err);
}
