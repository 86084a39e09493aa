/* JSON as vecfs import reads it: lines, arrays, other tools' objects and Chroma's get(). */
#include "tests/unit/import/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct span content = {(const char *)data, size};

	transcribe("a.json", content, &(struct read_options){0}, &text);
	transcribe("a.json", content, &(struct read_options){.records = ".", .flatten = true},
		   &text);
	transcribe("a.json", content,
		   &(struct read_options){.records = "a.b", .column = {NULL, "c.d"}}, &text);
	return 0;
}
