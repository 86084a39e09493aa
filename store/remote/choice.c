#include "store/remote.h"
#include "store/remote/address.h"

int remote_choose_backend(const char *address, const struct backend **out, struct error *err)
{
	static const struct backend *const backends[] = {
		[ENGINE_CHROMA] = &chroma_backend,
		[ENGINE_OPENSEARCH] = &opensearch_backend,
	};
	struct remote_address parsed;

	if (remote_address_parse(address, &parsed, err) < 0)
		return error_result(err);
	*out = backends[parsed.engine];
	return 0;
}
