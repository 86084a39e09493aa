/* vecfs follow: prints a collection's log entries, sleeping in poll(2) between them. */
#include "index/base/json_tree.h"
#include "tools/common/client.h"
#include "tools/common/commands.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FROM_NOW 0
/* sshfs and the like do not pass poll(2) on, so through them the log is looked at this often. */
#define RELAYED_INTERVAL_MS 500

static const char help[] =
	"Usage: vecfs follow COLLECTION [--from SEQ]\n"
	"Print the log entries of COLLECTION, a directory in a mount, as they come, in JSON Lines.\n\n"
	"  --from SEQ  start at entry SEQ, counted from 1 (default: the next change)\n"
	"  -h, --help  show this help\n\n"
	"It exits with 1 if an entry was purged before it could be printed, or if the collection\n"
	"is removed. \"wal\" in config.json says how long entries are kept.\n";

static int read_last(int stats, uint64_t *last, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_int_t number = 0;

	if (client_read(stats, &text, err) < 0)
		return error_result(err);

	json_auto_t *object = NULL;

	if (json_tree_parse(buffer_span(&text), 0, JSON_TREE_UNLIMITED, &object, NULL) == -ENOMEM)
		return error_nomem(err);
	if (json_unpack(object, "{s:I}", "wal_last", &number) < 0)
		return error_set(err, EINVAL, "stats.json does not give wal_last");
	*last = (uint64_t)number;
	return 0;
}

static int print_entry(int collection, uint64_t seq, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer entry = {0};
	char name[40];

	snprintf(name, sizeof(name), "wal/%012" PRIu64 ".json", seq);
	CLEANUP(close_fd) int fd = client_open_live(collection, name, O_RDONLY, err);

	if (fd < 0 || client_read(fd, &entry, err) < 0)
		return error_result(err);
	return client_print(buffer_span(&entry), err);
}

/* Also polls standard output, so that a closed pipe is noticed while the log is quiet. */
static int wait_for_entry(int stats, struct error *err)
{
	struct pollfd watched[] = {{.fd = stats, .events = POLLPRI}, {.fd = STDOUT_FILENO}};

	if (poll(watched, COUNT_OF(watched), client_is_direct(stats) ? -1 : RELAYED_INTERVAL_MS) <
		    0 &&
	    errno != EINTR)
		return error_errno(err, "cannot wait for the log");
	return watched[1].revents ? error_set(err, EPIPE, "standard output is closed") : 0;
}

/* Prints the entries from *next that exist now, and waits until there is another. */
static int catch_up(int collection, uint64_t *next, struct error *err)
{
	CLEANUP(close_fd) int stats = client_open_live(collection, "stats.json", O_RDONLY, err);
	uint64_t last = 0;

	if (stats < 0 || client_check_uncached(stats, err) < 0 || read_last(stats, &last, err) < 0)
		return error_result(err);
	if (*next == FROM_NOW)
		*next = last + 1;
	for (; *next <= last; ++*next)
		if (print_entry(collection, *next, err) < 0)
			return error_result(err);
	return wait_for_entry(stats, err);
}

/* Explains why an entry could not be opened: it was purged, or the collection was removed. */
static int explain_gap(int collection, uint64_t seq, struct error *err)
{
	CLEANUP(close_fd) int stats = client_open_live(collection, "stats.json", O_RDONLY, err);

	if (stats < 0)
		return error_set(err, ENOENT, "the collection was removed");
	return error_set(
		err, ENOENT,
		"entry %" PRIu64
		" was purged from the log: start again from export, and raise \"wal\" in config.json to keep entries longer",
		seq);
}

static int follow(const char *path, uint64_t next, struct error *err)
{
	CLEANUP(close_fd) int collection = client_open_collection(path, err);
	int rc = collection;

	if (collection < 0)
		return collection;
	while (rc >= 0)
		rc = catch_up(collection, &next, err);
	if (rc == -ENOTCONN || rc == -ECONNABORTED)
		return error_set(err, ENOTCONN, "the store is no longer mounted");
	return rc == -ENOENT || rc == -ESTALE ? explain_gap(collection, next, err) : rc;
}

int follow_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"from", required_argument, NULL, 'f'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	uint64_t from = FROM_NOW;
	struct error err;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (option != 'f')
			return say_bad_option("follow", option, argv);
		if (!parse_count(optarg, &from))
			return say_usage("follow", "--from takes an entry's number, not '%s'",
					 optarg);
		/* Whoever asks for entry 0 wants the log from its start. */
		from = from > 0 ? from : 1;
	}
	if (argc - optind != 1)
		return say_usage("follow", "follow takes one COLLECTION");
	return client_exit_status(follow(argv[optind], from, &err), &err);
}
