/* Chroma's index_metadata.pickle. */
#include "tools/import/chroma/pickle.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *start = (const char *)data;
	struct pickle_content content;
	struct error err;

	if (pickle_read((struct span){start, size}, &content, &err) < 0)
		return 0;
	for (size_t i = 0; i < content.count; i++) {
		struct span id = content.labels[i].id;

		if (id.data < start || id.data + id.size > start + size)
			abort();
	}
	free(content.labels);
	return 0;
}
