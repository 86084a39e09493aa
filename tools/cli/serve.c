/* vecfs serve: the daemon in the foreground, with Chroma's API and no mount. */
#include "tools/cli/migration.h"
#include "tools/cli/mount_options.h"
#include "tools/common/commands.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char help[] =
	"Usage: vecfs serve [-o OPTIONS] STORE\n"
	"Serves the store in the folder STORE by Chroma's HTTP API, making it if it is new.\n"
	"It needs no /dev/fuse, and runs until it gets SIGTERM or Ctrl-C.\n"
	"To have the files as well, use 'vecfs mount -o listen=HOST:PORT'.\n\n"
	"  -o OPTIONS        any of these, with commas between them:\n"
	"      listen=HOST:PORT  where to serve; " LISTEN_DEFAULT
	" by default\n" SERVER_OPTIONS_HELP STORE_OPTIONS_HELP
	"  -h, --help        show this help\n";

static int serve(const char *path, struct daemon_options options, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer store = {0};

	if (path_resolve(path, &store, err) < 0 ||
	    (!options.store.read_only && (migrate_with_progress(store.data, err) < 0 ||
					  path_make_parents(store.data, ACCESSPERMS, err) < 0)))
		return error_result(err);
	options.store_path = store.data;
	return daemon_run(&options, err);
}

int serve_main(int argc, char **argv)
{
	static const struct option long_options[] = {
		{"options", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	struct daemon_options options = {.server.listen = LISTEN_DEFAULT};
	struct error err;

	for (int option; (option = getopt_long(argc, argv, ":o:h", long_options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (option == ':' || option == '?')
			return say_bad_option("serve", option, argv);
		if (mount_options_apply(optarg, false, &options, &err) < 0)
			return say_usage("serve", "%s", err.message);
	}
	if (argc - optind != 1)
		return say_usage("serve", "serve takes one STORE");
	if (mount_options_check(argv[optind], &options, &err) < 0)
		return say_usage("serve", "%s", err.message);
	return serve(argv[optind], options, &err) < 0 ? say_failure(&err) : EXIT_SUCCESS;
}
