/* The limits that users meet. Going past one is EFBIG. */
#pragma once

#include <stddef.h>

#define LIMIT_DIMENSION ((size_t)65536)
#define LIMIT_ID ((size_t)8 << 10)
#define LIMIT_METADATA ((size_t)1 << 20)
#define LIMIT_FILE ((size_t)64 << 20) /* a record as canonical JSON, a batch, a scratch file */
#define LIMIT_NESTING 100
#define LIMIT_SUBJECTS ((size_t)1 << 20) /* vectors or texts in one request */
#define LIMIT_CONDITIONS ((size_t)65536) /* in one filter; a whole $in is one */
#define LIMIT_PATTERNS ((size_t)256)	 /* in one filter */
#define LIMIT_PATTERN ((size_t)32 << 10)
