#include "tools/serve/arguments.h"

#include "store/format/json/grammar.h"
#include "store/format/json/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

/* The most that Jansson takes for a byte of JSON, and about where json_tree_load gives up. */
#define TREE_BYTES_PER_BYTE 40
#define TREE_BYTES_MAX(text_size) (((size_t)64 << 20) + 3 * (text_size))

int argument_refuse_shape(struct api_call *call, const char *name, const char *format, ...)
{
	char cause[sizeof(call->err->message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	return error_set(call->err, WRONG_SHAPE, "%s: %s", name, cause);
}

int arguments_find(struct api_call *call, const struct argument *arguments, size_t count)
{
	CLEANUP(buffer_finish) struct buffer key = {0};
	struct span body = buffer_span(&call->exchange->body);
	struct cursor cursor = cursor_of(body);

	if (body.size == 0)
		return error_set(call->err, EINVAL, "the request has no body; send a JSON object");
	if (grammar_check(body, call->err) < 0) {
		call->err->code = EINVAL;
		return error_prefix(call->err, "the body is not JSON: ");
	}
	if (!cursor_accept(&cursor, '{'))
		return argument_refuse_shape(call, "the body", "expected an object");
	while (cursor_next(&cursor)) {
		if (cursor_read_string(&cursor, &key, call->err) < 0)
			return error_result(call->err);
		cursor_accept(&cursor, ':');

		struct span value =
			cursor_accept_null(&cursor) ? (struct span){0} : cursor_take(&cursor);
		for (const struct argument *each = arguments; each < arguments + count; each++) {
			if (!span_equal(buffer_span(&key), span_of(each->name)))
				continue;
			if (each->value->data)
				return argument_refuse_shape(call, each->name, "it is given twice");
			*each->value = value;
		}
	}
	for (const struct argument *each = arguments; each < arguments + count; each++)
		if (each->is_required && !each->value->data)
			return argument_refuse_shape(call, each->name, "it is missing");
	return 0;
}

int argument_read_string(struct api_call *call, const char *name, struct span json,
			 struct buffer *out)
{
	struct cursor cursor = cursor_of(json);

	if (!json.data)
		return 0;
	if (json.data[0] != '"')
		return argument_refuse_shape(call, name, "expected a string");
	return cursor_read_string(&cursor, out, call->err);
}

int argument_read_count(struct api_call *call, const char *name, struct span json, size_t *out)
{
	struct cursor cursor = cursor_of(json);

	if (json.data && cursor_read_count(&cursor, UINT32_MAX, out, call->err) < 0)
		return argument_refuse_shape(
			call, name, "invalid value; expected a whole number that is not negative");
	return 0;
}

int argument_read_object(struct api_call *call, const char *name, struct span json,
			 struct json_tree *out)
{
	size_t bytes = MIN(json.size * TREE_BYTES_PER_BYTE, TREE_BYTES_MAX(json.size));

	if (!json.data)
		return 0;
	if (json.data[0] != '{')
		return argument_refuse_shape(call, name, "expected an object");
	/* The trees of a batch come one after another, so only the largest counts. */
	if (bytes > call->tree_bytes && api_charge(call, bytes - call->tree_bytes) < 0)
		return error_result(call->err);
	call->tree_bytes = MAX(call->tree_bytes, bytes);
	return json_tree_load(json, out, call->err) < 0 ? error_prefix(call->err, "%s: ", name) : 0;
}

static bool is_scalar(const json_t *value)
{
	return json_is_string(value) || json_is_number(value) || json_is_boolean(value);
}

static bool is_metadata_value(const json_t *value)
{
	const json_t *first = json_array_get(value, 0);

	for (size_t i = 0; i < json_array_size(value); i++) {
		const json_t *item = json_array_get(value, i);

		if (!is_scalar(item) || json_is_string(item) != json_is_string(first) ||
		    json_is_number(item) != json_is_number(first))
			return false;
	}
	return json_is_array(value) || is_scalar(value);
}

int argument_read_metadata(struct api_call *call, const char *name, struct span json,
			   bool may_remove, struct json_tree *out)
{
	const char *key;
	json_t *value;

	if (argument_read_object(call, name, json, out) < 0)
		return error_result(call->err);
	json_object_foreach(out->root, key, value) {
		if (json_object_get(value, "indices") && json_object_get(value, "values"))
			return error_set(
				call->err, ENOTSUP,
				"%s: \"%s\" is a sparse vector, and those are not supported", name,
				label_of(span_of(key)).text);
		if (!is_metadata_value(value) && !(may_remove && json_is_null(value)))
			return argument_refuse_shape(
				call, name,
				"the value of \"%s\" must be a string, a number, a boolean, or an array of one of those",
				label_of(span_of(key)).text);
		if (!key[0] || key[0] == '#' || key[0] == '$')
			return error_set(call->err, EINVAL,
					 "%s: the key \"%s\" is empty, or starts with # or $", name,
					 label_of(span_of(key)).text);
	}
	return 0;
}

void item_list_finish(struct item_list *list)
{
	buffer_finish(&list->spans);
	arena_finish(&list->texts);
}

int argument_read_items(struct api_call *call, const char *name, struct span json,
			struct item_list *out)
{
	struct cursor cursor = cursor_of(json);

	if (!json.data)
		return 0;
	if (!cursor_accept(&cursor, '['))
		return argument_refuse_shape(call, name, "expected an array");
	while (cursor_next(&cursor)) {
		struct span item =
			cursor_accept_null(&cursor) ? (struct span){0} : cursor_take(&cursor);

		if (api_charge(call, 2 * sizeof(item)) < 0)
			return error_result(call->err);
		buffer_add(&out->spans, &item, sizeof(item));
	}
	out->is_given = true;
	out->items = (struct span *)out->spans.data;
	out->count = out->spans.size / sizeof(struct span);
	return buffer_check(&out->spans, call->err);
}

int argument_read_ids(struct api_call *call, struct span json, struct item_list *out)
{
	CLEANUP(buffer_finish) struct buffer id = {0};

	if (api_charge(call, json.size) < 0 || argument_read_items(call, "ids", json, out) < 0)
		return error_result(call->err);
	for (size_t i = 0; i < out->count; i++) {
		if (!out->items[i].data)
			return argument_refuse_shape(call, "ids", "expected a string, not null");
		if (argument_read_string(call, "ids", out->items[i], &id) < 0)
			return error_result(call->err);
		out->items[i] = arena_copy(&out->texts, buffer_span(&id));
	}
	return out->texts.failed ? error_nomem(call->err) : 0;
}

int argument_read_vectors(struct api_call *call, const char *name, const struct item_list *list,
			  struct vectors *out)
{
	struct collection_info info;

	for (size_t i = 0; i < list->count; i++) {
		struct span item = list->items[i];
		struct cursor cursor = cursor_of(item);

		if (!item.data)
			continue;
		if (item.data[0] != '"' &&
		    (item.data[0] != '[' || memchr(item.data + 1, '[', item.size - 1) ||
		     memchr(item.data, '"', item.size) || memchr(item.data, 'n', item.size)))
			return argument_refuse_shape(call, name,
						     "item %zu is not an array of numbers", i + 1);
		if (vectors_read(out, &cursor, call->err) < 0)
			return error_prefix(call->err, "%s: item %zu: ", name, i + 1);
		if (api_charge(call, out->dimension * sizeof(float)) < 0)
			return error_result(call->err);
	}
	if (collection_describe(call->collection, &info, call->err) < 0)
		return error_result(call->err);
	if (out->count && info.dimension && out->dimension != info.dimension)
		return error_set(call->err, EINVAL,
				 "Collection expecting embedding with dimension of %zu, got %zu",
				 info.dimension, out->dimension);
	return 0;
}
