/* What is accepted as a server's address can only name hosts, and no refusal quotes a password. */
#include "tests/fuzz/forms.h"

#include "store/remote/address.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct remote_address address;
	struct error err;

	buffer_add(&text, data, size);
	if (remote_address_parse(text.data, &address, &err) < 0) {
		assert(err.code == EINVAL && !strchr(err.message, '@'));
		return 0;
	}
	assert(address.node_count >= 1 && address.node_count <= REMOTE_NODES_MAX);
	for (size_t i = 0; i < address.node_count; i++)
		assert(address.nodes[i][0] && !strpbrk(address.nodes[i], "/@?#%\\, \r\n"));
	assert(!address.name[0] == (address.engine == ENGINE_CHROMA));
	return 0;
}
