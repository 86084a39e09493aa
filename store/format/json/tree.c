#include "store/format/json/tree.h"

#include "store/format/json/grammar.h"
#include "store/format/json/text.h"
#include "store/format/json/words.h"

/*
 * Enough for the densest metadata within its limit, and for the lexer's copies of one long string.
 */
#define BUDGET(text_size) (((size_t)64 << 20) + 3 * (text_size))

/* The last key that starts before `position`, as it is written. */
static struct label key_before(struct span json, size_t position)
{
	const char *end = json.data + json.size;
	const char *quote = memchr(json.data, '"', json.size);
	struct span key = {0};

	while (quote && quote < json.data + position) {
		const char *after = skip_string(quote + 1, end);
		const char *next = after;

		while (next < end && is_blank(*next))
			next++;
		if (next < end && *next == ':')
			key = (struct span){quote + 1, (size_t)(after - quote) - 2};
		quote = memchr(next, '"', (size_t)(end - next));
	}
	return label_of(key);
}

/* Jansson's own messages quote the text. The grammar was checked, so few causes are left. */
static int explain(struct span json, const json_error_t *cause, struct error *err)
{
	struct label key = key_before(json, (size_t)cause->position);

	switch (json_error_code(cause)) {
	case json_error_duplicate_key:
		return error_set(err, EINVAL, "\"%s\" is given twice; keep one", key.text);
	case json_error_null_byte_in_key:
		return error_set(err, EINVAL, "the key \"%s\" has a NUL; leave it out", key.text);
	case json_error_numeric_overflow:
		return error_set(
			err, EINVAL,
			"a number%s%s%s is out of range; use a 64-bit integer, a finite double or a string",
			*key.text ? " in \"" : "", key.text, *key.text ? "\"" : "");
	default:
		return error_set(err, EINVAL, "bad JSON at byte %d", cause->position);
	}
}

int json_tree_load(struct span json, struct json_tree *tree, struct error *err)
{
	const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
	json_error_t cause;
	int rc = grammar_check(json, err);

	if (rc < 0)
		return rc;
	rc = json_tree_parse(json, flags, BUDGET(json.size), &tree->root, &cause);
	if (rc == 0)
		return 0;
	if (rc == -EFBIG)
		return error_set(err, EFBIG, "the JSON has too many values; split it");
	return rc == -EINVAL ? explain(json, &cause, err) : error_nomem(err);
}
