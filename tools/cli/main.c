/* The vecfs command: finds the subcommand and runs it. */
#include "tools/common/commands.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define WORD_MAX 24 /* more than any command has letters */

struct subcommand {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
};

/* In the order of the help. */
static const struct subcommand commands[] = {
	/* Your files */
	{"sync", sync_main, "index a folder, and keep it fresh"},
	{"find", find_main, "search a synced folder by keywords and by meaning"},
	{"mcp", mcp_main, "let an assistant search, by the Model Context Protocol"},

	/* Stores */
	{"mount", mount_main, "mount a store, making it if it is new"},
	{"unmount", unmount_main, "unmount a store and wait until it is closed"},
	{"serve", serve_main, "serve a store to Chroma's clients, with no mount"},
	{"check", check_main, "verify a store that is not mounted"},

	/* Collections */
	{"ls", ls_main, "list collections, with their records and sizes"},
	{"ctl", ctl_main, "update or delete by a filter, or run another command"},
	{"query", query_main, "search a collection"},
	{"follow", follow_main, "print the log of a collection as it grows"},
	{"import", import_main, "add records from JSON, CSV, TSV, .npy or .fvecs files"},
	{"export", export_main, "write the records to a .jsonl, .csv or .npy file"},
	{"import-chroma", import_chroma_main, "copy a Chroma directory into a mount"},
	{"mirror", mirror_main, "copy between two mounts, and keep the copy in step"},

	/* Models */
	{"model", model_main, "fetch or list the models that embed text"},

	{NULL, NULL, NULL},
};

static void print_help(FILE *out)
{
	fputs("Usage: vecfs COMMAND [ARGUMENT]...\n"
	      "A vector database that you mount.\n\nCommands:\n",
	      out);
	for (const struct subcommand *command = commands; command->name; command++)
		fprintf(out, "  %-15s%s\n", command->name, command->summary);
	fputs("\nOptions:\n"
	      "  -h, --help     show this help; after a command, show that command's\n"
	      "  -V, --version  show the version\n\n"
	      "Exit status is 0, 1 for a failure, or 2 for wrong usage.\n",
	      out);
}

/* The fewest insertions, deletions, replacements and swaps that make one word the other. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, WORD_MAX), columns = strnlen(b, WORD_MAX);
	size_t edits[WORD_MAX + 1][WORD_MAX + 1];

	for (size_t i = 0; i <= rows; i++)
		for (size_t j = 0; j <= columns; j++) {
			if (i == 0 || j == 0) {
				edits[i][j] = i + j;
				continue;
			}
			edits[i][j] = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
					  edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				edits[i][j] = MIN(edits[i][j], edits[i - 2][j - 2] + 1);
		}
	return edits[rows][columns];
}

/* The command that other programs call so, or that is spelt nearly so. NULL if there is none. */
static const char *suggest_command(const char *typed)
{
	static const char *const synonyms[][2] = {
		{"search", "find"},    {"grep", "find"},       {"index", "sync"},
		{"umount", "unmount"}, {"update", "sync"},     {"watch", "sync --watch"},
		{"fsck", "check"},     {"pull", "model pull"}, {"version", "--version"},
	};
	size_t size = strlen(typed);
	size_t least = size > 4 ? 3 : 2; /* a suggestion takes fewer edits than this */
	const char *best = NULL;

	for (size_t i = 0; i < COUNT_OF(synonyms); i++)
		if (edit_distance(typed, synonyms[i][0]) < least) {
			least = edit_distance(typed, synonyms[i][0]);
			best = synonyms[i][1];
		}
	bool is_synonym = best; /* a command that is as near takes its place */

	for (const struct subcommand *command = commands; command->name; command++) {
		bool is_start = size >= 3 && strncmp(typed, command->name, size) == 0;
		size_t edits = is_start ? 1 : edit_distance(typed, command->name);

		if (edits < least || (edits == least && is_synonym)) {
			is_synonym = false;
			least = edits;
			best = command->name;
		}
	}
	return best;
}

static int run_command(int argc, char **argv)
{
	for (const struct subcommand *command = commands; command->name; command++)
		if (strcmp(argv[0], command->name) == 0)
			return command->run(argc, argv);
	const char *suggestion = suggest_command(argv[0]);

	if (suggestion)
		return say_usage(NULL, "unknown command '%s'; did you mean 'vecfs %s'?", argv[0],
				 suggestion);
	return say_usage(NULL, "unknown %s '%s'", argv[0][0] == '-' ? "option" : "command",
			 argv[0]);
}

static int run(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "help") == 0 && argc > 2)
		return run_command(2, (char *[]){argv[2], "--help", NULL});
	if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
	    strcmp(argv[1], "-h") == 0) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("vecfs " VECFS_VERSION);
		return EXIT_SUCCESS;
	}
	return run_command(argc - 1, argv + 1);
}

/*
 * Opens /dev/null on each standard descriptor that is closed. Otherwise some other file would get
 * that number, and be written to by mistake or closed when the daemon detaches. Input is opened for
 * writing and the outputs for reading, so that using them still fails.
 */
static bool fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
			return false;
	return true;
}

int main(int argc, char **argv)
{
	if (!fill_standard_descriptors()) {
		say("cannot open /dev/null: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	int status = run(argc, argv);

	/*
	 * Output that could not be written, as on a full disk, is a failure. A closed pipe is not.
	 */
	if (fflush(stdout) != 0 && errno != EPIPE && status == EXIT_SUCCESS) {
		struct error err;

		error_fill_errno(&err, "cannot write to standard output");
		return say_failure(&err);
	}
	return status;
}
