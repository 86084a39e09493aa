/* vecfs check: verifies a store that is not mounted, or salvages one. */
#include "fs/links.h"
#include "store/local.h"
#include "tools/common/commands.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
	"Usage: vecfs check [--repair] STORE\n"
	"  or:  vecfs check --salvage STORE NEW\n"
	"Verify a store that is not mounted: the database, its tables against each other, and\n"
	"every index. Each fault is described in a line. Exit status is 0 if the store is sound.\n\n"
	"  --repair    mend what can be mended; exit with 0 if nothing else is wrong\n"
	"  --salvage   copy all that can still be read into a new store, NEW, and list what is\n"
	"              lost; STORE is only read; exit with 0 if nothing is lost\n"
	"  -h, --help  show this help\n";

static void report(void *context, const char *sentence)
{
	size_t *reported = context;

	++*reported;
	say("%s", sentence);
}

static int check(const char *store, bool repair)
{
	size_t reported = 0;
	struct error err;
	int faults = store_check(store, repair, report, &reported, &err);

	if (faults < 0)
		return say_failure(&err);
	if (faults == 0) {
		say("%s is %ssound", store, reported > 0 ? "now " : "");
		return EXIT_SUCCESS;
	}
	say("%s has %d fault%s%s", store, faults, faults == 1 ? "" : "s",
	    repair ? " that --repair cannot mend; 'vecfs check --salvage' copies the rest"
		   : "; 'vecfs check --repair' mends what it can");
	return EXIT_FAILURE;
}

static void report_salvage(void *bar, const char *sentence)
{
	progress_finish(bar);
	say("%s", sentence);
}

static void show_salvage(void *context, const char *unit, uint64_t done, uint64_t total)
{
	struct progress *bar = context;

	if (bar->unit != unit) {
		progress_finish(bar);
		*bar = (struct progress){.label = "salvaging", .unit = unit};
	}
	progress_update(bar, done, total, done);
}

static int salvage(const char *store_path, const char *new_path)
{
	CLEANUP(buffer_finish) struct buffer store = {0};
	CLEANUP(buffer_finish) struct buffer new_store = {0};
	struct live_links links = live_list_links(false);
	struct progress bar = {0};
	struct salvage_options options = {links.names, report_salvage, show_salvage, &bar};
	struct salvage_result result;
	struct error err;

	if (path_resolve(store_path, &store, &err) < 0 ||
	    path_resolve(new_path, &new_store, &err) < 0)
		return say_failure(&err);
	if (path_is_within(new_store.data, store.data))
		return say_usage("check", "NEW must be outside STORE, which is left as it is");

	int rc = store_salvage(store.data, new_store.data, &options, &result, &err);
	progress_finish(&bar);
	if (rc < 0)
		return say_failure(&err);
	say("%s is ready to mount: %llu record%s copied, %llu known to be lost", new_path,
	    (unsigned long long)result.copied_records, result.copied_records == 1 ? "" : "s",
	    (unsigned long long)result.lost_records);
	return result.is_complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

int check_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"repair", no_argument, NULL, 'r'},
		{"salvage", no_argument, NULL, 's'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	bool repair = false;
	bool salvages = false;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (option != 'r' && option != 's')
			return say_bad_option("check", option, argv);
		repair |= option == 'r';
		salvages |= option == 's';
	}
	if (salvages && (repair || argc - optind != 2))
		return say_usage("check", "--salvage takes STORE and NEW, and no --repair");
	if (optind < argc && store_is_address(argv[optind]))
		return say_usage("check",
				 "check is for a store in a folder; a server looks after its own");
	if (salvages)
		return salvage(argv[optind], argv[optind + 1]);
	if (argc - optind != 1)
		return say_usage("check", "check takes one STORE");
	return check(argv[optind], repair);
}
