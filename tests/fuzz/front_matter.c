/* A text file, from its bytes to its metadata. The store must take whatever comes out. */
#include "tools/sync/front_matter.h"

#include "index/base/json_tree.h"
#include "store/format/json/text.h"
#include "store/format/metadata.h"
#include "tools/common/decode.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(buffer_finish) struct buffer json = {0};
	CLEANUP(buffer_finish) struct buffer canonical = {0};
	json_auto_t *metadata = json_object();
	struct span bytes = {(const char *)data, size};
	struct error err;

	decode_is_binary(bytes, NULL);
	if (decode_text(bytes, size % 2 ? "windows-1252" : NULL, &text, &err) < 0)
		return 0;
	assert(utf8_valid_prefix(buffer_span(&text)) == strlen(text.data));
	int rc = front_matter_read(buffer_span(&text), metadata, &err);

	assert(rc == 0 || (rc == -EINVAL && json_object_size(metadata) == 0));
	rc = json_tree_print(metadata, &json, &err);
	assert(rc == 0);
	rc = metadata_parse(buffer_span(&json), &canonical, &err);
	assert(rc == 0);
	return 0;
}
