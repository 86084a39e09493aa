/* Each format that vecfs-extract reads. */
#include "tools/sync/extract/extract.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct span file = {(const char *)data, size};
	struct error err;

	extract_html(file, NULL, &text, &err);
	extract_notebook(file, NULL, &text, &err);
	extract_docx(file, NULL, &text, &err);
	extract_odt(file, NULL, &text, &err);
	return 0;
}
