/* Decides whether our default model is the one that made a collection's vectors. */
#pragma once

#include "index/embed/embed.h"
#include "store/format/record.h"
#include "tools/import/chroma/catalogue.h"

#define SAMPLE_SIZE 16
#define SAMPLE_DIMENSION 384

/* A uniform sample of the records that have a document. Starts as {0}. */
struct sample {
	uint64_t offered;
	size_t count;
	struct {
		struct buffer text;
		float vector[SAMPLE_DIMENSION];
	} picks[SAMPLE_SIZE];
};

void sample_offer(struct sample *sample, const struct record *record);
void sample_finish(struct sample *sample);

/*
 * Returns 0 if the default model made the vectors. A failure says why it did not, or why that
 * cannot be told.
 */
int sample_check_model(const struct sample *sample, const struct chroma_collection *collection,
		       struct embedders *embedders, struct error *err);
