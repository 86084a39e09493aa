/* A saved graph, less its checksum: whatever loads must stay sound through use. */
#include "index/hnsw/format.h"

#include <endian.h>
#include <stdlib.h>

#define OWNERS 64
#define MOST_PARTS 2
#define MOST_DIMENSION 64

/* An input's header suits one of these at most. The second may have any kind of codes. */
static const struct hnsw_config configs[] = {{SPACE_L2, 2, 2, 16, 0},
					     {SPACE_L2, MOST_DIMENSION, 2, 16, 2}};

struct owner_vectors {
	size_t dimension;
	float values[MOST_PARTS * MOST_DIMENSION];
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

static const float *fetch(void *context, uint32_t owner, uint32_t part, struct error *err)
{
	struct owner_vectors *vectors = context;

	require(owner < OWNERS && part < MOST_PARTS);
	for (uint32_t i = 0; i < MOST_PARTS; i++) {
		vectors->values[i * vectors->dimension] = (float)(owner * 37 % 29);
		vectors->values[i * vectors->dimension + 1] = (float)(owner % 3 + i);
	}
	return vectors->values + part * vectors->dimension;
}

static int compare(void *context, uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static void use(struct hnsw *index, size_t dimension)
{
	struct owner_vectors vectors = {.dimension = dimension};
	struct vector_source source = {.fetch = fetch, .compare = compare, .context = &vectors};
	struct hnsw_query query = {
		.vector = (const float[MOST_DIMENSION]){3, 1}, .k = 5, .excluded = HNSW_NO_OWNER};
	struct hnsw_hit hits[5];
	struct error err;

	for (uint32_t owner = 0; owner < OWNERS; owner++)
		if (owner % 5)
			require(hnsw_restore(index, owner, fetch(&vectors, owner, 0, &err),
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
	struct error err;

	buffer_add(&saved, data, size);
	buffer_add(&saved, &checksum, sizeof(checksum));
	for (size_t i = 0; i < COUNT_OF(configs); i++) {
		struct hnsw *index = NULL;
		int rc = hnsw_load(&configs[i], buffer_span(&saved), OWNERS, &index, &err);

		require(rc == 0 || rc == -EINVAL);
		if (rc == 0)
			use(index, configs[i].dimension);
		hnsw_destroy(index);
	}
	return 0;
}
