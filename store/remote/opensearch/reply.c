#include "store/remote/opensearch/reply.h"

#include "store/format/base64_run.h"

#include <nettle/base64.h>

static bool enter(struct cursor *cursor, struct span name)
{
	if (!cursor_accept(cursor, '{'))
		return false;
	while (cursor_next(cursor)) {
		struct span key = cursor_take_key(cursor);

		if (key.size == name.size + 2 && memcmp(key.data + 1, name.data, name.size) == 0)
			return true;
		cursor_take(cursor);
	}
	return false;
}

bool reply_enter(struct cursor *cursor, const char *path)
{
	for (;;) {
		size_t size = strcspn(path, ".");

		if (!enter(cursor, (struct span){path, size}))
			return false;
		if (!path[size])
			return true;
		path += size + 1;
	}
}

struct span reply_at(struct span json, const char *path)
{
	struct cursor cursor = cursor_of(json);

	return reply_enter(&cursor, path) ? cursor_take(&cursor) : (struct span){0};
}

int64_t reply_count(struct span json, const char *path)
{
	struct span text = reply_at(json, path);
	int64_t count = 0;

	for (size_t i = 0; i < text.size; i++)
		if (!is_digit(text.data[i]) || __builtin_mul_overflow(count, 10, &count) ||
		    __builtin_add_overflow(count, text.data[i] - '0', &count))
			return -1;
	return text.size ? count : -1;
}

bool reply_is(struct span json, const char *path, const char *text)
{
	return span_equal(reply_at(json, path), span_of(text));
}

struct cursor reply_items(struct span json, const char *path)
{
	struct cursor cursor = cursor_of(json);

	if (!reply_enter(&cursor, path) || !cursor_accept(&cursor, '['))
		cursor.at = cursor.end;
	return cursor;
}

/* A shard that has no copy left is not counted as failed, so the successes must add up. */
bool reply_is_whole(struct span json)
{
	int64_t total = reply_count(json, "_shards.total");

	return total > 0 && reply_count(json, "_shards.successful") == total &&
	       reply_count(json, "_shards.failed") == 0 && reply_is(json, "timed_out", "false");
}

void json_add_base64(struct buffer *out, struct span bytes)
{
	size_t size = BASE64_ENCODE_RAW_LENGTH(bytes.size);
	char *room = buffer_reserve(out, size + 2);

	if (!room)
		return;
	room[0] = room[size + 1] = '"';
	if (bytes.size)
		base64_encode_raw(room + 1, bytes.size, (const uint8_t *)bytes.data);
	buffer_advance(out, size + 2);
}

int reply_decode(struct span json, struct arena *arena, struct span *out, struct error *err)
{
	const char *open = json.size ? memchr(json.data, '"', json.size) : NULL;
	const char *close = open ? memrchr(json.data, '"', json.size) : NULL;

	if (close == open)
		return fail_reply(err, "a field");

	struct span text = {open + 1, (size_t)(close - open - 1)};
	uint8_t *bytes = arena_allocate(arena, text.size / 4 * 3 + 4);
	if (!bytes)
		return error_nomem(err);

	/* Doc values come without padding, so the end is not checked. */
	size_t groups = base64_decode_groups(text, bytes);
	struct base64_decode_ctx context;
	size_t size = 0;
	base64_decode_init(&context);
	if (!base64_decode_update(&context, &size, bytes + 3 * groups, text.size - 4 * groups,
				  text.data + 4 * groups))
		return fail_reply(err, "a field");
	*out = (struct span){(const char *)bytes, 3 * groups + size};
	return 0;
}
