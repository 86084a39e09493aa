/* The life of a mount: open the store, mount, serve, unmount, close. */
#include "fs/control.h"
#include "fs/error_log.h"
#include "fs/file/partial_writes.h"
#include "fs/inode/former_sizes.h"
#include "fs/inode/handle.h"
#include "fs/inode/kernel_cache.h"
#include "fs/inode/name_invalidator.h"
#include "fs/inode/pollers.h"
#include "fs/live/answer_cache.h"
#include "fs/live/pending_queries.h"
#include "fs/nodes/hidden_entries.h"
#include "fs/session/dispatch.h"
#include "fs/session/loop.h"
#include "fs/session/posix_locks.h"
#include "index/base/parallel.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define THREAD_STACK_SIZE ((size_t)1 << 20)

static void on_init(void *context, struct fuse_conn_info *connection)
{
	struct mount *mount = context;

	connection->want |=
		connection->capable & (FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_PARALLEL_DIROPS);
	/* The loop looks at each request's header, so it must arrive in memory. */
	connection->want &= ~FUSE_CAP_SPLICE_READ;
	/* tar lists a directory before it looks at any file, which the adaptive mode never sees. */
	connection->want &= ~FUSE_CAP_READDIRPLUS_AUTO;
	/* The pieces of one write must arrive in order. */
	connection->want &= ~FUSE_CAP_ASYNC_DIO;
	/* Let the kernel clear the set-ID bits that it can, and leave cached content alone. */
	connection->want &= ~(FUSE_CAP_HANDLE_KILLPRIV | FUSE_CAP_AUTO_INVAL_DATA);
	if (mount->options->ready)
		mount->options->ready(mount->options->context);
}

static void on_change(void *context, const struct change *change)
{
	kernel_cache_note_change(context, change);
	pollers_wake(context, change->collection);
}

static void on_failure(void *context, uint64_t collection, const struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct mount *mount = context;
	struct error ignored;

	lock_acquire(&mount->lock);
	struct store *store = mount->store;
	lock_release(&mount->lock);
	if (store && collection && directory_path(store, collection, &path, &ignored) < 0)
		collection = 0;
	error_log_add(mount->error_log, (struct subtree_id){0, collection}, buffer_span(&path),
		      err);
}

/* The store's own threads may report a failure while it is opening or closing. */
static struct store *swap_store(struct mount *mount, struct store *store)
{
	LOCKED(&mount->lock);
	struct store *old = mount->store;

	mount->store = store;
	return old;
}

static void on_unwatched_failure(void *context, const struct error *err)
{
	on_failure(context, 0, err);
}

static int open_store(struct mount *mount, struct error *err)
{
	struct store_options options = mount->options->store;
	struct store *store;

	options.holder = mount->options->mount_path;
	options.failed = on_unwatched_failure;
	options.context = mount;
	int rc = store_open(mount->options->store_path, &options, &store, err);
	if (rc < 0)
		return rc;
	swap_store(mount, store);
	mount->watcher = (struct watcher){on_change, on_failure, mount, NULL};
	store_watch(store, &mount->watcher);
	return 0;
}

static int create_session(struct mount *mount, struct error *err)
{
	const struct fs_options *options = mount->options;
	CLEANUP(buffer_finish) struct buffer source = {0};
	CLEANUP(free_pointer) char *list = NULL;
	struct fuse_lowlevel_ops ops = {.init = on_init};

	buffer_printf(&source, "fsname=%s", options->store_path);
	if (source.failed || fuse_opt_add_opt(&list, "default_permissions,subtype=" FS_SUBTYPE) ||
	    fuse_opt_add_opt_escaped(&list, source.data) ||
	    (options->allow_other && fuse_opt_add_opt(&list, "allow_other")) ||
	    (options->no_exec && fuse_opt_add_opt(&list, "noexec")))
		return error_nomem(err);
	dispatch_names(&ops);
	dispatch_attrs(&ops);
	dispatch_xattrs(&ops);
	dispatch_io(&ops);
	dispatch_locks(&ops);
	dispatch_listing(&ops);

	char *argv[] = {FS_SUBTYPE, "-o", list, NULL};
	struct fuse_args args = FUSE_ARGS_INIT(3, argv);
	mount->session = fuse_session_new(&args, &ops, sizeof(ops), mount);
	fuse_opt_free_args(&args);
	return mount->session ? 0 : error_set(err, EINVAL, "libfuse refused the options %s", list);
}

static int mount_init(struct mount *mount, struct error *err)
{
	mount->error_log = error_log_create(mount->options->use_syslog);
	mount->hidden = hidden_create();
	mount->pending_queries = pending_queries_create();
	mount->answers = answer_cache_create();
	if (!mount->error_log || !mount->hidden || !mount->pending_queries || !mount->answers)
		return error_nomem(err);
	mount->locks = posix_locks_create();
	mount->former_sizes = former_sizes_create();
	if (!mount->locks || !mount->former_sizes)
		return error_nomem(err);

	int rc = open_store(mount, err);
	if (rc == 0)
		rc = nodes_init(mount, err);
	if (rc == 0)
		rc = create_session(mount, err);
	return rc < 0 ? rc : name_invalidator_create(mount->session, &mount->invalidator, err);
}

/* What is still staged is dropped: its writer never finished. */
static int mount_finish(struct mount *mount, struct error *err)
{
	while (mount->handles)
		handle_destroy(mount, mount->handles);
	partial_writes_finish(mount);
	pending_queries_destroy(mount->pending_queries);
	nodes_finish(mount);

	struct store *store = swap_store(mount, NULL);
	int rc = store ? store_close(store, err) : 0;
	name_invalidator_destroy(mount->invalidator);
	if (mount->session)
		fuse_session_destroy(mount->session);
	free(mount->former_sizes);
	posix_locks_destroy(mount->locks);
	answer_cache_destroy(mount->answers);
	hidden_destroy(mount->hidden);
	error_log_destroy(mount->error_log);
	return rc;
}

/* One that is ignored, as under nohup, stays so. */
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

static void serve_until_quiet(struct mount *mount)
{
	struct pollfd device = {.fd = fuse_session_fd(mount->session), .events = POLLIN};
	struct fuse_buf request = {0};

	while (!name_invalidator_stop(mount->invalidator)) {
		poll(&device, 1, 1);
		if (fuse_session_receive_buf(mount->session, &request) > 0)
			fuse_session_process_buf(mount->session, &request);
	}
	free(request.mem);
}

static int serve(struct mount *mount, struct error *err)
{
	const struct fs_options *options = mount->options;

	if (fuse_session_mount(mount->session, options->mount_path) < 0)
		return error_set(err, EIO, "cannot mount on %s%s", options->mount_path,
				 options->allow_other && geteuid() != 0
					 ? "; allow_other needs user_allow_other in /etc/fuse.conf"
					 : "");
	int rc = loop_run(mount->session, stop_signals(), err);
	serve_until_quiet(mount);
	posix_locks_fail_waiters(mount->locks);
	fuse_session_unmount(mount->session);
	return rc;
}

/* By default, many threads would take a gigabyte of address space for stacks and heaps. */
static void limit_thread_memory(void)
{
	pthread_attr_t attributes;
	struct rlimit space;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
	/* Each arena takes 64 MiB of address space at once. */
	bool capped = getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY;
	mallopt(M_ARENA_MAX, capped ? 1 : (int)parallel_processor_count() + 1);
}

int fs_serve(const struct fs_options *options, struct error *err)
{
	struct mount mount = {
		.options = options,
		.uid = geteuid(),
		.gid = getegid(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	CLEANUP(close_fd) int outcome = memfd_create(VECFS_OUTCOME, MFD_CLOEXEC);
	sigset_t signals = stop_signals();
	struct error later;
	struct stat outcome_stat;

	if (fstat(outcome, &outcome_stat) == 0)
		mount.outcome_inode = outcome_stat.st_ino;
	limit_thread_memory();
	/* No thread takes them; the loop waits for them. */
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	int rc = mount_init(&mount, err);
	if (rc == 0)
		rc = serve(&mount, err);
	int closed = mount_finish(&mount, rc < 0 ? &later : err);
	rc = rc < 0 ? rc : closed;
	if (outcome >= 0)
		dprintf(outcome, "%s\n", rc < 0 ? err->message : "");
	return rc;
}
