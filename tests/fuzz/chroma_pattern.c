/* A pattern in Chroma's syntax is rewritten, compiled and tried. */
#include "store/format/filter/pattern.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer rewritten = {0};
	struct pattern *pattern = NULL;
	struct error err;

	if (pattern_from_chroma((struct span){(const char *)data, size}, &rewritten, &err) == 0 &&
	    pattern_create(buffer_span(&rewritten), &pattern, &err) == 0)
		pattern_match(pattern, span_of("Two cafés,\n2 cats"), &err);
	pattern_destroy(pattern);
	return 0;
}
