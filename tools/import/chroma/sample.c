#include "tools/import/chroma/sample.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#define LEAST_COSINE 0.99

/*
 * Reservoir sampling. A hash of the id stands in for a random number, so every run picks the same.
 */
void sample_offer(struct sample *sample, const struct record *record)
{
	if (!record->document.size || record->dimension != SAMPLE_DIMENSION)
		return;
	sample->offered++;

	uint64_t index = sample->count < SAMPLE_SIZE
				 ? sample->count++
				 : XXH3_64bits(record->id.data, record->id.size) % sample->offered;
	if (index >= SAMPLE_SIZE)
		return;
	buffer_set(&sample->picks[index].text, buffer_span(&record->document));
	memcpy(sample->picks[index].vector, record->vectors, sizeof(sample->picks[index].vector));
}

void sample_finish(struct sample *sample)
{
	for (size_t i = 0; i < sample->count; i++)
		buffer_finish(&sample->picks[i].text);
}

static double cosine(const float *a, const float *b)
{
	double dot = 0, a_squares = 0, b_squares = 0;

	for (size_t i = 0; i < SAMPLE_DIMENSION; i++) {
		dot += (double)a[i] * b[i];
		a_squares += (double)a[i] * a[i];
		b_squares += (double)b[i] * b[i];
	}
	return dot ? dot / sqrt(a_squares * b_squares) : 0;
}

/* Embeds the sampled texts and compares the vectors. Long texts are truncated, as Chroma does. */
static int embed_again(const struct sample *sample, struct embedders *embedders, struct error *err)
{
	CLEANUP(free_pointer) float *vectors = NULL;
	struct span texts[SAMPLE_SIZE];
	struct embedder *embedder;
	size_t dimension;
	double least = 1;

	for (size_t i = 0; i < sample->count; i++) {
		if (buffer_check(&sample->picks[i].text, err) < 0)
			return error_result(err);
		texts[i] = buffer_span(&sample->picks[i].text);
	}
	if (embedders_find(embedders, EMBEDDER_DEFAULT, &embedder, err) < 0 ||
	    embedder_run(embedder, texts, sample->count, NULL, &vectors, &dimension, err) < 0)
		return error_prefix(
			err,
			"its documents cannot be checked, so import again once this is mended: ");
	for (size_t i = 0; i < sample->count; i++)
		least = fmin(least, dimension == SAMPLE_DIMENSION ? cosine(vectors + i * dimension,
									   sample->picks[i].vector)
								  : 0);
	if (least < LEAST_COSINE)
		return error_set(
			err, EINVAL,
			"its vectors are not what " EMBEDDER_DEFAULT
			" gives for its documents (a cosine of %.3f, where %.2f is needed)",
			least, LEAST_COSINE);
	return 0;
}

int sample_check_model(const struct sample *sample, const struct chroma_collection *collection,
		       struct embedders *embedders, struct error *err)
{
	if (collection->function == FUNCTION_OTHER && *collection->function_name)
		return error_set(err, EINVAL,
				 "its embedding function is \"%s\", not Chroma's default",
				 collection->function_name);
	if (collection->function == FUNCTION_OTHER)
		return error_set(err, EINVAL,
				 "Chroma does not name its default as the embedding function");
	if (collection->dimension && collection->dimension != SAMPLE_DIMENSION)
		return error_set(err, EINVAL,
				 "its vectors have %" PRId64
				 " values, and those of " EMBEDDER_DEFAULT " have %d",
				 collection->dimension, SAMPLE_DIMENSION);
	if (!sample->count)
		return error_set(err, EINVAL, "it has no documents to check the model against");
	return embed_again(sample, embedders, err);
}
