#include "store/format/command_stream.h"

#include "store/format/json/words.h"

int command_stream_feed(struct command_stream *stream, struct span write, struct error *err)
{
	int rc = encoding_convert(&stream->encoding, &write, err);

	stream->began_in_this_write = stream->write_had_command = false;
	stream->unread = rc < 0 ? (struct span){0} : write;
	return rc;
}

static void skip_byte(struct command_stream *stream)
{
	stream->unread.data++;
	stream->unread.size--;
}

static int give_command(struct command_stream *stream, struct command *out)
{
	*out = (struct command){stream->verb, buffer_span(&stream->text)};
	stream->state = BEFORE_COMMAND;
	stream->bytes_since_command = 0;
	stream->write_had_command = true;
	return 1;
}

/* Takes a byte of the verb, or finds that it is whole. No verb is the start of another. */
static int read_verb(struct command_stream *stream, struct error *err)
{
	buffer_add(&stream->text, stream->unread.data, 1);
	skip_byte(stream);
	if (stream->text.failed)
		return error_nomem(err);

	int rc = command_find_verb(buffer_span(&stream->text), &stream->verb, err);
	if (rc > 0 && stream->verb == COMMAND_REEMBED)
		stream->state = IN_NAME;
	else if (rc > 0)
		stream->state =
			command_changes_records(stream->verb) ? BEFORE_ARGUMENT : AFTER_COMMAND;
	return rc < 0 ? rc : 0;
}

static int read_argument(struct command_stream *stream, struct error *err)
{
	struct span taken = stream->unread;
	int rc = grammar_take(&stream->grammar, &stream->unread, err);

	if (rc < 0)
		return error_prefix(err, "%s: ", command_verb_name(stream->verb));
	taken.size -= stream->unread.size;
	buffer_add_span(&stream->text, taken);
	if (rc > 0)
		stream->state = AFTER_COMMAND;
	return buffer_check(&stream->text, err);
}

static bool may_end_here(const struct command_stream *stream)
{
	return stream->state == AFTER_COMMAND ||
	       (stream->state == IN_NAME &&
		stream->text.size > strlen(command_verb_name(stream->verb)) + 1);
}

/* Takes some of the unread bytes. Returns 1 if they end a command. */
static int step(struct command_stream *stream, struct error *err)
{
	char byte = *stream->unread.data;

	switch (stream->state) {
	case BEFORE_COMMAND:
		if (is_blank(byte))
			break;
		buffer_finish(&stream->text);
		stream->state = IN_VERB;
		stream->began_in_this_write = true;
		return 0;
	case IN_VERB:
		return read_verb(stream, err);
	case BEFORE_ARGUMENT:
		/* Passed on to be refused now, since a shell hears only of a failed write. */
		if (byte == '\n' && stream->unread.size == 1) {
			skip_byte(stream);
			return 1;
		}
		if (is_blank(byte))
			break;
		if (byte != '{')
			return error_set(
				err, EINVAL, "%s takes an object, as in %s {\"where\":...}",
				command_verb_name(stream->verb), command_verb_name(stream->verb));
		stream->grammar = (struct grammar){0};
		stream->state = IN_ARGUMENT;
		return 0;
	case IN_ARGUMENT:
		return read_argument(stream, err);
	case IN_NAME:
		buffer_add(&stream->text, &byte, 1);
		skip_byte(stream);
		return stream->text.failed ? error_nomem(err) : byte == '\n';
	case AFTER_COMMAND:
		if (!is_blank(byte))
			return error_set(
				err, EINVAL,
				"expected nothing after the command; give one command a line");
		skip_byte(stream);
		return byte == '\n';
	case IN_REFUSED_LINE:
		return error_set(err, EINVAL, "the start of this line was refused");
	}
	skip_byte(stream);
	return 0;
}

int command_stream_next(struct command_stream *stream, struct command *out, struct error *err)
{
	bool write_ends_line =
		stream->unread.size && stream->unread.data[stream->unread.size - 1] == '\n';
	int rc = 0;

	while (rc == 0 && stream->unread.size) {
		size_t before = stream->unread.size;

		rc = step(stream, err);
		stream->bytes_since_command += before - stream->unread.size;
		if (rc >= 0 && stream->bytes_since_command > LIMIT_FILE)
			rc = error_set(err, EFBIG, "the command is over %zu MiB; split it",
				       LIMIT_FILE >> 20);
	}
	if (rc < 0) {
		/* Earlier writes were accepted, so what follows this one may be the rest of their
		 * line. */
		stream->state = stream->began_in_this_write || write_ends_line ? BEFORE_COMMAND
									       : IN_REFUSED_LINE;
		stream->unread = (struct span){0};
		stream->bytes_since_command = 0;
		buffer_finish(&stream->text);
		return rc;
	}
	if (rc > 0 ||
	    (may_end_here(stream) && stream->began_in_this_write && !stream->write_had_command))
		return give_command(stream, out);
	return 0;
}

int command_stream_end(struct command_stream *stream, struct command *out, struct error *err)
{
	int rc = encoding_end(&stream->encoding, err);

	if (rc < 0 || stream->state == BEFORE_COMMAND || stream->state == IN_REFUSED_LINE)
		return rc;
	if (may_end_here(stream))
		return give_command(stream, out);
	return error_set(err, EINVAL, "the command stops early, and was not run; write all of it");
}

size_t command_stream_memory(const struct command_stream *stream)
{
	return stream->text.capacity + stream->encoding.converted.capacity;
}

void command_stream_finish(struct command_stream *stream)
{
	buffer_finish(&stream->text);
	encoding_finish(&stream->encoding);
}
