/* The reply is untrusted: its count, indexes, dimensions and values are all checked. */
#include "index/embed/reply.h"

#include "index/base/json_tree.h"

#include <stdlib.h>

/*
 * Which text of the request an item answers. Some servers leave out an "index" of 0, or all of
 * them; the item's position then counts.
 */
static int index_of_item(json_t *item, size_t position, size_t count, size_t *place,
			 struct error *err)
{
	json_t *index = json_object_get(item, "index");
	double value = index ? json_number_value(index) : (double)position;

	if ((index && !json_is_number(index)) || value < 0 || value >= (double)count ||
	    value != (double)(size_t)value)
		return error_set(err, EIO, "the reply has an \"index\" that was not asked for");
	*place = (size_t)value;
	return 0;
}

static int take_vector(json_t *item, size_t row, struct embeddings *vectors, struct error *err)
{
	json_t *embedding = json_object_get(item, "embedding");
	size_t dimension = json_array_size(embedding);

	if (!dimension)
		return error_set(err, EIO, "the reply has an item with no \"embedding\" array");
	int rc = embeddings_prepare(vectors, dimension, err);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < dimension; i++) {
		json_t *value = json_array_get(embedding, i);

		if (!json_is_number(value))
			return error_set(err, EIO, "the reply has a value that is not a number");
		vectors->values[row * dimension + i] = (float)json_number_value(value);
	}
	return 0;
}

int embeddings_parse_reply(struct span body, size_t first, size_t count, struct embeddings *vectors,
			   struct error *err)
{
	json_auto_t *reply = NULL;
	int rc = json_tree_parse(body, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
				 JSON_TREE_UNLIMITED, &reply, NULL);
	json_t *items = json_object_get(reply, "data");
	CLEANUP(free_pointer) bool *seen = calloc(count, sizeof(*seen));

	if (!seen || rc == -ENOMEM)
		return error_nomem(err);
	if (!json_is_array(items))
		return error_set(
			err, EIO,
			"the reply is not JSON with a \"data\" array; \"url\" must be an OpenAI-compatible /v1/embeddings");
	if (json_array_size(items) != count)
		return error_set(err, EIO, "the reply has %zu vectors for %zu texts",
				 json_array_size(items), count);
	for (size_t i = 0; i < count; i++) {
		json_t *item = json_array_get(items, i);
		size_t place = 0;

		if (index_of_item(item, i, count, &place, err) < 0 ||
		    take_vector(item, first + place, vectors, err) < 0)
			return error_result(err);
		if (seen[place])
			return error_set(err, EIO, "the reply repeats an \"index\"");
		seen[place] = true;
	}
	return 0;
}
