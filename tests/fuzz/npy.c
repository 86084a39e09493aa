/* Binary matrices: .npy, and .fvecs for whatever lacks its mark. */
#include "tests/unit/import/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct span content = {(const char *)data, size};

	transcribe("a.fvecs", content, &(struct read_options){0}, &text);
	return 0;
}
