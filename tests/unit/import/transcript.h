/* Runs a reader on bytes in memory, and writes down all that it delivers, a line each. */
#pragma once

#include "tools/import/reader/reader.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

struct transcript {
	struct row_handler handler;
	struct buffer *text;
};

static int transcript_accept(struct row_handler *handler, struct record *record, struct error *err)
{
	struct buffer *text = ((struct transcript *)handler)->text;

	if (!record->id.data)
		buffer_printf(&record->id, "%" PRIu64, handler->location.row);
	if (!record->metadata.size)
		buffer_finish(&record->metadata);
	record_render(record, text);
	buffer_add_text(text, "\n");
	return 0;
}

static void transcript_add(struct row_handler *handler, const char *kind, const char *message)
{
	buffer_printf(((struct transcript *)handler)->text, "%s %" PRIu64 ":%zu %s\n", kind,
		      handler->location.line, handler->location.column, message);
}

static int transcript_reject(struct row_handler *handler, struct error *err)
{
	transcript_add(handler, "bad", err->message);
	return 0;
}

static void transcript_note(struct row_handler *handler, const char *message)
{
	buffer_printf(((struct transcript *)handler)->text, "note %s\n", message);
}

/* `name` is the file's, for its extension. */
static void transcribe(const char *name, struct span content, const struct read_options *options,
		       struct buffer *text)
{
	struct transcript transcript = {
		{.accept = transcript_accept, .reject = transcript_reject, .note = transcript_note},
		text,
	};
	CLEANUP(input_finish) struct input input = {.fd = -1};
	int fd = memfd_create("input", MFD_CLOEXEC);
	reader_function *read;
	struct error err;

	buffer_add_text(text, "");
	write_fully(fd, content);
	lseek(fd, 0, SEEK_SET);
	if (input_adopt(&input, fd, &err) < 0 ||
	    format_detect(&input, name, options, &read, &err) < 0 ||
	    read(&input, options, &transcript.handler, &err) < 0)
		transcript_add(&transcript.handler, "stop", err.message);
}
