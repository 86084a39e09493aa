/* The checksums in the tables. docs/format.md says what each one covers. */
#pragma once

#include "store/local/sql/db.h"

/* Of some numbers and some bytes, which may be absent. Signed, so that it is stored in 4 bytes. */
int32_t checksum_of(struct span bytes, const int64_t *numbers, size_t count);
#define CHECKSUM(bytes, ...)                                                                       \
	checksum_of(bytes, (const int64_t[]){__VA_ARGS__},                                         \
		    sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* Of one vector, and the key that it is stored at. */
uint32_t checksum_of_vector(const float *values, size_t dimension, int64_t key);

/* Whether a column of the current row has this checksum. Format 1 has none, and always passes. */
static inline bool checksum_matches(const struct sql *row, int column, int32_t checksum)
{
	return !row->db->has_checksums || sql_int(row, column) == checksum;
}
