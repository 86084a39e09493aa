/* CSV and TSV, as they come and with flags, and what `vecfs export` writes. */
#include "tests/unit/import/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct span content = {(const char *)data, size};

	transcribe("a.csv", content, &(struct read_options){0}, &text);
	transcribe("a.csv", content,
		   &(struct read_options){.no_header = true,
					  .no_quotes = true,
					  .decimal = DECIMAL_COMMA,
					  .column = {"1", NULL, "2:3"}},
		   &text);
	transcribe("a.csv", content, &(struct read_options){.flatten = true, .column = {"1", "2"}},
		   &text);
	return 0;
}
