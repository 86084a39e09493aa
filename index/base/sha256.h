/* SHA-256 from Nettle 3 or 4. Start with Nettle's own sha256_init and sha256_update. */
#pragma once

#include <assert.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <string.h>

/* Writes the first `size` bytes of the digest. */
static inline void sha256_finish(struct sha256_ctx *hash, uint8_t *out, size_t size)
{
	uint8_t whole[SHA256_DIGEST_SIZE];

	assert(size <= sizeof(whole));
#if NETTLE_VERSION_MAJOR >= 4
	sha256_digest(hash, whole);
#else
	sha256_digest(hash, sizeof(whole), whole);
#endif
	memcpy(out, whole, size);
}

/* Its arguments depend on the version, so no other code may call it. */
#undef sha256_digest
