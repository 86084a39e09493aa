#include "store/format/metadata.h"

#include "store/format/json/grammar.h"
#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "store/format/json/tree.h"

#include <stdlib.h>

/*
 * Escapes and indentation can make the text of metadata this much larger than its canonical form.
 */
#define LAYOUT_ALLOWANCE 16

struct entry {
	const char *key;
	const json_t *value;
};

static int refuse_size(struct error *err)
{
	return error_set(err, EFBIG,
			 "more than %zu MiB of metadata; keep long text in the document",
			 LIMIT_METADATA >> 20);
}

/* False if the value is not a scalar. */
static bool add_scalar(struct buffer *out, const json_t *value)
{
	if (json_is_string(value))
		json_add_string(out, json_tree_string(value));
	else if (json_is_integer(value))
		buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		json_add_double(out, json_real_value(value));
	else if (json_is_boolean(value))
		buffer_add_text(out, json_is_true(value) ? "true" : "false");
	else
		return false;
	return true;
}

static bool same_kind(const json_t *a, const json_t *b)
{
	return json_typeof(a) == json_typeof(b) || (json_is_boolean(a) && json_is_boolean(b)) ||
	       (json_is_number(a) && json_is_number(b));
}

static bool has_double(const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (json_is_real(json_array_get(array, i)))
			return true;
	return false;
}

static bool fits_double(json_int_t integer)
{
	double rounded = (double)integer;

	return rounded < 0x1p63 && (json_int_t)rounded == integer;
}

/*
 * Gives NULL, or what is wrong with the value. Integers beside a double become doubles, because
 * JavaScript writes 4.0 as 4.
 */
static const char *add_value(struct buffer *out, const json_t *value)
{
	if (!json_is_array(value))
		return add_scalar(out, value) ? NULL
					      : "is an object; flatten it, or store it as a string";

	const json_t *first = json_array_get(value, 0);
	bool doubles = has_double(value);

	buffer_add_text(out, "[");
	for (size_t i = 0; i < json_array_size(value) && out->size <= LIMIT_METADATA; i++) {
		const json_t *element = json_array_get(value, i);
		buffer_add_text(out, i ? "," : "");
		if (doubles && json_is_integer(element)) {
			if (!fits_double(json_integer_value(element)))
				return "mixes doubles with an integer that no double holds exactly; use strings";
			json_add_double(out, json_number_value(element));
		} else if (!add_scalar(out, element)) {
			return "is not a flat array; use only strings, integers, doubles or booleans";
		}
		if (!same_kind(first, element))
			return "mixes kinds of values; use one kind in an array";
	}
	buffer_add_text(out, "]");
	return NULL;
}

static int compare_entries(const void *a, const void *b)
{
	return strcmp(((const struct entry *)a)->key, ((const struct entry *)b)->key);
}

static int render(struct entry *entries, size_t count, struct buffer *out, struct error *err)
{
	qsort(entries, count, sizeof(*entries), compare_entries);
	for (size_t i = 0; i < count; i++) {
		struct span key = span_of(entries[i].key);
		if (!entries[i].value || json_is_null(entries[i].value))
			continue;
		buffer_add_text(out, out->size ? "," : "{");
		json_add_string(out, key);
		buffer_add_text(out, ":");

		const char *fault = add_value(out, entries[i].value);
		if (fault)
			return error_set(err, EINVAL, "the value of \"%s\" %s", label_of(key).text,
					 fault);
		if (out->size >= LIMIT_METADATA)
			return refuse_size(err);
	}
	if (out->size)
		buffer_add_text(out, "}");
	return buffer_check(out, err);
}

/* Sets `out` from `object` with `patch` over it, and one change if that has a key. Either may be
 * NULL. */
static int rebuild(json_t *object, json_t *patch, struct entry change, struct buffer *out,
		   struct error *err)
{
	CLEANUP(free_pointer)
	struct entry *entries =
		calloc(json_object_size(object) + json_object_size(patch) + 1, sizeof(*entries));
	CLEANUP(buffer_finish) struct buffer text = {0};
	size_t count = 0;

	if (!entries)
		return error_nomem(err);
	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
		if ((!change.key || strcmp(change.key, json_object_iter_key(at)) != 0) &&
		    !json_object_get(patch, json_object_iter_key(at)))
			entries[count++] = (struct entry){json_object_iter_key(at),
							  json_object_iter_value(at)};
	for (void *at = json_object_iter(patch); at; at = json_object_iter_next(patch, at))
		entries[count++] =
			(struct entry){json_object_iter_key(at), json_object_iter_value(at)};
	if (change.key)
		entries[count++] = change;

	int rc = render(entries, count, &text, err);
	if (rc < 0)
		return rc;
	buffer_finish(out);
	*out = text;
	text = (struct buffer){0};
	return 0;
}

static int load_object(struct span json, struct json_tree *tree, struct error *err)
{
	if (json.size > LAYOUT_ALLOWANCE * LIMIT_METADATA)
		return refuse_size(err);

	int rc = json_tree_load(json, tree, err);
	if (rc == 0 && !json_is_object(tree->root))
		return error_set(err, EINVAL, "expected an object, such as {\"year\":2024}");
	return rc;
}

int metadata_from_tree(json_t *object, struct buffer *out, struct error *err)
{
	return rebuild(object, NULL, (struct entry){0}, out, err);
}

int metadata_parse(struct span json, struct buffer *out, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	int rc = load_object(json, &tree, err);

	return rc < 0 ? rc : metadata_from_tree(tree.root, out, err);
}

/* Leaves the root NULL for absent metadata. */
static int load(struct span metadata, struct json_tree *tree, struct error *err)
{
	return metadata.size ? json_tree_load(metadata, tree, err) : 0;
}

int metadata_merge(struct buffer *metadata, struct span patch, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree object = {0};
	CLEANUP(json_tree_finish) struct json_tree changes = {0};
	int rc = load_object(patch, &changes, err);

	if (rc == 0)
		rc = load(buffer_span(metadata), &object, err);
	return rc < 0 ? rc : rebuild(object.root, changes.root, (struct entry){0}, metadata, err);
}

int metadata_keys(struct span metadata, struct buffer *out, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	int rc = load(metadata, &tree, err);

	if (rc < 0)
		return rc;
	for (void *at = json_object_iter(tree.root); at; at = json_object_iter_next(tree.root, at))
		buffer_add(out, json_object_iter_key(at), strlen(json_object_iter_key(at)) + 1);
	return buffer_check(out, err);
}

int metadata_get(struct span metadata, const char *key, struct buffer *out, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	int rc = load(metadata, &tree, err);

	if (rc < 0)
		return rc;

	const json_t *value = json_object_get(tree.root, key);
	if (!value)
		return error_set(err, ENODATA, "the metadata has no key \"%s\"",
				 label_of(span_of(key)).text);
	if (json_is_string(value) && !parses_as_json(json_tree_string(value)))
		buffer_add_span(out, json_tree_string(value));
	else
		add_value(out, value);
	return buffer_check(out, err);
}

static int load_attribute(struct span value, struct json_tree *tree, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer quoted = {0};

	if (utf8_valid_prefix(value) < value.size)
		return error_set(err, EILSEQ, "the value is not valid UTF-8; convert it");
	if (parses_as_json(value))
		return json_tree_load(value, tree, err);
	json_add_string(&quoted, value);
	return quoted.failed ? error_nomem(err) : json_tree_load(buffer_span(&quoted), tree, err);
}

int metadata_set(struct buffer *metadata, const char *key, struct span value, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree object = {0};
	CLEANUP(json_tree_finish) struct json_tree attribute = {0};

	if (utf8_valid_prefix(span_of(key)) < strlen(key))
		return error_set(err, EILSEQ, "the key is not valid UTF-8; convert it");
	if (value.data && load_attribute(value, &attribute, err) < 0)
		return error_prefix(err, "\"%s\": ", label_of(span_of(key)).text);

	int rc = load(buffer_span(metadata), &object, err);
	return rc < 0 ? rc
		      : rebuild(object.root, NULL, (struct entry){key, attribute.root}, metadata,
				err);
}
