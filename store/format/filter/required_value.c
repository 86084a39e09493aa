/* Filters that are built from keys and values, with no JSON in which a key could be an operator. */
#include "index/base/sha256.h"
#include "store/format/filter/condition.h"
#include "store/format/json/json.h"

#include <stdlib.h>

static struct condition *add_child(struct condition *parent, enum test test)
{
	struct condition *child = calloc(1, sizeof(*child));

	if (child) {
		*child = (struct condition){.test = test, .next = parent->children};
		parent->children = child;
	}
	return child;
}

static bool add_test(struct condition *parent, enum test test, struct span key, struct span value)
{
	struct condition *condition = add_child(parent, test);

	if (!condition)
		return false;
	json_add_string(&condition->key, key);
	buffer_set(&condition->text, value);
	condition->values = calloc(1, sizeof(*condition->values));
	if (!condition->values || condition->key.failed || condition->text.failed)
		return false;
	condition->values[condition->value_count++] = scalar_of_json(buffer_span(&condition->text));
	return true;
}

int filter_require_value(struct filter **filter, struct span key, struct span value,
			 struct error *err)
{
	struct sha256_ctx hash;

	if (!*filter)
		*filter = calloc(1, sizeof(**filter));

	struct condition *either = *filter ? add_child(&(*filter)->root, TEST_ANY) : NULL;
	if (!either || !add_test(either, TEST_HAS, key, value) ||
	    !add_test(either, TEST_EQUALS, key, value))
		return error_nomem(err);
	(*filter)->condition_count += 3;

	/* The key is hashed in its quotes, so that it cannot run into the value. */
	const struct buffer *quoted_key = &either->children->key;
	sha256_init(&hash);
	sha256_update(&hash, sizeof((*filter)->digest), (*filter)->digest);
	sha256_update(&hash, quoted_key->size, (const uint8_t *)quoted_key->data);
	sha256_update(&hash, value.size, (const uint8_t *)value.data);
	sha256_finish(&hash, (*filter)->digest, sizeof((*filter)->digest));
	return 0;
}
