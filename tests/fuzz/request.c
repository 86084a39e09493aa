/* What is written to `query` and `ctl`. */
#include "tests/fuzz/forms.h"

#include "store/format/command_stream.h"
#include "store/format/request.h"

#include <math.h>

/* Whatever the size of the writes, a command that parses has the verb that the stream gave. */
static void stream_commands(struct span input, size_t write_size)
{
	CLEANUP(command_stream_finish) struct command_stream stream = {0};
	struct command command;
	struct error err;

	for (size_t at = 0; at < input.size; at += write_size) {
		size_t left = input.size - at;
		struct span write = {input.data + at, left < write_size ? left : write_size};

		command_stream_feed(&stream, write, &err);
		while (command_stream_next(&stream, &command, &err) > 0) {
			CLEANUP(parsed_command_finish) struct parsed_command parsed = {0};

			if (command_parse(command.text, &parsed, &err) == 0)
				assert(parsed.verb == command.verb);
		}
	}
	command_stream_end(&stream, &command, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(request_finish) struct request request = {0};
	CLEANUP(parsed_command_finish) struct parsed_command command = {0};
	struct error err;

	stream_commands(span_of_input(data, size), 1 + size % 7);
	stream_commands(span_of_input(data, size), size);
	if (command_parse(span_of_input(data, size), &command, &err) == 0) {
		assert((command.verb == COMMAND_DELETE || command.verb == COMMAND_UPDATE) ==
		       (command.filter || command.ids.is_given));
		assert((command.verb == COMMAND_UPDATE) == (command.patch.size > 0));
		assert((command.verb == COMMAND_REEMBED) == (command.embedder.size > 0));
	}
	if (request_parse(span_of_input(data, size), &request, &err) < 0)
		return 0;
	assert(request.count > 0);
	assert((request.subject == SUBJECT_VECTOR) == (request.dimension > 0));
	for (size_t i = 0; i < request.count * request.dimension; i++)
		assert(isfinite(request.vectors[i]));
	for (size_t i = 0; request.subject >= SUBJECT_TEXT && i < request.count; i++)
		assert(request.texts[i].data);
	return 0;
}
