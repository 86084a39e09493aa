/* What the two passes of `vecfs import` share. */
#include "tools/import/file_import.h"

#include "tools/import/job.h"
#include "tools/import/table/table.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static_assert(offsetof(struct file_import, handler) == 0, "callbacks cast the handler");

void file_import_finish(struct file_import *import)
{
	for (size_t i = 0; import->sources && i < import->arguments->file_count; i++) {
		input_finish(&import->sources[i].input);
		table_destroy(import->sources[i].table);
	}
	free(import->sources);
	close_fd(&import->sink.collection);
	json_decref(import->type_votes);
	sink_finish(&import->sink);
	id_list_finish(&import->ids);
	vector_file_finish(&import->vectors);
	seen_ids_finish(&import->seen);
	buffer_finish(&import->id_prefix);
	model_check_finish(&import->model_check);
}

void format_location(const char *file, const struct location *location, char where[WHERE_SIZE])
{
	uint64_t number = location->line ? location->line : location->row;
	const char *unit = location->line ? "line" : "row";

	if (number && location->column)
		snprintf(where, WHERE_SIZE, "%s: %s %" PRIu64 ", column %zu", file, unit, number,
			 location->column);
	else if (number)
		snprintf(where, WHERE_SIZE, "%s: %s %" PRIu64, file, unit, number);
	else
		snprintf(where, WHERE_SIZE, "%s", file);
}

/* While storing, the bar counts the rows that the daemon has dealt with, not those that were read.
 */
void file_import_show_progress(struct file_import *import)
{
	const struct source *source = import->source;
	uint64_t kept = import->sink.kept;

	if (import->storing && source->rows)
		progress_update(&import->progress, kept + import->skipped - import->handled_before,
				source->rows, kept);
	else
		progress_update(&import->progress, source->input.consumed, source->input.size,
				kept);
}

/* Called before each read of an input, to update the progress bar and to check for Ctrl-C. */
static bool before_read(void *context)
{
	file_import_show_progress(context);
	return job_interrupted();
}

int file_import_enter(struct file_import *import, struct source *source, struct error *err)
{
	import->source = source;
	import->handler.location = (struct location){0};
	import->handler.guessed_id.text[0] = '\0';
	import->handled_before = import->sink.kept + import->skipped;
	progress_finish(&import->progress);
	import->progress = import->storing
				   ? (struct progress){.label = source->label, .unit = "records"}
				   : (struct progress){.label = "checking"};
	if (source->input.fd >= 0)
		return 0;
	source->input.cancel = (struct cancel){before_read, import};
	if (input_open(&source->input, source->path, err) < 0)
		return error_result(err);
	source->is_pipe = !source->input.seekable;
	return format_detect(&source->input, source->path, &import->arguments->read, &source->read,
			     err);
}

int file_import_read(struct file_import *import, struct error *err)
{
	struct source *source = import->source;

	if (source->table)
		return table_read(source->table, &source->input, &import->handler, err);
	return source->read(&source->input, &import->arguments->read, &import->handler, err);
}

void file_import_note(struct row_handler *handler, const char *message)
{
	say("%s: %s", ((struct file_import *)handler)->source->label, message);
}

int file_import_expect(struct row_handler *handler, uint64_t rows, struct error *err)
{
	struct file_import *import = (struct file_import *)handler;

	import->source->rows = rows;
	if (import->arguments->ids && id_list_match(&import->ids, rows, err) < 0)
		return error_result(err);
	return import->arguments->vectors ? vector_file_match(&import->vectors, rows, err) : 0;
}

int file_import_check_id(struct file_import *import, struct span id, struct error *err)
{
	const struct location *location = &import->handler.location;
	const char *guessed = import->arguments->ids ? "" : import->handler.guessed_id.text;
	struct id_place place = {.number = location->line ? location->line : location->row,
				 .file = (uint64_t)(import->source - import->sources)};

	if (!id.size || (!*guessed && !import->storing))
		return 0;

	int rc = seen_ids_add(&import->seen, id, &place, err);
	if (rc <= 0)
		return rc;

	const struct source *source = &import->sources[place.file];
	bool has_lines = reads_whole_records(source->read) || source->read == read_table;
	char earlier[WHERE_SIZE], later[WHERE_SIZE], cause[WHERE_SIZE + 160];

	format_location(
		source->label,
		&(struct location){.row = place.number, .line = has_lines ? place.number : 0},
		earlier);
	if (*guessed)
		return error_set(
			err, ECANCELED,
			"\"%s\" was taken for the id, but repeats that of %.200s; name the id with --id-column, or give --id-column '' to number the rows",
			guessed, earlier);
	format_location(import->source->label,
			&(struct location){.row = location->row, .line = location->line}, later);
	snprintf(cause, sizeof(cause), "the id \"%s\" comes again at %s, which replaces it",
		 label_of(id).text, later);
	job_left_out(earlier, cause);
	return 0;
}

int file_import_check_model(struct file_import *import, struct error *err)
{
	if (!import->has_vectors || !import->has_bare_texts ||
	    import->verdict != EMBEDDING_UNCHECKED)
		return 0;
	if (model_check_run(&import->model_check, import->sink.collection, err) == 0) {
		import->verdict = EMBEDDING_ALLOWED;
		return 0;
	}

	struct error cause = *err;
	error_fill(err, ECANCELED, "a row has no vector, though others have, and %.350s",
		   cause.message);
	if (cause.code != EDOM)
		return error_result(err);
	import->verdict = EMBEDDING_REFUSED;
	import->refusal = *err;
	import->refusal.code = EINVAL;
	return error_set(
		err, ECANCELED,
		"%.400s; leave out such rows with --skip-bad, or --ignore the vectors' column to embed every text",
		import->refusal.message);
}
