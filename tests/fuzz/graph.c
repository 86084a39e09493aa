/* A saved graph, less its checksum: whatever loads must stay sound through use. */
#include "index/hnsw/format.h"

#include <endian.h>
#include <stdlib.h>

#define OWNERS 64
#define MOST_PARTS 2

static const struct hnsw_config config = {SPACE_L2, 2, 2, 16, 0};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

static const float *fetch(void *context, uint32_t owner, uint32_t part, struct error *err)
{
	float(*vectors)[2] = context;

	require(owner < OWNERS && part < MOST_PARTS);
	for (uint32_t i = 0; i < MOST_PARTS; i++) {
		vectors[i][0] = (float)(owner * 37 % 29);
		vectors[i][1] = (float)(owner % 3 + i);
	}
	return vectors[part];
}

static int compare(void *context, uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static void use(struct hnsw *index)
{
	float vectors[MOST_PARTS][2];
	struct vector_source source = {.fetch = fetch, .compare = compare, .context = vectors};
	struct hnsw_query query = {
		.vector = (const float[]){3, 1}, .k = 5, .excluded = HNSW_NO_OWNER};
	struct hnsw_hit hits[5];
	struct error err;

	for (uint32_t owner = 0; owner < OWNERS; owner++)
		if (owner % 5)
			require(hnsw_restore(index, owner, fetch(vectors, owner, 0, &err),
					     owner % 4 ? 1 : MOST_PARTS, &err) == 0);
	hnsw_load_end(index);
	require(hnsw_validate(index, &err) == 0);
	while (hnsw_backlog(index))
		require(hnsw_work(index, &err) == 1);
	require(hnsw_validate(index, &err) == 0);
	require(hnsw_search(index, &query, &source, hits, &err) == 5);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer saved = {0};
	uint32_t checksum = htole32(graph_checksum(data, size));
	struct hnsw *index = NULL;
	struct error err;

	buffer_add(&saved, data, size);
	buffer_add(&saved, &checksum, sizeof(checksum));
	int rc = hnsw_load(&config, buffer_span(&saved), OWNERS, &index, &err);
	require(rc == 0 || rc == -EINVAL);
	if (rc == 0)
		use(index);
	hnsw_destroy(index);
	return 0;
}
