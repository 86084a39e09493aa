/* What an OpenSearch cluster answers. A catalogue or a row that is taken must survive a rewrite. */
#include "store/remote/opensearch/hits.h"
#include "store/remote/opensearch/words.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_catalogue(struct span json)
{
	CLEANUP(catalogue_release) struct catalogue *first = NULL;
	CLEANUP(catalogue_release) struct catalogue *second = NULL;
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct error err;

	if (catalogue_parse(json, &first, &err) < 0)
		return;
	catalogue_render(first, &text);
	if (catalogue_parse(buffer_span(&text), &second, &err) < 0)
		abort();
	assert(first->entries.size == second->entries.size);
}

static void try_row(struct span json)
{
	CLEANUP(stored_record_finish) struct stored_record stored = {0};
	CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_copy(NULL);
	CLEANUP(arena_finish) struct arena memory = {0};
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct row row;
	struct row again;
	struct error err;

	if (row_parse(json, FIELD_ALL, &memory, &row, &err) < 0)
		return;

	struct hit hit = {.is_on_passage = row.info.has_passages};
	hit_fill(&hit, &row, ~0U, &memory, &err);
	row_copy(&row, PART_ALL | PART_DIGESTS, &stored, &err);
	if (row_render(&row, catalogue, &text, &err) < 0)
		return;
	if (row_parse(buffer_span(&text), FIELD_ALL, &memory, &again, &err) < 0)
		abort();
	assert(record_has_same_passages(&stored.record, &again.record));
	assert(record_has_same_text(&stored.record, &again.record));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span json = {(const char *)data, size};
	struct revision revision;
	struct error err;

	try_catalogue(json);
	try_row(json);
	revision_parse(json, &revision, &err);
	words_read_counts(&(struct keyword_query){.terms = &(struct query_term){0}, .count = 1},
			  json, &err);
	return 0;
}
