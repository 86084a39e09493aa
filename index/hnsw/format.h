/* The bytes of a saved graph; docs/index.md lays them out. All numbers are little-endian words. */
#pragma once

#include "index/hnsw/hnsw.h"

#include <xxhash.h>

#define GRAPH_MAGIC 0x57534e48 /* "HNSW" */
#define GRAPH_VERSION 1

enum header_word {
	HEADER_MAGIC,
	HEADER_VERSION,
	HEADER_SPACE,
	HEADER_DIMENSION,
	HEADER_MAX_NEIGHBORS,
	HEADER_EF_CONSTRUCTION,
	HEADER_CODE_KIND,
	HEADER_NODES,
	HEADER_OWNERS,
	HEADER_ROOT,
	HEADER_ENTRY_POINT,
	HEADER_WORDS,
};

/* The bits of a node's first word. */
enum {
	SAVED_LEVEL = 0xf,
	SAVED_WAITING = 1 << 4,
	SAVED_AMBIGUITY_SHIFT = 5,
};

/* The last word of a saved graph is this checksum of all the bytes before it. */
static inline uint32_t graph_checksum(const void *data, size_t size)
{
	return (uint32_t)XXH3_64bits(data, size);
}
