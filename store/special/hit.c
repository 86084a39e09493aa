#include "store/special/hit.h"

#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "store/format/name.h"

#include <float.h>
#include <math.h>

static void add_distance(struct buffer *out, double distance)
{
	if (fabs(distance) <= FLT_MAX)
		json_add_float(out, (float)distance);
	else
		json_add_double(out, distance);
}

static void add_member(struct buffer *out, const char *opening, struct span text)
{
	if (!text.data)
		return;
	buffer_add_text(out, opening);
	json_add_string(out, text);
}

static void print_json(const struct hit *hit, size_t query, struct buffer *out)
{
	const struct hit_content *content = hit->content;

	add_member(out, "{\"id\":", hit->id);
	if (hit->has_score) {
		buffer_add_text(out, ",\"score\":");
		json_add_float(out, hit->score);
	} else if (!isnan(hit->distance)) {
		buffer_add_text(out, ",\"distance\":");
		add_distance(out, hit->distance);
	}
	add_member(out, ",\"document\":", content->document);
	if (content->metadata.data) {
		buffer_add_text(out, ",\"metadata\":");
		buffer_add_span(out, content->metadata);
	}
	add_member(out, ",\"uri\":", content->uri);
	if (content->vector) {
		buffer_add_text(out, ",\"embedding\":");
		json_add_vector(out, content->vector, content->dimension);
	}
	if (content->passage.data) {
		add_member(out, ",\"passage\":", content->passage);
		buffer_printf(out, ",\"line\":%zu", content->line);
	}
	if (content->snippet.data) {
		buffer_add_text(out, ",\"line\":");
		json_add_count(out, content->line);
		buffer_add_text(out, ",\"end_line\":");
		json_add_count(out, content->end_line);
		add_member(out, ",\"snippet\":", content->snippet);
	}
	if (hit->group.data) {
		buffer_add_text(out, ",\"group\":");
		buffer_add_span(out, hit->group);
	}
	buffer_add_text(out, ",\"query\":");
	json_add_count(out, query);
	buffer_add_text(out, "}\n");
}

static void add_file_name(struct buffer *out, struct span id, bool escaped)
{
	char name[NAME_SIZE];

	name_from_id(id, name);
	if (escaped)
		text_escape(out, span_of(name));
	else
		buffer_add_text(out, name);
}

static void print_tsv(const struct hit *hit, struct buffer *out)
{
	struct span text = hit->has_score ? hit->content->snippet : hit->content->excerpt;

	if (hit->has_score)
		json_add_float(out, hit->score);
	else if (!isnan(hit->distance))
		add_distance(out, hit->distance);
	buffer_add_text(out, "\t");
	add_file_name(out, hit->id, true);
	buffer_add_text(out, "\t");
	if (text.data)
		buffer_printf(out, "%zu", hit->content->line);
	buffer_add_text(out, "\t");
	text_escape(out, text);
	buffer_add_text(out, "\n");
}

/* Unlike a field of TSV, it keeps its backslashes single, as people expect of grep. */
static void add_without_controls(struct buffer *out, struct span text)
{
	while (text.size) {
		const char *backslash = memchr(text.data, '\\', text.size);
		size_t size = backslash ? (size_t)(backslash - text.data) : text.size;

		text_escape(out, (struct span){text.data, size});
		if (!backslash)
			break;
		buffer_add_text(out, "\\");
		text = (struct span){backslash + 1, text.size - size - 1};
	}
}

static void print_grep(const struct hit *hit, struct buffer *out)
{
	struct span line = hit->content->snippet;
	const char *line_break = line.size ? memchr(line.data, '\n', line.size) : NULL;

	if (line_break)
		line.size = (size_t)(line_break - line.data);
	if (line.size && line.data[line.size - 1] == '\r')
		line.size--;
	while (line.size && line.data[0] == '\t')
		line = (struct span){line.data + 1, line.size - 1};
	add_without_controls(out, hit->id);
	buffer_printf(out, ":%zu:", hit->content->line);
	add_without_controls(out, line);
	buffer_add_text(out, "\n");
}

unsigned hit_parts(const struct request *request)
{
	bool is_scored = request->mode != MODE_VECTOR;

	if (request->format == FORMAT_JSONL)
		return request->include | (is_scored ? PART_SNIPPET : PART_PASSAGE);
	/* Several scored hits of a record are ranked by their lines, even if those are not shown.
	 */
	if (request->format == FORMAT_IDS && is_scored && request->passages > 1)
		return PART_SNIPPET;
	if (request->format == FORMAT_TSV)
		return is_scored ? PART_SNIPPET : PART_EXCERPT;
	return request->format == FORMAT_GREP ? PART_SNIPPET : 0;
}

void hit_print(const struct hit *hit, enum answer_format format, size_t query, struct buffer *out)
{
	switch (format) {
	case FORMAT_JSONL:
		print_json(hit, query, out);
		break;
	case FORMAT_TSV:
		print_tsv(hit, out);
		break;
	case FORMAT_GREP:
		print_grep(hit, out);
		break;
	case FORMAT_IDS:
		add_file_name(out, hit->id, false);
		buffer_add_text(out, "\n");
		break;
	}
}
