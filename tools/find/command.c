/* vecfs find: searches a synced folder or a collection, and answers as grep does. */
#include "index/base/json_tree.h"
#include "tools/common/client.h"
#include "tools/common/commands.h"
#include "tools/common/terminal.h"
#include "tools/find/print.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_HITS 10
#define HITS_PER_FILE 3
#define EXIT_NO_HIT 1
#define EXIT_TROUBLE 2

static const char help[] =
	"Usage: vecfs find WORDS... [OPTION]...\n"
	"Print the lines that best answer WORDS, by keywords and by meaning.\n\n"
	"It searches from the current folder down, in a folder that 'vecfs sync' has indexed or in\n"
	"a collection. In a pipe a hit is PATH:LINE:TEXT, where LINE is the page of a PDF.\n"
	"A phrase in \"double quotes\" must be present.\n\n"
	"  --in PATH     search there, and not in the current folder\n"
	"  -g GLOB       only these files, or with a leading ! not these; may be repeated\n"
	"  --where JSON  only files whose metadata match this filter\n"
	"  --mode MODE   hybrid, which is the default, keyword or vector\n"
	"  -k N          how many hits (default 10)\n"
	"  -C N          show N lines before and after each\n"
	"  -l            print only the paths\n"
	"  --null        the same, each with a NUL at its end, for xargs\n"
	"  --json        print JSON Lines\n"
	"  -h, --help    show this help\n\n"
	"Exit status is 0 with a hit, 1 with none, and 2 for a failure.\n\n"
	"Examples:\n"
	"  vecfs find what happens when the disk is full\n"
	"  vecfs find -g '*.md' -C 2 '\"rotate the keys\"'\n";

enum form {
	FORM_LINES,
	FORM_PATHS,
	FORM_NUL_PATHS,
	FORM_JSON,
};

struct find_command {
	const char *in;
	struct buffer words;
	struct search search; /* owns its selection */
	uint64_t context;
	enum form form;
};

static void find_finish(struct find_command *find)
{
	buffer_finish(&find->words);
	json_decref(find->search.restriction.where);
	json_decref(find->search.restriction.globs);
}

static bool wants_colour(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static int print_results(const struct find_command *find, const struct search_scope *scope,
			 const struct results *results, struct error *err)
{
	CLEANUP(highlighter_finish) struct highlighter highlighter = {0};
	CLEANUP(buffer_finish) struct buffer out = {0};
	struct print_options options = {isatty(STDOUT_FILENO), NULL, find->context};

	if (options.has_headings && wants_colour()) {
		if (highlighter_init(&highlighter, scope, find->search.words, err) < 0)
			return error_result(err);
		options.highlighter = &highlighter;
	}
	if (find->form == FORM_JSON)
		print_json(&out, results);
	else if (find->form == FORM_LINES)
		print_lines(&out, results, options);
	else
		print_paths(&out, results, find->form == FORM_NUL_PATHS);
	if (out.failed)
		return error_nomem(err);
	return find->form == FORM_LINES ? client_print_as_is(buffer_span(&out), err)
					: client_print(buffer_span(&out), err);
}

static void warn_of_stale_files(const struct search_scope *scope, const struct results *results)
{
	const char *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < results->file_count; i++) {
		if (results->files[i].is_stale && count == 0)
			first = results->files[i].path.data;
		count += results->files[i].is_stale;
	}
	if (count == 1)
		say("%s has changed: run 'vecfs sync %s'", first, scope->folder.data);
	else if (count > 1)
		say("%s and %zu more have changed: run 'vecfs sync %s'", first, count - 1,
		    scope->folder.data);
}

/* Returns 1 if there was a hit, or else 0. */
static int run(struct find_command *find, struct error *err)
{
	CLEANUP(search_scope_finish) struct search_scope scope = SEARCH_SCOPE_NONE;
	CLEANUP(results_finish) struct results results = {0};
	json_auto_t *hits = NULL;
	struct result_options options = {find->in[0] == '/', find->context > 0};
	bool lists_paths = find->form == FORM_PATHS || find->form == FORM_NUL_PATHS;

	if (buffer_check(&find->words, err) < 0 || search_scope_open(find->in, &scope, err) < 0)
		return error_result(err);
	find->search.words = buffer_span(&find->words);
	find->search.passages = lists_paths ? 1 : scope.is_file ? DEFAULT_HITS : HITS_PER_FILE;
	if (search_run(&scope, &find->search, &hits, err) < 0 ||
	    results_make(&results, &scope, hits, options, err) < 0)
		return error_result(err);
	int rc = print_results(find, &scope, &results, err);

	if (rc < 0 && rc != -EPIPE)
		return rc;
	if (scope.folder.data)
		warn_of_stale_files(&scope, &results);
	return results.count > 0;
}

static int take_filter(struct restriction *restriction, const char *text)
{
	json_error_t cause = {.text = "out of memory"};

	if (restriction->where)
		return say_usage("find", "give --where once; $and joins filters");
	if (json_tree_parse(span_of(text), JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL,
			    JSON_TREE_UNLIMITED, &restriction->where, &cause) < 0)
		return say_usage("find", "the filter of --where is not valid JSON: %s", cause.text);
	return 0;
}

/* Returns 0, or the exit status for wrong usage. */
static int take_option(struct find_command *find, int option, char **argv)
{
	uint64_t count;

	switch (option) {
	case 'i':
		find->in = optarg;
		return 0;
	case 'g':
		if (json_array_append_new(find->search.restriction.globs, json_string(optarg)) < 0)
			return say_usage("find", "the GLOB is not UTF-8");
		return 0;
	case 'w':
		return take_filter(&find->search.restriction, optarg);
	case 'm':
		find->search.mode = optarg;
		if (!search_is_mode(optarg))
			return say_usage("find", "--mode is hybrid, keyword or vector, not '%s'",
					 optarg);
		return 0;
	case 'k':
	case 'C':
		if (!parse_count(optarg, &count))
			return say_usage("find", "-%c takes a count, not '%s'", option, optarg);
		if (option == 'k')
			find->search.k = (json_int_t)count;
		else
			find->context = count;
		return 0;
	case 'l':
		find->form = find->form == FORM_NUL_PATHS ? FORM_NUL_PATHS : FORM_PATHS;
		return 0;
	case '0':
		find->form = FORM_NUL_PATHS;
		return 0;
	case 'j':
		find->form = FORM_JSON;
		return 0;
	default:
		return say_bad_option("find", option, argv);
	}
}

int find_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"in", required_argument, NULL, 'i'},
		{"glob", required_argument, NULL, 'g'},
		{"where", required_argument, NULL, 'w'},
		{"mode", required_argument, NULL, 'm'},
		{"context", required_argument, NULL, 'C'},
		{"null", no_argument, NULL, '0'},
		{"json", no_argument, NULL, 'j'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	CLEANUP(find_finish)
	struct find_command find = {
		.in = ".",
		.search = {.k = DEFAULT_HITS, .restriction.globs = json_array()},
	};
	struct error err;

	for (int option; (option = getopt_long(argc, argv, ":hg:k:C:l0", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (take_option(&find, option, argv) != 0)
			return EXIT_USAGE;
	}
	for (int i = optind; i < argc; i++)
		buffer_printf(&find.words, "%s%s", i > optind ? " " : "", argv[i]);
	if (!find.words.data || !find.words.data[strspn(find.words.data, " \t\n")])
		return say_usage("find", "find needs WORDS");
	int rc = run(&find, &err);

	if (rc < 0)
		say_failure(&err);
	return rc < 0 ? EXIT_TROUBLE : rc > 0 ? EXIT_SUCCESS : EXIT_NO_HIT;
}
