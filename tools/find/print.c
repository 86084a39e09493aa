#include "tools/find/print.h"

#include "index/base/json_tree.h"
#include "tools/common/decode.h"
#include "tools/common/file_record.h"
#include "tools/common/terminal.h"

#include <stdlib.h>
#include <sys/param.h>

#define COLOUR_PATH "\033[35m"
#define COLOUR_LINE "\033[32m"

struct printer {
	struct buffer *out;
	struct print_options options;
};

static void add_colour(const struct printer *printer, const char *colour)
{
	if (printer->options.highlighter)
		buffer_add_text(printer->out, colour);
}

static void add_path(const struct printer *printer, const struct result_file *file)
{
	add_colour(printer, COLOUR_PATH);
	add_escaped(printer->out, buffer_span(&file->path));
	add_colour(printer, COLOUR_END);
}

/* As in grep, the mark is a colon for a hit and a hyphen for its context. */
static void add_line(const struct printer *printer, const struct result_file *file, size_t number,
		     const char *mark, struct span text)
{
	bool has_headings = printer->options.has_headings;

	if (!has_headings) {
		add_path(printer, file);
		buffer_add_text(printer->out, mark);
	}
	add_colour(printer, COLOUR_LINE);
	buffer_printf(printer->out, "%s%zu", has_headings && file->has_pages ? "page " : "",
		      number);
	add_colour(printer, COLOUR_END);
	buffer_add_text(printer->out, mark);
	if (printer->options.highlighter)
		highlighter_add(printer->options.highlighter, printer->out, text);
	else
		add_escaped(printer->out, text);
	buffer_add_text(printer->out, "\n");
}

/* Adds the lines from `first` to `last`, as far as the file goes. */
static void add_context(const struct printer *printer, const struct result_file *file, size_t first,
			size_t last)
{
	struct span rest = buffer_span(&file->text);

	for (size_t number = 1; first <= last && number <= last && rest.size > 0; number++) {
		struct span line = take_line(&rest);

		if (number >= first)
			add_line(printer, file, number, "-", line_to_show(line));
	}
}

/* Both the files and the results are in arrays in the order of rank. */
static int compare_results(const void *left, const void *right, void *by_line)
{
	const struct result *a = *(const struct result *const *)left;
	const struct result *b = *(const struct result *const *)right;

	if (a->file != b->file)
		return a->file < b->file ? -1 : 1;
	if (*(bool *)by_line && a->line != b->line)
		return a->line < b->line ? -1 : 1;
	return (a > b) - (a < b);
}

static void add_grouped(const struct printer *printer, const struct result *const *lines,
			size_t count)
{
	size_t context = printer->options.context;
	size_t shown = 0; /* the last line of this file that has been printed */

	for (size_t i = 0; i < count; i++) {
		const struct result *result = lines[i];
		bool starts_file = i == 0 || lines[i - 1]->file != result->file;
		bool ends_file = i + 1 == count || lines[i + 1]->file != result->file;
		size_t first = result->line > context ? result->line - context : 1;
		size_t last = ends_file ? result->line + context
					: MIN(result->line + context, lines[i + 1]->line - 1);

		if (starts_file)
			shown = 0;
		if (starts_file && printer->options.has_headings) {
			buffer_add_text(printer->out, i > 0 ? "\n" : "");
			add_path(printer, result->file);
			buffer_add_text(printer->out, "\n");
		} else if (context > 0 && i > 0 && (starts_file || first > shown + 1)) {
			buffer_add_text(printer->out, "--\n");
		}
		add_context(printer, result->file, MAX(first, shown + 1), result->line - 1);
		add_line(printer, result->file, result->line, ":", result->text);
		add_context(printer, result->file, result->line + 1, last);
		shown = MAX(last, result->line);
	}
}

void print_lines(struct buffer *out, const struct results *results, struct print_options options)
{
	struct printer printer = {out, options};

	if (!options.has_headings && options.context == 0) {
		for (size_t i = 0; i < results->count; i++) {
			const struct result *result = &results->lines[i];

			add_line(&printer, result->file, result->line, ":", result->text);
		}
		return;
	}
	CLEANUP(free_pointer)
	const struct result **sorted = calloc(results->count + 1, sizeof(*sorted));

	if (!sorted) {
		out->failed = true;
		return;
	}
	for (size_t i = 0; i < results->count; i++)
		sorted[i] = &results->lines[i];
	qsort_r(sorted, results->count, sizeof(*sorted), compare_results,
		&(bool){options.context > 0});
	add_grouped(&printer, sorted, results->count);
}

void print_paths(struct buffer *out, const struct results *results, bool ends_with_nul)
{
	for (size_t i = 0; i < results->file_count; i++) {
		const struct result_file *file = &results->files[i];

		if (file->is_gone)
			continue;
		if (ends_with_nul)
			buffer_add_span(out, buffer_span(&file->path));
		else
			add_escaped(out, buffer_span(&file->path));
		buffer_add(out, ends_with_nul ? "\0" : "\n", 1);
	}
}

void print_json(struct buffer *out, const struct results *results)
{
	for (size_t i = 0; i < results->count; i++) {
		CLEANUP(buffer_finish) struct buffer path = {0};
		const struct result *result = &results->lines[i];
		const json_t *hit = result->hit;
		json_int_t line = (json_int_t)result->line;
		json_int_t more = json_integer_value(json_object_get(hit, "end_line")) -
				  json_integer_value(json_object_get(hit, "line"));
		struct error ignored;

		file_id_add(&path, buffer_span(&result->file->path));
		json_auto_t *object = json_pack(
			"{s:s,s:O,s:I,s:I,s:o*,s:O,s:O,s:O*,s:o*}", "path", path.data, "id",
			json_object_get(hit, "id"), "line", line, "end_line", line + more, "page",
			result->file->has_pages ? json_integer(line) : NULL, "score",
			json_object_get(hit, "score"), "snippet", json_object_get(hit, "snippet"),
			"metadata", json_object_get(hit, "metadata"), "stale",
			result->file->is_stale ? json_true() : NULL);

		if (path.failed || json_tree_print(object, out, &ignored) < 0)
			out->failed = true;
		buffer_add_text(out, "\n");
	}
}
