/*
 * /proc says whether a process is dying of a signal, but it does not show a caller in another pid
 * namespace. There the sign is that the signal which killed it stays pending while it closes
 * its files, so the kernel follows the flush with an interrupt. It sends that as soon as the dying
 * process has run again, which takes longer on a busy machine.
 */
#include "fs/callers/killed_writer.h"

#include "fs/callers/process.h"
#include "index/base/bytes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define PAUSE_MICROSECONDS 500
/* Somewhat more than a time slice. */
#define PAUSES_FOR_EACH_TASK 10
#define PAUSES_MAX 400

/* How many tasks are ready to run, for each processor. */
static long run_queue_length(void)
{
	CLEANUP(close_fd) int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	long processors = sysconf(_SC_NPROCESSORS_ONLN);
	char text[128] = {0};

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0 || processors < 1)
		return 0;
	/* The fourth field is RUNNABLE/TOTAL. */
	char *field = text;
	for (int i = 0; i < 3 && field; i++)
		field = strchr(field + 1, ' ');
	return field ? strtol(field, NULL, 10) / processors : 0;
}

bool killed_writer_detect(fuse_req_t req, bool may_wait)
{
	const struct fuse_ctx *caller = fuse_req_ctx(req);

	if (process_was_killed(caller->pid, caller->uid))
		return true;
	if (!may_wait || process_is_visible(caller->pid))
		return false;
	long pauses = PAUSES_FOR_EACH_TASK * (1 + 2 * run_queue_length());
	for (long i = 0; i < pauses && i < PAUSES_MAX && !fuse_req_interrupted(req); i++)
		usleep(PAUSE_MICROSECONDS);
	return fuse_req_interrupted(req);
}
