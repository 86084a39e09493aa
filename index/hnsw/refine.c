/*
 * A code's likely error assumes that its values are rounded independently. Where many are equal,
 * their errors line up and are larger. So a query also goes by the errors that it meets.
 */
#include "index/hnsw/refine.h"

/* A candidate could be a hit if it is within so many times the spread of the errors met. */
#define HIT_ERROR_SPREADS 1.5
/*
 * A hit is late if its coarse estimate put it in the far half of the beam's spare width, and at
 * least so many places after the hits. One such among LATE_HITS_ONE_IN tells of more beyond the
 * beam.
 */
#define MIN_LATE_PLACES 30
#define LATE_HITS_ONE_IN 20

struct refinement {
	size_t done; /* the position up to which the keys are refined */
	/* By how much keys exceeded their fine estimates. What all have in common changes no order.
	 */
	double least_error, greatest_error;
	double late_key; /* those after it are late */
	size_t late_hits;
};

/* Adds the accepted keys up to `end` to the workspace's `found`, with fine estimates. */
static void refine(const struct beam *beam, struct refinement *refinement, size_t end)
{
	struct workspace *workspace = beam->workspace;
	double keys[MAX_LINKS], estimates[MAX_LINKS];
	uint32_t nodes[MAX_LINKS];

	while (refinement->done < end) {
		size_t count = 0;

		while (refinement->done < end && count < MAX_LINKS) {
			keys[count] = beam->keys[refinement->done++];
			nodes[count] = beam_key_node(keys[count]);
			count += !(beam_key_bits(keys[count]) & KEY_REJECTED);
		}
		estimator_prefetch_and_estimate(beam->params.estimator, PRECISION_FINE, nodes,
						count, estimates);
		for (size_t i = 0; i < count; i++) {
			double error = keys[i] + beam->origin - estimates[i];

			refinement->least_error = MIN(refinement->least_error, error);
			refinement->greatest_error = MAX(refinement->greatest_error, error);
			refinement->late_hits +=
				keys[i] > refinement->late_key &&
				estimates[i] < workspace->found[beam->params.hits - 1].estimate;
			scored_nodes_insert(workspace->found, workspace->found_count++,
					    (struct scored_node){estimates[i], nodes[i]});
		}
	}
}

/* Refines the keys before `end` that could be hits. The beam has more accepted keys than hits. */
static void refine_possible_hits(const struct beam *beam, struct refinement *refinement, size_t end)
{
	const struct beam_params *params = &beam->params;
	size_t early = params->hits + MAX((params->width - params->hits) / 2, MIN_LATE_PLACES);
	double last_hit = beam_accepted_key(beam, params->hits);
	/* Two independent errors add up to less than their sum. */
	double bound = last_hit + params->caution * beam_likely_error(beam, last_hit) / 2;
	size_t next = end;

	if (beam->accepted > early)
		refinement->late_key = beam_accepted_key(beam, early);
	while (beam->keys[next - 1] -
		       params->caution * beam_likely_error(beam, beam->keys[next - 1]) >
	       bound)
		next--;
	while (refinement->done < next) {
		refine(beam, refinement, next);
		bound = last_hit + params->caution * HIT_ERROR_SPREADS *
					   (refinement->greatest_error - refinement->least_error);
		while (next < end && beam->keys[next - 1] <= bound)
			next++;
	}
}

/* The position after `width` accepted keys, and those within the likely error of the last. */
static size_t end_of_found(const struct beam *beam)
{
	if (beam->accepted <= beam->params.width)
		return beam->count;

	size_t end = beam_end_of_accepted(beam, beam->params.width);
	double bound = beam->keys[end - 1] + beam_likely_error(beam, beam->keys[end - 1]);

	while (end < beam->count && beam->keys[end - 1] <= bound)
		end++;
	return end;
}

void beam_fill_found(const struct beam *beam)
{
	struct workspace *workspace = beam->workspace;
	struct refinement refinement = {
		.least_error = INFINITY, .greatest_error = -INFINITY, .late_key = INFINITY};
	size_t hits = beam->params.hits, end = end_of_found(beam);

	workspace->found_count = 0;
	if (hits && hits < beam->accepted && beam->precision == PRECISION_COARSE)
		refine_possible_hits(beam, &refinement, end);
	else
		refine(beam, &refinement, end);
	workspace->refined_count = workspace->found_count;
	workspace->has_late_hits = refinement.late_hits * LATE_HITS_ONE_IN > hits;
	for (size_t at = refinement.done; at < end; at++) {
		uint64_t bits = beam_key_bits(beam->keys[at]);

		workspace->found[workspace->found_count] =
			(struct scored_node){beam_key_from_bits(bits & ~KEY_PAYLOAD) + beam->origin,
					     beam_key_node(beam->keys[at])};
		workspace->found_count += !(bits & KEY_REJECTED);
	}
}
