#include "tools/cli/output_file.h"

#include "tools/common/client.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_temporary(struct output_file *file, mode_t mode)
{
	const char *slash = strrchr(file->path, '/');

	buffer_printf(&file->temporary, "%.*s.vecfs-export-XXXXXX",
		      slash ? (int)(slash + 1 - file->path) : 0, file->path);
	errno = ENOMEM;

	int fd = file->temporary.failed ? -1 : mkostemp(file->temporary.data, O_CLOEXEC);
	if (fd < 0)
		buffer_finish(&file->temporary);
	else
		fchmod(fd, mode); /* a file system that has no modes is no reason to stop */
	return fd;
}

int output_file_open(struct output_file *file, const char *path, struct error *err)
{
	mode_t mask = umask(0);
	struct stat old;

	umask(mask);
	file->path = path;
	if (strcmp(path, "-") == 0)
		return 0;
	if (lstat(path, &old) < 0)
		file->fd = open_temporary(file, DEFFILEMODE & ~mask);
	else if (!S_ISREG(old.st_mode))
		file->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE);
	else if (access(path, W_OK) == 0)
		file->fd = open_temporary(file, old.st_mode & ACCESSPERMS);
	return file->fd < 0 ? error_errno(err, "cannot write %s", path) : 0;
}

int output_file_flush(struct output_file *file, struct error *err)
{
	struct span pending = buffer_span(&file->pending);
	int rc = buffer_check(&file->pending, err);

	if (rc == 0 && file->fd < 0)
		rc = client_print(pending, err);
	else if (rc == 0 && write_fully(file->fd, pending) < 0)
		rc = error_errno(err, "cannot write %s", file->path);
	buffer_truncate(&file->pending, 0);
	return rc;
}

int output_file_commit(struct output_file *file, struct error *err)
{
	int rc = output_file_flush(file, err);

	if (rc < 0 || !file->temporary.data)
		return rc;
	if (fsync(file->fd) < 0 || rename(file->temporary.data, file->path) < 0)
		return error_errno(err, "cannot write %s", file->path);
	buffer_finish(&file->temporary);
	return 0;
}

void output_file_finish(struct output_file *file)
{
	close_fd(&file->fd);
	if (file->temporary.data)
		unlink(file->temporary.data);
	buffer_finish(&file->temporary);
	buffer_finish(&file->pending);
}
