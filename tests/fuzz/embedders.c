/* An entry of the `embedders=` file. */
#include "index/embed/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	json_auto_t *entry = json_loadb((const char *)data, size, 0, NULL);
	CLEANUP(source_finish) struct source source = {0};
	struct error err;

	source_parse(entry, "/models", &source, &err);
	return 0;
}
