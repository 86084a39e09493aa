/*
 * An event only names a path to look at again; the pass finds out what happened there. A scan
 * watches each directory before it lists it, so no file is missed in between.
 */
#include "tools/sync/watch.h"

#include "index/base/clock.h"
#include "tools/common/file_record.h"
#include "tools/sync/scan.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <uthash.h>

#define EVENTS                                                                                     \
	(IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB |                \
	 IN_DELETE_SELF | IN_MOVE_SELF | IN_EXCL_UNLINK | IN_ONLYDIR)
/* An editor saves in several steps. A stream of changes delays a pass only so long. */
#define QUIET_SECONDS 0.15
#define DELAY_SECONDS 0.75

struct watched {
	int descriptor;
	struct buffer id; /* "" or with a slash at its end */
	UT_hash_handle hh;
};

struct watch {
	int fd;
	struct watched *directories;
};

int watch_create(struct watch **out, struct error *err)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return error_nomem(err);
	(*out)->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	return (*out)->fd < 0 ? error_errno(err, "cannot watch for changes") : 0;
}

static void forget(struct watch *watch, struct watched *directory)
{
	HASH_DEL(watch->directories, directory);
	buffer_finish(&directory->id);
	free(directory);
}

void watch_destroy(struct watch **address)
{
	struct watch *watch = *address;

	if (!watch)
		return;
	while (watch->directories)
		forget(watch, watch->directories);
	close_fd(&watch->fd);
	free(watch);
}

int watch_directory(void *context, const char *path, int fd, struct error *err)
{
	struct watch *watch = context;
	struct watched *directory;
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	int descriptor = inotify_add_watch(watch->fd, link, EVENTS);

	if (descriptor < 0 && errno == ENOSPC)
		return error_set(err, ENOSPC,
				 "there are too many folders to watch: raise the sysctl "
				 "fs.inotify.max_user_watches, or leave some out");
	if (descriptor < 0)
		return error_errno(err, "cannot watch %s", *path ? path : "the folder");
	HASH_FIND_INT(watch->directories, &descriptor, directory);
	if (!directory) {
		directory = calloc(1, sizeof(*directory));
		if (!directory)
			return error_nomem(err);
		directory->descriptor = descriptor;
		HASH_ADD_INT(watch->directories, descriptor, directory);
		if (!directory->hh.tbl) {
			free(directory);
			return error_nomem(err);
		}
	}
	buffer_truncate(&directory->id, 0);
	file_id_add(&directory->id, span_of(path));
	return buffer_check(&directory->id, err);
}

/* If the tree was moved within the folder, the scan of its new place watches it again. */
static void stop_watching_tree(struct watch *watch, struct span id)
{
	for (struct watched *directory = watch->directories; directory;
	     directory = directory->hh.next)
		if (directory->id.size > id.size && directory->id.data[id.size] == '/' &&
		    memcmp(directory->id.data, id.data, id.size) == 0)
			inotify_rm_watch(watch->fd, directory->descriptor);
}

static bool changes_rules(const char *name)
{
	return strcmp(name, ".gitignore") == 0 || strcmp(name, IGNORE_FILE) == 0;
}

static void take_event(struct watch *watch, const struct inotify_event *event,
		       struct scope *changed)
{
	CLEANUP(buffer_finish) struct buffer id = {0};
	struct watched *directory;

	if (event->mask & IN_Q_OVERFLOW)
		scope_add(changed, span_of(""));
	HASH_FIND_INT(watch->directories, &event->wd, directory);
	if (!directory)
		return;
	buffer_add_span(&id, buffer_span(&directory->id));
	if (event->len > 0 && !changes_rules(event->name))
		file_id_add(&id, span_of(event->name));
	else if (id.size > 0)
		buffer_truncate(&id, id.size - 1);
	scope_add(changed, id.failed ? span_of("") : buffer_span(&id));

	if (event->mask & IN_IGNORED)
		forget(watch, directory);
	else if (event->mask & IN_MOVED_FROM && event->mask & IN_ISDIR && !id.failed)
		stop_watching_tree(watch, buffer_span(&id));
}

static int take_events(struct watch *watch, struct scope *changed, struct error *err)
{
	_Alignas(struct inotify_event) char events[1 << 16];
	ssize_t size = read(watch->fd, events, sizeof(events));

	if (size < 0)
		return errno == EAGAIN ? 0 : error_errno(err, "cannot read the changes");
	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const struct inotify_event *)(events + at);

		take_event(watch, event, changed);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return 0;
}

/* Returns 1 if there are events, or 0 after `seconds`, where a negative time is for ever. */
static int await_events(const struct watch *watch, double seconds, const struct cancel *cancel,
			struct error *err)
{
	struct timespec limit = time_from_nanoseconds((int64_t)(seconds * NANOSECONDS_PER_SECOND));
	sigset_t all, usual;

	/* Signals are held back from the check to the wait, so that none is missed. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &usual);
	int rc = cancel_check(cancel, err);

	if (rc == 0) {
		rc = ppoll(&(struct pollfd){watch->fd, POLLIN, 0}, 1, seconds < 0 ? NULL : &limit,
			   &usual);
		if (rc < 0)
			rc = error_errno(err, "cannot wait for changes");
	}
	sigprocmask(SIG_SETMASK, &usual, NULL);
	return rc;
}

int watch_wait(struct watch *watch, struct scope *changed, const struct cancel *cancel,
	       struct error *err)
{
	int rc = await_events(watch, scope_is_empty(changed) ? -1 : RETRY_SECONDS, cancel, err);
	double deadline = time_elapsed() + DELAY_SECONDS;

	while (rc > 0) {
		if (take_events(watch, changed, err) < 0)
			return error_result(err);
		if (time_elapsed() >= deadline)
			return 0;
		rc = await_events(watch, QUIET_SECONDS, cancel, err);
	}
	return rc;
}
