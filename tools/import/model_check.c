/*
 * Only the daemon knows its embedders. So the sample is embedded by storing it, in a collection
 * that is made beside the target and removed at once. The target is left as it was.
 */
#include "tools/import/model_check.h"

#include "store/format/json/text.h"
#include "tools/import/sink.h"
#include "tools/import/target.h"

#include <assert.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define LEAST_COSINE 0.99
/*
 * A long text is split into passages, where other programs cut it short. Its first passage gives a
 * vector that is only like theirs, though far more so than another model's, which is near 0.
 */
#define LEAST_COSINE_OF_PASSAGE 0.5
#define SHORT_TEXT 500 /* bytes; texts up to this size are sampled first */
#define TEXT_LIMIT 8192

void model_check_finish(struct model_check *check)
{
	while (check->count)
		record_finish(&check->samples[--check->count].record);
}

int model_check_offer(struct model_check *check, const struct record *record, struct error *err)
{
	struct span text = buffer_span(&record->document);

	if (!record->vector_count || !text.size)
		return 0;
	if (record->has_passages) {
		struct range first = record->passages[0];

		if (first.start >= first.end || first.end > text.size)
			return 0;
		text = (struct span){text.data + first.start, first.end - first.start};
	}
	text.size = text.size < TEXT_LIMIT ? text.size : TEXT_LIMIT;

	/* A hash of the text stands in for a random number, so that every run picks the same. */
	uint64_t rank = XXH3_64bits(text.data, text.size) >> 1 | (uint64_t)(text.size > SHORT_TEXT)
									 << 63;
	struct model_sample *sample = check->samples;

	if (check->count < MODEL_CHECK_SAMPLE) {
		sample += check->count++;
	} else {
		for (size_t i = 1; i < check->count; i++)
			if (check->samples[i].rank > sample->rank)
				sample = &check->samples[i];
		if (rank >= sample->rank)
			return 0;
	}
	sample->rank = rank;
	buffer_set(&sample->record.document, (struct span){text.data, utf8_valid_prefix(text)});
	if (buffer_check(&sample->record.document, err) < 0 ||
	    record_resize_vector(&sample->record, record->dimension, err) < 0)
		return error_result(err);
	memcpy(sample->record.vectors, record->vectors, record->dimension * sizeof(float));
	return 0;
}

static double cosine(const float *a, const float *b, size_t dimension)
{
	double dot = 0, a_squares = 0, b_squares = 0;

	for (size_t i = 0; i < dimension; i++) {
		dot += (double)a[i] * b[i];
		a_squares += (double)a[i] * a[i];
		b_squares += (double)b[i] * b[i];
	}
	return dot ? dot / sqrt(a_squares * b_squares) : 0;
}

static int compare(const struct record *given, const struct record *made, const char *embedder,
		   struct error *err)
{
	if (!made->vector_count)
		return 0;
	if (given->dimension != made->dimension)
		return error_set(err, EDOM, "those have %zu values, and the embedder %s gives %zu",
				 given->dimension, embedder, made->dimension);

	double found = cosine(given->vectors, made->vectors, made->dimension);
	if (found < (made->vector_count > 1 ? LEAST_COSINE_OF_PASSAGE : LEAST_COSINE))
		return error_set(
			err, EDOM,
			"those are from another model than the embedder %s (a cosine of %.2f with its vector for the same text)",
			embedder, found);
	return 0;
}

static int refuse_sample(void *context, const struct location *location, struct span id,
			 struct error *err)
{
	return error_result(err);
}

/* A sample's id is its index, as one digit. */
static int embed_samples(const struct model_check *check, int scratch, struct error *err)
{
	CLEANUP(sink_finish)
	struct sink sink = {.refused = refuse_sample, .collection = scratch, .fd = -1};

	for (size_t i = 0; i < check->count; i++) {
		char id = (char)('0' + i);
		struct record text = {.id = {&id, 1},
				      .document = check->samples[i].record.document};

		if (sink_add(&sink, &text, &(struct location){0}, err) < 0)
			return error_result(err);
	}
	return sink_flush(&sink, err);
}

/* `embedder` is the collection's, or NULL for the mount's default. */
static int check_in(const struct model_check *check, int scratch, int collection,
		    const char *embedder, struct error *err)
{
	json_auto_t *setting = json_pack("{s:s?}", "embedder", embedder);
	json_auto_t *config = NULL;

	if (target_configure(scratch, setting, err) < 0 || embed_samples(check, scratch, err) < 0 ||
	    target_read_json(scratch, "config.json", &config, err) < 0) {
		if (err->code == ENODATA)
			err->code = EDOM;
		return error_prefix(err, "the embedder cannot be compared with those: ");
	}

	json_t *name = json_object_get(config, "embedder");
	for (size_t i = 0; json_is_string(name) && i < check->count; i++) {
		CLEANUP(record_finish) struct record made = {0};
		char id = (char)('0' + i);

		if (target_fetch(scratch, (struct span){&id, 1}, &made, err) < 0 ||
		    compare(&check->samples[i].record, &made, json_string_value(name), err) < 0)
			return error_result(err);
	}
	if (json_object_set(setting, "embedder", name) < 0)
		return error_nomem(err);
	return target_configure(collection, setting, err);
}

static int check_samples(const struct model_check *check, int collection, const char *embedder,
			 struct error *err)
{
	char name[64], path[] = "records/0";
	uint64_t unique = 0;

	static_assert(MODEL_CHECK_SAMPLE <= 10, "an id is one digit");
	if (getrandom(&unique, sizeof(unique), 0) < 0)
		return error_errno(err, "cannot get a random number");
	snprintf(name, sizeof(name), "../import-sample-%016llx", (unsigned long long)unique);
	if (mkdirat(collection, name, 0700) < 0)
		return error_errno(
			err, "a collection cannot be made beside this one, to try the embedder in");

	int scratch = target_enter(collection, name, err);
	int rc = scratch < 0 ? scratch : check_in(check, scratch, collection, embedder, err);

	for (size_t i = 0; scratch >= 0 && i < check->count; i++) {
		path[sizeof(path) - 2] = (char)('0' + i);
		unlinkat(scratch, path, 0);
	}
	close_fd(&scratch);
	unlinkat(collection, name, AT_REMOVEDIR);
	return rc;
}

int model_check_run(struct model_check *check, int collection, struct error *err)
{
	json_auto_t *config = NULL;
	uint64_t records;

	if (target_read_json(collection, "config.json", &config, err) < 0 ||
	    target_count(collection, &records, err) < 0)
		return error_result(err);

	const char *embedder = json_string_value(json_object_get(config, "embedder"));
	if (!embedder && records)
		return error_set(
			err, EDOM,
			"the collection has vectors, and its config.json names no \"embedder\" that made them");
	if (!embedder && !check->count)
		return error_set(
			err, EDOM,
			"those have no text to try the embedder on (name their model as \"embedder\" in config.json, or join a matrix to its table with --vectors)");
	return check->count ? check_samples(check, collection, embedder, err) : 0;
}
