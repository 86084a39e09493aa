#include "tools/sync/front_matter.h"

#include "index/base/json_tree.h"
#include "tools/common/decode.h"

#include <strings.h>
#include <yaml.h>

#define YAML_LIMIT ((size_t)32 << 10)
/* Of the values together, which aliases can make far larger than their YAML. */
#define VALUES_LIMIT ((size_t)128 << 10)

static bool is_fence(struct span line, const char *fence)
{
	while (line.size > 0 &&
	       (line.data[line.size - 1] == ' ' || line.data[line.size - 1] == '\t'))
		line.size--;
	return span_equal(line, span_of(fence));
}

/* Absent if the text has none. */
static struct span find_yaml(struct span text)
{
	if (!is_fence(take_line(&text), "---"))
		return (struct span){0};
	const char *start = text.data;

	while (text.size > 0) {
		struct span line = take_line(&text);

		if (is_fence(line, "---") || is_fence(line, "..."))
			return (struct span){start, (size_t)(line.data - start)};
	}
	return (struct span){0};
}

static json_t *scalar_as_string(const yaml_node_t *node)
{
	return json_stringn((const char *)node->data.scalar.value, node->data.scalar.length);
}

/* Only what JSON would take for a number is one, so that 007 and 2024-01-31 stay as written. */
static json_t *scalar_value(const yaml_node_t *node)
{
	const char *text = (const char *)node->data.scalar.value;
	json_t *number = NULL;

	if (node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return scalar_as_string(node);
	if (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0)
		return json_null();
	if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
		return json_boolean(strcasecmp(text, "true") == 0);
	if (strchr("-0123456789", *text))
		json_tree_parse(span_of(text), JSON_DECODE_ANY, JSON_TREE_UNLIMITED, &number, NULL);
	return number ? number : scalar_as_string(node);
}

static int kind_of(const json_t *value)
{
	return json_is_boolean(value) ? JSON_TRUE : (int)json_typeof(value);
}

/*
 * Metadata takes an array of one kind, so a list of several kinds becomes strings. Gives null for
 * a list that is empty or not flat, and NULL without memory.
 */
static json_t *list_value(yaml_document_t *document, const yaml_node_t *list, size_t *size)
{
	json_auto_t *typed = json_array();
	json_auto_t *strings = json_array();
	bool is_mixed = false;

	for (const yaml_node_item_t *item = list->data.sequence.items.start;
	     item < list->data.sequence.items.top && *size <= VALUES_LIMIT; item++) {
		const yaml_node_t *node = yaml_document_get_node(document, *item);

		if (node->type != YAML_SCALAR_NODE)
			return json_null();
		json_auto_t *value = scalar_value(node);

		*size += node->data.scalar.length + 1;
		if (json_is_null(value))
			continue;
		if (json_array_append(typed, value) < 0 ||
		    json_array_append_new(strings, scalar_as_string(node)) < 0)
			return NULL;
		is_mixed |= kind_of(value) != kind_of(json_array_get(typed, 0));
	}
	return json_array_size(typed) == 0 ? json_null() : json_incref(is_mixed ? strings : typed);
}

static int add_keys(yaml_document_t *document, json_t *metadata, struct error *err)
{
	const yaml_node_t *root = yaml_document_get_root_node(document);
	json_auto_t *keys = json_object();
	size_t size = 0;

	/* Anything but a mapping is text between two horizontal rules. */
	if (!root || root->type != YAML_MAPPING_NODE)
		return 0;
	for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
	     pair < root->data.mapping.pairs.top; pair++) {
		const yaml_node_t *key = yaml_document_get_node(document, pair->key);
		const yaml_node_t *node = yaml_document_get_node(document, pair->value);

		if (key->type != YAML_SCALAR_NODE || node->type == YAML_MAPPING_NODE)
			continue;
		const char *name = (const char *)key->data.scalar.value;
		bool is_scalar = node->type == YAML_SCALAR_NODE;
		json_auto_t *value =
			is_scalar ? scalar_value(node) : list_value(document, node, &size);

		size += key->data.scalar.length + (is_scalar ? node->data.scalar.length : 0);
		if (size > VALUES_LIMIT)
			return error_set(err, EINVAL, "its values come to over %zu KiB",
					 VALUES_LIMIT >> 10);
		/* Filters give a meaning of their own to keys that start with # or $. */
		if (json_is_null(value) || strchr("#$", *name) ||
		    strlen(name) < key->data.scalar.length)
			continue;
		if (json_object_set(keys, name, value) < 0)
			return error_nomem(err);
	}
	return json_object_update(metadata, keys) < 0 ? error_nomem(err) : 0;
}

int front_matter_read(struct span text, json_t *metadata, struct error *err)
{
	struct span yaml = find_yaml(text);
	yaml_document_t document;
	yaml_parser_t parser;
	int rc;

	if (!yaml.data)
		return 0;
	if (yaml.size > YAML_LIMIT)
		return error_set(err, EINVAL, "it is over %zu KiB", YAML_LIMIT >> 10);
	if (!yaml_parser_initialize(&parser))
		return error_nomem(err);
	yaml_parser_set_input_string(&parser, (const unsigned char *)yaml.data, yaml.size);
	if (yaml_parser_load(&parser, &document)) {
		rc = add_keys(&document, metadata, err);
		yaml_document_delete(&document);
	} else if (parser.error == YAML_MEMORY_ERROR) {
		rc = error_nomem(err);
	} else {
		rc = error_set(err, EINVAL, "line %zu: %s", parser.problem_mark.line + 2,
			       parser.problem);
	}
	yaml_parser_delete(&parser);
	return rc;
}
