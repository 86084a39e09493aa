/* A stream gives the same values however it is cut, and the grammar check agrees with Jansson. */
#include "tests/fuzz/forms.h"

#include "store/format/json/framer.h"
#include "store/format/json/grammar.h"

#include <jansson.h>

static int frame(enum framing framing, struct span text, size_t step, struct buffer *out)
{
	struct framer *framer = NULL;
	struct error err;
	struct span value;
	int rc = framer_create(framing, &framer, &err);

	for (size_t at = 0; rc == 0 && at < text.size; at += step) {
		framer_feed(framer, (struct span){text.data + at,
						  step < text.size - at ? step : text.size - at});
		while ((rc = framer_next(framer, &value, &err)) == 1) {
			assert(framing == FRAME_REQUESTS || grammar_check(value, &err) == 0);
			buffer_printf(out, "\n%zu:", framer_line(framer));
			buffer_add_span(out, value);
		}
	}
	if (rc == 0 && (rc = framer_end(framer, &value, &err)) == 1)
		buffer_add_span(out, value);
	framer_destroy(framer);
	return rc;
}

static void compare_with_jansson(struct span text)
{
	struct error err;
	json_error_t cause;
	json_t *tree = json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &cause);
	int rc = grammar_check(text, &err);

	if (tree) /* Jansson overlooks a NUL straight after a number or a word */
		assert(rc != -EINVAL || memchr(text.data, '\0', text.size));
	else if (rc == 0)
		assert(json_error_code(&cause) == json_error_numeric_overflow ||
		       json_error_code(&cause) == json_error_null_byte_in_key);
	json_decref(tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span text = span_of_input(data, size);

	for (enum framing framing = FRAME_ONE; framing <= FRAME_REQUESTS; framing++) {
		CLEANUP(buffer_finish) struct buffer whole = {0};
		CLEANUP(buffer_finish) struct buffer cut = {0};
		int rc = frame(framing, text, size, &whole);
		int cut_rc = frame(framing, text, 1 + size % 7, &cut);

		assert(rc == cut_rc);
		/* FRAME_ONE holds its value back if it can already see rubbish after it. */
		assert(span_equal(buffer_span(&whole), buffer_span(&cut)) ||
		       (framing == FRAME_ONE && rc < 0));
	}
	compare_with_jansson(text);
	return 0;
}
