#include "store/format/dump.h"

#include "index/base/clock.h"
#include "store/format/json/cursor.h"
#include "store/format/json/tree.h"

#include <inttypes.h>
#include <sys/stat.h>

struct dump_line {
	struct dump_attributes *attributes;
	struct span *record;
};

void dump_render_start(const struct dump_attributes *attributes, struct buffer *out)
{
	buffer_add_text(out, "{");
	if (attributes->are_known)
		buffer_printf(out,
			      "\"attributes\":{\"mode\":%" PRIu32 ",\"uid\":%" PRIu32
			      ",\"gid\":%" PRIu32 ",\"mtime\":[%lld,%ld]},",
			      attributes->mode, attributes->uid, attributes->gid,
			      (long long)attributes->mtime.tv_sec, attributes->mtime.tv_nsec);
	buffer_add_text(out, "\"record\":");
}

static bool is_up_to(json_int_t value, json_int_t most)
{
	return value >= 0 && value <= most;
}

static int read_attributes(struct cursor *cursor, void *target, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	json_int_t mode = 0, uid = 0, gid = 0, seconds = 0, nanoseconds = 0;

	if (json_tree_load(cursor_take(cursor), &tree, err) < 0)
		return error_result(err);
	if (json_unpack(tree.root, "{s:I,s:I,s:I,s:[II!]}", "mode", &mode, "uid", &uid, "gid", &gid,
			"mtime", &seconds, &nanoseconds) < 0 ||
	    !is_up_to(mode, ALLPERMS) || !is_up_to(uid, UINT32_MAX - 1) ||
	    !is_up_to(gid, UINT32_MAX - 1) || !is_up_to(nanoseconds, NANOSECONDS_PER_SECOND - 1))
		return error_set(
			err, EINVAL,
			"expected \"mode\", \"uid\", \"gid\" and \"mtime\", as dump has them");
	*((struct dump_line *)target)->attributes = (struct dump_attributes){
		true, (uint32_t)mode, (uint32_t)uid, (uint32_t)gid, {seconds, nanoseconds}};
	return 0;
}

static int read_record(struct cursor *cursor, void *target, struct error *err)
{
	*((struct dump_line *)target)->record = cursor_take(cursor);
	return 0;
}

int dump_parse(struct span json, struct dump_attributes *attributes, struct span *record,
	       struct error *err)
{
	static const struct member members[] = {
		{.name = "attributes", .read = read_attributes},
		{.name = "record", .read = read_record},
	};
	struct dump_line line = {attributes, record};
	struct cursor cursor = cursor_of(json);

	*attributes = (struct dump_attributes){0};
	*record = (struct span){0};
	if (cursor_read_object(&cursor, members, COUNT_OF(members), &line, err) < 0)
		return error_result(err);
	return record->size ? 0 : error_set(err, EINVAL, "the line has no \"record\"");
}

struct span dump_find_id(struct span object)
{
	struct cursor cursor = cursor_of(object);

	for (bool has_member = cursor_accept(&cursor, '{'); has_member && cursor_next(&cursor);) {
		bool is_id = span_equal(cursor_take_key(&cursor), span_of("\"id\""));
		struct span value = cursor_take(&cursor);

		if (is_id)
			return value;
		has_member = value.size > 0;
	}
	return span_of("");
}
