#include "store/format/record.h"

#include "store/format/json/json.h"
#include "store/format/metadata.h"
#include "store/format/vector.h"

#include <stdio.h>
#include <stdlib.h>

#define NO_OFFSET SIZE_MAX

/* A record while it is being read. */
struct record_parser {
	struct record *record;
	struct vectors vectors;
	bool has_embedding;
	struct buffer ranges;
	size_t start, end; /* of the present passage */
};

void record_finish(struct record *record)
{
	buffer_finish(&record->id);
	buffer_finish(&record->document);
	buffer_finish(&record->uri);
	buffer_finish(&record->metadata);
	free(record->vectors);
	free(record->passages);
	*record = (struct record){0};
}

static int read_id(struct cursor *cursor, void *target, struct error *err)
{
	if (cursor_peek(cursor) == '"' || cursor_at_number(cursor))
		return cursor_read_id(cursor, &((struct record_parser *)target)->record->id, err);
	cursor_take(cursor);
	return 0;
}

static int read_document(struct cursor *cursor, void *target, struct error *err)
{
	return cursor_read_string(cursor, &((struct record_parser *)target)->record->document, err);
}

static int read_uri(struct cursor *cursor, void *target, struct error *err)
{
	return cursor_read_string(cursor, &((struct record_parser *)target)->record->uri, err);
}

static int read_metadata(struct cursor *cursor, void *target, struct error *err)
{
	return metadata_parse(cursor_take(cursor),
			      &((struct record_parser *)target)->record->metadata, err);
}

static int read_vector(struct cursor *cursor, void *target, struct error *err)
{
	return vectors_read(&((struct record_parser *)target)->vectors, cursor, err);
}

static int read_embedding(struct cursor *cursor, void *target, struct error *err)
{
	((struct record_parser *)target)->has_embedding = true;
	return read_vector(cursor, target, err);
}

static int read_start(struct cursor *cursor, void *target, struct error *err)
{
	return cursor_read_count(cursor, INT32_MAX, &((struct record_parser *)target)->start, err);
}

static int read_end(struct cursor *cursor, void *target, struct error *err)
{
	return cursor_read_count(cursor, INT32_MAX, &((struct record_parser *)target)->end, err);
}

static int read_passage(struct cursor *cursor, struct record_parser *parser, struct error *err)
{
	static const struct member members[] = {
		{.name = "start", .read = read_start},
		{.name = "end", .read = read_end},
		{.name = "embedding", .read = read_vector},
	};
	size_t vectors_before = parser->vectors.count;

	parser->start = parser->end = NO_OFFSET;
	int rc = cursor_read_object(cursor, members, COUNT_OF(members), parser, err);
	if (rc < 0)
		return rc;
	if (parser->start == NO_OFFSET || parser->end == NO_OFFSET ||
	    parser->vectors.count == vectors_before)
		return error_set(err, EINVAL, "a member is missing; give start, end and embedding");

	struct range range = {(uint32_t)parser->start, (uint32_t)parser->end};
	buffer_add(&parser->ranges, &range, sizeof(range));
	return buffer_check(&parser->ranges, err);
}

static int read_passages(struct cursor *cursor, void *target, struct error *err)
{
	struct record_parser *parser = target;

	if (!cursor_accept(cursor, '['))
		return error_set(err, EINVAL, "expected an array of objects");
	parser->record->has_passages = true;
	for (size_t number = 1; cursor_next(cursor); number++)
		if (read_passage(cursor, parser, err) < 0)
			return error_prefix(err, "passage %zu: ", number);
	return 0;
}

static int check_parts(const struct record_parser *parser, struct error *err)
{
	const struct record *record = parser->record;

	if (parser->has_embedding && record->has_passages)
		return error_set(err, EINVAL,
				 "the record has both embedding and passages; keep one");
	if (record->has_passages && !record->document.data)
		return error_set(err, EINVAL,
				 "the record has passages and no document; give the document too");
	if (!parser->has_embedding && !record->document.data)
		return error_set(
			err, EINVAL,
			"the record has nothing to search by; give an embedding or a document");
	return 0;
}

static int pass_over(struct cursor *cursor, void *target, struct error *err)
{
	cursor_take(cursor);
	return 0;
}

#define RECORD_MEMBERS 6

static int parse(struct span json, bool may_be_hit, struct record *record, struct error *err)
{
	static const struct member members[] = {
		{.name = "id", .read = read_id},
		{.name = "document", .read = read_document},
		{.name = "metadata", .read = read_metadata},
		{.name = "uri", .read = read_uri},
		{.name = "embedding", .read = read_embedding},
		{.name = "passages", .read = read_passages},
		[RECORD_MEMBERS] = {.name = "distance", .read = pass_over},
		{.name = "score", .read = pass_over},
		{.name = "passage", .read = pass_over},
		{.name = "line", .read = pass_over},
		{.name = "end_line", .read = pass_over},
		{.name = "snippet", .read = pass_over},
		{.name = "group", .read = pass_over},
		{.name = "query", .read = pass_over},
	};
	size_t count = may_be_hit ? COUNT_OF(members) : RECORD_MEMBERS;
	struct record_parser parser = {.record = record};
	struct cursor cursor = cursor_of(json);
	int rc = cursor_peek(&cursor) == '['
			 ? read_embedding(&cursor, &parser, err)
			 : cursor_read_object(&cursor, members, count, &parser, err);

	record->dimension = parser.vectors.dimension;
	record->vector_count = parser.vectors.count;
	record->vectors = vectors_release(&parser.vectors);
	record->passages = (void *)parser.ranges.data;
	return rc < 0 ? rc : check_parts(&parser, err);
}

int record_parse(struct span json, struct record *record, struct error *err)
{
	return parse(json, false, record, err);
}

int record_parse_hit(struct span json, struct record *record, struct error *err)
{
	return parse(json, true, record, err);
}

static bool is_boundary(const struct buffer *document, size_t offset)
{
	return offset == document->size ||
	       (offset < document->size && !utf8_is_continuation(document->data[offset]));
}

int record_check_passages(const struct record *record, struct error *err)
{
	for (size_t i = 0; record->has_passages && i < record->vector_count; i++) {
		struct range range = record->passages[i];
		if (range.start > range.end || !is_boundary(&record->document, range.start) ||
		    !is_boundary(&record->document, range.end))
			return error_set(
				err, EINVAL,
				"passage %zu, from byte %u to %u, is not whole characters of the document's %zu bytes; "
				"mend it, or leave out passages to embed the document again",
				i + 1, range.start, range.end, record->document.size);
	}
	return 0;
}

/* Appends to `out`, or only counts if that is NULL, so that the text and its size cannot differ. */
struct printer {
	struct buffer *out;
	size_t size;
	bool has_member;
};

static void print_raw(struct printer *printer, struct span text)
{
	if (printer->out)
		buffer_add_span(printer->out, text);
	printer->size += text.size;
}

static void print_key(struct printer *printer, const char *name)
{
	print_raw(printer, span_of(printer->has_member ? ",\"" : "\""));
	print_raw(printer, span_of(name));
	print_raw(printer, span_of("\":"));
	printer->has_member = true;
}

static void print_string(struct printer *printer, const char *name, const struct buffer *text)
{
	if (!text->data)
		return;
	print_key(printer, name);
	if (printer->out)
		json_add_string(printer->out, buffer_span(text));
	else
		printer->size += json_string_size(buffer_span(text));
}

static void print_embedding(struct printer *printer, const struct record *record, size_t index)
{
	const float *vector = record->vectors + index * record->dimension;

	print_key(printer, "embedding");
	if (printer->out)
		json_add_vector(printer->out, vector, record->dimension);
	else
		printer->size += json_vector_size(vector, record->dimension);
}

static void print_passages(struct printer *printer, const struct record *record)
{
	print_key(printer, "passages");
	print_raw(printer, span_of("["));
	for (size_t i = 0; i < record->vector_count; i++) {
		char range[48];
		snprintf(range, sizeof(range), "%s{\"start\":%u,\"end\":%u", i ? "," : "",
			 record->passages[i].start, record->passages[i].end);
		print_raw(printer, span_of(range));
		print_embedding(printer, record, i);
		print_raw(printer, span_of("}"));
	}
	print_raw(printer, span_of("]"));
}

static void print_record(struct printer *printer, const struct record *record)
{
	print_raw(printer, span_of("{"));
	print_string(printer, "id", &record->id);
	print_string(printer, "document", &record->document);
	if (record->metadata.size) {
		print_key(printer, "metadata");
		print_raw(printer, buffer_span(&record->metadata));
	}
	print_string(printer, "uri", &record->uri);
	if (record->has_passages)
		print_passages(printer, record);
	else if (record->vector_count)
		print_embedding(printer, record, 0);
	print_raw(printer, span_of("}"));
}

void record_render(const struct record *record, struct buffer *out)
{
	print_record(&(struct printer){.out = out}, record);
}

size_t record_rendered_size(const struct record *record)
{
	struct printer printer = {0};

	print_record(&printer, record);
	return printer.size;
}
