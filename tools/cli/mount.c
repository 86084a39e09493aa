/* vecfs mount: checks the paths, starts the daemon, and waits until it answers. */
#include "tools/cli/migration.h"
#include "tools/cli/mount_options.h"
#include "tools/common/commands.h"
#include "tools/common/mount_point.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#define DEVICE "/dev/fuse"

static const char help[] =
	"Usage: vecfs mount [-f] [-o OPTIONS] STORE MOUNT\n"
	"Shows the store in the folder STORE at MOUNT, making either if it is new.\n"
	"Returns when the mount is ready. STORE may also be a server's address:\n"
	"  chroma+http(s)://HOST:PORT                     a Chroma server, or another vecfs\n"
	"  opensearch+http(s)://HOST:PORT,HOST:PORT/NAME  an OpenSearch cluster\n\n"
	"  -f, --foreground  stay in the foreground, and log to standard error, not syslog\n"
	"  -o OPTIONS        any of these, with commas between them:\n"
	"      allow_other       let other users in, as owners and modes allow\n"
	"      noexec            run no program from the mount\n"
	"      shortcuts         give each new collection the optional links into its .live/\n" STORE_OPTIONS_HELP
	"      listen=HOST:PORT  serve Chroma's HTTP API there too; the rest are for that\n" SERVER_OPTIONS_HELP
	"    and for a server's address:\n"
	"      token_file=FILE   the credential to send\n"
	"      tenant=NAME       a Chroma tenant to list; may be repeated\n"
	"      allow_write       allow changes to a Chroma server\n"
	"      shards=N          of each new collection in an OpenSearch cluster\n"
	"      cache_seconds=N   how soon another client's change shows; 1 by default\n"
	"      timeout=N         seconds until a silent server is an error; 30 by default\n"
	"  -h, --help        show this help\n";

static int check_device(struct error *err)
{
	struct stat st;

	if (stat(DEVICE, &st) < 0 || !S_ISCHR(st.st_mode))
		return error_set(err, ENODEV,
				 DEVICE " is missing: run 'sudo modprobe fuse', or start the "
					"container with --device /dev/fuse --cap-add SYS_ADMIN");
	CLEANUP(close_fd) int fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return error_set(err, EACCES,
				 "cannot open " DEVICE " (%s): run 'sudo chmod 666 " DEVICE
				 "', or start the container with --device /dev/fuse",
				 strerror(errno));
	return 0;
}

static int check_paths(const char *store, const char *mount, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer mounted = {0};
	struct stat st;

	if (!store_is_address(store) &&
	    (path_is_within(store, mount) || path_is_within(mount, store)))
		return error_set(err, EINVAL,
				 "the store and the mount point must be separate folders, "
				 "neither inside the other");
	if (mount_point_is_stale(mount))
		return error_set(err, ENOTCONN,
				 "%s is a stale mount whose daemon has died: "
				 "run 'vecfs unmount %s', then mount again",
				 mount, mount);
	if (mount_point_find(mount, &mounted))
		return error_set(err, EBUSY,
				 "%s is already mounted on %s: run 'vecfs unmount %s' first",
				 mounted.data, mount, mount);
	if (stat(mount, &st) == 0 && !S_ISDIR(st.st_mode))
		return error_set(err, ENOTDIR, "the mount point %s is not a folder", mount);
	return 0;
}

/* Returns 1 if the mount point is new. The store makes its own folder, for its owner alone. */
static int make_folders(const char *store, const char *mount, struct error *err)
{
	int rc = store_is_address(store) ? 0 : path_make_parents(store, ACCESSPERMS, err);

	if (rc == 0)
		rc = path_make_parents(mount, ACCESSPERMS, err);
	if (rc < 0)
		return rc;
	if (mkdir(mount, ACCESSPERMS) == 0)
		return 1;
	return errno == EEXIST ? 0 : error_errno(err, "cannot make %s", mount);
}

/* Lets go of the caller's terminal and folder, and tells it that all is well. */
static void detach(void *context)
{
	int *parent = context;
	int null = open("/dev/null", O_RDWR);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
	if (chdir("/") < 0 || write(*parent, "", 1) < 0)
		syslog(LOG_WARNING, "cannot detach from the caller: %m");
	close_fd(parent);
}

static int run_daemon(const struct daemon_options *options)
{
	struct error err;

	if (daemon_run(options, &err) == 0)
		return EXIT_SUCCESS;
	if (options->use_syslog)
		syslog(LOG_ERR, "%s", err.message);
	return say_failure(&err);
}

/* Until it is ready the daemon has this standard error, so it says its own failures. */
static int run_in_background(const struct daemon_options *given)
{
	struct daemon_options options = *given;
	int ends[2];
	int status;
	char ready;

	pid_t daemon = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	if (daemon < 0) {
		say("cannot start the daemon: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	if (daemon == 0) {
		close(ends[0]);
		setsid();
		openlog(FS_SUBTYPE, LOG_PID, LOG_DAEMON);
		options.use_syslog = true;
		options.mount.ready = detach;
		options.mount.context = &ends[1];
		exit(run_daemon(&options));
	}
	close(ends[1]);
	CLEANUP(close_fd) int from_daemon = ends[0];
	if (read(from_daemon, &ready, 1) == 1)
		return EXIT_SUCCESS;
	if (waitpid(daemon, &status, 0) == daemon && WIFSIGNALED(status))
		say("the daemon died before it was ready: %s", strsignal(WTERMSIG(status)));
	return EXIT_FAILURE;
}

static int mount_store(const char *store_path, const char *mount_path,
		       struct daemon_options options, bool foreground)
{
	CLEANUP(buffer_finish) struct buffer store = {0};
	CLEANUP(buffer_finish) struct buffer mount = {0};
	bool is_remote = store_is_address(store_path);
	struct error err;

	if (is_remote)
		buffer_add_text(&store, store_path);
	if ((is_remote ? buffer_check(&store, &err) : path_resolve(store_path, &store, &err)) < 0 ||
	    path_resolve(mount_path, &mount, &err) < 0 ||
	    check_paths(store.data, mount.data, &err) < 0 || check_device(&err) < 0 ||
	    (!is_remote && !options.store.read_only && migrate_with_progress(store.data, &err) < 0))
		return say_failure(&err);
	int made = make_folders(store.data, mount.data, &err);
	if (made < 0)
		return say_failure(&err);
	options.store_path = store.data;
	options.mount.mount_path = mount.data;

	int status = foreground ? run_daemon(&options) : run_in_background(&options);
	if (status != EXIT_SUCCESS && made)
		rmdir(mount.data);
	return status;
}

int mount_main(int argc, char **argv)
{
	static const struct option long_options[] = {
		{"foreground", no_argument, NULL, 'f'},
		{"options", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	struct daemon_options options = {.store.cache_seconds = CACHE_SECONDS_DEFAULT};
	bool foreground = false;
	bool sloppy = false;
	struct error err;

	/* -s, -n and -v are what mount(8) may pass to a helper. */
	for (int option;
	     (option = getopt_long(argc, argv, ":fo:hsnv", long_options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (option == ':' || option == '?')
			return say_bad_option("mount", option, argv);
		if (option == 'o' && mount_options_apply(optarg, sloppy, &options, &err) < 0)
			return say_usage("mount", "%s", err.message);
		foreground |= option == 'f';
		sloppy |= option == 's';
	}
	if (argc - optind != 2)
		return say_usage("mount", "mount takes a STORE and a MOUNT");
	if (mount_options_check(argv[optind], &options, &err) < 0)
		return say_usage("mount", "%s", err.message);
	return mount_store(argv[optind], argv[optind + 1], options, foreground);
}
