/* Whatever parses as a record has a canonical form that is JSON and reads back the same. */
#include "tests/fuzz/forms.h"

#include "store/format/dump.h"
#include "store/format/json/grammar.h"
#include "store/format/metadata.h"
#include "store/format/record.h"

static void check_round_trip(const struct record *record)
{
	CLEANUP(record_finish) struct record copy = {0};
	CLEANUP(buffer_finish) struct buffer first = {0};
	CLEANUP(buffer_finish) struct buffer second = {0};
	size_t vector_bytes = record->dimension * record->vector_count * sizeof(float);
	struct error err;

	record_render(record, &first);
	assert(first.size == record_rendered_size(record));
	assert(grammar_check(buffer_span(&first), &err) == 0);
	assert(record_parse(buffer_span(&first), &copy, &err) == 0);
	record_render(&copy, &second);
	assert(span_equal(buffer_span(&first), buffer_span(&second)));
	assert(span_equal((struct span){(char *)record->vectors, vector_bytes},
			  (struct span){(char *)copy.vectors, vector_bytes}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(record_finish) struct record record = {0};
	struct dump_attributes attributes;
	struct span json;
	struct error err;

	/* It may come in a line of `dump`. */
	if (dump_parse(span_of_input(data, size), &attributes, &json, &err) < 0)
		json = span_of_input(data, size);
	assert(dump_find_id(json).size <= json.size);
	if (record_parse(json, &record, &err) < 0)
		return 0;
	record_check_passages(&record, &err);
	check_round_trip(&record);
	if (metadata_set(&record.metadata, "k", buffer_span(&record.document), &err) == 0)
		check_round_trip(&record);
	return 0;
}
