/*
 * vecfs query: writes requests to a collection's query file, with the options worked into each, and
 * prints the answer. The first request is held back until it is known whether it is alone, because
 * only a lone one can be answered in TSV.
 */
#include "index/base/json_tree.h"
#include "store/format/json/framer.h"
#include "store/format/request.h"
#include "tools/cli/hit_table.h"
#include "tools/common/answer.h"
#include "tools/common/client.h"
#include "tools/common/commands.h"
#include "tools/common/terminal.h"
#include "tools/common/wait_watch.h"
#include "tools/import/target.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LOAD_FLAGS (JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL)

static const char help[] =
	"Usage: vecfs query COLLECTION [WORDS] [-k N] [--where JSON] [--json]\n"
	"Print the records of COLLECTION, a directory in a mount, that are nearest to WORDS.\n\n"
	"WORDS are words to search for, a vector, or a request in JSON. Without them, requests\n"
	"come from standard input; with --where and no request, its matches are listed.\n"
	"The answer is a table on a terminal, and TSV (distance, file name, line, text) in a\n"
	"pipe. Several requests are always answered in JSON Lines, where hits carry their number.\n\n"
	"  -k N          how many hits (default 10)\n"
	"  --where JSON  only records whose metadata match this filter\n"
	"  --json        print JSON Lines\n"
	"  -h, --help    show this help\n\n"
	"Examples:\n"
	"  vecfs query mnt/acme/prod/notes how do I rotate the keys\n"
	"  vecfs query . '[0.9,0.1,0]' -k 3 --where '{\"year\":{\"$gte\":2024}}' --json\n";

struct query_command {
	uint64_t k;
	bool has_k;
	const char *where; /* JSON, or NULL */
	bool json;

	int collection, fd;
	bool is_relayed;      /* through sshfs or the like */
	struct buffer errors; /* if so, the collection's errors file before the first request */
	size_t searches;      /* asked for so far; one request may hold several */
	struct buffer first;  /* the request that is held back */
	bool tabular;	      /* the answer is to be laid out for a terminal */
	json_t *config;	      /* the collection's, once it has been needed */
};

static void query_finish(struct query_command *query)
{
	close_fd(&query->collection);
	close_fd(&query->fd);
	buffer_finish(&query->errors);
	buffer_finish(&query->first);
	json_decref(query->config);
}

static int load_json(struct span text, const char *what, json_t **out, struct error *err)
{
	json_error_t failure;
	int rc = json_tree_parse(text, LOAD_FLAGS, JSON_TREE_UNLIMITED, out, &failure);

	if (rc == -EINVAL)
		return error_set(err, EINVAL, "%s is not valid JSON: %s", what, failure.text);
	return rc < 0 ? error_nomem(err) : 0;
}

/* The request for a line of words or a bare vector; NULL without memory. */
static json_t *spell_out(const struct request *request)
{
	if (request->subject != SUBJECT_VECTOR)
		return json_pack("{s:s%}", "text", request->texts[0].data, request->texts[0].size);

	json_auto_t *vectors = json_array();

	for (size_t i = 0; i < request->count * request->dimension; i++) {
		if (i % request->dimension == 0 && json_array_append_new(vectors, json_array()) < 0)
			return NULL;
		if (json_array_append_new(json_array_get(vectors, i / request->dimension),
					  json_real(request->vectors[i])) < 0)
			return NULL;
	}
	return json_pack("{s:O}", "query_embeddings", vectors);
}

static int load_request(struct span value, json_t **out, struct error *err)
{
	CLEANUP(request_finish) struct request request = {0};

	if (value.data[0] == '{')
		return load_json(value, "the request", out, err);
	if (request_parse(value, &request, err) < 0)
		return error_result(err);
	*out = spell_out(&request);
	return *out ? 0 : error_nomem(err);
}

/* Adds the filter of --where, joined by $and to any that the request has already. */
static int add_filter(json_t *request, const char *where, struct error *err)
{
	json_t *own = json_object_get(request, "where");
	json_t *filter = NULL;

	if (load_json(span_of(where), "the filter of --where", &filter, err) < 0)
		return error_result(err);
	if (own && !json_is_null(own))
		filter = json_pack("{s:[Oo]}", "$and", own, filter);
	return json_object_set_new(request, "where", filter) < 0 ? error_nomem(err) : 0;
}

static int apply_options(struct query_command *query, json_t *request, struct error *err)
{
	if (query->has_k) {
		json_object_del(request, "n_results");
		if (json_object_set_new(request, "k", json_integer((json_int_t)query->k)) < 0)
			return error_nomem(err);
	}
	if (query->json)
		json_object_del(request, "format");
	if (!query->json && query->searches == 1 && !json_object_get(request, "format")) {
		query->tabular = isatty(STDOUT_FILENO);
		json_t *form = query->tabular ? json_pack("{s:[sss]}", "include", "document",
							  "metadata", "uri")
					      : json_pack("{s:s}", "format", "tsv");

		if (json_object_update_new(request, form) < 0)
			return error_nomem(err);
	}
	return query->where ? add_filter(request, query->where, err) : 0;
}

static int send_line(const struct query_command *query, struct span text, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer line = {0};

	buffer_add_span(&line, text);
	buffer_add_text(&line, "\n");
	return line.failed ? error_nomem(err) : client_write(query->fd, buffer_span(&line), err);
}

static int send_request(struct query_command *query, struct span value, struct error *err)
{
	json_auto_t *request = NULL;

	if (query->searches > 1 && !query->has_k && !query->where)
		return send_line(query, value, err);
	if (load_request(value, &request, err) < 0 || apply_options(query, request, err) < 0)
		return error_result(err);

	CLEANUP(buffer_finish) struct buffer text = {0};
	int rc = json_tree_print(request, &text, err);

	return rc < 0 ? rc : send_line(query, buffer_span(&text), err);
}

static int send_first(struct query_command *query, struct error *err)
{
	int rc = query->first.size > 0 ? send_request(query, buffer_span(&query->first), err) : 0;

	buffer_truncate(&query->first, 0);
	return rc;
}

/*
 * A line of bare numbers, such as 404, is words in a collection of text whose vectors have another
 * length. Sets `out` to the request for those words, or leaves it absent.
 */
static int take_numbers_as_words(struct query_command *query, struct span line, struct buffer *out,
				 struct error *err)
{
	CLEANUP(request_finish) struct request request = {0};

	if (line.data[0] == '{' || line.data[0] == '[')
		return 0;
	if (!query->config &&
	    target_read_json(query->collection, "config.json", &query->config, err) < 0)
		return error_result(err);
	if (!json_is_string(json_object_get(query->config, "embedder")))
		return 0;
	size_t dimension = (size_t)json_integer_value(json_object_get(query->config, "dimension"));

	/* A number such as 1e99 fits no vector, and so does not parse. */
	if (request_parse(line, &request, err) == 0 &&
	    (request.subject != SUBJECT_VECTOR || request.dimension == dimension))
		return 0;
	json_auto_t *words = json_pack("{s:s%}", "text", line.data, line.size);

	return words ? json_tree_print(words, out, err) : 0;
}

static int take_request(struct query_command *query, struct span value, struct error *err)
{
	CLEANUP(request_finish) struct request request = {0};
	CLEANUP(buffer_finish) struct buffer words = {0};

	if (take_numbers_as_words(query, value, &words, err) < 0)
		return error_result(err);
	if (words.data)
		value = buffer_span(&words);
	if (query->searches > 0) {
		query->searches++;
		return send_first(query, err) < 0 ? error_result(err)
						  : send_request(query, value, err);
	}
	if (request_parse(value, &request, err) < 0)
		return error_result(err);
	query->searches = request.count;
	buffer_set(&query->first, value);
	return buffer_check(&query->first, err);
}

static int take_piece(struct query_command *query, struct framer *framer, struct span piece,
		      struct error *err)
{
	struct span value;
	int rc;

	framer_feed(framer, piece);
	for (rc = framer_next(framer, &value, err); rc > 0; rc = framer_next(framer, &value, err))
		if (take_request(query, value, err) < 0)
			return error_result(err);
	return rc;
}

/* The words are one request, whatever line breaks they hold. */
static int take_words(struct query_command *query, struct framer *framer, char **words,
		      struct error *err)
{
	CLEANUP(buffer_finish) struct buffer line = {0};

	for (; *words; words++)
		buffer_printf(&line, "%s%s", *words, words[1] ? " " : "");
	if (line.failed)
		return error_nomem(err);
	for (size_t i = 0; i < line.size; i++)
		if (line.data[i] == '\n')
			line.data[i] = ' ';
	return take_piece(query, framer, buffer_span(&line), err);
}

static int take_input(struct query_command *query, struct framer *framer, struct error *err)
{
	char piece[1 << 16];

	for (;;) {
		ssize_t size = read(STDIN_FILENO, piece, sizeof(piece));

		if (size <= 0)
			return size < 0 ? error_errno(err, "cannot read standard input") : 0;
		if (take_piece(query, framer, (struct span){piece, (size_t)size}, err) < 0)
			return error_result(err);
	}
}

static int take_end(struct query_command *query, struct framer *framer, struct error *err)
{
	struct span last;
	int rc = framer_end(framer, &last, err);

	return rc > 0 ? take_request(query, last, err) : rc;
}

static int send_requests(struct query_command *query, char **words, struct error *err)
{
	struct framer *framer = NULL;
	int rc = framer_create(FRAME_REQUESTS, &framer, err);

	if (rc >= 0 && *words)
		rc = take_words(query, framer, words, err);
	else if (rc >= 0 && !isatty(STDIN_FILENO))
		rc = take_input(query, framer, err);
	if (rc >= 0)
		rc = take_end(query, framer, err);
	framer_destroy(framer);
	if (rc >= 0 && query->searches == 0 && query->where && !*words)
		rc = take_request(query, span_of("{}"), err);
	return rc < 0 ? rc : send_first(query, err);
}

static int read_errors(const struct query_command *query, struct buffer *out, struct error *err)
{
	CLEANUP(close_fd) int fd = client_open_live(query->collection, "errors", O_RDONLY, err);

	return fd < 0 ? fd : client_read(fd, out, err);
}

/* sshfs turns a failed read into the end of the file, so only `errors` tells that from no hits. */
static int check_empty_answer(const struct query_command *query, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer errors = {0};

	if (read_errors(query, &errors, err) < 0)
		return error_result(err);
	if (errors.size == 0 ||
	    span_compare(buffer_span(&errors), buffer_span(&query->errors)) == 0)
		return 0;
	buffer_truncate(&errors, errors.size - 1);
	const char *cause = strrchr(errors.data, '\t');

	return error_set(err, EIO, "no answer came, and the collection's errors file has: %s",
			 cause ? cause + 1 : errors.data);
}

/* Sends the requests and, if there were any, reads their answer. */
static int ask(struct query_command *query, char **words, struct buffer *answer, struct error *err)
{
	CLEANUP(wait_watch_finish) struct wait_watch watch;

	wait_watch_init(&watch, query->collection);
	if (send_requests(query, words, err) < 0)
		return error_result(err);
	if (query->searches == 0)
		return 0;
	if (query->is_relayed && client_confirm_writes(query->fd, err) < 0)
		return error_result(err);
	return client_read(query->fd, answer, err);
}

static int print_answer(const struct query_command *query, struct span answer, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer table = {0};
	json_auto_t *hits = NULL;

	if (answer.size == 0 && query->is_relayed && check_empty_answer(query, err) < 0)
		return error_result(err);
	if (!query->tabular)
		return client_print(answer, err);
	if (answer.size == 0)
		say("no record matches");
	if (answer_parse(answer, &hits, err) < 0)
		return error_result(err);
	/* The answer to `count` or `distinct` is not made of hits. */
	if (answer.size > 0 && !json_object_get(json_array_get(hits, 0), "id"))
		return client_print(answer, err);
	hit_table_render(&table, hits, terminal_width(STDOUT_FILENO));
	return table.failed ? error_nomem(err) : client_print(buffer_span(&table), err);
}

static int run(struct query_command *query, const char *path, char **words)
{
	CLEANUP(buffer_finish) struct buffer answer = {0};
	struct error err;

	query->collection = client_open_collection(path, &err);
	if (query->collection < 0)
		return say_failure(&err);
	query->fd = client_open_live(query->collection, "query", O_RDWR, &err);
	if (query->fd < 0)
		return say_failure(&err);
	query->is_relayed = !client_is_direct(query->fd);
	if (query->is_relayed && (client_check_uncached(query->fd, &err) < 0 ||
				  read_errors(query, &query->errors, &err) < 0))
		return say_failure(&err);
	if (ask(query, words, &answer, &err) < 0)
		return say_failure(&err);
	if (query->searches == 0)
		return say_usage("query", "no request: give WORDS, --where, or standard input");
	return client_exit_status(print_answer(query, buffer_span(&answer), &err), &err);
}

int query_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"where", required_argument, NULL, 'w'},
		{"json", no_argument, NULL, 'j'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	CLEANUP(query_finish) struct query_command query = {.collection = -1, .fd = -1};

	for (int option; (option = getopt_long(argc, argv, ":hk:", options, NULL)) != -1;) {
		switch (option) {
		case 'k':
			query.has_k = true;
			if (!parse_count(optarg, &query.k))
				return say_usage("query", "-k takes a count, not '%s'", optarg);
			break;
		case 'w':
			if (query.where)
				return say_usage("query", "give --where once; $and joins filters");
			query.where = optarg;
			break;
		case 'j':
			query.json = true;
			break;
		case 'h':
			fputs(help, stdout);
			return EXIT_SUCCESS;
		default:
			return say_bad_option("query", option, argv);
		}
	}
	if (optind == argc)
		return say_usage("query", "query needs a COLLECTION");
	return run(&query, argv[optind], argv + optind + 1);
}
