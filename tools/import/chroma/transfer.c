#include "tools/import/chroma/transfer.h"

#include "store/format/json/text.h"
#include "tools/import/chroma/locator.h"
#include "tools/import/chroma/records.h"
#include "tools/import/chroma/sample.h"
#include "tools/import/job.h"
#include "tools/import/sink.h"
#include "tools/import/target.h"

#include <inttypes.h>

struct transfer {
	struct chroma_import *import;
	const struct chroma_collection *collection;
	const char *label;
	json_t *config; /* of the target, before */
	struct locator *locator;
	struct chroma_records records;
	struct sample sample;
	struct sink sink;
};

static void transfer_finish(struct transfer *transfer)
{
	transfer->import->imported += transfer->sink.kept;
	json_decref(transfer->config);
	locator_destroy(transfer->locator);
	chroma_records_finish(&transfer->records);
	sample_finish(&transfer->sample);
	sink_finish(&transfer->sink);
}

static int leave_out(struct transfer *transfer, struct span quoted_id, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer where = {0};

	buffer_printf(&where, "%s: record %.*s", transfer->label,
		      (int)(quoted_id.size < 1000 ? quoted_id.size : 1000), quoted_id.data);
	job_left_out(where.failed ? transfer->label : where.data, err->message);
	transfer->import->left_out++;
	return 0;
}

static int refused(void *context, const struct location *location, struct span id,
		   struct error *err)
{
	return is_bad_row(error_result(err)) ? leave_out(context, id, err) : error_result(err);
}

/*
 * Copies the settings into an empty collection. One that has records was configured by an earlier
 * run, or by its user, so it is only checked to be compatible.
 */
static int configure(struct transfer *transfer, struct error *err)
{
	const struct chroma_collection *collection = transfer->collection;
	int target = transfer->sink.collection;
	uint64_t records;

	if (target_read_json(target, "config.json", &transfer->config, err) < 0 ||
	    target_count(target, &records, err) < 0)
		return error_result(err);
	if (records) {
		struct span space =
			span_of(json_string_value(json_object_get(transfer->config, "space")));
		int64_t dimension =
			json_integer_value(json_object_get(transfer->config, "dimension"));

		if (span_equal(space, span_of(collection->space)) &&
		    (dimension == collection->dimension || !collection->dimension))
			return 0;
		return error_set(
			err, EEXIST,
			"the mount has a collection of this name with another space or dimension; move it away");
	}

	json_auto_t *settings = json_pack("{s:s, s:O}", "space", collection->space, "metadata",
					  collection->metadata);
	json_auto_t *graph = json_pack("{s:O}", "hnsw", collection->hnsw);
	if (collection->dimension &&
	    json_object_set_new(settings, "dimension", json_integer(collection->dimension)) < 0)
		return error_nomem(err);
	if (json_object_size(collection->for_clients) &&
	    json_object_set(settings, "chroma", collection->for_clients) < 0)
		return error_nomem(err);
	if (target_configure(target, settings, err) < 0)
		return error_result(err);
	if (collection->lacks_address)
		say("%s: the address that its embedding function calls is not copied; clients that do not pass the function themselves need it under \"chroma\" in config.json",
		    transfer->label);

	int rc = target_configure(target, graph, err);
	if (rc == -EINVAL)
		say("%s: keeps the default graph settings: %s", transfer->label, err->message);
	return rc == -EINVAL ? 0 : rc;
}

static int load_vectors(struct transfer *transfer, struct error *err)
{
	struct chroma_import *import = transfer->import;
	struct vector_findings findings;

	if (locator_load(&import->database, transfer->collection, &import->queue,
			 &transfer->locator, &findings, err) < 0)
		return error_result(err);
	if (findings.index.code)
		say("%s: the saved index in %s: %s", transfer->label,
		    transfer->collection->vectors.id, findings.index.message);
	if (findings.unapplied)
		say("%s: left out: %" PRIu64
		    " write%s that Chroma had queued but not applied; open the collection once with Chroma, and import again",
		    transfer->label, findings.unapplied, plural(findings.unapplied));
	import->incomplete |= findings.index.code || findings.unapplied;
	return 0;
}

static int copy_record(struct transfer *transfer, struct record *record, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer id = {0};
	int rc = locator_read(transfer->locator, transfer->records.position, record, err);

	if (rc == 0)
		rc = chroma_records_fill(&transfer->records, record, err);
	if (rc < 0) {
		buffer_add_text(&id, "\"");
		text_escape(&id, buffer_span(&record->id));
		buffer_add_text(&id, "\"");
		if (rc == -ENOMEM || id.failed)
			return error_nomem(err);
		if (rc != -ERANGE)
			return leave_out(transfer, buffer_span(&id), err);
		say("%s: record %s lacks a value: %s", transfer->label, id.data, err->message);
		transfer->import->incomplete = true;
	}
	sample_offer(&transfer->sample, record);
	return sink_add(&transfer->sink, record, &(struct location){0}, err);
}

static int copy_records(struct transfer *transfer, struct error *err)
{
	struct chroma_import *import = transfer->import;

	while (!job_interrupted()) {
		CLEANUP(record_finish) struct record record = {0};
		int rc = chroma_records_next(&transfer->records, &record, err);

		if (rc <= 0)
			return rc < 0 ? error_prefix(err, "cannot list the rest of its records: ")
				      : 0;
		if (copy_record(transfer, &record, err) < 0)
			return error_result(err);
		import->seen++;
		progress_update(&import->progress, import->seen, import->total, import->seen);
	}
	return error_set(err, EINTR, "interrupted");
}

static int choose_embedder(struct transfer *transfer, struct error *err)
{
	if (json_is_string(json_object_get(transfer->config, "embedder")))
		return 0;
	if (sample_check_model(&transfer->sample, transfer->collection, transfer->import->embedders,
			       err) < 0) {
		say("%s: the embedder stays null: %s", transfer->label, err->message);
		return 0;
	}
	json_auto_t *settings = json_pack("{s:s}", "embedder", EMBEDDER_DEFAULT);
	return target_configure(transfer->sink.collection, settings, err);
}

int transfer_collection(struct chroma_import *import, const struct chroma_collection *collection,
			const char *label, int target, struct error *err)
{
	CLEANUP(transfer_finish)
	struct transfer transfer = {
		.import = import,
		.collection = collection,
		.label = label,
		.sink = {.refused = refused, .context = &transfer, .collection = target, .fd = -1},
	};
	struct error ignored;

	if (configure(&transfer, err) < 0 || load_vectors(&transfer, err) < 0 ||
	    chroma_records_open(&transfer.records, &import->database, collection, err) < 0)
		return error_result(err);

	int rc = copy_records(&transfer, err);
	if (rc == 0)
		rc = sink_flush(&transfer.sink, err);
	if (rc == 0)
		rc = choose_embedder(&transfer, err);
	return sink_sync(&transfer.sink, rc < 0 ? &ignored : err) < 0 || rc < 0 ? error_result(err)
										: 0;
}
