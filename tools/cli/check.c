/* vecfs check: verifies a store that is not mounted. */
#include "store/local.h"
#include "tools/common/commands.h"
#include "tools/common/terminal.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
	"Usage: vecfs check [--repair] STORE\n"
	"Verify a store that is not mounted: the database, its tables against each other, and\n"
	"every index. Each fault is described in a line. Exit status is 0 if the store is sound.\n\n"
	"  --repair    mend what can be mended; exit with 0 if nothing else is wrong\n"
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
	    repair ? " that --repair cannot mend" : "; 'vecfs check --repair' mends what it can");
	return EXIT_FAILURE;
}

int check_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"repair", no_argument, NULL, 'r'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	bool repair = false;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (option != 'r')
			return say_bad_option("check", option, argv);
		repair = true;
	}
	if (argc - optind != 1)
		return say_usage("check", "check takes one STORE");
	return check(argv[optind], repair);
}
