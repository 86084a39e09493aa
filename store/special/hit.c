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
	if (!isnan(hit->distance)) {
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
	if (!isnan(hit->distance))
		add_distance(out, hit->distance);
	buffer_add_text(out, "\t");
	add_file_name(out, hit->id, true);
	buffer_add_text(out, "\t");
	if (hit->content->excerpt.data)
		buffer_printf(out, "%zu", hit->content->line);
	buffer_add_text(out, "\t");
	text_escape(out, hit->content->excerpt);
	buffer_add_text(out, "\n");
}

unsigned hit_parts(const struct request *request)
{
	if (request->format == FORMAT_JSONL)
		return request->include | PART_PASSAGE;
	return request->format == FORMAT_TSV ? PART_EXCERPT : 0;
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
	case FORMAT_IDS:
		add_file_name(out, hit->id, false);
		buffer_add_text(out, "\n");
		break;
	}
}
