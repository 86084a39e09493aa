/*
 * What a Chroma server may answer: a page that is accepted has whole records, and a description
 * that is accepted can be written back. Also, each filter becomes a request that is JSON.
 */
#include "tests/fuzz/forms.h"

#include "store/format/json/grammar.h"
#include "store/format/json/tree.h"
#include "store/remote/chroma/description.h"
#include "store/remote/chroma/page.h"
#include "store/remote/chroma/where.h"

static void try_page(struct span json, bool is_query)
{
	CLEANUP(page_release) struct page *page = NULL;
	struct error err;

	if (page_parse(json, PART_ALL, is_query, &page, &err) < 0)
		return;
	for (size_t i = 0; i < page->count; i++) {
		struct stored_record *stored = &page->rows[i].stored;
		CLEANUP(buffer_finish) struct buffer line = {0};

		record_describe(stored, PART_ALL, 1);
		record_render(&stored->record, &line);
		assert(stored->record.id.size && parses_as_json(buffer_span(&line)));
		assert(line.size + 1 == stored->info.attrs.size);
	}
}

static void try_description(struct span json)
{
	CLEANUP(json_tree_finish) struct json_tree description = {0};
	CLEANUP(settings_finish) struct settings settings;
	json_auto_t *request = NULL;
	struct error err;

	settings_init(&settings);
	if (json_tree_load(json, &description, &err) == 0 &&
	    description_read(description.root, &settings, &err) == 0)
		assert(description_write(&settings, description.root, false, &request, &err) == 0);
}

static void try_filter(struct span where, struct span where_document)
{
	CLEANUP(buffer_finish) struct buffer request = {0};
	struct filter *filter = NULL;
	struct error err;

	if (filter_parse(where, where_document, false, &filter, &err) < 0)
		return;
	buffer_add_text(&request, "{");
	assert(where_from_filter(filter, &request, &err) == 0);
	buffer_add_text(&request, "\"limit\":1}");
	assert(parses_as_json(buffer_span(&request)));
	filter_destroy(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span json = span_of_input(data, size);

	if (!parses_as_json(json))
		return 0;
	try_page(json, false);
	try_page(json, true);
	try_description(json);
	try_filter(json, (struct span){0});
	try_filter((struct span){0}, json);
	return 0;
}
