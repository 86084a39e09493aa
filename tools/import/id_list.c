#include "tools/import/id_list.h"

#include "store/format/json/limits.h"
#include "store/format/json/text.h"
#include "tools/import/reader/column_names.h"
#include "tools/import/reader/numeral.h"

#include <assert.h>
#include <inttypes.h>

/* 1 with the next id, or 0 at the end. */
static int next_id(struct scanner *scanner, struct buffer *id, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer line = {0};

	for (;;) {
		int rc = scanner_read_line(scanner, &line, LIMIT_ID, err);

		if (rc <= 0)
			return rc;
		buffer_set(id, buffer_span(&line));
		if (buffer_check(id, err) < 0)
			return error_result(err);
		if (span_trim(buffer_span(id)).size)
			return 1;
	}
}

static int prescan(struct id_list *list, struct error *err)
{
	CLEANUP(scanner_finish) struct scanner scanner;
	CLEANUP(buffer_finish) struct buffer id = {0};
	int rc;

	scanner_init(&scanner, &list->input, NULL);
	for (rc = next_id(&scanner, &id, err); rc > 0; rc = next_id(&scanner, &id, err)) {
		if (utf8_valid_prefix(buffer_span(&id)) < id.size)
			return error_set(
				err, EILSEQ,
				"line %" PRIu64
				" is not UTF-8; give text with one id a line, and name its --encoding",
				scanner.line - 1);
		if (list->count++ == 0)
			list->may_have_heading = column_name_match(
				&(struct read_options){0}, ROLE_ID, span_trim(buffer_span(&id)));
	}
	return rc;
}

int id_list_open(struct id_list *list, const char *path, const char *encoding, struct error *err)
{
	*list = (struct id_list){.path = path};
	if (input_open(&list->input, path, err) < 0 ||
	    input_decode(&list->input, encoding, err) < 0 ||
	    input_make_seekable(&list->input, err) < 0 || prescan(list, err) < 0)
		return error_prefix(err, "%s: ", path);
	scanner_init(&list->scanner, &list->input, NULL);
	return 0;
}

void id_list_finish(struct id_list *list)
{
	if (!list->path)
		return;
	scanner_finish(&list->scanner);
	input_finish(&list->input);
}

int id_list_match(struct id_list *list, uint64_t rows, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer heading = {0};

	if (list->may_have_heading && !list->taken && list->count == rows + 1) {
		if (next_id(&list->scanner, &heading, err) < 0)
			return error_result(err);
		list->count--;
	}
	if (list->count != rows)
		return error_set(err, ERANGE,
				 "there are %" PRIu64 " rows, but %s has %" PRIu64
				 " ids, one a line",
				 rows, list->path, list->count);
	return 0;
}

int id_list_take(struct id_list *list, uint64_t row, struct buffer *id, struct error *err)
{
	assert(row > list->taken);
	for (; list->taken < row; list->taken++) {
		int rc = next_id(&list->scanner, id, err);

		if (rc <= 0)
			return rc < 0 ? rc
				      : error_set(err, ERANGE, "%s has only %" PRIu64 " ids",
						  list->path, list->count);
	}
	return 0;
}
