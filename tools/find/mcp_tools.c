#include "tools/find/mcp_tools.h"

#include "index/base/json_tree.h"
#include "store/format/json/text.h"
#include "tools/common/answer.h"
#include "tools/common/decode.h"
#include "tools/find/search.h"

#include <sys/param.h>

/* An answer goes into a model's context, so each is kept to about this much. */
#define ANSWER_BYTES ((size_t)24 << 10)
#define METADATA_BYTES_MAX 1024
#define HITS_PER_FILE 3

#define GLOB_SCHEMA                                                                                \
	"\"glob\":{\"type\":\"string\",\"description\":\"Only these paths, as in a .gitignore: "   \
	"*.md, docs/ or src/**/*.c. A leading ! leaves them out.\"},"
#define WHERE_SCHEMA                                                                               \
	"\"where\":{\"type\":\"object\",\"description\":\"A filter on metadata, such as "          \
	"{\\\"ext\\\":\\\"pdf\\\"} or {\\\"modified\\\":{\\\"$gte\\\":\\\"2025-01-01\\\"}}. "      \
	"Files have dir, ext, size, modified and the keys of their front matter.\"},"

struct call {
	json_t *arguments; /* they fit the tool's schema, and have its defaults */
	struct search_scope scope;
};

struct tool {
	const char *name, *description;
	const char *properties; /* as in JSON Schema */
	const char *required;	/* the one that must be given, or NULL */
	int (*run)(const struct call *call, json_t **result, struct error *err);
};

static json_int_t integer_of(const struct call *call, const char *name)
{
	return json_integer_value(json_object_get(call->arguments, name));
}

static size_t printed_size(const json_t *value)
{
	return json_dumpb(value, NULL, 0, JSON_COMPACT);
}

/* The members that say which record it is; NULL without memory. */
static json_t *describe_record(const struct call *call, const json_t *record)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	json_t *metadata = json_object_get(record, "metadata");
	bool is_file = record_file_path(&call->scope, record, &path);

	if (metadata && printed_size(metadata) > METADATA_BYTES_MAX)
		metadata = NULL;
	return json_pack("{s:O,s:o*,s:o*,s:O*}", "path", json_object_get(record, "id"), "file",
			 is_file ? json_string(path.data) : NULL, "stale",
			 is_file && record_is_stale(record, path.data) ? json_true() : NULL,
			 "metadata", metadata);
}

/* The caller releases its globs. */
static struct restriction restriction_of(const struct call *call)
{
	return (struct restriction){json_object_get(call->arguments, "where"),
				    json_pack("[O*]", json_object_get(call->arguments, "glob"))};
}

/* Takes the reference to `item`. Returns 1, or 0 if the answer is full without it. */
static int add_bounded(json_t *items, json_t *item, size_t *size, struct error *err)
{
	*size += item ? printed_size(item) : 0;
	if (*size > ANSWER_BYTES && json_array_size(items) > 0) {
		json_decref(item);
		return 0;
	}
	return json_array_append_new(items, item) < 0 ? error_nomem(err) : 1;
}

static int run_search(const struct call *call, json_t **result, struct error *err)
{
	struct search search = {answer_string(call->arguments, "query"),
				answer_string(call->arguments, "mode").data,
				integer_of(call, "limit"), HITS_PER_FILE, restriction_of(call)};
	json_auto_t *globs = search.restriction.globs;
	json_auto_t *hits = NULL;
	json_auto_t *items = json_array();
	size_t size = 0;
	int rc = globs ? search_run(&call->scope, &search, &hits, err) : error_nomem(err);

	for (size_t i = 0; rc >= 0 && size <= ANSWER_BYTES && i < json_array_size(hits); i++) {
		const json_t *hit = json_array_get(hits, i);
		json_t *line = json_object_get(hit, "line");
		json_auto_t *item = describe_record(call, hit);
		json_t *rest = json_pack("{s:O*,s:O*,s:O*,s:O*}", "line", line, "end_line",
					 json_object_get(hit, "end_line"), "page",
					 record_has_pages(hit) ? line : NULL, "snippet",
					 json_object_get(hit, "snippet"));

		if (json_object_update_new(item, rest) < 0)
			return error_nomem(err);
		rc = add_bounded(items, json_incref(item), &size, err);
	}
	*result = rc < 0 ? NULL : json_pack("{s:O}", "hits", items);
	return rc;
}

static int run_list(const struct call *call, json_t **result, struct error *err)
{
	struct restriction restriction = restriction_of(call);
	json_auto_t *globs = restriction.globs;
	json_auto_t *records = NULL;
	json_auto_t *items = json_array();
	json_int_t offset = integer_of(call, "offset"), limit = integer_of(call, "limit");
	size_t size = 0;
	int rc = globs ? search_list(&call->scope, &restriction, offset, limit + 1, &records, err)
		       : error_nomem(err);
	size_t count = MIN(json_array_size(records), (size_t)limit);

	for (size_t i = 0; rc >= 0 && size <= ANSWER_BYTES && i < count; i++)
		rc = add_bounded(items, describe_record(call, json_array_get(records, i)), &size,
				 err);
	if (rc < 0)
		return rc;
	size_t listed = json_array_size(items);

	*result = json_pack("{s:O,s:o*}", "files", items, "next_offset",
			    listed < json_array_size(records)
				    ? json_integer(offset + (json_int_t)listed)
				    : NULL);
	return 0;
}

static int run_read(const struct call *call, json_t **result, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_auto_t *record = NULL;
	json_int_t first = integer_of(call, "start_line"), count = integer_of(call, "line_count");
	json_int_t total = 0, last = first - 1;
	size_t skipped = (size_t)integer_of(call, "start_byte"), next_byte = 0;

	if (search_fetch(&call->scope, answer_string(call->arguments, "path"), &record, err) < 0)
		return error_result(err);
	buffer_add_text(&text, "");
	for (struct span rest = answer_string(record, "document"); rest.size > 0;) {
		struct span line = take_line(&rest);

		total++;
		if (total != last + 1 || total - first >= count || next_byte > 0)
			continue;
		size_t start = total == first ? MIN(skipped, line.size) : 0;

		while (start < line.size && utf8_is_continuation(line.data[start]))
			start++;
		line = (struct span){line.data + start, line.size - start};
		if (text.size + line.size > ANSWER_BYTES && total > first)
			continue;
		/* A line that is too long by itself is given in pieces. */
		if (line.size > ANSWER_BYTES) {
			line.size = utf8_valid_prefix((struct span){line.data, ANSWER_BYTES});
			next_byte = start + line.size;
		}
		buffer_add_span(&text, line);
		buffer_add_text(&text, next_byte ? "" : "\n");
		last = total;
	}
	if (first > MAX(total, 1))
		return error_set(err, EINVAL, "it has only %" JSON_INTEGER_FORMAT " lines", total);

	json_auto_t *answer = describe_record(call, record);
	json_t *rest =
		json_pack("{s:I,s:I,s:I,s:o*,s:o*,s:s%}", "start_line", first, "end_line", last,
			  "total_lines", total, "next_line",
			  next_byte || last < total ? json_integer(last + !next_byte) : NULL,
			  "next_byte", next_byte ? json_integer((json_int_t)next_byte) : NULL,
			  "text", text.data, text.size);

	if (json_object_update_new(answer, rest) < 0 || text.failed)
		return error_nomem(err);
	*result = json_incref(answer);
	return 0;
}

static const struct tool tools[] = {
	{"search",
	 "Search the user's files by meaning and by keywords. Ask in plain words, or give a name "
	 "from the code; a \"quoted phrase\" must be present. The best hit comes first, and the "
	 "last may be irrelevant. Use read for the text around a hit. A hit that is stale is from "
	 "a file that has changed since it was indexed.",
	 "{\"query\":{\"type\":\"string\"}," GLOB_SCHEMA WHERE_SCHEMA
	 "\"mode\":{\"type\":\"string\",\"enum\":[\"hybrid\",\"keyword\",\"vector\"]},"
	 "\"limit\":{\"type\":\"integer\",\"minimum\":1,\"maximum\":50,\"default\":10}}",
	 "query", run_search},
	{"read",
	 "Read lines of an indexed file, or of the text that was extracted from it. In a PDF each "
	 "page is one line. If there is more, go on from next_line, and from next_byte if given.",
	 "{\"path\":{\"type\":\"string\",\"description\":\"As search or list gave it.\"},"
	 "\"start_line\":{\"type\":\"integer\",\"minimum\":1,\"default\":1},"
	 "\"line_count\":{\"type\":\"integer\",\"minimum\":1,\"maximum\":1000,\"default\":100},"
	 "\"start_byte\":{\"type\":\"integer\",\"minimum\":0,\"default\":0,"
	 "\"description\":\"Where to start within a very long line.\"}}",
	 "path", run_read},
	{"list", "List the indexed files by path. If there are more, go on from next_offset.",
	 "{" GLOB_SCHEMA WHERE_SCHEMA
	 "\"offset\":{\"type\":\"integer\",\"minimum\":0,\"default\":0},"
	 "\"limit\":{\"type\":\"integer\",\"minimum\":1,\"maximum\":500,\"default\":100}}",
	 NULL, run_list},
};

/* NULL without memory. */
static json_t *make_schema(const struct tool *tool, json_t *scopes)
{
	json_auto_t *properties = NULL;
	json_auto_t *names = json_array();
	const char *name;
	json_t *path;

	json_object_foreach(scopes, name, path)
		if (json_array_append_new(names, json_string(name)) < 0)
			return NULL;
	json_tree_parse(span_of(tool->properties), 0, JSON_TREE_UNLIMITED, &properties, NULL);
	if (json_object_set_new(properties, "collection",
				json_pack("{s:s,s:O}", "type", "string", "enum", names)) < 0)
		return NULL;
	return json_pack("{s:s,s:O,s:[s*s*],s:b}", "type", "object", "properties", properties,
			 "required", tool->required,
			 json_array_size(names) > 1 ? "collection" : NULL, "additionalProperties",
			 false);
}

int mcp_tools_describe(json_t *scopes, json_t **out, struct error *err)
{
	json_auto_t *list = json_array();

	for (const struct tool *tool = tools; tool < tools + COUNT_OF(tools); tool++) {
		json_t *entry =
			json_pack("{s:s,s:s,s:o,s:{s:b,s:b}}", "name", tool->name, "description",
				  tool->description, "inputSchema", make_schema(tool, scopes),
				  "annotations", "readOnlyHint", true, "openWorldHint", false);

		if (json_array_append_new(list, entry) < 0)
			return error_nomem(err);
	}
	*out = json_incref(list);
	return 0;
}

static int refuse_choice(const char *name, const json_t *choices, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer list = {0};

	if (json_tree_print(choices, &list, err) < 0)
		return error_result(err);
	return error_set(err, EINVAL, "%s must be one of %s", name, list.data);
}

/* Checks one argument against its property. A count above the maximum is lowered to that. */
static int check_argument(const char *name, json_t *value, const json_t *property,
			  struct error *err)
{
	const char *type = answer_string(property, "type").data;
	const json_t *choices = json_object_get(property, "enum");
	const json_t *minimum = json_object_get(property, "minimum");
	const json_t *maximum = json_object_get(property, "maximum");
	const char *given = json_is_string(value)    ? "string"
			    : json_is_integer(value) ? "integer"
			    : json_is_object(value)  ? "object"
						     : "";
	bool is_listed = !choices;

	if (!type)
		return error_set(err, EINVAL, "there is no argument '%s'",
				 label_of(span_of(name)).text);
	if (strcmp(type, given) != 0)
		return error_set(err, EINVAL, "%s must be of type %s", name, type);
	if (minimum && json_integer_value(value) < json_integer_value(minimum))
		return error_set(err, EINVAL, "%s must be at least %" JSON_INTEGER_FORMAT, name,
				 json_integer_value(minimum));
	if (maximum && json_integer_value(value) > json_integer_value(maximum))
		json_integer_set(value, json_integer_value(maximum));
	for (size_t i = 0; i < json_array_size(choices); i++)
		is_listed |= json_equal(value, json_array_get(choices, i));
	return is_listed ? 0 : refuse_choice(name, choices, err);
}

/* Fills the object `checked` with the arguments that are not null, and the defaults of the rest. */
static int check_arguments(const json_t *schema, json_t *arguments, json_t *checked,
			   struct error *err)
{
	json_t *properties = json_object_get(schema, "properties");
	const json_t *required = json_object_get(schema, "required");
	const char *name;
	json_t *value;

	json_object_foreach(properties, name, value) {
		json_t *usual = json_object_get(value, "default");

		if (usual && json_object_set(checked, name, usual) < 0)
			return error_nomem(err);
	}
	json_object_foreach(arguments, name, value) {
		if (json_is_null(value))
			continue;
		if (check_argument(name, value, json_object_get(properties, name), err) < 0)
			return error_result(err);
		if (json_object_set(checked, name, value) < 0)
			return error_nomem(err);
	}
	for (size_t i = 0; i < json_array_size(required); i++) {
		name = json_string_value(json_array_get(required, i));
		const json_t *choices = json_object_get(json_object_get(properties, name), "enum");

		if (!json_object_get(checked, name))
			return choices ? refuse_choice(name, choices, err)
				       : error_set(err, EINVAL, "%s is missing", name);
	}
	return 0;
}

int mcp_tools_call(json_t *scopes, const char *name, json_t *arguments, json_t **result,
		   struct error *err)
{
	const struct tool *tool = tools;

	while (tool < tools + COUNT_OF(tools) && strcmp(tool->name, name) != 0)
		tool++;
	if (tool == tools + COUNT_OF(tools))
		return error_set(err, ENOSYS, "there is no tool '%s'",
				 label_of(span_of(name)).text);

	json_auto_t *schema = make_schema(tool, scopes);
	json_auto_t *checked = json_object();
	struct call call = {checked, SEARCH_SCOPE_NONE};

	if (!schema || !checked)
		return error_nomem(err);
	if (check_arguments(schema, arguments, checked, err) < 0)
		return error_result(err);
	const char *chosen = answer_string(checked, "collection").data;
	const json_t *path = chosen ? json_object_get(scopes, chosen)
				    : json_object_iter_value(json_object_iter(scopes));

	/* It is opened for each call, so that the server never keeps the mount busy. */
	int rc = search_scope_open(json_string_value(path), &call.scope, err);

	if (rc >= 0)
		rc = tool->run(&call, result, err);
	search_scope_finish(&call.scope);
	return rc < 0 || *result ? rc : error_nomem(err);
}
