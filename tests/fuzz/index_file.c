/*
 * The frame round a saved graph. The size and checksum are put right, or no input would get past.
 */
#include "store/local/cache/index_file.h"

#include <stdlib.h>
#include <xxhash.h>

#define UUID "00000000-0000-4000-8000-000000000000"
#define LOG_POSITION 100000
#define CODE_BITS_OFFSET 46
#define SIZE_OFFSET 72

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer file = {0};
	struct search_cache *cache = calloc(1, sizeof(*cache));
	uint64_t stated_size = size;
	struct error err;

	if (!cache)
		return 0;
	cache->references = 1;
	bool is_small = size > CODE_BITS_OFFSET && data[CODE_BITS_OFFSET];
	cache->config =
		(struct hnsw_config){SPACE_L2, is_small ? 64 : 3, 16, 100, is_small ? 2 : 0};
	buffer_add(&file, data, size);
	if (size >= SIZE_OFFSET + sizeof(stated_size))
		memcpy(file.data + SIZE_OFFSET, &stated_size, sizeof(stated_size));

	uint64_t checksum = XXH3_64bits(file.data, size);
	buffer_add(&file, &checksum, sizeof(checksum));
	if (index_file_parse(buffer_span(&file), UUID, LOG_POSITION, cache, &err) < 0 &&
	    cache->index)
		abort();
	cache_release(cache);
	return 0;
}
