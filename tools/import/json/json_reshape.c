#include "tools/import/json/json_reshape.h"

#include "store/format/vector.h"
#include "tools/import/json/json_members.h"
#include "tools/import/reader/column_names.h"
#include "tools/import/reader/nonfinite.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/reader/vector_cell.h"

#include <ctype.h>

/* An object's members, with their names unescaped, and without those that are ignored. */
struct object_members {
	struct buffer list, names;
	const struct json_member *begin, *end; /* of the list */
	struct json_member chosen[ROLE_METADATA];
	bool guessed[ROLE_METADATA];
};

static void members_finish(struct object_members *members)
{
	buffer_finish(&members->list);
	buffer_finish(&members->names);
}

void json_reshaper_init(struct json_reshaper *reshaper, const struct read_options *options,
			struct row_handler *handler)
{
	*reshaper = (struct json_reshaper){
		.options = options,
		.handler = handler,
		.metadata = {.options = options, .handler = handler},
	};
}

void json_reshaper_finish(struct json_reshaper *reshaper)
{
	metadata_builder_finish(&reshaper->metadata);
}

static int unescape(struct span name, struct buffer *out, struct error *err)
{
	struct cursor cursor = cursor_of((struct span){name.data - 1, name.size + 2});

	return cursor_read_string(&cursor, out, err);
}

static bool is_of_hit(struct span name)
{
	static const char *const names[] = {"distance", "score",   "passage", "line",
					    "end_line", "snippet", "query",   "group"};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (span_equal(name, span_of(names[i])))
			return true;
	return false;
}

static int split(struct span object, const struct read_options *options,
		 struct object_members *members, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct cursor cursor = json_members_of(object);
	struct json_member member;

	buffer_add(&members->list, "", 0);
	while (json_members_next(&cursor, &member)) {
		if (memchr(member.name.data, '\\', member.name.size)) {
			/* No name grows when it is unescaped, so this room is never moved. */
			if (!members->names.data && !buffer_reserve(&members->names, object.size))
				return error_nomem(err);
			if (unescape(member.name, &name, err) < 0)
				return error_result(err);
			member.name =
				(struct span){members->names.data + members->names.size, name.size};
			buffer_add_span(&members->names, buffer_span(&name));
		}
		if (!read_options_ignore(options, member.name) &&
		    !(options->hits && is_of_hit(member.name)))
			buffer_add(&members->list, &member, sizeof(member));
	}
	if (buffer_check(&members->list, err) < 0)
		return error_result(err);
	members->begin = (const struct json_member *)members->list.data;
	members->end = members->begin + members->list.size / sizeof(member);
	return 0;
}

/* Sets *found to the value at a path such as payload.text, if there is one. */
static int follow_path(struct span object, struct span path, struct span *found, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct cursor cursor = json_members_of(object);
	struct json_member member;

	while (!found->data && json_members_next(&cursor, &member)) {
		struct span rest = path;

		if (unescape(member.name, &name, err) < 0)
			return error_result(err);
		if (!path_skip(&rest, buffer_span(&name)))
			continue;
		if (rest.size == 0)
			*found = member.value;
		else if (follow_path(member.value, rest, found, err) < 0)
			return error_result(err);
	}
	return 0;
}

static bool is_chosen(const struct object_members *members, const struct json_member *member)
{
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++)
		if (member->value.data == members->chosen[role].value.data)
			return true;
	return false;
}

static int choose(struct span object, struct object_members *members,
		  const struct read_options *options, enum column_role role, struct error *err)
{
	struct json_member *chosen = &members->chosen[role];
	const struct json_member *tied = NULL;
	const char *flag = options->column[role];
	enum name_match best = MATCH_NONE;

	if (flag && strchr(flag, '.')) {
		chosen->name = span_of(flag);
		if (follow_path(object, chosen->name, &chosen->value, err) < 0)
			return error_result(err);
		if (chosen->value.data)
			return 0;
	}
	for (const struct json_member *member = members->begin; member < members->end; member++) {
		enum name_match match = column_name_match(options, role, member->name);

		if (!flag && is_chosen(members, member))
			continue;
		if (match > best) {
			*chosen = *member;
			best = match;
			tied = NULL;
		} else if (match && match == best) {
			tied = member;
		}
	}
	members->guessed[role] = !flag && best == MATCH_LIKELY;
	if (tied)
		return error_set(err, ENOTUNIQ,
				 "both \"%s\" and \"%s\" could be the %s; choose with --%s-column",
				 label_of(chosen->name).text, label_of(tied->name).text,
				 column_role_name(role), column_role_name(role));
	if (!best && flag && *flag)
		return error_set(err, EINVAL, "there is no member \"%s\" for --%s-column", flag,
				 column_role_name(role));
	return 0;
}

/*
 * Roles that an option names are chosen first, so that their members are not taken for other roles.
 */
static int choose_all(struct span object, struct object_members *members,
		      const struct read_options *options, bool has_key, struct error *err)
{
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++)
		if (options->column[role] && choose(object, members, options, role, err) < 0)
			return error_result(err);
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++) {
		int rc = options->column[role] ? 0 : choose(object, members, options, role, err);

		/* The record's key is a surer id than a member that only may be one. */
		if (role == ROLE_ID && has_key && members->guessed[role]) {
			members->chosen[role] = (struct json_member){0};
			members->guessed[role] = false;
		} else if (rc < 0) {
			return rc;
		}
	}
	return 0;
}

static bool is_base64(struct span text)
{
	for (size_t i = 0; i < text.size; i++)
		if (!isalnum((unsigned char)text.data[i]) && !strchr("+/=\r\n", text.data[i]))
			return false;
	return true;
}

/* A string is base64, or else a vector as a table's cell would hold it. */
static int read_vector(struct span value, enum decimal_mark decimal, struct record *record,
		       struct error *err)
{
	struct cursor cursor = cursor_of(value);
	struct vectors vectors = {0};
	struct json_member first;

	if (value.data[0] == '"') {
		CLEANUP(buffer_finish) struct buffer text = {0};

		if (cursor_read_string(&cursor, &text, err) < 0)
			return error_result(err);

		struct span cell = span_trim(buffer_span(&text));
		if (cell.size == 0)
			return 0;
		if (!is_base64(cell))
			return vector_cell_parse(cell, decimal, record, err);
	}
	cursor = json_members_of(value);
	if (json_members_next(&cursor, &first))
		return error_set(
			err, EINVAL,
			"this is an object; name the vector in it with --vector-column and a dotted path, ending in .%s for one",
			label_of(first.name).text);

	cursor = cursor_of(value);
	int rc = vectors_read(&vectors, &cursor, err);
	record->dimension = vectors.dimension;
	record->vector_count = vectors.count;
	record->vectors = vectors_release(&vectors);
	return rc;
}

static int read_role(struct json_reshaper *reshaper, enum column_role role,
		     struct json_member member, struct record *record, struct error *err)
{
	struct cursor cursor = cursor_of(member.value);

	if (!member.value.data || cursor_accept_null(&cursor))
		return 0;
	if (is_nonfinite(member.value))
		return metadata_builder_note_nonfinite(&reshaper->metadata, member.name, err);
	if (role == ROLE_ID && strchr("[{tf", member.value.data[0]))
		return error_set(
			err, EINVAL,
			"the id must be a string or a number, and \"%s\" is not; choose another member with --id-column",
			label_of(member.name).text);
	if (role == ROLE_ID)
		return cursor_read_id(&cursor, &record->id, err);
	if (role == ROLE_TEXT && member.value.data[0] != '"')
		return error_set(
			err, EINVAL,
			"the text must be a string, and \"%s\" is not; choose another member with --text-column",
			label_of(member.name).text);
	if (role == ROLE_TEXT)
		return cursor_read_string(&cursor, &record->document, err);
	if (read_vector(member.value, reshaper->options->decimal, record, err) < 0)
		return error_prefix(err, "%s: ", label_of(member.name).text);
	return 0;
}

/* Gives the record the vectors of its passages, as an export has them. */
static int read_passages(const struct object_members *members, struct span passages,
			 struct record *record, struct error *err)
{
	CLEANUP(record_finish) struct record parsed = {0};
	CLEANUP(buffer_finish) struct buffer json = {0};

	if (record->vector_count || record->has_passages)
		return error_set(
			err, EINVAL,
			"the record has both a vector and passages; leave one out with --ignore");
	buffer_add_text(&json, "{\"passages\":");
	buffer_add_span(&json, passages);
	if (record->document.data) {
		buffer_add_text(&json, ",\"document\":");
		buffer_add_span(&json, members->chosen[ROLE_TEXT].value);
	}
	buffer_add_text(&json, "}");
	if (buffer_check(&json, err) < 0 || record_parse(buffer_span(&json), &parsed, err) < 0)
		return error_result(err);
	parsed.id = record->id;
	parsed.uri = record->uri;
	record->id = record->uri = (struct buffer){0};
	record_finish(record);
	*record = parsed;
	parsed = (struct record){0};
	return 0;
}

/* Reads the members that have no role. Returns how many of them a record does not have. */
static int read_others(struct json_reshaper *reshaper, const struct object_members *members,
		       struct record *record, struct error *err)
{
	int others = 0;

	for (const struct json_member *member = members->begin; member < members->end; member++) {
		struct cursor cursor = cursor_of(member->value);
		int rc;

		if (is_chosen(members, member) || cursor_accept_null(&cursor))
			continue;
		if (span_equal(member->name, span_of("uri")) && member->value.data[0] == '"') {
			rc = cursor_read_string(&cursor, &record->uri, err);
		} else if (span_equal(member->name, span_of("passages"))) {
			rc = read_passages(members, member->value, record, err);
		} else {
			rc = metadata_builder_add(&reshaper->metadata, member->name, member->value,
						  err);
			others += !is_metadata_path(reshaper->options, member->name);
		}
		if (rc < 0)
			return rc;
	}
	return others;
}

static int refuse_no_content(const struct json_reshaper *reshaper,
			     const struct object_members *members, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer names = {0};
	const struct json_member *member = members->begin;

	if (reshaper->options->hits)
		return error_set(
			err, EINVAL,
			"the hit has neither a text nor a vector; put \"document\" and \"embedding\" in the request's \"include\"");
	if (members->chosen[ROLE_TEXT].value.data || member == members->end)
		return error_set(err, EINVAL, "the record has neither a text nor a vector");
	for (; member < members->end && names.size < 120; member++)
		buffer_printf(&names, "%s\"%s\"", names.size ? ", " : "",
			      label_of(member->name).text);
	if (buffer_check(&names, err) < 0)
		return error_result(err);
	return error_set(
		err, EINVAL,
		"found no text or vector; name one with --text-column or --vector-column, with dots for a nested member; the members are %s%s",
		names.data, member < members->end ? "..." : "");
}

static void note_choices(struct json_reshaper *reshaper, const struct object_members *members,
			 bool has_others)
{
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++) {
		if (!members->guessed[role] || reshaper->noted_guess[role])
			continue;
		row_handler_note(reshaper->handler,
				 "taking member \"%s\" as the %s; --%s-column chooses another",
				 label_of(members->chosen[role].name).text, column_role_name(role),
				 column_role_name(role));
		reshaper->noted_guess[role] = true;
	}
	if (has_others && !reshaper->noted_others)
		row_handler_note(reshaper->handler,
				 "members other than the id, text and vector become metadata");
	reshaper->noted_others |= has_others;
}

static int reshape_object(struct json_reshaper *reshaper, struct span object, bool has_key,
			  struct record *record, struct error *err)
{
	CLEANUP(members_finish) struct object_members members = {0};
	const struct read_options *options = reshaper->options;
	struct metadata_builder *metadata = &reshaper->metadata;

	if (split(object, options, &members, err) < 0 ||
	    choose_all(object, &members, options, has_key, err) < 0)
		return error_result(err);
	for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++) {
		if (read_role(reshaper, role, members.chosen[role], record, err) < 0)
			return error_result(err);
		metadata->taken[role] = members.chosen[role].value.data;
	}
	metadata->refuses_vectors = !members.chosen[ROLE_VECTOR].value.data &&
				    !options->column[ROLE_VECTOR] && !options->vectors_beside;
	metadata_builder_begin(metadata);

	int others = read_others(reshaper, &members, record, err);
	if (!record->document.data && !record->vector_count && !options->vectors_beside &&
	    (others >= 0 || others == -EINVAL))
		return refuse_no_content(reshaper, &members, err);
	if (others < 0 || metadata_builder_end(metadata, &record->metadata, err) < 0)
		return error_result(err);
	if (members.guessed[ROLE_ID] && record->id.data)
		reshaper->handler->guessed_id = label_of(members.chosen[ROLE_ID].name);
	note_choices(reshaper, &members, others > 0);
	reshaper->needs_reshaping = others > 0;
	return 0;
}

/* Whether a record in vecfs's own form would be read just as the daemon reads it. */
static bool reads_plainly(const struct read_options *options)
{
	return !options->column[ROLE_ID] && !options->column[ROLE_TEXT] &&
	       !options->column[ROLE_VECTOR] && !options->metadata_column &&
	       !options->ignored_count;
}

static int read_object(struct json_reshaper *reshaper, struct span object, bool has_key,
		       struct record *record, struct error *err)
{
	if (!reshaper->needs_reshaping && reads_plainly(reshaper->options)) {
		int rc = record_parse(object, record, err);
		bool id_ignored = rc == 0 && !record->id.data &&
				  memmem(object.data, object.size, "\"id\"", 4);

		if (rc != -EINVAL && !id_ignored)
			return rc;
		record_finish(record);
	}
	return reshape_object(reshaper, object, has_key, record, err);
}

int json_reshape(struct json_reshaper *reshaper, struct span value, struct span key,
		 struct record *record, struct error *err)
{
	struct cursor cursor = cursor_of(value);
	bool is_string = value.data[0] == '"' && reshaper->options->records;
	int rc;

	reshaper->handler->guessed_id.text[0] = '\0';
	if (value.data[0] == '{')
		rc = read_object(reshaper, value, key.data != NULL, record, err);
	else if (value.data[0] == '[' || (is_string && json_looks_like_vector(value)))
		rc = read_vector(value, reshaper->options->decimal, record, err);
	else if (is_string)
		rc = cursor_read_string(&cursor, &record->document, err);
	else
		rc = error_set(err, EINVAL, "a record is a JSON object or an array of numbers");
	if (rc < 0 || record->id.data || !key.data)
		return rc;
	buffer_set(&record->id, key);
	return buffer_check(&record->id, err);
}
