/* What sync saves about a folder. The checksum is made right, so that the entries are reached. */
#include "tools/sync/manifest.h"

#include <xxhash.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(manifest_finish) struct manifest manifest = {0};
	CLEANUP(buffer_finish) struct buffer bytes = {0};
	uint64_t hash = XXH3_64bits(data, size);
	struct error err;

	buffer_add(&bytes, data, size);
	buffer_add(&bytes, &hash, sizeof(hash));
	manifest_decode(&manifest, buffer_span(&bytes), &err);
	manifest_encode(&manifest, &bytes);
	return 0;
}
