/* vecfs sync: its arguments, its passes, and what it says of them. */
#include "tools/common/child.h"
#include "tools/common/commands.h"
#include "tools/common/decode.h"
#include "tools/common/stop_signals.h"
#include "tools/common/terminal.h"
#include "tools/sync/pairing.h"
#include "tools/sync/pass.h"
#include "tools/sync/watch.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* How the daemon's message for a model that can be pulled ends: with its name and a backquote. */
#define PULL_ADVICE "`vecfs model pull "

static const char help[] =
	"Usage: vecfs sync [DIR [COLLECTION]] [OPTION]...\n"
	"Index the files of DIR, or of the current folder, for 'vecfs find'.\n\n"
	"It reads text, PDF, .docx, .odt, HTML and notebooks, and embeds only what has changed.\n"
	"It leaves out hidden and binary files, links, and what .gitignore or .vecfsignore names.\n"
	"DIR is never changed. COLLECTION is remembered; the first time it is local/files/NAME in\n"
	"your own store, which is mounted at ~/vecfs if need be.\n\n"
	"  --watch          keep running, and follow each change\n"
	"  --exclude GLOB   leave out what this line of a .gitignore would; may be repeated\n"
	"  --hidden         take hidden files too, but never .git\n"
	"  --encoding NAME  of text that is not UTF-8, such as windows-1252; is remembered\n"
	"  --dry-run        print what would be added, changed and removed\n"
	"  -h, --help       show this help\n";

static void print_tally(const struct tally *tally, bool is_dry_run)
{
	printf("%" PRIu64 " added, %" PRIu64 " changed, %" PRIu64 " removed, %" PRIu64 " skipped",
	       tally->added, tally->changed, tally->removed, tally->skipped);
	if (tally->failed)
		printf(", %" PRIu64 " failed", tally->failed);
	puts(is_dry_run ? " (dry run)" : "");
	fflush(stdout);
}

/* Only the daemon knows which models it has, so a pull waits for its refusal. */
static int run_pass(const struct pass_options *options, const struct scope *scope,
		    struct tally *tally, struct error *err)
{
	int rc = pass_run(options, scope, tally, err);
	const char *advice = rc == -ENODATA ? strstr(err->message, PULL_ADVICE) : NULL;

	if (!advice)
		return rc;
	advice += strlen(PULL_ADVICE);
	CLEANUP(free_pointer) char *model = strndup(advice, strcspn(advice, "`"));

	if (!model)
		return error_nomem(err);
	if (child_run_vecfs((const char *[]){"model", "pull", model, NULL}, err) < 0)
		return error_result(err);
	tally->skipped = tally->failed = 0;
	return pass_run(options, scope, tally, err);
}

static int sync_once(const struct pass_options *options)
{
	struct tally tally = {0};
	struct error err;
	int rc = run_pass(options, &(struct scope){.is_whole = true}, &tally, &err);

	if (rc == -EPIPE)
		return EXIT_SUCCESS;
	if (rc < 0 && stop_signal())
		say("interrupted; the next run goes on from here");
	else if (rc < 0)
		say_failure(&err);
	if (rc >= 0 || stop_signal() || tally.added + tally.changed + tally.removed > 0)
		print_tally(&tally, options->is_dry_run);
	if (rc < 0 && stop_signal())
		return 128 + stop_signal();
	return rc < 0 || tally.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int sync_for_ever(struct pass_options options)
{
	CLEANUP(watch_destroy) struct watch *watch = NULL;
	CLEANUP(scope_finish) struct scope changed = {.is_whole = true};
	struct error err;
	int rc = watch_create(&watch, &err);

	options.scan.enter = watch_directory;
	options.scan.context = watch;
	for (bool is_first = true; rc >= 0; is_first = false) {
		struct tally tally = {0};

		rc = run_pass(&options, &changed, &tally, &err);
		if ((is_first && rc >= 0) || tally.added + tally.changed + tally.removed > 0)
			print_tally(&tally, false);
		/* An embedding server that is down may come back. */
		if (rc == -EIO && !stop_signal())
			say("%s; trying again in %d s", err.message, RETRY_SECONDS);
		else if (rc < 0)
			break;
		else
			scope_finish(&changed);
		if (is_first)
			say("watching %s; Ctrl-C stops", options.pair->folder);
		rc = watch_wait(watch, &changed, options.cancel, &err);
	}
	return stop_signal() ? EXIT_SUCCESS : say_failure(&err);
}

static int run(const struct pairing_request *request, struct scan_options scan, bool watches)
{
	CLEANUP(pairing_finish) struct pairing pairing = {0};
	struct error err;

	if (pairing_make(request, &pairing, &err) < 0)
		return say_failure(&err);
	if (pairing.is_new && !request->is_dry_run)
		say("syncing %s with %s", pairing.pair->folder, pairing.collection.data);
	stop_signals_catch();

	struct pass_options options = {pairing.pair, pairing.collection.data, scan,
				       request->is_dry_run, &stop_signals_cancel};
	return watches ? sync_for_ever(options) : sync_once(&options);
}

int sync_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"watch", no_argument, NULL, 'w'},
		{"exclude", required_argument, NULL, 'x'},
		{"hidden", no_argument, NULL, '.'},
		{"encoding", required_argument, NULL, 'e'},
		{"dry-run", no_argument, NULL, 'n'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	CLEANUP(buffer_finish) struct buffer excludes = {0};
	struct pairing_request request = {0};
	struct scan_options scan = {0};
	bool watches = false;
	struct error err;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (option) {
		case 'w':
			watches = true;
			break;
		case 'x':
			/* In a file, a line that starts with # would be a comment. */
			buffer_printf(&excludes, "%s%s\n", optarg[0] == '#' ? "\\" : "", optarg);
			break;
		case '.':
			scan.takes_hidden = true;
			break;
		case 'e':
			if (!decode_knows(optarg))
				return say_usage("sync",
						 "unknown encoding '%s'; 'iconv -l' lists them",
						 optarg);
			request.encoding = optarg;
			break;
		case 'n':
			request.is_dry_run = true;
			break;
		case 'h':
			fputs(help, stdout);
			return EXIT_SUCCESS;
		default:
			return say_bad_option("sync", option, argv);
		}
	}
	if (argc - optind > 2)
		return say_usage("sync", "sync takes at most a DIR and a COLLECTION");
	if (watches && request.is_dry_run)
		return say_usage("sync", "give --watch or --dry-run, not both");
	if (buffer_check(&excludes, &err) < 0)
		return say_failure(&err);
	request.folder = optind < argc ? argv[optind] : ".";
	request.collection = optind + 1 < argc ? argv[optind + 1] : NULL;
	scan.excludes = buffer_span(&excludes);
	return run(&request, scan, watches);
}
