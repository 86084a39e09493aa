/* The input is a filter, a line break and metadata. The facets must agree with filter_match. */
#include "tests/fuzz/forms.h"

#include "store/format/metadata.h"
#include "store/local/cache/facets.h"

static void check(struct span where, struct span where_document, struct span metadata)
{
	uint64_t live = 1;
	struct row row = {.id = "a/b.md", .id_size = 6};
	const struct rows rows = {.items = &row, .filled = &live, .count = 1};
	uint64_t sure = 0;
	uint64_t unsure = 0;
	struct facets *facets = NULL;
	struct filter *filter;
	struct error err;

	if (filter_parse(where, where_document, false, &filter, &err) < 0)
		return;
	int matches = filter_match(filter, row_id(&rows, 0), metadata,
				   span_of("Two cafés,\n2 cats"), &err);
	assert(facets_create(&facets, &err) == 0);
	assert(facets_add(facets, 0, metadata, &err) == 0);
	int rc = facets_select(facets, filter, &rows, &sure, &unsure, &err);
	assert(rc == 0 || rc == -EINVAL); /* a glob may run away on the id */
	assert(rc < 0 || unsure || matches < 0 || sure == (uint64_t)matches);
	facets_destroy(facets);
	filter_destroy(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer metadata = {0};
	const uint8_t *line_break = memchr(data, '\n', size);
	struct span filter = span_of_input(data, line_break ? (size_t)(line_break - data) : size);
	struct error err;

	metadata_parse(span_of_input(data + filter.size, size - filter.size), &metadata, &err);
	check(filter, (struct span){0}, buffer_span(&metadata));
	check((struct span){0}, filter, buffer_span(&metadata));
	return 0;
}
