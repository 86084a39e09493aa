/* vecfs mcp: the Model Context Protocol, as JSON-RPC with a message a line on standard streams. */
#include "index/base/json_tree.h"
#include "tools/common/answer.h"
#include "tools/common/client.h"
#include "tools/common/commands.h"
#include "tools/common/file_record.h"
#include "tools/common/pairs.h"
#include "tools/common/terminal.h"
#include "tools/find/mcp_tools.h"
#include "tools/find/search_scope.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MESSAGE_BYTES_MAX ((size_t)1 << 20)

enum rpc_error {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_METHOD_NOT_FOUND = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_INTERNAL_ERROR = -32603,
};

/* The newest is first. A client of a later one falls back on these. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static const char help[] =
	"Usage: vecfs mcp [COLLECTION]...\n"
	"Let an assistant search, read and list, by the Model Context Protocol on standard input\n"
	"and output. It can change nothing.\n\n"
	"A COLLECTION is a collection's directory, or a synced folder or a part of one. The\n"
	"default is the current folder if it is one of those, and otherwise every synced folder.\n\n"
	"  -h, --help  show this help\n";

/* Each function that makes a reply gives its member `result` or `error`, or NULL without memory. */

static json_t *make_error(enum rpc_error code, const char *message)
{
	return json_pack("{s:{s:i,s:s}}", "error", "code", code, "message", message);
}

static json_t *initialize(const json_t *params)
{
	const char *version = versions[0];

	for (size_t i = 0; i < COUNT_OF(versions); i++)
		if (span_equal(answer_string(params, "protocolVersion"), span_of(versions[i])))
			version = versions[i];
	return json_pack("{s:{s:s,s:{s:{}},s:{s:s,s:s}}}", "result", "protocolVersion", version,
			 "capabilities", "tools", "serverInfo", "name", "vecfs", "version",
			 VECFS_VERSION);
}

static json_t *call_tool(json_t *scopes, const json_t *params)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_auto_t *result = NULL;
	const char *name = answer_string(params, "name").data;
	json_t *arguments = json_object_get(params, "arguments");
	struct error err;

	if (!name || (arguments && !json_is_object(arguments) && !json_is_null(arguments)))
		return make_error(RPC_INVALID_PARAMS,
				  "give a name, and the arguments as an object");
	int rc = mcp_tools_call(scopes, name, arguments, &result, &err);

	if (rc < 0)
		file_id_add(&text, span_of(err.message)); /* a path in it may not be UTF-8 */
	else if (json_tree_print(result, &text, &err) < 0)
		return NULL;
	if (rc == -ENOSYS)
		return make_error(RPC_INVALID_PARAMS, text.data);
	return json_pack("{s:{s:[{s:s,s:s}],s:O*,s:b}}", "result", "content", "type", "text",
			 "text", text.data, "structuredContent", result, "isError", rc < 0);
}

static json_t *dispatch(json_t *scopes, const char *method, const json_t *params)
{
	json_t *tools = NULL;
	struct error err;

	if (strcmp(method, "initialize") == 0)
		return initialize(params);
	if (strcmp(method, "ping") == 0)
		return json_pack("{s:{}}", "result");
	if (strcmp(method, "tools/call") == 0)
		return call_tool(scopes, params);
	if (strcmp(method, "tools/list") != 0)
		return make_error(RPC_METHOD_NOT_FOUND, "there is no such method");
	if (mcp_tools_describe(scopes, &tools, &err) < 0)
		return make_error(RPC_INTERNAL_ERROR, err.message);
	return json_pack("{s:{s:o}}", "result", "tools", tools);
}

/* Takes the reference to `body`. */
static int send_reply(json_t *id, json_t *body, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer line = {0};
	json_auto_t *reply = json_pack("{s:s,s:O?}", "jsonrpc", "2.0", "id", id);

	if (json_object_update_new(reply, body) < 0 || json_tree_print(reply, &line, err) < 0)
		return error_nomem(err);
	buffer_add_text(&line, "\n");
	return line.failed ? error_nomem(err) : client_print(buffer_span(&line), err);
}

static int answer(json_t *scopes, const struct buffer *line, struct error *err)
{
	json_auto_t *message = NULL;

	if (line->size > MESSAGE_BYTES_MAX)
		return send_reply(
			NULL, make_error(RPC_INVALID_REQUEST, "the message is over 1 MiB"), err);
	if (strspn(line->data, " \t\r") == line->size)
		return 0;
	if (json_tree_parse(buffer_span(line), JSON_DECODE_ANY | JSON_ALLOW_NUL,
			    JSON_TREE_UNLIMITED, &message, NULL) < 0)
		return send_reply(NULL, make_error(RPC_PARSE_ERROR, "the line is not JSON"), err);

	const char *method = answer_string(message, "method").data;
	json_t *id = json_object_get(message, "id");

	/* Neither a notification nor a response is answered. */
	if ((method && !id) || json_object_get(message, "result") ||
	    json_object_get(message, "error"))
		return 0;
	if (!json_is_string(id) && !json_is_number(id))
		id = NULL;
	if (!method || !id)
		return send_reply(id,
				  make_error(RPC_INVALID_REQUEST,
					     "give one request, with a method and an id"),
				  err);
	return send_reply(id, dispatch(scopes, method, json_object_get(message, "params")), err);
}

static int serve(json_t *scopes, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer line = {0};

	for (int byte = 0; byte != EOF;) {
		buffer_set(&line, span_of(""));
		for (byte = getchar(); byte != EOF && byte != '\n'; byte = getchar())
			if (line.size <= MESSAGE_BYTES_MAX)
				buffer_add(&line, &(char){(char)byte}, 1);
		if (buffer_check(&line, err) < 0 || answer(scopes, &line, err) < 0)
			return error_result(err);
	}
	return ferror(stdin) ? error_set(err, EIO, "cannot read standard input") : 0;
}

/* Names a scope by its last component, or if another has that name, by its whole path. */
static int add_scope(json_t *scopes, const char *given, struct error *err)
{
	CLEANUP(search_scope_finish) struct search_scope scope = SEARCH_SCOPE_NONE;
	CLEANUP(buffer_finish) struct buffer name = {0};

	if (search_scope_open(given, &scope, err) < 0)
		return error_result(err);
	CLEANUP(free_pointer) char *path = realpath(given, NULL);

	if (!path)
		return error_errno(err, "cannot open %s", given);
	file_id_add(&name, span_of(path));
	if (name.failed)
		return error_nomem(err);
	const char *brief = basename(name.data);

	if (json_object_set_new(scopes, json_object_get(scopes, brief) ? name.data : brief,
				json_string_nocheck(path)) < 0)
		return error_nomem(err);
	return 0;
}

static int add_default_scopes(json_t *scopes, struct error *err)
{
	CLEANUP(pairs_finish) struct pairs pairs = {0};
	int rc = add_scope(scopes, ".", err);

	if (rc != -ENXIO)
		return rc;
	if (pairs_load(&pairs, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < pairs.count; i++)
		if (add_scope(scopes, pairs.items[i].folder, err) < 0)
			say("%s is left out: %s", pairs.items[i].folder, err->message);
	if (json_object_size(scopes) == 0)
		return error_set(
			err, ENOENT,
			"there is nothing to serve: run 'vecfs sync' in a folder, or give a COLLECTION");
	return 0;
}

int mcp_main(int argc, char **argv)
{
	json_auto_t *scopes = json_object();
	struct error err;
	int status;

	if (answer_options("mcp", help, argc, argv, &status))
		return status;
	if (optind == argc && add_default_scopes(scopes, &err) < 0)
		return say_failure(&err);
	for (int i = optind; i < argc; i++)
		if (add_scope(scopes, argv[i], &err) < 0)
			return say_failure(&err);
	if (isatty(STDIN_FILENO))
		say("waiting for JSON-RPC; an assistant runs this command. Ctrl-D stops");
	return client_exit_status(serve(scopes, &err), &err);
}
