#include "tools/find/search.h"

#include "store/format/json/text.h"
#include "tools/common/answer.h"
#include "tools/common/file_record.h"
#include "tools/import/target.h"

#include <sys/stat.h>

bool search_is_mode(const char *name)
{
	return strcmp(name, "hybrid") == 0 || strcmp(name, "keyword") == 0 ||
	       strcmp(name, "vector") == 0;
}

/* Takes the reference to `operand`. */
static json_t *on_id(const char *operator, json_t * operand)
{
	return json_pack("{s:{s:o}}", "#id", operator, operand);
}

/* Adds filters for the files that a pattern names, and for all in the folders that it names. */
static int add_glob(json_t *alternatives, const struct search_scope *scope, const char *glob)
{
	CLEANUP(buffer_finish) struct buffer pattern = {0};
	size_t size = strlen(glob);
	bool is_folder = size > 0 && glob[size - 1] == '/';
	const char *top_end = strrchr(scope->id.data, '/');

	size -= is_folder;
	for (const char *at = scope->id.data; top_end && at <= top_end; at++)
		buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	if (!memchr(glob, '/', size))
		buffer_add_text(&pattern, "**/");
	size_t start = size > 0 && glob[0] == '/'		 ? 1
		       : size > 1 && strncmp(glob, "./", 2) == 0 ? 2
								 : 0;

	buffer_add(&pattern, glob + start, size - start);
	if (!is_folder &&
	    json_array_append_new(alternatives, on_id("$glob", json_string(pattern.data))) < 0)
		return -1;
	buffer_add_text(&pattern, "/**");
	if (pattern.failed)
		return -1;
	return json_array_append_new(alternatives, on_id("$glob", json_string(pattern.data)));
}

/* Filters have no negation of a glob, so the ids that it matches are listed, to be left out. */
static int add_exclusion(json_t *conditions, const struct search_scope *scope, json_t *unwanted,
			 struct error *err)
{
	json_auto_t *request = json_pack("{s:{s:O},s:[]}", "where", "$or", unwanted, "include");
	json_auto_t *records = NULL;
	json_auto_t *ids = json_array();

	if (answer_ask(scope->collection, request, &records, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < json_array_size(records); i++)
		if (json_array_append(ids, json_object_get(json_array_get(records, i), "id")) < 0)
			return error_nomem(err);
	if (json_array_size(ids) > 0 &&
	    json_array_append_new(conditions, on_id("$nin", json_incref(ids))) < 0)
		return error_nomem(err);
	return 0;
}

static int add_filter(json_t *request, const struct search_scope *scope,
		      const struct restriction *restriction, struct error *err)
{
	json_auto_t *conditions = json_array();
	json_auto_t *wanted = json_array();
	json_auto_t *unwanted = json_array();
	int failed = request ? 0 : -1;

	for (size_t i = 0; i < json_array_size(restriction->globs); i++) {
		const char *glob = json_string_value(json_array_get(restriction->globs, i));

		failed |= add_glob(*glob == '!' ? unwanted : wanted, scope, glob + (*glob == '!'));
	}
	if (scope->id.size > 0)
		failed |=
			json_array_append_new(conditions, on_id(scope->is_file ? "$eq" : "$prefix",
								json_string(scope->id.data)));
	if (json_array_size(wanted) > 0)
		failed |= json_array_append_new(conditions, json_pack("{s:O}", "$or", wanted));
	if (restriction->where)
		failed |= json_array_append(conditions, restriction->where);
	if (json_array_size(unwanted) > 0 && add_exclusion(conditions, scope, unwanted, err) < 0)
		return error_result(err);
	if (json_array_size(conditions) > 0)
		failed |= json_object_set_new(request, "where",
					      json_pack("{s:O}", "$and", conditions));
	return failed ? error_nomem(err) : 0;
}

/*
 * The mode `vector` gives no snippets, but `hybrid` with all the weight on that side gives them in
 * the same order. Quotes would make it ask for a phrase.
 */
static int set_mode(json_t *request, const char *mode, struct span words)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	bool is_vector = strcmp(mode, "vector") == 0;

	buffer_add_span(&text, words);
	for (size_t at = 0; is_vector && at < text.size; at++)
		if (text.data[at] == '"')
			text.data[at] = ' ';
	return json_object_update_new(request,
				      json_pack("{s:s%,s:s,s:o*}", "text", text.data, text.size,
						"mode", is_vector ? "hybrid" : mode, "weight",
						is_vector ? json_integer(1) : NULL));
}

int search_run(const struct search_scope *scope, const struct search *search, json_t **hits,
	       struct error *err)
{
	json_auto_t *request = json_pack("{s:I,s:I,s:[ss]}", "k", search->k, "passages",
					 search->passages, "include", "metadata", "uri");
	json_auto_t *config = NULL;
	const char *mode = search->mode;

	if (utf8_valid_prefix(search->words) < search->words.size)
		return error_set(err, EILSEQ, "the words are not UTF-8");
	if (!mode) {
		if (target_read_json(scope->collection, "config.json", &config, err) < 0)
			return error_result(err);
		mode = answer_string(config, "embedder").data ? "hybrid" : "keyword";
	}
	if (add_filter(request, scope, &search->restriction, err) < 0)
		return error_result(err);
	if (set_mode(request, mode, search->words) < 0)
		return error_nomem(err);
	return answer_ask(scope->collection, request, hits, err);
}

int search_list(const struct search_scope *scope, const struct restriction *restriction,
		json_int_t offset, json_int_t k, json_t **records, struct error *err)
{
	json_auto_t *request = json_pack("{s:I,s:I,s:[ss]}", "k", k, "offset", offset, "include",
					 "metadata", "uri");

	if (add_filter(request, scope, restriction, err) < 0)
		return error_result(err);
	return answer_ask(scope->collection, request, records, err);
}

int search_fetch(const struct search_scope *scope, struct span id, json_t **record,
		 struct error *err)
{
	json_auto_t *request =
		json_pack("{s:o,s:[sss]}", "where", on_id("$eq", json_stringn(id.data, id.size)),
			  "include", "document", "metadata", "uri");
	json_auto_t *records = NULL;

	if (search_scope_holds(scope, id) &&
	    answer_ask(scope->collection, request, &records, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < json_array_size(records); i++)
		if (span_equal(answer_string(json_array_get(records, i), "id"), id)) {
			*record = json_incref(json_array_get(records, i));
			return 0;
		}
	return error_set(err, ENOENT, "there is no record '%s'", label_of(id).text);
}

bool record_has_pages(const json_t *record)
{
	return uri_is_file(answer_string(record, "uri")) &&
	       file_format_of(answer_string(record, "id").data) == FILE_PDF;
}

bool record_file_path(const struct search_scope *scope, const json_t *record, struct buffer *path)
{
	CLEANUP(buffer_finish) struct buffer below = {0};
	const char *folder = scope->folder.data;

	if (!folder || !file_record_path(answer_string(record, "id"), answer_string(record, "uri"),
					 folder, &below))
		return false;
	buffer_truncate(path, 0);
	buffer_printf(path, "%s/%s", folder[1] ? folder : "", below.data);
	return !path->failed;
}

bool record_is_stale(const json_t *record, const char *path)
{
	const json_t *metadata = json_object_get(record, "metadata");
	char modified[FILE_TIME_SIZE];
	struct stat st;

	if (stat(path, &st) < 0)
		return true;
	file_time_format(st.st_mtim.tv_sec, modified);
	return json_integer_value(json_object_get(metadata, "size")) != st.st_size ||
	       !span_equal(answer_string(metadata, "modified"), span_of(modified));
}
