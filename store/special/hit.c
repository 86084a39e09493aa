#include "store/special/hit.h"

#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "store/format/name.h"

#include <float.h>
#include <math.h>

#define EXCERPT_BYTES 160

/* The parts of a record that a hit shows. They last as long as the statement that they are from. */
struct shown {
	struct span id, metadata, uri, document;
	bool on_passage;
	struct span text; /* the passage, or else the document */
	size_t line;
	const float *vector;
};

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

static void print_json(const struct shown *shown, const struct hit *hit, unsigned include,
		       size_t dimension, struct buffer *out)
{
	add_member(out, "{\"id\":", shown->id);
	if (!isnan(hit->distance)) {
		buffer_add_text(out, ",\"distance\":");
		add_distance(out, hit->distance);
	}
	if (include & INCLUDE_DOCUMENT)
		add_member(out, ",\"document\":", shown->document);
	if (shown->metadata.data) {
		buffer_add_text(out, ",\"metadata\":");
		buffer_add_span(out, shown->metadata);
	}
	add_member(out, ",\"uri\":", shown->uri);
	if (include & INCLUDE_EMBEDDING && shown->vector) {
		buffer_add_text(out, ",\"embedding\":");
		json_add_vector(out, shown->vector, dimension);
	}
	if (shown->on_passage) {
		add_member(out, ",\"passage\":", shown->text);
		buffer_printf(out, ",\"line\":%zu", shown->line);
	}
	buffer_add_text(out, ",\"query\":");
	json_add_count(out, hit->query);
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

static void print_tsv(const struct shown *shown, const struct hit *hit, struct buffer *out)
{
	struct span excerpt = shown->text;

	if (!isnan(hit->distance))
		add_distance(out, hit->distance);
	buffer_add_text(out, "\t");
	add_file_name(out, shown->id, true);
	buffer_add_text(out, "\t");
	if (excerpt.data)
		buffer_printf(out, "%zu", shown->line);
	buffer_add_text(out, "\t");
	if (excerpt.size > EXCERPT_BYTES)
		excerpt.size = utf8_valid_prefix((struct span){excerpt.data, EXCERPT_BYTES});
	text_escape(out, excerpt);
	buffer_add_text(out, "\n");
}

static int find_passage(struct shown *shown, struct range passage, struct error *err)
{
	const char *text = shown->document.data;

	if (!text || passage.start > passage.end || passage.end > shown->document.size)
		return error_set(err, EIO, "a passage is damaged; unmount and run vecfs check");
	shown->text = (struct span){text + passage.start, passage.end - passage.start};
	for (const char *at = text; (at = memchr(at, '\n', (size_t)(shown->text.data - at))); at++)
		shown->line++;
	return 0;
}

static int print_stored(struct view *view, const struct request *request, const struct hit *hit,
			struct shown *shown, struct buffer *out, struct error *err)
{
	const struct row *row = &view->cache->rows.items[hit->row];
	size_t dimension = view->cache->config.dimension;
	bool tsv = request->format == FORMAT_TSV;
	unsigned include = tsv ? INCLUDE_DOCUMENT : request->include;
	struct range passage;
	unsigned parts = (include & INCLUDE_METADATA ? LOAD_METADATA : 0) |
			 (include & INCLUDE_URI ? LOAD_URI : 0) |
			 (include & INCLUDE_DOCUMENT || shown->on_passage ? LOAD_DOCUMENT : 0);
	CLEANUP(record_text_finish) struct record_text text = {0};
	int rc = record_text_read(&text, view->reader.db, row->key, shown->id, parts, err);

	if (rc < 0)
		return rc;
	shown->metadata = text.metadata;
	shown->uri = text.uri;
	shown->text = shown->document = text.document;
	if ((include & INCLUDE_EMBEDDING || shown->on_passage) && row->has_vectors) {
		if ((rc = vectors_load(view->reader.db,
				       row->key + hit->part * vector_keys(dimension), dimension, 1,
				       view->vector, shown->on_passage ? &passage : NULL, NULL,
				       err)) < 0 ||
		    (shown->on_passage && (rc = find_passage(shown, passage, err)) < 0))
			return record_name_in_error(shown->id, rc, err);
		shown->vector = view->vector;
	}
	if (tsv)
		print_tsv(shown, hit, out);
	else
		print_json(shown, hit, include, dimension, out);
	return 0;
}

int hit_print(struct view *view, const struct request *request, const struct hit *hit,
	      struct buffer *out, struct error *err)
{
	const struct rows *rows = &view->cache->rows;
	struct shown shown = {
		.id = row_id(rows, hit->row),
		.on_passage = rows->items[hit->row].has_passages && !isnan(hit->distance),
		.line = 1,
	};
	int rc = 0;

	if (request->format == FORMAT_IDS) {
		add_file_name(out, shown.id, false);
		buffer_add_text(out, "\n");
	} else if (request->format == FORMAT_JSONL && !request->include && !shown.on_passage) {
		print_json(&shown, hit, 0, 0, out);
	} else {
		rc = print_stored(view, request, hit, &shown, out, err);
	}
	return rc < 0 ? rc : buffer_check(out, err);
}
