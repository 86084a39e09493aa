/* Settings that were accepted render as a config.json that gives the same settings. */
#include "tests/fuzz/forms.h"

#include "store/format/settings.h"

static int apply_and_render(struct span json, struct buffer *out)
{
	CLEANUP(settings_finish) struct settings settings;
	struct error err;

	settings_init(&settings);
	int rc = settings_apply(&settings, json, &err);
	if (rc == 0)
		settings_render(&settings, out);
	return rc;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer first = {0};
	CLEANUP(buffer_finish) struct buffer second = {0};

	if (apply_and_render(span_of_input(data, size), &first) < 0)
		return 0;
	assert(apply_and_render(buffer_span(&first), &second) == 0);
	assert(span_equal(buffer_span(&first), buffer_span(&second)));
	return 0;
}
