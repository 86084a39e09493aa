/*
 * Where some rows bring a vector and others only a text, those texts may be embedded only if the
 * embedder made the other vectors too. This tells, by embedding a sample of their texts again.
 */
#pragma once

#include "store/format/record.h"

#define MODEL_CHECK_SAMPLE 8

/* Starts as {0}. */
struct model_check {
	size_t count;
	struct model_sample {
		uint64_t rank; /* the lowest are kept */
		struct record record;
	} samples[MODEL_CHECK_SAMPLE];
};

void model_check_finish(struct model_check *check);
/* Considers a row for the sample, if it has both a text and a vector. */
int model_check_offer(struct model_check *check, const struct record *record, struct error *err);
/*
 * Returns 0 if texts may be embedded, and then the collection names its embedder. EDOM, with the
 * reason, if they may not. Any other failure leaves it open.
 */
int model_check_run(struct model_check *check, int collection, struct error *err);
