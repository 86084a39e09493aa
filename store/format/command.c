/* The half of request.h that is about `ctl`. */
#include "store/format/request.h"

#include "store/format/json/cursor.h"
#include "store/format/json/encoding.h"
#include "store/format/json/grammar.h"
#include "store/format/json/text.h"
#include "store/format/metadata.h"
#include "store/format/settings.h"

/* The object of an update or a delete while it is being read. */
struct selector {
	struct parsed_command *command;
	struct span where, where_document;
};

void parsed_command_finish(struct parsed_command *command)
{
	filter_destroy(command->filter);
	given_ids_finish(&command->ids);
	buffer_finish(&command->patch);
	buffer_finish(&command->embedder);
	*command = (struct parsed_command){0};
}

static int read_where(struct cursor *cursor, void *selector, struct error *err)
{
	((struct selector *)selector)->where = cursor_take(cursor);
	return 0;
}

static int read_where_document(struct cursor *cursor, void *selector, struct error *err)
{
	((struct selector *)selector)->where_document = cursor_take(cursor);
	return 0;
}

static int read_ids(struct cursor *cursor, void *selector, struct error *err)
{
	return given_ids_read(&((struct selector *)selector)->command->ids, cursor, err);
}

static int read_patch(struct cursor *cursor, void *selector, struct error *err)
{
	struct buffer *patch = &((struct selector *)selector)->command->patch;
	CLEANUP(buffer_finish) struct buffer trial = {0};
	struct span json = cursor_take(cursor);
	struct cursor inside = cursor_of(json);

	if (cursor_accept(&inside, '{') && !cursor_next(&inside))
		return error_set(err, EINVAL, "is empty; give keys to set, or with null to remove");
	buffer_set(patch, json);
	return patch->failed ? error_nomem(err) : metadata_merge(&trial, json, err);
}

static int read_selector(struct cursor *cursor, struct parsed_command *command, struct error *err)
{
	/* The last is for an update alone. An `ids` of null is more likely a slip than "any id". */
	static const struct member members[] = {
		{.name = "where", .read = read_where},
		{.name = "where_document", .read = read_where_document},
		{.name = "ids", .read = read_ids, .takes_null = true},
		{.name = "metadata", .read = read_patch},
	};
	bool is_update = command->verb == COMMAND_UPDATE;
	struct selector selector = {.command = command};
	int rc = 0;

	if (cursor->at < cursor->end) {
		rc = grammar_check((struct span){cursor->at, (size_t)(cursor->end - cursor->at)},
				   err);
		if (rc == 0)
			rc = cursor_read_object(cursor, members, COUNT_OF(members) - !is_update,
						&selector, err);
	}
	if (rc == 0)
		rc = filter_parse(selector.where, selector.where_document, true, &command->filter,
				  err);
	if (rc < 0)
		return rc;
	if (!command->filter && !command->ids.is_given)
		return error_set(err, EINVAL,
				 "the filter is missing; give where, where_document or ids, or %s",
				 is_update
					 ? "for every record \"where\":{\"#id\":{\"$exists\":true}}"
					 : "use rm to delete every record");
	if (is_update && !command->patch.data)
		return error_set(err, EINVAL,
				 "metadata is missing; give keys to set, or with null to remove");
	return 0;
}

static int read_embedder(struct cursor *cursor, struct parsed_command *command, struct error *err)
{
	struct span name = {cursor->at, (size_t)(cursor->end - cursor->at)};

	while (name.size && is_blank(name.data[name.size - 1]))
		name.size--;
	if (name.size == 0)
		return error_set(err, EINVAL,
				 "the embedder's name is missing; see vecfs model list");
	if (name.size >= EMBEDDER_NAME_SIZE || memchr(name.data, '\0', name.size) ||
	    memchr(name.data, '\n', name.size) || utf8_valid_prefix(name) < name.size)
		return error_set(err, EINVAL, "expected one embedder's name; see vecfs model list");
	buffer_set(&command->embedder, name);
	return buffer_check(&command->embedder, err);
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
	[COMMAND_REINDEX] = "reindex", [COMMAND_DELETE] = "delete", [COMMAND_UPDATE] = "update",
	[COMMAND_REEMBED] = "reembed",
};

const char *command_verb_name(enum command_verb verb)
{
	return verbs[verb];
}

/* The word is not quoted: it could be the start of a document that went to the wrong file. */
static int refuse_unknown_verb(struct error *err)
{
	return error_set(
		err, EINVAL,
		"unknown command; use sync, purge, vacuum, reindex, reembed NAME, update {...} or delete {\"where\":...}");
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

int command_parse(struct span text, struct parsed_command *command, struct error *err)
{
	CLEANUP(encoding_finish) struct encoding encoding = {0};
	int rc = encoding_convert(&encoding, &text, err);

	if (rc < 0)
		return rc;

	struct cursor cursor = cursor_of(text);
	if (command_find_verb(take_word(&cursor), &command->verb, err) <= 0)
		return refuse_unknown_verb(err);
	if (command_changes_records(command->verb)) {
		rc = (command->verb == COMMAND_REEMBED ? read_embedder
						       : read_selector)(&cursor, command, err);
		return rc < 0 ? error_prefix(err, "%s: ", verbs[command->verb]) : 0;
	}
	if (cursor.at < cursor.end)
		return error_set(err, EINVAL, "%s takes nothing after it; give one command a line",
				 verbs[command->verb]);
	return 0;
}
