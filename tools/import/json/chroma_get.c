/*
 * A first pass finds where each array starts. One scanner for each array then steps through them
 * together, so that no array has to be held in memory.
 */
#include "tools/import/json/chroma_get.h"

#include "tools/import/json/json_reshape.h"
#include "tools/import/json/json_scan.h"

#include <inttypes.h>

static const struct {
	const char *array, *member;
} parts[] = {
	{"\"ids\"", "\"id\""},
	{"\"documents\"", "\"document\""},
	{"\"metadatas\"", "\"metadata\""},
	{"\"uris\"", "\"uri\""},
	{"\"embeddings\"", "\"embedding\""},
};

enum {
	PART_IDS = 0,
	PART_COUNT = COUNT_OF(parts),
};

struct get_result {
	struct {
		bool present, first;
		uint64_t count;
		struct scanner scanner;
	} arrays[PART_COUNT];
};

static void result_finish(struct get_result *result)
{
	for (size_t part = 0; part < PART_COUNT; part++)
		scanner_finish(&result->arrays[part].scanner);
}

static size_t part_named(const struct buffer *key)
{
	size_t part = 0;

	while (part < PART_COUNT && !span_equal(buffer_span(key), span_of(parts[part].array)))
		part++;
	return part;
}

static int count_items(struct scanner *scanner, uint64_t *count, struct error *err)
{
	bool first = true;

	for (*count = 0;; ++*count) {
		int rc = json_scan_next_item(scanner, ']', &first, err);

		if (rc <= 0)
			return rc;
		if (json_scan_value(scanner, NULL, err) < 0)
			return error_result(err);
	}
}

static int prescan(struct input *input, struct scanner *scanner, struct get_result *result,
		   struct row_handler *handler, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer key = {0};
	bool first = true;
	int rc;

	if (!json_scan_accept(scanner, '{'))
		return error_set(err, EINVAL, "not valid JSON: expected another result of get()");
	for (rc = json_scan_next_member(scanner, &key, &first, err); rc > 0;
	     rc = json_scan_next_member(scanner, &key, &first, err)) {
		size_t part = part_named(&key);

		if (part == PART_COUNT && json_scan_peek(scanner) == '[' &&
		    strcmp(key.data, "\"included\"") != 0)
			row_handler_note(
				handler,
				"%.100s is left out; beside \"ids\", the arrays are \"embeddings\", \"documents\", \"metadatas\" and \"uris\"",
				key.data);
		if (part == PART_COUNT || json_scan_peek(scanner) == 'n') {
			rc = json_scan_value(scanner, NULL, err);
		} else if (json_scan_accept(scanner, '[')) {
			struct scanner_position position = scanner_tell(scanner);

			result->arrays[part].present = result->arrays[part].first = true;
			scanner_init(&result->arrays[part].scanner, input, &position);
			rc = count_items(scanner, &result->arrays[part].count, err);
		} else {
			rc = error_set(
				err, EINVAL,
				"%s is not an array; call tolist() on a NumPy array before saving it",
				key.data);
		}
		if (rc < 0)
			break;
	}
	return rc;
}

static int check_counts(const struct get_result *result, struct error *err)
{
	uint64_t ids = result->arrays[PART_IDS].count;

	for (size_t part = 0; part < PART_COUNT; part++)
		if (result->arrays[part].present && result->arrays[part].count != ids)
			return error_set(err, EINVAL,
					 "\"ids\" has %" PRIu64 " entries, but %s has %" PRIu64,
					 ids, parts[part].array, result->arrays[part].count);
	return 0;
}

static void point_at(struct row_handler *handler, const struct scanner *scanner)
{
	handler->location.line = scanner->line;
	handler->location.column = scanner_column(scanner);
}

/*
 * Appends one member of the next record. If the member cannot be found, this fails and the file
 * ends. If it is only invalid JSON, *bad is set and only this record is rejected.
 */
static int add_part(struct get_result *result, size_t part, struct buffer *json,
		    struct row_handler *handler, int *bad, struct error *err)
{
	struct scanner *scanner = &result->arrays[part].scanner;

	if (json_scan_next_item(scanner, ']', &result->arrays[part].first, err) < 0)
		return error_result(err);
	if (strchr("[{tf", json_scan_peek(scanner)) && part == PART_IDS)
		return error_set(
			err, EINVAL,
			"the ids are not plain strings; save the result of get(), not of query()");
	if (!*bad)
		point_at(handler, scanner);
	buffer_printf(json, "%c%s:", json->size ? ',' : '{', parts[part].member);

	size_t start = json->size;
	if (json_scan_value(scanner, json, err) < 0)
		return error_result(err);
	if (!*bad)
		*bad = json_scan_check((struct span){json->data + start, json->size - start},
				       &handler->location, err);
	return 0;
}

static int read_record(struct get_result *result, struct json_reshaper *reshaper, struct error *err)
{
	struct row_handler *handler = reshaper->handler;
	CLEANUP(buffer_finish) struct buffer json = {0};
	CLEANUP(record_finish) struct record record = {0};
	int rc = 0;

	handler->location.row++;
	for (size_t part = 0; part < PART_COUNT; part++)
		if (result->arrays[part].present &&
		    add_part(result, part, &json, handler, &rc, err) < 0)
			return error_result(err);
	buffer_add_text(&json, "}");
	if (rc == 0)
		rc = json.failed ? error_nomem(err)
				 : json_reshape(reshaper, buffer_span(&json), (struct span){0},
						&record, err);
	if (rc < 0)
		error_prepend(err, "record %" PRIu64 ": ", handler->location.row);
	return row_handler_deliver(handler, rc, &record, err);
}

int chroma_get_read(struct input *input, const struct read_options *options,
		    struct row_handler *handler, struct error *err)
{
	/* The parts have fixed names, so the options that choose columns do not apply. */
	struct read_options of_metadata = {.flatten = options->flatten,
					   .ignored = options->ignored,
					   .ignored_count = options->ignored_count,
					   .vectors_beside = options->vectors_beside};
	CLEANUP(json_reshaper_finish) struct json_reshaper reshaper;
	CLEANUP(scanner_finish) struct scanner scanner;
	uint64_t records_read = 0; /* in bytes; the progress bar leaves out the prescans */

	json_reshaper_init(&reshaper, &of_metadata, handler);
	scanner_init(&scanner, input, NULL);
	input_begin_pass(input, true);
	while (json_scan_peek(&scanner) != SCANNER_END) {
		CLEANUP(result_finish) struct get_result result = {0};
		int rc = prescan(input, &scanner, &result, handler, err);

		point_at(handler, &scanner);
		if (rc == 0)
			rc = check_counts(&result, err);
		input_begin_pass(input, false);
		input->consumed = records_read;
		for (uint64_t i = 0; rc == 0 && i < result.arrays[PART_IDS].count; i++)
			rc = read_record(&result, &reshaper, err);
		if (rc < 0)
			return rc;
		records_read = scanner_tell(&scanner).offset;
	}
	return scanner_check(&scanner, err);
}

/* Whether the first object has "ids", or with `any` starts with a member that get() gives. */
static bool has_member(struct scanner *scanner, bool any)
{
	CLEANUP(buffer_finish) struct buffer key = {0};
	struct error ignored;
	bool first = true;

	if (!json_scan_accept(scanner, '{'))
		return false;
	while (json_scan_next_member(scanner, &key, &first, &ignored) > 0) {
		if (any)
			return part_named(&key) < PART_COUNT ||
			       strstr("\"data\"\"included\"\"distances\"", key.data);
		if (part_named(&key) == PART_IDS)
			return json_scan_peek(scanner) == '[';
		if (json_scan_value(scanner, NULL, &ignored) < 0)
			break;
	}
	return false;
}

int chroma_get_detect(struct input *input, struct error *err)
{
	CLEANUP(scanner_finish) struct scanner scanner;

	scanner_init_memory(&scanner, input_text_head(input));
	if (!has_member(&scanner, true))
		return 0;
	if (input_make_seekable(input, err) < 0)
		return error_result(err);
	scanner_init(&scanner, input, NULL);
	return has_member(&scanner, false) ? 1 : scanner_check(&scanner, err);
}
