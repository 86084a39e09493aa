#include "tools/import/json/json_reshape.h"

#include "store/format/json/cursor.h"
#include "tools/import/reader/column_names.h"

#include <assert.h>

/* Both point into the object. The key is in its quotes. */
struct object_member {
	struct span key, value;
};

struct object_members {
	struct buffer list;
	const struct object_member *begin, *end; /* of the list */
	const struct object_member *chosen[ROLE_METADATA];
};

static void members_finish(struct object_members *members)
{
	buffer_finish(&members->list);
}

/* Without its quotes or braces. */
static struct span unwrapped(struct span json)
{
	assert(json.size >= 2);
	return (struct span){json.data + 1, json.size - 2};
}

static int split(struct span object, struct object_members *members, struct error *err)
{
	struct cursor cursor = cursor_of(object);

	buffer_add(&members->list, "", 0);
	cursor_accept(&cursor, '{');
	while (cursor_next(&cursor)) {
		struct object_member member = {.key = cursor_take_key(&cursor)};

		member.value = cursor_take(&cursor);
		buffer_add(&members->list, &member, sizeof(member));
	}
	if (buffer_check(&members->list, err) < 0)
		return error_result(err);
	members->begin = (const struct object_member *)members->list.data;
	members->end = members->begin + members->list.size / sizeof(struct object_member);
	return 0;
}

static bool is_chosen(const struct object_members *members, const struct object_member *member)
{
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++)
		if (member == members->chosen[role])
			return true;
	return false;
}

static int choose(struct object_members *members, const struct read_options *options,
		  enum column_role role, struct error *err)
{
	const struct object_member *tied = NULL;
	const char *flag = options->column[role];
	enum name_match best = MATCH_NONE;

	for (const struct object_member *member = members->begin; member < members->end; member++) {
		enum name_match match = column_name_match(options, role, unwrapped(member->key));

		if (!flag && is_chosen(members, member))
			continue;
		if (match > best) {
			members->chosen[role] = member;
			best = match;
			tied = NULL;
		} else if (match && match == best) {
			tied = member;
		}
	}
	if (tied)
		return error_set(err, EINVAL,
				 "both %.*s and %.*s could be the %s; choose with --%s-column",
				 (int)members->chosen[role]->key.size,
				 members->chosen[role]->key.data, (int)tied->key.size,
				 tied->key.data, column_role_name(role), column_role_name(role));
	if (best && role == ROLE_ID && strchr("[{tf", members->chosen[role]->value.data[0]))
		return error_set(err, EINVAL, "the id must be a string or a number");
	if (!best && flag && *flag)
		return error_set(err, EINVAL, "there is no member \"%s\" for --%s-column", flag,
				 column_role_name(role));
	return 0;
}

/*
 * Roles that an option names are chosen first, so that their members are not taken for other roles.
 */
static int choose_all(struct object_members *members, const struct read_options *options,
		      struct error *err)
{
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++)
		if (options->column[role] && choose(members, options, role, err) < 0)
			return error_result(err);
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++)
		if (!options->column[role] && choose(members, options, role, err) < 0)
			return error_result(err);
	return 0;
}

static bool is_named(const struct object_member *member, const char *name)
{
	return span_equal(unwrapped(member->key), span_of(name));
}

static void add_item(struct buffer *out, struct span key, struct span value)
{
	if (out->size && out->data[out->size - 1] != '{')
		buffer_add_text(out, ",");
	buffer_add_span(out, key);
	buffer_add_text(out, key.data ? ":" : "");
	buffer_add_span(out, value);
}

/* Adds the member once for each role that it has, since two options may name the same one. */
static void add_chosen(struct buffer *out, const struct object_members *members,
		       const struct object_member *member)
{
	static const char *const names[] = {"\"id\"", "\"document\"", "\"embedding\""};

	for (size_t role = 0; role < COUNT_OF(names); role++)
		if (member == members->chosen[role])
			add_item(out, span_of(names[role]), member->value);
}

/* Sets `inside` to what is between the braces, if that is more than white space. */
static bool object_content(struct span object, struct span *inside)
{
	*inside = unwrapped(object);

	struct cursor cursor = cursor_of(*inside);
	return cursor_peek(&cursor) != '\0';
}

static bool holds_numbers(struct span value)
{
	struct cursor cursor = cursor_of(value);

	return cursor_accept(&cursor, '[') && cursor_at_number(&cursor);
}

int json_reshape(struct span object, const struct read_options *options, struct buffer *out,
		 struct error *err)
{
	CLEANUP(members_finish) struct object_members members = {0};
	CLEANUP(buffer_finish) struct buffer metadata = {0};
	int moved = 0;

	if (split(object, &members, err) < 0 || choose_all(&members, options, err) < 0)
		return error_result(err);

	buffer_add_text(out, "{");
	for (const struct object_member *member = members.begin; member < members.end; member++) {
		struct span inside;

		if (is_chosen(&members, member)) {
			add_chosen(out, &members, member);
		} else if (is_named(member, "uri") || is_named(member, "passages")) {
			add_item(out, member->key, member->value);
		} else if (is_named(member, "metadata") && member->value.data[0] == '{') {
			if (object_content(member->value, &inside))
				add_item(&metadata, (struct span){0}, inside);
		} else if (!members.chosen[ROLE_VECTOR] && !options->column[ROLE_VECTOR] &&
			   holds_numbers(member->value)) {
			return error_set(
				err, EINVAL,
				"the member %.*s looks like a vector; name it with --vector-column, or give --vector-column '' to keep it as metadata",
				(int)member->key.size, member->key.data);
		} else if (!span_equal(member->value, span_of("null"))) {
			add_item(&metadata, member->key, member->value);
			moved++;
		}
	}
	add_item(out, span_of("\"metadata\""), span_of("{"));
	buffer_add_span(out, buffer_span(&metadata));
	buffer_add_text(out, "}}");
	return buffer_check(&metadata, err) < 0 || buffer_check(out, err) < 0 ? -ENOMEM : moved;
}
