#include "store/format/json/cursor.h"

#include "store/format/json/decimal.h"
#include "store/format/json/grammar.h"
#include "store/format/json/text.h"
#include "store/format/json/tree.h"

#include <math.h>

bool cursor_next(struct cursor *cursor)
{
	if (cursor_accept(cursor, ']') || cursor_accept(cursor, '}'))
		return false;
	cursor_accept(cursor, ',');
	return cursor_peek(cursor) != '\0';
}

static const char *skip_value(const char *at, const char *end)
{
	char first = *at++;

	if (first == '"')
		return skip_string(at, end);
	if (first != '[' && first != '{') {
		while (at < end && *at != ',' && *at != ']' && *at != '}' && !is_blank(*at))
			at++;
		return at;
	}
	for (size_t depth = 1; depth && at < end;) {
		char c = *at++;
		if (c == '"')
			at = skip_string(at, end);
		depth += c == '[' || c == '{';
		depth -= c == ']' || c == '}';
	}
	return at;
}

struct span cursor_take(struct cursor *cursor)
{
	cursor_peek(cursor);

	const char *start = cursor->at;
	if (start < cursor->end)
		cursor->at = skip_value(start, cursor->end);
	return (struct span){start, (size_t)(cursor->at - start)};
}

struct span cursor_take_key(struct cursor *cursor)
{
	struct span key = cursor_take(cursor);

	cursor_accept(cursor, ':');
	return key;
}

bool cursor_accept_null(struct cursor *cursor)
{
	if (cursor_peek(cursor) != 'n')
		return false;
	cursor_take(cursor);
	return true;
}

/* Gives the string in place if it has no escapes, and otherwise in `tree`. */
static int take_string(struct cursor *cursor, struct json_tree *tree, struct span *text,
		       struct error *err)
{
	if (cursor_peek(cursor) != '"')
		return error_set(err, EINVAL, "expected a string");

	const char *start = cursor->at + 1;
	const char *stop = skip_plain(start, cursor->end, false);
	*text = (struct span){start, (size_t)(stop - start)};
	if (stop < cursor->end && *stop == '"' && utf8_valid_prefix(*text) == text->size) {
		cursor->at = stop + 1;
		return 0;
	}

	int rc = json_tree_load(cursor_take(cursor), tree, err);
	*text = json_tree_string(tree->root);
	return rc;
}

int cursor_read_string(struct cursor *cursor, struct buffer *out, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	struct span text = {0};
	int rc = take_string(cursor, &tree, &text, err);

	if (rc < 0)
		return rc;
	buffer_set(out, text);
	return buffer_check(out, err);
}

int cursor_read_id(struct cursor *cursor, struct buffer *out, struct error *err)
{
	if (!cursor_at_number(cursor))
		return cursor_read_string(cursor, out, err);
	buffer_set(out, cursor_take(cursor));
	return out->failed ? error_nomem(err) : grammar_check(buffer_span(out), err);
}

int cursor_read_count(struct cursor *cursor, size_t most, size_t *out, struct error *err)
{
	double number = cursor_at_number(cursor) ? decimal_parse_double(cursor_take(cursor)) : -1;

	if (number < 0 || number != floor(number))
		return error_set(err, EINVAL, "expected a whole number that is not negative");
	*out = number < (double)most ? (size_t)number : most;
	return 0;
}

/* Reads one of `names` and gives its index. `what` is what they are, for the message. */
static int read_name(struct cursor *cursor, const char *const *names, size_t count,
		     const char *what, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	struct span name = {0};
	int rc = take_string(cursor, &tree, &name, err);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < count; i++)
		if (span_equal(name, span_of(names[i])))
			return (int)i;
	error_fill(err, EINVAL, "%s", "");
	for (size_t i = count; i-- > 0;)
		error_prepend(err, "%s%s", i ? ", " : "", names[i]);
	return error_prefix(err, "unknown %s \"%s\"; use one of ", what, label_of(name).text);
}

int cursor_read_choice(struct cursor *cursor, const char *const *names, size_t count,
		       struct error *err)
{
	return read_name(cursor, names, count, "name", err);
}

int cursor_read_object(struct cursor *cursor, const struct member *members, size_t count,
		       void *target, struct error *err)
{
	const char *names[32];
	uint32_t seen = 0;

	for (size_t i = 0; i < count; i++)
		names[i] = members[i].name;
	if (!cursor_accept(cursor, '{'))
		return error_set(err, EINVAL, "expected an object");
	while (cursor_next(cursor)) {
		int index = read_name(cursor, names, count, "member", err);
		if (index < 0)
			return index;
		cursor_accept(cursor, ':');

		const struct member *member = &members[index];
		if (seen & 1U << index)
			return error_set(err, EINVAL, "\"%s\" is given twice; keep one",
					 member->name);
		seen |= 1U << index;
		if (!member->takes_null && cursor_accept_null(cursor))
			continue;
		if (member->read(cursor, target, err) < 0)
			return error_prefix(err, "%s: ", member->name);
	}
	return 0;
}
