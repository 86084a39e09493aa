#include "tools/find/results.h"

#include "store/format/json/text.h"
#include "store/format/name.h"
#include "tools/common/answer.h"
#include "tools/common/decode.h"
#include "tools/common/file_record.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE_BYTES_MAX 240
#define FILE_BYTES_MAX ((size_t)64 << 20)

struct span line_to_show(struct span line)
{
	if (line.size > LINE_BYTES_MAX)
		line.size = utf8_valid_prefix((struct span){line.data, LINE_BYTES_MAX});
	while (line.size > 0 && strchr(" \t\r", line.data[line.size - 1]))
		line.size--;
	return line;
}

/* Whether documents/ could show the record under its id as it is. */
static bool is_plain_path(struct span id)
{
	return strlen(id.data) == id.size && id.data[0] != '.' && id.data[0] != '/' &&
	       !strstr(id.data, "/.") && !strstr(id.data, "//");
}

static void find_in_mount(const struct search_scope *scope, struct span id, struct buffer *path)
{
	char name[NAME_SIZE];
	struct stat st;

	/* Within documents/, the current folder is in .live/, and the way is shorter from there. */
	buffer_printf(path, "%s/%sdocuments/", scope->collection_path.data,
		      scope->is_in_documents ? ".live/" : "");
	size_t size = path->size;

	buffer_add_span(path, id);
	if (path->failed ||
	    (is_plain_path(id) && stat(path->data, &st) == 0 && S_ISREG(st.st_mode)))
		return;
	name_from_id(id, name);
	buffer_truncate(path, size);
	buffer_add_text(path, name);
}

/* Both paths are canonical. */
static void add_relative(struct buffer *out, const char *path, const char *from)
{
	size_t shared = 0;

	/* This finds the last slash that they share, as if `from` ended in one. */
	for (size_t at = 0; path[at] && (from[at] ? path[at] == from[at] : path[at] == '/'); at++) {
		if (path[at] == '/')
			shared = at;
		if (!from[at])
			break;
	}
	for (const char *at = from + shared; *at; at++)
		if (at[0] == '/' && at[1])
			buffer_add_text(out, "../");
	/* Other programs would take such a name for an option. */
	if (out->size == 0 && strchr("-+", path[shared + 1]))
		buffer_add_text(out, "./");
	buffer_add_text(out, path + shared + 1);
}

static int read_record(const struct search_scope *scope, struct result_file *file,
		       struct error *err)
{
	json_auto_t *record = NULL;
	int rc = search_fetch(scope, answer_string(file->record, "id"), &record, err);

	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	buffer_set(&file->text, answer_string(record, "document"));
	return buffer_check(&file->text, err);
}

static int read_plain_file(const struct search_scope *scope, const char *path,
			   struct result_file *file, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer bytes = {0};
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || read_to_end(fd, FILE_BYTES_MAX, &bytes) < 0) {
		file->is_gone = file->is_stale = true;
		return buffer_check(&bytes, err);
	}
	int rc = decode_text(buffer_span(&bytes), scope->encoding.data, &file->text, err);

	if (rc != -EILSEQ)
		return rc;
	file->is_gone = file->is_stale = true;
	return 0;
}

static int open_file(const struct search_scope *scope, struct result_file *file, const char *from,
		     bool needs_text, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	bool is_synced = record_file_path(scope, file->record, &path);

	if (!is_synced)
		find_in_mount(scope, answer_string(file->record, "id"), &path);
	if (path.failed)
		return error_nomem(err);
	if (from)
		add_relative(&file->path, path.data, from);
	else
		buffer_add_text(&file->path, path.data);
	if (file->path.failed)
		return error_nomem(err);

	file->has_pages = record_has_pages(file->record);
	file->is_stale = is_synced && record_is_stale(file->record, path.data);
	if (is_synced && file_format_of(path.data) == FILE_PLAIN)
		return read_plain_file(scope, path.data, file, err);
	file->is_gone = file->is_stale && access(path.data, R_OK) < 0;
	return needs_text && !file->has_pages ? read_record(scope, file, err) : 0;
}

/* Moves a result to the nearest line that has its text. False if none has. */
static bool locate(struct result *result)
{
	const struct buffer *text = &result->file->text;
	struct span rest = buffer_span(text), best = {0};
	size_t wanted = result->line, distance = SIZE_MAX;

	for (size_t number = 1; rest.size > 0; number++) {
		struct span line = take_line(&rest);
		size_t away = number < wanted ? wanted - number : number - wanted;

		if (away >= distance)
			break;
		if (!memmem(line.data, line.size, result->text.data, result->text.size))
			continue;
		best = line;
		distance = away;
		result->line = number;
	}
	if (!best.data)
		return false;
	result->offset = (size_t)(best.data - text->data);
	if (best.size <= LINE_BYTES_MAX)
		result->text = line_to_show(best);
	return true;
}

static bool is_repeated(const struct results *results, const struct result *result)
{
	for (size_t i = 0; i < results->count; i++) {
		const struct result *other = &results->lines[i];

		if (other->file == result->file && other->line == result->line &&
		    span_equal(other->text, result->text))
			return true;
	}
	return false;
}

static struct result_file *find_file(const struct results *results, const json_t *hit)
{
	for (size_t i = 0; i < results->file_count; i++)
		if (json_equal(json_object_get(results->files[i].record, "id"),
			       json_object_get(hit, "id")))
			return &results->files[i];
	return NULL;
}

int results_make(struct results *results, const struct search_scope *scope, const json_t *hits,
		 struct result_options options, struct error *err)
{
	CLEANUP(free_pointer) char *from = options.has_absolute_paths ? NULL : getcwd(NULL, 0);

	results->files = calloc(json_array_size(hits) + 1, sizeof(*results->files));
	results->lines = calloc(json_array_size(hits) + 1, sizeof(*results->lines));
	if (!results->files || !results->lines)
		return error_nomem(err);
	for (size_t i = 0; i < json_array_size(hits); i++) {
		const json_t *hit = json_array_get(hits, i);
		struct span snippet = answer_string(hit, "snippet");
		struct result result = {
			.hit = hit,
			.file = find_file(results, hit),
			.line = (size_t)json_integer_value(json_object_get(hit, "line")),
			.text = line_to_show(take_line(&snippet)),
		};

		/* A record that has only a vector has no line to show. */
		if (!result.text.data)
			continue;
		if (!result.file) {
			result.file = &results->files[results->file_count++];
			result.file->record = hit;
			if (open_file(scope, result.file, from, options.needs_text, err) < 0)
				return error_result(err);
		}
		if (result.file->is_gone)
			continue;
		if (result.file->text.data && !locate(&result))
			result.file->is_stale = true;
		else if (!is_repeated(results, &result))
			results->lines[results->count++] = result;
	}
	return 0;
}

void results_finish(struct results *results)
{
	for (size_t i = 0; i < results->file_count; i++) {
		buffer_finish(&results->files[i].path);
		buffer_finish(&results->files[i].text);
	}
	free(results->files);
	free(results->lines);
}
