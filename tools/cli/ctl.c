/* vecfs ctl: runs one command of a `ctl` file, and prints its result or why it failed. */
#include "tools/common/client.h"
#include "tools/common/commands.h"
#include "tools/common/terminal.h"
#include "tools/common/wait_watch.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

static const char help[] =
	"Usage: vecfs ctl COLLECTION COMMAND...\n"
	"Run a command in COLLECTION, a directory in a mount, and print its result. If COLLECTION\n"
	"is the mount itself, the command applies to every collection.\n\n"
	"Commands:\n"
	"  update   JSON  merge \"metadata\" into the records that \"where\" or \"ids\" select\n"
	"  delete   JSON  delete the records that \"where\", \"where_document\" or \"ids\" select\n"
	"  reembed  NAME  embed every document again, with another embedder\n"
	"  sync           make all changes durable, and erase all that was deleted\n"
	"  purge          empty the log and the list of errors, and sync\n"
	"  vacuum         pack the store, and give the space back\n"
	"  reindex        rebuild the index\n\n"
	"Options:\n"
	"  -h, --help     show this help\n\n"
	"Example: vecfs ctl papers update '{\"where\":{\"year\":2024},\"metadata\":{\"read\":true}}'\n";

static int open_ctl(int directory, const char *path, struct error *err)
{
	if (directory < 0)
		return error_errno(err, "cannot open %s", path);

	int fd = openat(directory, ".live/ctl", O_RDWR | O_CLOEXEC);
	if (fd >= 0)
		return fd;
	if (errno != ENOENT && errno != ENOTDIR)
		return error_errno(err, "cannot run a command in %s", path);
	return error_set(
		err, EINVAL,
		"%s is not a collection: give MOUNT/TENANT/DATABASE/COLLECTION, or MOUNT for all",
		path);
}

/* `reembed` may wait long for an embedder. */
static int send_command(int directory, int fd, struct span text, struct error *err)
{
	CLEANUP(wait_watch_finish) struct wait_watch watch;

	wait_watch_init(&watch, directory);
	return client_write(fd, text, err);
}

static int run_command(const char *path, char **words, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(close_fd) int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(close_fd) int fd = open_ctl(directory, path, err);

	for (; *words; words++)
		buffer_printf(&text, "%s%c", *words, words[1] ? ' ' : '\n');
	if (fd < 0 || buffer_check(&text, err) < 0 || client_check_uncached(fd, err) < 0 ||
	    send_command(directory, fd, buffer_span(&text), err) < 0)
		return error_result(err);

	/* Only a close says that a command is unfinished, and this one leaves the file open. */
	int copy = dup(fd);
	if (copy < 0 || close(copy) < 0)
		return mount_failure(fd, err);
	buffer_truncate(&text, 0);
	if (client_read(fd, &text, err) < 0)
		return error_result(err);
	return client_print(buffer_span(&text), err);
}

int ctl_main(int argc, char **argv)
{
	struct error err;
	int status;

	if (answer_options("ctl", help, argc, argv, &status))
		return status;
	if (argc - optind < 2)
		return say_usage("ctl", "ctl takes a COLLECTION and a COMMAND");
	return client_exit_status(run_command(argv[optind], argv + optind + 1, &err), &err);
}
