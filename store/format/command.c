/* The half of request.h that is about `ctl`. */
#include "store/format/request.h"

#include "store/format/json/cursor.h"
#include "store/format/json/encoding.h"
#include "store/format/json/grammar.h"

static int read_where(struct cursor *cursor, void *filters, struct error *err)
{
	((struct span *)filters)[0] = cursor_take(cursor);
	return 0;
}

static int read_where_document(struct cursor *cursor, void *filters, struct error *err)
{
	((struct span *)filters)[1] = cursor_take(cursor);
	return 0;
}

static int read_delete(struct cursor *cursor, struct filter **filter, struct error *err)
{
	static const struct member members[] = {
		{.name = "where", .read = read_where},
		{.name = "where_document", .read = read_where_document},
	};
	struct span filters[2] = {0};

	if (cursor->at < cursor->end) {
		int rc = grammar_check(
			(struct span){cursor->at, (size_t)(cursor->end - cursor->at)}, err);
		if (rc == 0)
			rc = cursor_read_object(cursor, members, COUNT_OF(members), filters, err);
		if (rc < 0)
			return rc;
	}
	return filter_parse(filters[0], filters[1], true, filter, err);
}

static struct span take_word(struct cursor *cursor)
{
	cursor_peek(cursor);

	struct span word = {cursor->at, 0};
	for (; cursor->at < cursor->end && !is_blank(*cursor->at) && *cursor->at != '{';
	     cursor->at++)
		word.size++;
	cursor_peek(cursor);
	return word;
}

static const char *const verbs[] = {
	[COMMAND_SYNC] = "sync",       [COMMAND_PURGE] = "purge",   [COMMAND_VACUUM] = "vacuum",
	[COMMAND_REINDEX] = "reindex", [COMMAND_DELETE] = "delete",
};

/* The word is not quoted: it could be the start of a document that went to the wrong file. */
static int refuse_unknown_verb(struct error *err)
{
	return error_set(
		err, EINVAL,
		"unknown command; use sync, purge, vacuum, reindex or delete {\"where\":...}");
}

int command_find_verb(struct span word, enum command_verb *verb, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(verbs); i++) {
		size_t size = strlen(verbs[i]);

		if (word.size && word.size <= size && memcmp(word.data, verbs[i], word.size) == 0) {
			*verb = (enum command_verb)i;
			return word.size == size;
		}
	}
	return refuse_unknown_verb(err);
}

int command_parse(struct span text, enum command_verb *verb, struct filter **filter,
		  struct error *err)
{
	CLEANUP(encoding_finish) struct encoding encoding = {0};

	*filter = NULL;
	int rc = encoding_convert(&encoding, &text, err);
	if (rc < 0)
		return rc;

	struct cursor cursor = cursor_of(text);
	if (command_find_verb(take_word(&cursor), verb, err) <= 0)
		return refuse_unknown_verb(err);
	if (*verb == COMMAND_DELETE)
		return read_delete(&cursor, filter, err) < 0 ? error_prefix(err, "delete: ") : 0;
	if (cursor.at < cursor.end)
		return error_set(err, EINVAL, "%s takes nothing after it; give one command a line",
				 verbs[*verb]);
	return 0;
}
