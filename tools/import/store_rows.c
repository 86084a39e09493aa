/* The second pass of `vecfs import`: it gives rows their ids, and sends them to the sink. */
#include "index/base/clock.h"
#include "index/base/json_tree.h"
#include "tools/import/file_import.h"
#include "tools/import/job.h"
#include "tools/import/target.h"

#include <inttypes.h>
#include <unistd.h>

#define FIRST_BATCH_TEXTS 16
#define QUICK_BATCH_SECONDS 0.4
#define BAR_STEPS 40

static int refused(void *context, const struct location *location, struct span id,
		   struct error *err)
{
	struct file_import *import = context;
	char where[WHERE_SIZE];

	if (!import->arguments->skip_bad || !is_bad_row(error_result(err))) {
		import->handler.location = *location;
		return error_result(err);
	}
	format_location(import->source->label, location, where);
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

/* The bar is drawn at once before a wait for the embedder, however lately it was drawn. */
static int flush_texts(struct file_import *import, struct error *err)
{
	file_import_show_progress(import);
	import->progress.drawn = 0;
	file_import_show_progress(import);
	import->texts_waiting = 0;
	return sink_flush(&import->sink, err);
}

/*
 * The bar moves only between batches, and a full batch of texts takes seconds to embed. So on a
 * terminal they start small, and grow while they are quick or a small part of the file.
 */
static int pace_texts(struct file_import *import, struct error *err)
{
	if (!import->texts_per_batch || ++import->texts_waiting < import->texts_per_batch)
		return 0;

	double start = time_elapsed();
	if (flush_texts(import, err) < 0)
		return error_result(err);
	if (!import->source->rows || time_elapsed() - start < QUICK_BATCH_SECONDS ||
	    import->texts_per_batch < import->source->rows / BAR_STEPS)
		import->texts_per_batch *= 2;
	return 0;
}

/* Refuses a text that must not be embedded. A stream is checked here, as far as it has come. */
static int check_embedding(struct file_import *import, const struct record *record,
			   struct error *err)
{
	bool is_bare = !record->vector_count && record->document.size;

	if (import->source->is_streamed && import->verdict == EMBEDDING_UNCHECKED) {
		import->has_vectors |= record->vector_count > 0;
		import->has_bare_texts |= is_bare;
		if (model_check_offer(&import->model_check, record, err) < 0)
			return error_result(err);

		/* If the texts came first, it is too late to leave them out. */
		int rc = file_import_check_model(import, err);
		if (rc < 0 && !(import->verdict == EMBEDDING_REFUSED && is_bare &&
				import->arguments->skip_bad))
			return rc;
	}
	if (!is_bare || import->verdict != EMBEDDING_REFUSED)
		return 0;
	*err = import->refusal;
	return error_result(err);
}

/* Gives a row what other files have for it, and its id. 1 if the collection has it already. */
static int complete_row(struct file_import *import, struct record *record, struct error *err)
{
	const struct import_arguments *arguments = import->arguments;
	uint64_t row = import->handler.location.row;

	if ((arguments->vectors && vector_file_take(&import->vectors, row, record, err) < 0) ||
	    (arguments->ids && id_list_take(&import->ids, row, &record->id, err) < 0) ||
	    check_embedding(import, record, err) < 0)
		return error_result(err);
	if (record->id.data)
		return file_import_check_id(import, buffer_span(&record->id), err);

	/* Without these options, make_id has seen to it that the id replaces nothing. */
	int rc = make_id(import, record, err);
	if (rc < 0 || (!arguments->id_prefix && !arguments->replace))
		return rc;
	return file_import_check_id(import, buffer_span(&record->id), err) < 0 ? error_result(err)
									       : rc;
}

static int accept_row(struct row_handler *handler, struct record *record, struct error *err)
{
	struct file_import *import = (struct file_import *)handler;

	if (job_interrupted())
		return error_set(err, EINTR, "interrupted");
	file_import_show_progress(import);

	int rc = complete_row(import, record, err);
	if (rc < 0)
		return row_handler_deliver(handler, rc, record, err);
	import->sink.kept += (uint64_t)rc;
	if (rc > 0)
		return 0;
	if (sink_add(&import->sink, record, &handler->location, err) < 0)
		return error_result(err);
	return record->vector_count ? 0 : pace_texts(import, err);
}

static int set_id_prefix(struct file_import *import, struct error *err)
{
	struct span name = span_of(basename(import->source->label));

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

/* What was read before a bad row or a failure is stored all the same. */
static int store_file(struct file_import *import, struct source *source, struct error *err)
{
	struct error later;
	uint64_t records;

	if (file_import_enter(import, source, err) < 0 ||
	    target_count(import->sink.collection, &records, err) < 0 ||
	    set_id_prefix(import, err) < 0)
		return error_result(err);
	import->may_collide = records > 0;

	int rc = file_import_read(import, err);
	if (rc == -ECANCELED)
		sink_drop(&import->sink);
	if ((import->texts_waiting ? flush_texts(import, &later)
				   : sink_flush(&import->sink, &later)) < 0) {
		*err = later;
		return error_result(err);
	}
	input_finish(&source->input);
	if (rc < 0)
		return rc;

	uint64_t rows = import->handler.location.row;
	import->handler.location = (struct location){0};
	return file_import_expect(&import->handler, rows, err);
}

int store_files(struct file_import *import, struct error *err)
{
	import->handler = (struct row_handler){.accept = accept_row,
					       .reject = reject_row,
					       .expect = file_import_expect,
					       .note = file_import_note};
	import->sink.refused = refused;
	import->sink.context = import;
	import->storing = true;
	import->texts_per_batch = isatty(STDERR_FILENO) ? FIRST_BATCH_TEXTS : 0;
	for (size_t i = 0; i < import->arguments->file_count; i++)
		if (store_file(import, &import->sources[i], err) < 0)
			return error_result(err);
	return 0;
}
