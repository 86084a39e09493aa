/*
 * Cuts what is written to `ctl` into commands, however it is divided among writes.
 *
 * A command ends at a line break outside its JSON, or at the end of the stream. One that is all of
 * a write needs no line break. Any other does,
 * so that nothing runs before it is known that no more of it follows.
 */
#pragma once

#include "store/format/json/encoding.h"
#include "store/format/json/grammar.h"
#include "store/format/request.h"

struct command {
	enum command_verb verb;
	struct span text; /* for command_parse; valid until the next call on the stream */
};

/* Starts as {0}. */
struct command_stream {
	enum {
		BEFORE_COMMAND,
		IN_VERB,
		BEFORE_ARGUMENT,
		IN_ARGUMENT,
		IN_NAME, /* the rest of the line is the argument */
		AFTER_COMMAND,
		IN_REFUSED_LINE,
	} state;
	enum command_verb verb;
	bool began_in_this_write, write_had_command;
	size_t bytes_since_command;
	struct span unread; /* of this write, as UTF-8 */
	struct buffer text;
	struct grammar grammar;
	struct encoding encoding;
};

/* Hands over a write, which must stay valid until command_stream_next returns 0 or fails. */
int command_stream_feed(struct command_stream *stream, struct span write, struct error *err);
/* 1 with the next command; 0 when it needs another write. A failure drops the rest of the write. */
int command_stream_next(struct command_stream *stream, struct command *out, struct error *err);
/*
 * What the end of the stream would mean here: 0 if nothing is left over, 1 with a last command,
 * EINVAL inside one. More may still be fed afterwards.
 */
int command_stream_end(struct command_stream *stream, struct command *out, struct error *err);
size_t command_stream_memory(const struct command_stream *stream);
void command_stream_finish(struct command_stream *stream);
