/*
 * The first pass of `vecfs import`. It stores nothing, and stops wherever the files have two
 * readings. A bad row does not stop it: the second pass meets that in its turn.
 */
#include "tools/import/file_import.h"
#include "tools/import/json/json_members.h"
#include "tools/import/table/column_types.h"
#include "tools/import/table/table.h"

/* The files that stay open for the second pass. Any more are opened again, unless they are pipes.
 */
#define FILES_KEPT_OPEN 16

static int preview_row(struct row_handler *handler, struct span id, bool has_vector,
		       struct error *err)
{
	struct file_import *import = (struct file_import *)handler;

	if (has_vector || import->arguments->vectors) {
		import->has_vectors = true;
	} else if (!import->has_bare_texts) {
		import->has_bare_texts = true;
		import->first_bare_source = import->source;
		import->first_bare_location = handler->location;
	}
	return file_import_check_id(import, id, err);
}

static int preview_record(struct row_handler *handler, struct record *record, struct error *err)
{
	struct file_import *import = (struct file_import *)handler;
	struct span id = buffer_span(&record->id);

	if (import->arguments->file_count > 1 && record->metadata.size) {
		struct cursor cursor = json_members_of(buffer_span(&record->metadata));
		struct json_member member;

		while (json_members_next(&cursor, &member))
			if (column_types_vote_json(import->type_votes, member.name, member.value,
						   err) < 0)
				return error_result(err);
	}
	/* An empty text gets no vector, and so suits any model. */
	if (!record->vector_count && !record->document.size)
		return file_import_check_id(import, id, err);
	return preview_row(handler, id, record->vector_count > 0, err);
}

static int preview_bad_row(struct row_handler *handler, struct error *err)
{
	if (err->code != ENOTUNIQ || ((struct file_import *)handler)->arguments->skip_bad)
		return 0;
	err->code = ECANCELED;
	return error_result(err);
}

static int sample_record(struct row_handler *handler, struct record *record, struct error *err)
{
	return model_check_offer(&((struct file_import *)handler)->model_check, record, err);
}

static int pass_over_bad_row(struct row_handler *handler, struct error *err)
{
	return 0;
}

static void release(struct file_import *import)
{
	struct source *source = import->source;

	if (source - import->sources >= FILES_KEPT_OPEN && !source->is_pipe)
		input_finish(&source->input);
}

static int check_file(struct file_import *import, struct error *err)
{
	const struct import_arguments *arguments = import->arguments;
	struct row_handler *handler = &import->handler;
	struct source *source = import->source;

	if (source->read == read_table) {
		handler->note = file_import_note;
		return table_scan(&source->input, &arguments->read, handler, import->type_votes,
				  &source->table, err);
	}
	if (arguments->vectors && source->read != read_json)
		return error_set(
			err, EINVAL,
			"with --vectors, this file is the table or JSON, and not the matrix");

	bool counts_rows =
		reads_whole_records(source->read) && (arguments->ids || arguments->vectors);
	source->is_streamed = !source->input.seekable && arguments->file_count == 1 && !counts_rows;
	if (source->is_streamed)
		return 0;
	if (input_make_seekable(&source->input, err) < 0)
		return error_result(err);
	if (!reads_whole_records(source->read)) {
		import->has_vectors = true;
		return 0;
	}

	/* JSON is read in full again, so its notes wait until then. */
	handler->note = NULL;
	int rc = file_import_read(import, err);
	if (rc < 0)
		return is_bad_row(rc) && !counts_rows ? 0 : rc;

	uint64_t rows = handler->location.row;
	handler->location = (struct location){0};
	return file_import_expect(handler, rows, err);
}

/* Takes another pass, which few imports need, for a sample of the given vectors. */
static int check_model(struct file_import *import, struct error *err)
{
	import->handler =
		(struct row_handler){.accept = sample_record, .reject = pass_over_bad_row};
	for (size_t i = 0; i < import->arguments->file_count; i++) {
		struct source *source = &import->sources[i];

		if (!reads_whole_records(source->read) && source->read != read_table)
			continue;
		if (file_import_enter(import, source, err) < 0)
			return error_result(err);

		int rc = file_import_read(import, err);
		if (rc < 0 && !is_bad_row(rc))
			return rc;
		release(import);
	}
	import->source = import->first_bare_source;
	import->handler.location = import->first_bare_location;

	int rc = file_import_check_model(import, err);
	return import->verdict == EMBEDDING_REFUSED && import->arguments->skip_bad ? 0 : rc;
}

int precheck_files(struct file_import *import, struct error *err)
{
	size_t count = import->arguments->file_count;

	import->type_votes = json_object();
	if (!import->type_votes)
		return error_nomem(err);
	import->handler = (struct row_handler){.preview = preview_row,
					       .accept = preview_record,
					       .reject = preview_bad_row,
					       .expect = file_import_expect};
	for (size_t i = 0; i < count; i++) {
		if (file_import_enter(import, &import->sources[i], err) < 0 ||
		    check_file(import, err) < 0)
			return error_result(err);
		release(import);
	}
	seen_ids_finish(&import->seen);

	import->handler.note = file_import_note;
	for (size_t i = 0; i < count; i++) {
		import->source = &import->sources[i];
		if (import->source->table && table_decide(import->source->table, import->type_votes,
							  &import->handler, err) < 0)
			return error_result(err);
	}
	return import->has_vectors && import->has_bare_texts ? check_model(import, err) : 0;
}
