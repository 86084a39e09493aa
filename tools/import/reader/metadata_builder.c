#include "tools/import/reader/metadata_builder.h"

#include "store/format/json/cursor.h"
#include "store/format/json/grammar.h"
#include "store/format/json/json.h"
#include "store/format/json/tree.h"
#include "store/format/metadata.h"
#include "tools/import/reader/column_names.h"
#include "tools/import/reader/nonfinite.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/reader/vector_cell.h"

#include <inttypes.h>

/* Past this much text, the metadata is too large however it is laid out. */
#define TEXT_LIMIT (16 * LIMIT_METADATA)

/* Where a value lies. */
struct nesting {
	size_t key_start; /* in the path; past 0 inside a metadata object */
	size_t depth;	  /* of the objects and arrays round it that are part of its key */
	bool in_string;	  /* it is part of JSON that a string held */
};

enum array_kind {
	ARRAY_FLAT,
	ARRAY_NONFINITE,
	ARRAY_NESTED, /* or of mixed kinds, which metadata cannot hold either */
};

static int add_value(struct metadata_builder *builder, struct span value, struct nesting nesting,
		     struct error *err);

void metadata_builder_finish(struct metadata_builder *builder)
{
	json_decref(builder->values);
	json_decref(builder->noted);
	buffer_finish(&builder->path);
}

void metadata_builder_begin(struct metadata_builder *builder)
{
	json_object_clear(builder->values);
	builder->size = 0;
}

bool is_metadata_path(const struct read_options *options, struct span path)
{
	const char *flag = options->metadata_column;

	if (flag && (!*flag || column_name_compare(path, span_of(flag)) == 0))
		return *flag;
	return column_name_compare(path, span_of("metadata")) == 0 ||
	       column_name_compare(path, span_of("metadatas")) == 0;
}

bool json_looks_like_vector(struct span value)
{
	struct cursor cursor = cursor_of(value);

	if (cursor_accept(&cursor, '['))
		return cursor_at_number(&cursor);
	return value.data[0] == '"' &&
	       vector_cell_suspected(span_trim((struct span){value.data + 1, value.size - 2}));
}

static int set_member(json_t **object, struct span key, json_t *value, struct error *err)
{
	if (!*object)
		*object = json_object();
	return json_object_setn_new_nocheck(*object, key.data, key.size, value) < 0
		       ? error_nomem(err)
		       : 0;
}

/* 1 the first time that it is asked about a path. */
static int is_news(struct metadata_builder *builder, struct span path, struct error *err)
{
	if (json_object_getn(builder->noted, path.data, path.size))
		return 0;
	return set_member(&builder->noted, path, json_true(), err) < 0 ? error_result(err) : 1;
}

int metadata_builder_note_nonfinite(struct metadata_builder *builder, struct span name,
				    struct error *err)
{
	int rc = is_news(builder, name, err);

	if (rc > 0)
		row_handler_note(
			builder->handler,
			"\"%s\" is left out of a record where it has NaN or Infinity, first on line %" PRIu64,
			label_of(name).text, builder->handler->location.line);
	return rc < 0 ? rc : 0;
}

static enum array_kind classify_array(struct span array)
{
	struct cursor cursor = cursor_of(array);
	enum array_kind result = ARRAY_FLAT;
	int first = 0;

	cursor_accept(&cursor, '[');
	while (cursor_next(&cursor)) {
		int kind = cursor_at_number(&cursor) ? '0' : cursor_peek(&cursor);

		if (is_nonfinite(cursor_take(&cursor))) {
			result = ARRAY_NONFINITE;
			continue;
		}
		kind = kind == 'f' ? 't' : kind;
		if (!strchr("\"0t", kind) || (first && kind != first))
			return ARRAY_NESTED;
		first = kind;
	}
	return result;
}

static int add_leaf(struct metadata_builder *builder, struct span value, struct nesting nesting,
		    struct error *err)
{
	struct span path = buffer_span(&builder->path);
	struct span key = {path.data + nesting.key_start, path.size - nesting.key_start};
	const json_t *known = json_object_getn(builder->values, key.data, key.size);

	if (nesting.depth && !builder->options->flatten)
		return error_set(
			err, EINVAL,
			"\"%s\" is nested, and metadata is flat; give --flatten for dotted keys, or leave it out with --ignore",
			label_of(path).text);
	if (builder->refuses_vectors && !nesting.key_start && json_looks_like_vector(value))
		return error_set(
			err, ENOTUNIQ,
			"the member \"%s\" looks like a vector; name it with --vector-column, or give --vector-column '' to keep it as metadata",
			label_of(path).text);
	if (known && !span_equal(json_tree_string(known), value))
		return error_set(
			err, EINVAL,
			"the metadata's key \"%s\" is given twice, with two values; leave one out with --ignore",
			label_of(key).text);
	builder->size += key.size + value.size;
	if (builder->size > TEXT_LIMIT)
		return error_set(err, EFBIG, "more than %zu MiB of metadata", LIMIT_METADATA >> 20);
	return set_member(&builder->values, key, json_stringn_nocheck(value.data, value.size), err);
}

/* Adds each member of an object under its name, or each element of an array under its index. */
static int add_children(struct metadata_builder *builder, struct span parent,
			struct nesting nesting, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct cursor cursor = cursor_of(parent);
	size_t parent_size = builder->path.size;
	bool is_object = *cursor.at++ == '{';

	for (size_t index = 0; cursor_next(&cursor); index++) {
		buffer_truncate(&builder->path, parent_size);
		buffer_add_text(&builder->path, ".");
		if (is_object) {
			if (cursor_read_string(&cursor, &name, err) < 0)
				return error_result(err);
			cursor_accept(&cursor, ':');
			buffer_add_span(&builder->path, buffer_span(&name));
		} else {
			buffer_printf(&builder->path, "%zu", index);
		}
		if (add_value(builder, cursor_take(&cursor), nesting, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int add_object(struct metadata_builder *builder, struct span object, struct nesting nesting,
		      struct error *err)
{
	if (is_metadata_path(builder->options, buffer_span(&builder->path))) {
		nesting.key_start = builder->path.size + 1;
		nesting.depth = 0;
	} else {
		nesting.depth++;
	}
	return add_children(builder, object, nesting, err);
}

/* Opens text that holds a JSON object and returns 1, or says why it stays text and returns 0. */
static int add_object_text(struct metadata_builder *builder, struct span text,
			   struct nesting nesting, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer masked = {0};
	struct span path = buffer_span(&builder->path);
	bool is_metadata = is_metadata_path(builder->options, path);
	struct error cause;

	text = span_trim(text);
	if (text.size == 0 || text.data[0] != '{')
		return 0;
	if (nonfinite_mask(text, &masked, err) < 0)
		return error_result(err);

	bool is_json = grammar_check(buffer_span(&masked), &cause) == 0;
	nesting.in_string = true;
	if (is_json && (is_metadata || builder->options->flatten))
		return add_object(builder, text, nesting, err) < 0 ? error_result(err) : 1;

	int rc = is_json || is_metadata ? is_news(builder, path, err) : 0;
	if (rc > 0 && is_json)
		row_handler_note(
			builder->handler,
			"\"%s\" holds JSON objects, and stays text; --metadata-column or --flatten reads their keys",
			label_of(path).text);
	else if (rc > 0)
		row_handler_note(
			builder->handler,
			"\"%s\" stays text where it only looks like a JSON object, first on line %" PRIu64
			"; in Python, write it with json.dumps",
			label_of(path).text, builder->handler->location.line);
	return rc < 0 ? rc : 0;
}

static bool is_left_out(const struct metadata_builder *builder, struct span value)
{
	for (size_t role = 0; role < COUNT_OF(builder->taken); role++)
		if (value.data == builder->taken[role])
			return true;
	return span_equal(value, span_of("null")) ||
	       read_options_ignore(builder->options, buffer_span(&builder->path));
}

static int add_value(struct metadata_builder *builder, struct span value, struct nesting nesting,
		     struct error *err)
{
	if (buffer_check(&builder->path, err) < 0)
		return error_result(err);
	if (is_left_out(builder, value))
		return 0;
	if (value.data[0] == '{')
		return add_object(builder, value, nesting, err);

	struct span path = buffer_span(&builder->path);
	enum array_kind kind = value.data[0] == '[' ? classify_array(value) : ARRAY_FLAT;
	if (kind == ARRAY_NONFINITE || is_nonfinite(value))
		return metadata_builder_note_nonfinite(builder, path, err);
	if (kind == ARRAY_NESTED && !builder->options->flatten)
		return error_set(
			err, EINVAL,
			"\"%s\" is not a flat array of one kind; give --flatten for dotted keys, or leave it out with --ignore",
			label_of(path).text);
	if (kind == ARRAY_NESTED) {
		nesting.depth++;
		return add_children(builder, value, nesting, err);
	}
	if (value.data[0] == '"' && !nesting.in_string &&
	    is_metadata_path(builder->options, path)) {
		CLEANUP(buffer_finish) struct buffer text = {0};
		struct cursor cursor = cursor_of(value);
		int rc = cursor_read_string(&cursor, &text, err);

		if (rc == 0)
			rc = add_object_text(builder, buffer_span(&text), nesting, err);
		if (rc != 0)
			return rc < 0 ? rc : 0;
	}
	return add_leaf(builder, value, nesting, err);
}

int metadata_builder_add(struct metadata_builder *builder, struct span name, struct span value,
			 struct error *err)
{
	buffer_set(&builder->path, name);
	return add_value(builder, value, (struct nesting){0}, err);
}

int metadata_builder_add_plain(struct metadata_builder *builder, struct span name,
			       struct span value, struct error *err)
{
	buffer_set(&builder->path, name);
	if (buffer_check(&builder->path, err) < 0)
		return error_result(err);
	return add_leaf(builder, value, (struct nesting){0}, err);
}

int metadata_builder_add_cell(struct metadata_builder *builder, struct span name, struct span cell,
			      struct error *err)
{
	buffer_set(&builder->path, name);
	if (buffer_check(&builder->path, err) < 0)
		return error_result(err);
	return add_object_text(builder, cell, (struct nesting){0}, err);
}

int metadata_builder_end(struct metadata_builder *builder, struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_t *values = builder->values;

	if (json_object_size(values) == 0)
		return 0;
	for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at)) {
		buffer_add_text(&text, text.size ? "," : "{");
		json_add_string(&text, (struct span){json_object_iter_key(at),
						     json_object_iter_key_len(at)});
		buffer_add_text(&text, ":");
		buffer_add_span(&text, json_tree_string(json_object_iter_value(at)));
	}
	buffer_add_text(&text, "}");
	if (buffer_check(&text, err) < 0 || metadata_parse(buffer_span(&text), out, err) < 0)
		return error_prefix(err, "metadata: ");
	return 0;
}
