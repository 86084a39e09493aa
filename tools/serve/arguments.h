/*
 * Reading the members of a request's body. Long arrays are walked in place, and only small values
 * become trees. `name` is the member's, for messages.
 */
#pragma once

#include "store/format/vector.h"
#include "tools/serve/routes.h"

struct argument {
	const char *name;
	struct span *value; /* as it is written; left absent if it is missing or null */
	bool is_required;
};

/* Checks that the body is a JSON object, and finds these members. Others are ignored. */
int arguments_find(struct api_call *call, const struct argument *arguments, size_t count);

PRINTF(3, 4)
int argument_refuse_shape(struct api_call *call, const char *name, const char *format, ...);

/* Those below leave `out` as it is for an absent value. */

int argument_read_string(struct api_call *call, const char *name, struct span json,
			 struct buffer *out);
int argument_read_count(struct api_call *call, const char *name, struct span json, size_t *out);
/* The value must be an object. The caller finishes the tree, after a failure too. */
int argument_read_object(struct api_call *call, const char *name, struct span json,
			 struct json_tree *out);
/* The same for metadata, whose keys and values it checks. With `may_remove`, a value may be null.
 */
int argument_read_metadata(struct api_call *call, const char *name, struct span json,
			   bool may_remove, struct json_tree *out);

/* The items of an array. Starts as {0}. */
struct item_list {
	struct span *items;
	size_t count;
	bool is_given;
	struct buffer spans; /* holds the items */
	struct arena texts;
};

void item_list_finish(struct item_list *list);
/* Each item is as it is written, or absent for null. */
int argument_read_items(struct api_call *call, const char *name, struct span json,
			struct item_list *out);
/* Each item is the text of a string. */
int argument_read_ids(struct api_call *call, struct span json, struct item_list *out);

/* Reads the items that are not absent, which must have the collection's dimension if it has one. */
int argument_read_vectors(struct api_call *call, const char *name, const struct item_list *list,
			  struct vectors *out);
