#include "tools/import/json/json_advice.h"

#include "tools/import/json/json_members.h"
#include "tools/import/reader/column_names.h"
#include "tools/import/reader/metadata_builder.h"

#define DEPTH_MAX 4

bool json_is_vector_map(struct span value, size_t least)
{
	struct cursor cursor = json_members_of(value);
	struct json_member member;
	size_t count = 0;

	for (; json_members_next(&cursor, &member); count++)
		if (!json_looks_like_vector(member.value))
			return false;
	return count >= least;
}

/* Whether an object has a member with the name of a role, and a value that suits it. */
static bool has_role(struct span value, const struct read_options *options, enum column_role role)
{
	struct cursor cursor = json_members_of(value);
	struct json_member member;

	while (json_members_next(&cursor, &member))
		if (column_name_match(options, role, member.name) &&
		    (member.value.data[0] == '"' ||
		     (role == ROLE_ID && is_digit(member.value.data[0])) ||
		     (role == ROLE_VECTOR && json_looks_like_vector(member.value))))
			return true;
	return false;
}

static bool has_content(struct span value, const struct read_options *options)
{
	return has_role(value, options, ROLE_TEXT) || has_role(value, options, ROLE_VECTOR);
}

/* Whether an object's members all look like records. */
static bool is_record_map(struct span value, const struct read_options *options)
{
	struct cursor cursor = json_members_of(value);
	struct json_member member;
	size_t count = 0;

	for (; json_members_next(&cursor, &member); count++)
		if (!has_content(member.value, options))
			return json_is_vector_map(value, 1);
	return count > 0;
}

static struct span first_element(struct span array)
{
	struct cursor cursor = cursor_of(array);

	return cursor_accept(&cursor, '[') && cursor_next(&cursor) ? cursor_take(&cursor)
								   : span_of("null");
}

/* What a member must look like to be suggested. */
enum likeness {
	LIKE_RECORD_MAP,  /* an array of records, or an object of them */
	LIKE_RECORD_LIST, /* only the array; an object in a record is likelier its named vectors */
	LIKE_OBJECT_LIST, /* any array of objects */
};

/* Sets `path` to that of the first member that seems to hold records. */
static bool find_records(struct span object, const struct read_options *options,
			 enum likeness likeness, size_t depth, struct buffer *path)
{
	struct cursor cursor = json_members_of(object);
	struct json_member member;
	size_t size = depth ? path->size : 0;

	while (depth < DEPTH_MAX && json_members_next(&cursor, &member)) {
		struct span first = first_element(member.value);

		buffer_truncate(path, size);
		buffer_add_text(path, depth ? "." : "");
		buffer_add_span(path, member.name);
		if (has_content(first, options) || json_looks_like_vector(first) ||
		    (likeness == LIKE_OBJECT_LIST && first.data[0] == '{') ||
		    (likeness == LIKE_RECORD_MAP && is_record_map(member.value, options)) ||
		    find_records(member.value, options, likeness, depth + 1, path))
			return true;
	}
	return false;
}

/* As pandas saves a table unless it is told otherwise, or with orient="split", or as lists. */
static bool is_by_columns(struct span value, const struct read_options *options)
{
	struct cursor cursor = json_members_of(value);
	struct json_member member;
	size_t count = 0, roles = 0;
	bool split = false;
	char opener = '\0';

	for (; json_members_next(&cursor, &member); count++) {
		if (!strchr("[{", member.value.data[0]) ||
		    (opener && opener != member.value.data[0]))
			return false;
		opener = member.value.data[0];
		split |= span_equal(member.name, span_of("columns"));
		for (enum column_role role = ROLE_ID; role < ROLE_METADATA; role++)
			roles += column_name_match(options, role, member.name) != MATCH_NONE;
	}
	return count >= 2 && (split || roles >= 2);
}

void json_advise(struct span value, const struct read_options *options, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	bool has_id = has_role(value, options, ROLE_ID);
	struct error cause = *err;

	if (first_element(value).data[0] == '"') {
		error_fill(err, EINVAL,
			   "this is an array of strings; give --records . if each is a text");
	} else if (json_is_vector_map(value, 2) && !options->column[ROLE_VECTOR]) {
		error_fill(
			err, cause.code,
			"each member of this object is a vector; give --records . if their names are ids, or name one with --vector-column");
	} else if (has_content(value, options)) {
		return;
	} else if (is_by_columns(value, options)) {
		error_fill(
			err, EINVAL,
			"this table is not saved as one object for each row; in pandas, give to_json orient=\"records\"");
	} else if (is_record_map(value, options)) {
		error_fill(
			err, cause.code,
			"give --records . if each member is a record, with its name as the id; otherwise: %.400s",
			cause.message);
	} else if ((find_records(value, options, has_id ? LIKE_RECORD_LIST : LIKE_RECORD_MAP, 0,
				 &path) ||
		    find_records(value, options, LIKE_OBJECT_LIST, 0, &path)) &&
		   !path.failed) {
		error_fill(err, cause.code,
			   "give --records %s if that member holds the records; otherwise: %.340s",
			   label_of(buffer_span(&path)).text, cause.message);
	} else if (!has_id && value.data[0] == '{') {
		error_fill(err, cause.code,
			   "%.400s; or give --records . if each member is a record", cause.message);
	}
}
