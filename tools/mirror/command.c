/* vecfs mirror: its arguments, what it prints, and the loop of --follow. */
#include "index/base/clock.h"
#include "tools/common/commands.h"
#include "tools/common/stop_signals.h"
#include "tools/common/terminal.h"
#include "tools/mirror/mirror.h"
#include "tools/mirror/origin.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

/* The least pause between passes. Changes that come meanwhile make one batch. */
#define PAUSE_SECONDS 0.2
#define RETRY_SECONDS 5
/* With very many collections, looking for changes takes at most this share of the time. */
#define IDLE_SHARE 0.1

static const char help[] =
	"Usage: vecfs mirror FROM TO [OPTION]...\n"
	"Make TO a copy of FROM. Both are collections, databases, tenants or whole mounts, on any\n"
	"back end, and FROM may be in a snapshot.\n\n"
	"It copies records with their vectors, settings, modes and times, and only what differs, so\n"
	"run it again after an interruption. What has left FROM is removed from its copy. Other\n"
	"collections in TO are left alone.\n\n"
	"  --follow     keep running, and copy each change; FROM must be a local store\n"
	"  --overwrite  replace a collection that is not a copy of FROM's, and has other data\n"
	"  -h, --help   show this help\n";

static void print_tally(struct mirror *mirror)
{
	const struct mirror_tally *tally = &mirror->tally;

	printf("%" PRIu64 " copied, %" PRIu64 " removed, %" PRIu64 " unchanged", tally->copied,
	       tally->removed, tally->unchanged);
	if (tally->refused)
		printf(", %" PRIu64 " refused", tally->refused);
	if (mirror->collections_removed)
		printf("; %" PRIu64 " collection%s removed", mirror->collections_removed,
		       mirror->collections_removed == 1 ? "" : "s");
	puts("");
	fflush(stdout);
	mirror->tally = (struct mirror_tally){0};
	mirror->collections_removed = 0;
}

static bool has_changed(const struct mirror *mirror)
{
	const struct mirror_tally *tally = &mirror->tally;

	return tally->copied + tally->removed + tally->refused + mirror->collections_removed > 0;
}

static int follow(struct mirror *mirror, struct error *err)
{
	double pause = PAUSE_SECONDS;

	say("following %s; Ctrl-C stops", mirror->from.path.data);
	while (!stop_signal()) {
		bool may_pass = true;

		poll(NULL, 0, (int)(pause * 1000));

		double started = time_elapsed();
		int rc = mirror_pass(mirror, &may_pass, err);

		pause = fmin((time_elapsed() - started) / IDLE_SHARE, RETRY_SECONDS);
		if (has_changed(mirror) || pause < PAUSE_SECONDS)
			pause = PAUSE_SECONDS;
		if (has_changed(mirror))
			print_tally(mirror);
		if (rc < 0 && rc != -EIO && !stop_signal())
			return say_failure(err);
		if (rc == -EIO)
			say("%s", err->message);
		if (rc == -EIO || (rc > 0 && may_pass))
			pause = RETRY_SECONDS;
	}
	return EXIT_SUCCESS;
}

static int open_sides(struct mirror *mirror, const char *from, const char *to, struct error *err)
{
	static const char *const levels[] = {"a whole store", "a tenant", "a database",
					     "a collection"};

	if (side_init(&mirror->from, from, err) < 0 || side_init(&mirror->to, to, err) < 0)
		return error_result(err);
	if (mirror->from.depth != mirror->to.depth)
		return error_set(
			err, EINVAL,
			"%s is %s, but %s is %s; give TO the name that the copy is to have", from,
			levels[mirror->from.depth], to, levels[mirror->to.depth]);
	if (strcmp(mirror->from.path.data, mirror->to.path.data) == 0)
		return error_set(err, EINVAL, "%s and %s are the same", from, to);
	return 0;
}

static int run(struct mirror *mirror, const char *from, const char *to)
{
	struct error err;
	bool may_pass = true;
	CLEANUP(close_fd)
	int lock = open_sides(mirror, from, to, &err) < 0 ? -1 : origins_lock(&mirror->to, &err);

	if (lock < 0)
		return say_failure(&err);
	stop_signals_catch();
	mirror->started = mirror->same_store_since = clock_nanoseconds(CLOCK_REALTIME);

	int rc = mirror_pass(mirror, &may_pass, &err);
	bool is_complete = rc == 0 && !mirror->tally.refused;

	if (rc < 0 && stop_signal())
		say("interrupted; the next run goes on from here");
	else if (rc < 0)
		say_failure(&err);
	if (rc == 0 || has_changed(mirror))
		print_tally(mirror);
	if (rc < 0 && stop_signal())
		return 128 + stop_signal();
	if (mirror->follows && rc >= 0 && may_pass)
		return follow(mirror, &err);
	return is_complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

int mirror_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"follow", no_argument, NULL, 'f'},
		{"overwrite", no_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	CLEANUP(mirror_finish)
	struct mirror mirror = {.from.root = -1, .to.root = -1, .cancel = &stop_signals_cancel};

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (option != 'f' && option != 'o')
			return say_bad_option("mirror", option, argv);
		*(option == 'f' ? &mirror.follows : &mirror.overwrites) = true;
	}
	if (argc - optind != 2)
		return say_usage("mirror", "mirror takes FROM and TO");
	return run(&mirror, argv[optind], argv[optind + 1]);
}
