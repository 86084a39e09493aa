#include "store/format/id_set.h"

#include "store/format/json/limits.h"

static int read_id(struct given_ids *ids, struct cursor *cursor, struct buffer *id,
		   struct error *err)
{
	if (ids->set.count == LIMIT_SUBJECTS)
		return error_set(err, EFBIG, "more than %zu of them; split them", LIMIT_SUBJECTS);
	if (cursor_peek(cursor) != '"' && !cursor_at_number(cursor))
		return error_set(err, EINVAL,
				 "expected an array of strings, such as [\"a\",\"b\"]");

	int rc = cursor_read_id(cursor, id, err);
	if (rc < 0)
		return rc;
	if (id->size == 0)
		return error_set(err, EINVAL, "an id is empty; leave it out");

	struct span copy = arena_copy(&ids->text, buffer_span(id));
	buffer_add(&ids->spans, &copy, sizeof(copy));
	if (ids->spans.failed || ids->text.failed)
		return error_nomem(err);
	ids->set = (struct id_set){(const struct span *)ids->spans.data, ids->set.count + 1};
	return 0;
}

int given_ids_read(struct given_ids *ids, struct cursor *cursor, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer id = {0};
	int rc = 0;

	ids->is_given = true;
	if (!cursor_accept(cursor, '['))
		return read_id(ids, cursor, &id, err);
	while (rc == 0 && cursor_next(cursor))
		rc = read_id(ids, cursor, &id, err);
	return rc;
}

void given_ids_finish(struct given_ids *ids)
{
	buffer_finish(&ids->spans);
	arena_finish(&ids->text);
	*ids = (struct given_ids){0};
}
