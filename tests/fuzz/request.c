/* What is written to `query` and `ctl`. */
#include "tests/fuzz/forms.h"

#include "store/forms/request.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(request_finish) struct request request = {0};
	enum command_verb verb;
	struct filter *filter;
	struct error err;

	if (command_parse(span_of_input(data, size), &verb, &filter, &err) == 0) {
		assert((verb == COMMAND_DELETE) == (filter != NULL));
		filter_destroy(filter);
	}
	if (request_parse(span_of_input(data, size), &request, &err) < 0)
		return 0;
	assert(request.count > 0);
	assert((request.subject == SUBJECT_VECTOR) == (request.dimension > 0));
	for (size_t i = 0; i < request.count * request.dimension; i++)
		assert(isfinite(request.vectors[i]));
	for (size_t i = 0; request.subject >= SUBJECT_TEXT && i < request.count; i++)
		assert(request.texts[i].data);
	return 0;
}
