/*
 * A daemon for test_shared_store.py, in which a second thread writes to the mounted store.
 *
 * Usage: shared_store SECONDS COMMANDS REPLIES ... STORE MOUNT
 *
 * If SECONDS is "inf", the store tells of each change, though never on the thread that made it.
 * Otherwise it tells of none, and what it says may be cached for that long. COMMANDS and REPLIES
 * are named pipes. A command is a line about the collection tenant/database/collection:
 * "records/NAME" or "config.json", then a space and JSON to write there, or nothing to remove it.
 * The reply is a line with the error, if any.
 *
 * It also has an optional link, "extra", for test_optional_links.py, and takes -o shortcuts.
 */
#include "fs/fs.h"
#include "fs/links.h"
#include "store/files.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static double cache_seconds;
static struct store *shared_store;
static struct watcher relay, *mount_watcher;
/* Held for each command, and taken for good before the store is closed. */
static pthread_mutex_t command_lock = PTHREAD_MUTEX_INITIALIZER;

void __real_store_watch(struct store *store, struct watcher *watcher);
void __real_store_unwatch(struct store *store, struct watcher *watcher);
bool __real_store_can(const struct store *store, enum store_capability capability);
void __wrap_store_watch(struct store *store, struct watcher *watcher);
void __wrap_store_unwatch(struct store *store, struct watcher *watcher);
bool __wrap_store_can(const struct store *store, enum store_capability capability);
double __wrap_store_cache_seconds(const struct store *store);
struct live_links __real_live_list_links(bool with_optional);
struct live_links __wrap_live_list_links(bool with_optional);
bool __real_live_link_is_optional(const char *name);
bool __wrap_live_link_is_optional(const char *name);

struct live_links __wrap_live_list_links(bool with_optional)
{
	struct live_links links = __real_live_list_links(with_optional);

	if (with_optional)
		links.names[links.count++] = "extra";
	return links;
}

bool __wrap_live_link_is_optional(const char *name)
{
	return strcmp(name, "extra") == 0 || __real_live_link_is_optional(name);
}

static void *tell_mount(void *change)
{
	mount_watcher->changed(mount_watcher->context, change);
	return NULL;
}

static void tell_on_another_thread(void *context, const struct change *change)
{
	pthread_t thread;

	if (change->kind == CHANGE_DIRECTORY) {
		tell_mount((void *)change);
		return;
	}
	if (pthread_create(&thread, NULL, tell_mount, (void *)change) != 0)
		abort();
	pthread_join(thread, NULL);
}

void __wrap_store_watch(struct store *store, struct watcher *watcher)
{
	mount_watcher = watcher;
	relay = *watcher;
	relay.changed = isinf(cache_seconds) ? tell_on_another_thread : NULL;
	__real_store_watch(store, &relay);
}

void __wrap_store_unwatch(struct store *store, struct watcher *watcher)
{
	__real_store_unwatch(store, &relay);
}

bool __wrap_store_can(const struct store *store, enum store_capability capability)
{
	if (capability == STORE_TELLS_CHANGES)
		return isinf(cache_seconds);
	return __real_store_can(store, capability);
}

double __wrap_store_cache_seconds(const struct store *store)
{
	return cache_seconds;
}

static int run_command(char *line, struct error *err)
{
	static const char *const levels[] = {"tenant", "database", "collection"};
	struct attrs level = {.ino = STORE_ROOT};
	struct place place = {.area = AREA_HOME, .path = strsep(&line, " ")};
	int rc = 0;

	if (strchr(place.path, '/'))
		place = (struct place){.area = AREA_RECORDS, .path = strchr(place.path, '/') + 1};
	for (size_t i = 0; i < COUNT_OF(levels) && rc == 0; i++)
		rc = directory_lookup(shared_store, level.ino, levels[i], &level, err);
	if (rc == 0)
		rc = collection_open(shared_store, level.ino, &place.collection, err);
	if (rc < 0)
		return rc;

	struct file_write write = {
		.content = span_of(line ? line : ""),
		.attrs = {.ino = store_reserve_ino(shared_store),
			  .mode = 0644,
			  .uid = getuid(),
			  .gid = getgid(),
			  .mtime = time_now()},
	};
	rc = line ? file_write(&place, &write, err) : file_remove(&place, err);
	collection_release(place.collection);
	return rc;
}

static void *run_commands(void *argument)
{
	char **pipes = argument;
	FILE *commands = fopen(pipes[0], "re");
	FILE *replies = fopen(pipes[1], "we");
	char line[4096];

	if (!commands || !replies)
		abort();
	while (fgets(line, sizeof(line), commands)) {
		struct error err;

		line[strcspn(line, "\n")] = '\0';
		pthread_mutex_lock(&command_lock);
		int rc = run_command(line, &err);
		pthread_mutex_unlock(&command_lock);
		fprintf(replies, "%s\n", rc < 0 ? err.message : "");
		fflush(replies);
	}
	fclose(commands);
	fclose(replies);
	return NULL;
}

int main(int argc, char **argv)
{
	struct fs_options options = {.source = argv[argc - 2], .mount_path = argv[argc - 1]};
	struct error_log *log = error_log_create(false);
	struct error err;
	pthread_t writer;

	cache_seconds = strtod(argv[1], NULL);
	options.shortcuts = strcmp(argv[argc - 3], "shortcuts") == 0;
	sigemptyset(&options.stop_signals);
	sigaddset(&options.stop_signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &options.stop_signals, NULL);
	if (!log || pthread_create(&writer, NULL, run_commands, argv + 2) != 0)
		abort();
	pthread_detach(writer);

	pthread_mutex_lock(&command_lock);
	int rc = store_open(options.source, &(struct store_options){0}, &shared_store, &err);
	pthread_mutex_unlock(&command_lock);
	if (rc == 0)
		rc = fs_serve(shared_store, log, &options, &err);
	pthread_mutex_lock(&command_lock);
	if (rc == 0)
		rc = store_close(shared_store, &err);
	if (rc < 0)
		fprintf(stderr, "%s\n", err.message);
	error_log_destroy(log);
	return rc < 0;
}
