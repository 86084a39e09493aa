/* The life of a mount: set up, watch the store, mount, serve, unmount, and let the store go. */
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
#include "fs/nodes/level.h"
#include "fs/session/dispatch.h"
#include "fs/session/loop.h"
#include "fs/session/posix_locks.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

static void on_init(void *context, struct fuse_conn_info *connection)
{
	struct mount *mount = context;

	connection->want |=
		connection->capable & (FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_PARALLEL_DIROPS);
	/* The loop looks at each request's header, so it must arrive in memory. */
	connection->want &= ~FUSE_CAP_SPLICE_READ;
	/*
	 * Always send attributes with a listing. The adaptive mode stops unless files are looked at
	 * meanwhile, and tar lists the whole directory first.
	 */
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
	struct mount *mount = context;

	if (change->kind != CHANGE_DIRECTORY) {
		kernel_cache_note_change(mount, change);
		pollers_wake(mount, change->collection);
	} else if (change->origin != mount) {
		kernel_cache_note_directory_change(mount, change);
		if (!change->to.name)
			level_forget_subtree(mount, (struct subtree_id){.collection = change->ino});
	}
}

static void on_failure(void *context, uint64_t collection, const struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct mount *mount = context;
	struct error ignored;

	if (collection && directory_path(mount->store, collection, &path, &ignored) < 0)
		collection = 0;
	error_log_add(mount->error_log, (struct subtree_id){0, collection}, buffer_span(&path),
		      err);
}

static int create_session(struct mount *mount, struct error *err)
{
	const struct fs_options *options = mount->options;
	CLEANUP(buffer_finish) struct buffer source = {0};
	CLEANUP(free_pointer) char *list = NULL;
	struct fuse_lowlevel_ops ops = {.init = on_init};

	buffer_printf(&source, "fsname=%s", options->source);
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
	mount->hidden = hidden_create();
	mount->pending_queries = pending_queries_create();
	mount->answers = answer_cache_create();
	if (!mount->hidden || !mount->pending_queries || !mount->answers)
		return error_nomem(err);
	mount->locks = posix_locks_create();
	mount->former_sizes = former_sizes_create();
	if (!mount->locks || !mount->former_sizes)
		return error_nomem(err);

	int rc = nodes_init(mount, err);
	if (rc == 0)
		rc = create_session(mount, err);
	return rc < 0 ? rc : name_invalidator_create(mount->session, &mount->invalidator, err);
}

/* What is still staged is dropped, since its writer never closed the file. */
static void mount_finish(struct mount *mount)
{
	while (mount->handles)
		handle_destroy(mount, mount->handles);
	partial_writes_finish(mount);
	pending_queries_destroy(mount->pending_queries);
	nodes_finish(mount);

	name_invalidator_destroy(mount->invalidator);
	if (mount->session)
		fuse_session_destroy(mount->session);
	free(mount->former_sizes);
	posix_locks_destroy(mount->locks);
	answer_cache_destroy(mount->answers);
	hidden_destroy(mount->hidden);
}

/* The name invalidator may be waiting in the kernel for a request that has yet to be served. */
static void serve_until_invalidator_stops(struct mount *mount)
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
	struct watcher watcher = {.changed = on_change, .failed = on_failure, .context = mount};

	if (fuse_session_mount(mount->session, options->mount_path) < 0)
		return error_set(err, EIO, "cannot mount on %s%s", options->mount_path,
				 options->allow_other && geteuid() != 0
					 ? "; allow_other needs user_allow_other in /etc/fuse.conf"
					 : "");
	store_watch(mount->store, &watcher);

	int rc = loop_run(mount->session, options->stop_signals, &mount->is_stopping, err);
	serve_until_invalidator_stops(mount);
	store_unwatch(mount->store, &watcher);
	posix_locks_fail_waiters(mount->locks);
	fuse_session_unmount(mount->session);
	return rc;
}

int fs_serve(struct store *store, struct error_log *log, const struct fs_options *options,
	     struct error *err)
{
	double cache_seconds = store_cache_seconds(store);
	struct mount mount = {
		.options = options,
		.store = store,
		.cache_seconds = cache_seconds,
		.hears_every_change = store_can(store, STORE_TELLS_CHANGES) && isinf(cache_seconds),
		.uid = geteuid(),
		.gid = getegid(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.error_log = log,
	};
	int rc = mount_init(&mount, err);

	if (rc == 0)
		rc = serve(&mount, err);
	mount_finish(&mount);
	return rc;
}
