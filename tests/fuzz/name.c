/* The input, taken as an id and as a name, maps there and back. */
#include "tests/fuzz/forms.h"

#include "store/format/json/text.h"
#include "store/format/name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(buffer_finish) struct buffer id = {0};
	struct span input = span_of_input(data, size);
	char name[NAME_SIZE];
	struct error err;

	if (size > 0 && utf8_valid_prefix(input) == size) {
		bool shortened = name_from_id(input, name);
		assert(name_check(span_of(name), &err) == 0 &&
		       shortened == name_is_shortened(name));
		assert(shortened ||
		       (name_to_id(name, &id, &err) == 0 && span_equal(buffer_span(&id), input)));
	}

	buffer_add_span(&text, input);
	if (name_to_id(text.data, &id, &err) == 0) {
		name_from_id(buffer_span(&id), name);
		assert(strcmp(name, text.data) == 0);
	}

	struct label label = label_of(input);
	assert(name_check(span_of(label.text), &err) == 0);
	return 0;
}
