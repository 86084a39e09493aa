/*
 * Whether an embedder made the vectors that a collection has, or is about to get. A few of their
 * texts are embedded again. Where that cannot be done, as in a restore on a machine without the
 * model, the vectors are taken on trust.
 */
#include "store/backend.h"
#include "store/records/embedding.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#define SAMPLE_SIZE 8
#define PAGE_RECORDS 1024
/* A quantised copy of a model passes this. Another model's vectors are near 0. */
#define LEAST_COSINE 0.95
/* Programs differ in where they cut a text that is beyond the window. */
#define LEAST_COSINE_WHEN_CUT 0.5
#define MOST_LENGTH_RATIO 1.1
#define TEXT_LIMIT (64 << 10)

struct vector_sample {
	struct span texts[SAMPLE_SIZE];
	const float *vectors[SAMPLE_SIZE];
	size_t count, dimension;
};

/* What a scan of a whole collection found. */
struct collection_survey {
	bool has_embedded; /* a record whose vectors vecfs made */
	struct stored_record picks[SAMPLE_SIZE];
	struct buffer ids[SAMPLE_SIZE];
	size_t offered;
};

/* Adds the record's first passage, if it has a text and a vector. The sample borrows both. */
static void sample_add(struct vector_sample *sample, const struct record *record)
{
	if (!record->vector_count || !record->document.size || sample->count == SAMPLE_SIZE ||
	    (sample->count && record->dimension != sample->dimension))
		return;

	struct span text = record_passage_text(record, 0);
	if (text.size > TEXT_LIMIT)
		for (text.size = TEXT_LIMIT; utf8_is_continuation(text.data[text.size]);)
			text.size--;
	sample->dimension = record->dimension;
	sample->texts[sample->count] = text;
	sample->vectors[sample->count++] = record->vectors;
}

static double dot_product(const float *a, const float *b, size_t dimension)
{
	double sum = 0;

	for (size_t i = 0; i < dimension; i++)
		sum += (double)a[i] * b[i];
	return sum;
}

/* EINVAL if most of the sample differs. A collection may well hold a few vectors of its user's. */
static int compare_sample(const struct vector_sample *sample, const struct embeddings *made,
			  struct embedder *embedder, enum space space, struct error *err)
{
	size_t dimension = sample->dimension;
	size_t other_directions = 0, other_lengths = 0;
	double cosines = 0;

	if (made->dimension != dimension)
		return error_set(err, EINVAL, "they have %zu values, and it gives %zu", dimension,
				 made->dimension);
	for (size_t i = 0; i < sample->count; i++) {
		CLEANUP(free_pointer) struct range *passages = NULL;
		const float *given = sample->vectors[i];
		const float *own = made->values + i * dimension;
		double given_length = sqrt(dot_product(given, given, dimension));
		double own_length = sqrt(dot_product(own, own, dimension));
		double dot = dot_product(given, own, dimension);
		double cosine = dot ? dot / (given_length * own_length) : 0;
		size_t parts = 0;

		if (embedder_split(embedder, sample->texts[i], &passages, &parts, err) < 0)
			return error_result(err);
		cosines += cosine;
		other_directions += cosine < (parts > 1 ? LEAST_COSINE_WHEN_CUT : LEAST_COSINE);
		other_lengths += fmax(given_length, own_length) >
				 fmin(given_length, own_length) * MOST_LENGTH_RATIO;
	}
	if (2 * other_directions > sample->count)
		return error_set(
			err, EINVAL,
			"a sample of their texts, embedded again, has a mean cosine of %.2f with them; name the model that made them, or leave the vectors out",
			cosines / (double)sample->count);
	if (2 * other_lengths > sample->count && space != SPACE_COSINE)
		return error_set(
			err, EINVAL,
			"they have other lengths; set \"space\" to cosine, or see \"normalize\" in the embedders file");
	return 0;
}

/* Returns 1 if the embedder made the sample's vectors, 0 if that is not known, or EINVAL. */
static int check_sample(struct collection *collection, const struct vector_sample *sample,
			const char *name, enum space space, const struct cancel *cancel,
			struct error *err)
{
	struct embed_request request = {
		.texts = sample->texts, .count = sample->count, .cancel = cancel};
	struct embedder *embedder = NULL;
	struct embeddings made;

	if (!sample->count || !name[0])
		return 0;
	int rc = embedders_find(collection->store->live->embedders, name, &embedder, err);
	if (rc < 0 || embedder_trusts_vectors(embedder))
		return rc == -ENODATA ? 0 : rc;

	rc = collection_embed(collection, embedder, request, &made, err);
	CLEANUP(free_pointer) float *values = made.values;
	if (rc == -EIO) {
		error_prepend(err, "the vectors were taken unchecked: ");
		store_tell_failure(collection->store, collection, err);
		return 0;
	}
	if (rc < 0)
		return rc;
	rc = compare_sample(sample, &made, embedder, space, err);
	if (rc == -EINVAL)
		return error_prefix(err,
				    "the vectors are not those of the embedder %.100s: ", name);
	return rc < 0 ? rc : 1;
}

static bool has_foreign_vectors(const struct draft *draft)
{
	return !draft->was_embedded && draft->record.vector_count && draft->record.document.size;
}

int records_check_vectors(struct collection *collection, const struct draft *drafts, size_t count,
			  struct vector_check *check, const struct cancel *cancel,
			  struct error *err)
{
	struct vector_sample sample = {0};
	struct collection_info info;
	size_t foreign = 0;

	for (size_t i = 0; i < count; i++)
		foreign += has_foreign_vectors(&drafts[i]);
	check->seen += foreign;
	if (foreign == 0 || check->seen < check->next)
		return 0;
	check->next = check->seen * SAMPLE_SIZE;
	if (collection_describe_settings(collection, &info, err) < 0)
		return error_result(err);

	/* A collection with no embedder is about to take the one that embedded a draft. */
	const char *name = info.embedder;
	for (size_t i = 0; i < count && !name[0]; i++)
		name = drafts[i].embedder;

	/* A vector of another dimension than the collection's is refused when it is put. */
	for (size_t i = 0, nth = 0; i < count; i++)
		if (has_foreign_vectors(&drafts[i]) && nth++ % MAX(foreign / SAMPLE_SIZE, 1) == 0 &&
		    (!info.dimension || drafts[i].record.dimension == info.dimension))
			sample_add(&sample, &drafts[i].record);
	int rc = check_sample(collection, &sample, name, info.space, cancel, err);
	return MIN(rc, 0);
}

static void survey_finish(struct collection_survey *survey)
{
	for (size_t i = 0; i < SAMPLE_SIZE; i++) {
		stored_record_finish(&survey->picks[i]);
		buffer_finish(&survey->ids[i]);
	}
}

/* Reservoir sampling. A hash of the id stands in for a random number. */
static void survey_offer(struct collection_survey *survey, const struct stored_record *stored)
{
	struct span id = buffer_span(&stored->record.id);

	if (stored->info.is_damaged || !stored->info.vector_count ||
	    stored->info.document_size <= 0)
		return;
	survey->has_embedded = survey->has_embedded || stored->info.was_embedded;

	size_t place = survey->offered++;
	if (place >= SAMPLE_SIZE)
		place = XXH3_64bits(id.data, id.size) % survey->offered;
	if (place < SAMPLE_SIZE)
		buffer_set(&survey->ids[place], id);
}

/* The sample borrows from the survey. */
static int survey_collection(struct collection *collection, struct collection_survey *survey,
			     struct vector_sample *sample, const struct cancel *cancel,
			     struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	struct record_scan scan = {.limit = PAGE_RECORDS};

	while (!page.is_last) {
		if (cancel_check(cancel, err) < 0 ||
		    records_scan(collection, &scan, &page, err) < 0)
			return error_result(err);
		for (size_t i = 0; i < page.count; i++) {
			survey_offer(survey, &page.records[i]);
			scan.after = page.records[i].cursor;
		}
	}
	for (size_t i = 0; i < MIN(survey->offered, SAMPLE_SIZE); i++) {
		int rc = buffer_check(&survey->ids[i], err);

		if (rc == 0)
			rc = records_get(collection, buffer_span(&survey->ids[i]),
					 PART_DOCUMENT | PART_VECTORS, &survey->picks[i], err);
		/* A damaged record tells nothing. */
		if (rc < 0 && rc != -EIO)
			return rc;
		if (rc > 0)
			sample_add(sample, &survey->picks[i].record);
	}
	return 0;
}

int records_check_settings(struct collection *collection, struct span json,
			   const struct cancel *cancel, struct error *err)
{
	CLEANUP(survey_finish) struct collection_survey survey = {0};
	CLEANUP(settings_finish) struct settings settings;
	struct vector_sample sample = {0};
	struct collection_info info;

	settings_init(&settings);
	if (collection_describe(collection, &info, err) < 0)
		return error_result(err);
	settings.space = info.space;
	memcpy(settings.embedder, info.embedder, sizeof(settings.embedder));
	if (settings_apply(&settings, json, err) < 0)
		return error_result(err);
	if (!info.records || strcmp(settings.embedder, info.embedder) == 0)
		return 0;

	int rc = survey_collection(collection, &survey, &sample, cancel, err);
	if (rc == 0)
		rc = check_sample(collection, &sample, settings.embedder, settings.space, cancel,
				  err);
	if (rc != 0 || survey.has_embedded || !info.embedder[0])
		return rc;

	/* The old name stands only if it could have been checked: else it may be a mistake. */
	struct embedder *old = NULL;
	rc = sample.count
		     ? embedders_find(collection->store->live->embedders, info.embedder, &old, err)
		     : -ENODATA;
	return rc == -ENODATA ? 1 : rc;
}
