/* A thread reads the collection's `errors`, where the daemon notes each wait before it begins. */
#include "tools/common/wait_watch.h"

#include "index/base/clock.h"
#include "index/embed/embeddings.h"
#include "store/format/json/text.h"
#include "tools/common/client.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>

#define POLL_MS 500
#define WAIT_CODE "\tEAGAIN\t"

/* A line has the time, a path, a code and a message, with tabs between. Times sort as text. */
static void show_new_waits(struct wait_watch *watch)
{
	CLEANUP(buffer_finish) struct buffer lines = {0};
	struct error ignored;
	CLEANUP(close_fd)
	int fd = client_open_live(watch->collection, "errors", O_RDONLY, &ignored);

	if (fd < 0 || client_read(fd, &lines, &ignored) < 0)
		return;
	for (char *rest = lines.data; rest;) {
		char *line = strsep(&rest, "\n");
		const char *wait = strstr(line, WAIT_CODE EMBEDDER_WAIT_START);

		line[strcspn(line, "\t")] = '\0';
		if (wait && strcmp(line, watch->seen) > 0) {
			snprintf(watch->seen, sizeof(watch->seen), "%s", line);
			watch->has_shown = true;
			progress_show_wait(wait + strlen(WAIT_CODE));
		}
	}
}

static void *watch_errors(void *context)
{
	struct wait_watch *watch = context;

	while (poll(&(struct pollfd){.fd = watch->stop, .events = POLLIN}, 1, POLL_MS) == 0)
		show_new_waits(watch);
	return NULL;
}

void wait_watch_init(struct wait_watch *watch, int collection)
{
	CLEANUP(buffer_finish) struct buffer now = {0};
	sigset_t all, before;

	*watch = (struct wait_watch){.collection = collection, .stop = eventfd(0, EFD_CLOEXEC)};
	text_add_time(&now, clock_nanoseconds(CLOCK_REALTIME) / 1000000 - 1);
	snprintf(watch->seen, sizeof(watch->seen), "%s", now.failed ? "" : now.data);

	/* Ctrl-C must reach the thread that is blocked. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (watch->stop >= 0 && pthread_create(&watch->thread, NULL, watch_errors, watch) != 0)
		close_fd(&watch->stop);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void wait_watch_finish(struct wait_watch *watch)
{
	if (watch->stop < 0)
		return;
	eventfd_write(watch->stop, 1);
	pthread_join(watch->thread, NULL);
	close_fd(&watch->stop);
	if (watch->has_shown)
		progress_end_wait();
}
