/* vecfs import: joins a reader to the sink, gives rows their ids, and tells the user. */
#include "index/base/json_tree.h"
#include "store/format/json/text.h"
#include "tools/common/commands.h"
#include "tools/common/terminal.h"
#include "tools/import/arguments.h"
#include "tools/import/id_list.h"
#include "tools/import/job.h"
#include "tools/import/sink.h"
#include "tools/import/target.h"

#include <assert.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WHERE_SIZE (PATH_MAX + 64)

struct file_import {
	struct row_handler handler; /* first, so that its callbacks can find the rest */
	const struct import_arguments *arguments;
	struct sink sink;
	struct id_list ids;
	uint64_t skipped;

	/* The rest describes the file that is being read. */
	const char *label;
	struct input input;
	struct buffer id_prefix;
	bool may_collide; /* the collection had records when the file was begun */
	uint64_t rows;	  /* if the reader knows; else 0 */
	bool prescanning;
	struct progress progress;
};

static_assert(offsetof(struct file_import, handler) == 0, "callbacks cast the handler");

static void file_import_finish(struct file_import *import)
{
	close_fd(&import->sink.collection);
	sink_finish(&import->sink);
	id_list_finish(&import->ids);
	buffer_finish(&import->id_prefix);
}

static void format_location(const char *file, const struct location *location,
			    char where[WHERE_SIZE])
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

static int refused(void *context, const struct location *location, struct span id,
		   struct error *err)
{
	struct file_import *import = context;
	char where[WHERE_SIZE];

	if (!import->arguments->skip_bad || !is_bad_row(error_result(err))) {
		import->handler.location = *location;
		return error_result(err);
	}
	format_location(import->label, location, where);
	job_left_out(where, err->message);
	import->skipped++;
	return 0;
}

/*
 * Sends the batched rows first, since the daemon may refuse one of those, and errors are reported
 * in order.
 */
static int reject_row(struct row_handler *handler, struct error *err)
{
	struct file_import *import = (struct file_import *)handler;
	struct error cause = *err;

	if (sink_flush(&import->sink, err) < 0)
		return error_result(err);
	*err = cause;
	return refused(import, &handler->location, (struct span){0}, err);
}

/*
 * Whether a row equals a stored record. If the row has no vector, the stored one came from the
 * embedder and is not compared.
 */
static bool is_same(const struct record *row, const struct record *stored)
{
	if (!span_equal(buffer_span(&row->document), buffer_span(&stored->document)) ||
	    !span_equal(buffer_span(&row->uri), buffer_span(&stored->uri)))
		return false;
	if (row->vector_count &&
	    (row->vector_count != stored->vector_count || row->dimension != stored->dimension ||
	     memcmp(row->vectors, stored->vectors,
		    row->vector_count * row->dimension * sizeof(float)) != 0))
		return false;
	if (!row->metadata.size || !stored->metadata.size)
		return row->metadata.size == stored->metadata.size;

	json_auto_t *ours = NULL;
	json_auto_t *theirs = NULL;

	/* If either cannot be parsed, the comparison of their texts decides. */
	json_tree_parse(buffer_span(&row->metadata), JSON_ALLOW_NUL, JSON_TREE_UNLIMITED, &ours,
			NULL);
	json_tree_parse(buffer_span(&stored->metadata), JSON_ALLOW_NUL, JSON_TREE_UNLIMITED,
			&theirs, NULL);
	return json_equal(ours, theirs) ||
	       span_equal(buffer_span(&row->metadata), buffer_span(&stored->metadata));
}

/* Gives a row the id FILENAME:ROW. Returns 1 if the collection has that very record already. */
static int make_id(struct file_import *import, struct record *record, struct error *err)
{
	CLEANUP(record_finish) struct record stored = {0};

	buffer_printf(&record->id, "%s%" PRIu64, import->id_prefix.data,
		      import->handler.location.row);
	if (buffer_check(&record->id, err) < 0)
		return error_result(err);
	if (!import->may_collide || import->arguments->replace)
		return 0;

	int rc = target_fetch(import->sink.collection, buffer_span(&record->id), &stored, err);
	if (rc <= 0 || is_same(record, &stored))
		return rc;
	return error_set(
		err, EEXIST,
		"the row has no id, and \"%s\" is taken by a different record; give --id-prefix to keep both, or --replace",
		record->id.data);
}

static void show_progress(struct file_import *import)
{
	bool by_rows = import->rows && !import->prescanning;

	progress_update(&import->progress,
			by_rows ? import->handler.location.row : import->input.consumed,
			by_rows ? import->rows : import->input.size, import->sink.kept);
}

static int accept_row(struct row_handler *handler, struct record *record, struct error *err)
{
	struct file_import *import = (struct file_import *)handler;
	int rc = 0;

	if (job_interrupted())
		return error_set(err, EINTR, "interrupted");
	show_progress(import);
	if (import->arguments->ids)
		rc = id_list_take(&import->ids, handler->location.row, &record->id, err);
	else if (!record->id.data)
		rc = make_id(import, record, err);
	if (rc < 0)
		return row_handler_deliver(handler, rc, record, err);
	import->sink.kept += (uint64_t)rc;
	return rc ? 0 : sink_add(&import->sink, record, &handler->location, err);
}

static int expect_rows(struct row_handler *handler, uint64_t rows, struct error *err)
{
	struct file_import *import = (struct file_import *)handler;

	import->rows = rows;
	return import->arguments->ids ? id_list_match(&import->ids, rows, err) : 0;
}

static void note(struct row_handler *handler, const char *message)
{
	say("%s: %s", ((struct file_import *)handler)->label, message);
}

/*
 * Called before each read of the input, to update the progress bar and to check for Ctrl-C. A
 * prescan gets a bar of its own.
 */
static bool before_read(void *context)
{
	struct file_import *import = context;
	const struct input *input = &import->input;

	if (import->prescanning != input->prescanning) {
		import->prescanning = input->prescanning;
		progress_finish(&import->progress);
		import->progress.label = input->prescanning ? "checking" : import->label;
		import->progress.unit = input->prescanning ? NULL : "records";
	}
	show_progress(import);
	return job_interrupted();
}

static int set_id_prefix(struct file_import *import, struct error *err)
{
	struct span name = span_of(basename(import->label));

	buffer_set(&import->id_prefix, span_of(import->arguments->id_prefix));
	if (!import->arguments->id_prefix) {
		if (utf8_valid_prefix(name) == name.size)
			buffer_add_span(&import->id_prefix, name);
		else
			text_escape(&import->id_prefix, name);
		buffer_add_text(&import->id_prefix, ":");
	}
	return buffer_check(&import->id_prefix, err);
}

static int read_file(struct file_import *import, const char *path, struct error *err)
{
	uint64_t records;

	if (target_count(import->sink.collection, &records, err) < 0 ||
	    set_id_prefix(import, err) < 0)
		return error_result(err);
	import->may_collide = records > 0;
	import->progress = (struct progress){.label = import->label, .unit = "records"};
	import->prescanning = false;
	import->rows = 0;
	import->input.cancel = (struct cancel){before_read, import};

	int rc = input_open(&import->input, path, err);
	if (rc == 0)
		rc = read_any(&import->input, path, &import->arguments->read, &import->handler,
			      err);
	input_finish(&import->input);
	return rc;
}

/* What was read before a failure is stored all the same. */
static int import_file(struct file_import *import, const char *path, struct error *err)
{
	struct error later;

	import->label = strcmp(path, "-") ? path : "stdin";
	import->handler.location = (struct location){0};

	int rc = read_file(import, path, err);
	if (sink_flush(&import->sink, &later) < 0) {
		*err = later;
		return error_result(err);
	}
	if (rc < 0)
		return rc;

	uint64_t rows = import->handler.location.row;
	import->handler.location = (struct location){0};
	return expect_rows(&import->handler, rows, err);
}

static int say_stopped(struct file_import *import, const struct error *err)
{
	uint64_t kept = import->sink.kept;
	char where[WHERE_SIZE];

	format_location(import->label, &import->handler.location, where);
	say("%s: %s; %" PRIu64 " record%s kept", where,
	    job_interrupted() ? "interrupted" : err->message, kept, plural(kept));
	return EXIT_FAILURE;
}

/* The count of new records is lower than the total if ids existed before, or came twice. */
static int say_summary(const struct file_import *import, uint64_t added)
{
	uint64_t kept = import->sink.kept;
	char skipped[48] = "";

	if (import->skipped)
		snprintf(skipped, sizeof(skipped), ", skipped %" PRIu64 " bad row%s",
			 import->skipped, plural(import->skipped));
	say("imported %" PRIu64 " record%s (%" PRIu64 " new) into %s%s, in %.1f s", kept,
	    plural(kept), added < kept ? added : kept, import->arguments->collection, skipped,
	    job_seconds());
	return import->skipped && !kept ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Checks the files and the ids first, so that a mistake in them does not leave a new collection. */
static int prepare(struct file_import *import, struct error *err)
{
	const struct import_arguments *arguments = import->arguments;

	for (size_t i = 0; i < arguments->file_count; i++)
		if (strcmp(arguments->files[i], "-") != 0 && access(arguments->files[i], R_OK) < 0)
			return error_errno(err, "cannot read %s", arguments->files[i]);
	if (arguments->ids &&
	    id_list_open(&import->ids, arguments->ids, arguments->read.encoding, err) < 0)
		return error_result(err);
	import->sink.collection = target_open_collection(arguments->collection, err);
	return import->sink.collection;
}

static int run(const struct import_arguments *arguments)
{
	CLEANUP(file_import_finish)
	struct file_import import = {
		.handler = {.accept = accept_row,
			    .reject = reject_row,
			    .expect = expect_rows,
			    .note = note},
		.arguments = arguments,
		.sink = {.refused = refused, .context = &import, .collection = -1, .fd = -1},
	};
	uint64_t before, after;
	struct error err, ignored;
	int rc = 0;

	if (prepare(&import, &err) < 0 || target_count(import.sink.collection, &before, &err) < 0)
		return say_failure(&err);
	for (size_t i = 0; i < arguments->file_count && rc == 0; i++)
		rc = import_file(&import, arguments->files[i], &err);
	progress_finish(&import.progress);
	if (sink_sync(&import.sink, rc < 0 ? &ignored : &err) < 0 || rc < 0 ||
	    target_count(import.sink.collection, &after, &err) < 0)
		return say_stopped(&import, &err);
	return say_summary(&import, after > before ? after - before : 0);
}

int import_main(int argc, char **argv)
{
	CLEANUP(import_arguments_finish) struct import_arguments arguments;
	int status = import_arguments_parse(&arguments, argc, argv);

	if (status != ARGUMENTS_RUN)
		return status;
	job_begin();
	return job_end(run(&arguments));
}
