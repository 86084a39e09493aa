/* sha256_finish, over a stand-in for Nettle 4: it takes no size, and always writes 32 bytes. */
#include "tests/unit/testing.h"

#include <nettle/sha2.h>
#include <nettle/version.h>

#if NETTLE_VERSION_MAJOR < 4
#undef NETTLE_VERSION_MAJOR
#define NETTLE_VERSION_MAJOR 4
#undef sha256_digest
#define sha256_digest(hash, digest) nettle_sha256_digest(hash, SHA256_DIGEST_SIZE, digest)
#endif

#include "index/base/sha256.h"

static void a_short_digest_stays_within_its_size(void **state)
{
	const uint8_t wanted[SHA256_DIGEST_SIZE] = {0xba, 0x78, 0x16, 0xbf};
	uint8_t out[SHA256_DIGEST_SIZE] = {0};
	struct sha256_ctx hash;

	sha256_init(&hash);
	sha256_update(&hash, 3, (const uint8_t *)"abc");
	sha256_finish(&hash, out, 4);
	assert_memory_equal(out, wanted, sizeof(out));
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(a_short_digest_stays_within_its_size)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
