/* An entry of the `embedders=` file. */
#include "index/embed/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	json_auto_t *entry = json_loadb((const char *)data, size, 0, NULL);
	CLEANUP(embedder_config_finish) struct embedder_config config = {0};
	struct error err;

	embedder_config_parse(entry, "/models", size % 2, &config, &err);
	return 0;
}
