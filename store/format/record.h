/* A record in memory, and its JSON form. */
#pragma once

#include "index/base/bytes.h"

/* Starts as {0} and owns all that it points to. A buffer with NULL data is absent. */
struct record {
	struct buffer id, document, uri;
	struct buffer metadata; /* a canonical JSON object; absent rather than empty */
	size_t dimension, vector_count;
	float *vectors;
	/* With has_passages, one range a vector, of which there may be none. Otherwise NULL, and
	 * there is one vector, or none if the record has yet to be embedded. */
	bool has_passages;
	struct range *passages;
};

/* What can be asked for of a record, beside its id. */
enum record_part {
	PART_METADATA = 1,
	PART_URI = 2,
	PART_DOCUMENT = 4,
	PART_VECTORS = 8,
	PART_ALL = 15,
	PART_DIGESTS = 16, /* with PART_VECTORS, for a record that is to be stored again */
	/* For hits alone; see struct hit_content. */
	PART_PASSAGE = 32,
	PART_EXCERPT = 64,
	PART_SNIPPET = 128,
	PART_ALL_PASSAGES = 256,
};

/* The part of a passage that the one before it, which ends at `last_end`, does not have. */
static inline struct range passage_without_overlap(struct range passage, uint32_t last_end)
{
	if (last_end > passage.start && last_end < passage.end)
		passage.start = last_end;
	return passage;
}

void record_finish(struct record *record);

/*
 * Parses one whole value from a framer. The id is set if the member is a string or a number (as
 * its text), and is otherwise left absent. Passages are not checked against the document, since
 * an edit leaves them stale. The caller finishes `record`, after a failure too.
 */
int record_parse(struct span json, struct record *record, struct error *err);
/* The same, but it passes over the members that only a hit has. */
int record_parse_hit(struct span json, struct record *record, struct error *err);
/* EINVAL unless every passage lies in the document, on character boundaries. */
int record_check_passages(const struct record *record, struct error *err);

/* Appends the canonical form, without a line break. */
void record_render(const struct record *record, struct buffer *out);
/* The number of bytes that record_render appends. */
size_t record_rendered_size(const struct record *record);
