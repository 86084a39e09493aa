/* What an embedding server answers. */
#include "index/embed/reply.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct embeddings vectors = {.count = 3};
	struct error err;

	embeddings_parse_reply((struct span){(const char *)data, size}, 1, 2, &vectors, &err);
	free(vectors.values);
	return 0;
}
