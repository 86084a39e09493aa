#include "tools/cli/daemon.h"

#include "fs/control.h"
#include "fs/links.h"
#include "index/base/parallel.h"
#include "tools/common/terminal.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Leaves out a signal that the process ignores, as it does SIGHUP under nohup. */
static sigset_t stop_signals(void)
{
	static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
	struct sigaction action;
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&signals, numbers[i]);
	return signals;
}

/* By default, many threads would take a gigabyte of address space for stacks and heaps. */
static void limit_thread_memory(void)
{
	pthread_attr_t attributes;
	struct rlimit space;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
	/* Each arena takes 64 MiB of address space at once. */
	bool capped = getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY;
	mallopt(M_ARENA_MAX, capped ? 1 : (int)parallel_processor_count() + 1);
}

static void log_store_failure(void *log, const struct error *err)
{
	error_log_add(log, (struct subtree_id){0}, (struct span){0}, err);
}

static int wait_for_signal(const sigset_t *signals)
{
	while (sigwaitinfo(signals, NULL) < 0)
		;
	return 0;
}

static int serve_store(const struct daemon_options *options, struct error_log *log,
		       const struct fs_options *mount, struct error *err)
{
	struct store_options store_options = options->store;
	struct live_links links = live_list_links(true);
	struct server *server = NULL;
	struct store *store;
	struct error later;

	if (options->server.listen && server_create(&options->server, &server, err) < 0)
		return error_result(err);
	store_options.holder = mount->mount_path ? mount->mount_path : server_url(server);
	store_options.links = links.names;
	store_options.failed = log_store_failure;
	store_options.context = log;
	int rc = store_open(options->store_path, &store_options, &store, err);
	if (rc < 0) {
		server_destroy(server);
		return rc;
	}
	rc = server ? server_start(server, store, log, err) : 0;
	if (rc == 0 && server)
		say("serving Chroma's API on %s", server_url(server));
	if (rc == 0)
		rc = mount->mount_path ? fs_serve(store, log, mount, err)
				       : wait_for_signal(&mount->stop_signals);
	server_destroy(server);
	int closed = store_close(store, rc < 0 ? &later : err);
	return rc < 0 ? rc : closed;
}

int daemon_run(const struct daemon_options *options, struct error *err)
{
	CLEANUP(close_fd) int outcome = memfd_create(VECFS_OUTCOME, MFD_CLOEXEC);
	struct fs_options mount = options->mount;
	struct stat outcome_stat;

	mount.source = options->store_path;
	mount.stop_signals = stop_signals();
	if (fstat(outcome, &outcome_stat) == 0)
		mount.outcome_inode = outcome_stat.st_ino;
	limit_thread_memory();
	/* Before any thread starts, so that all inherit the mask and the signals can be waited for.
	 */
	pthread_sigmask(SIG_BLOCK, &mount.stop_signals, NULL);
	signal(SIGPIPE, SIG_IGN);

	struct error_log *log = error_log_create(options->use_syslog);
	int rc = log ? serve_store(options, log, &mount, err) : error_nomem(err);
	error_log_destroy(log);
	if (outcome >= 0)
		dprintf(outcome, "%s\n", rc < 0 ? err->message : "");
	return rc;
}
