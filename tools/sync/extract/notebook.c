/* The text of a Jupyter notebook: the source of each cell, without what it printed. */
#include "index/base/json_tree.h"
#include "tools/common/decode.h"
#include "tools/sync/extract/extract.h"

static void add_string(struct buffer *text, const json_t *string)
{
	if (json_is_string(string))
		buffer_add(text, json_string_value(string), json_string_length(string));
}

int extract_notebook(struct span file, const char *encoding, struct buffer *text, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	json_auto_t *notebook = NULL;
	json_error_t cause;

	if (decode_text(file, encoding, &json, err) < 0)
		return error_result(err);
	int rc = json_tree_parse(buffer_span(&json), JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL,
				 JSON_TREE_UNLIMITED, &notebook, &cause);

	if (rc == -EINVAL)
		return error_set(err, EINVAL, "damaged: line %d is not valid JSON", cause.line);
	if (rc < 0)
		return error_nomem(err);

	const json_t *cells = json_object_get(notebook, "cells");
	if (!json_is_array(cells))
		return error_set(err, EINVAL, "damaged, or older than version 4: it has no cells");
	for (size_t i = 0; i < json_array_size(cells); i++) {
		/* It is one string, or an array of lines. */
		const json_t *source = json_object_get(json_array_get(cells, i), "source");

		buffer_add_text(text, i ? "\n" : "");
		add_string(text, source);
		for (size_t line = 0; line < json_array_size(source); line++)
			add_string(text, json_array_get(source, line));
		if (text->size > 0 && text->data[text->size - 1] != '\n')
			buffer_add_text(text, "\n");
	}
	return 0;
}
