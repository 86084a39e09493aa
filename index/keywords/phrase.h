/*
 * Quoted phrases. A phrase is in a text if its words are, in order and with no other between,
 * whatever their case and accents. They are not stemmed. If the phrase joins any words, as
 * `max_size` does, the text must join them in the same way.
 */
#pragma once

#include "index/base/bytes.h"

/* Starts as {0}. */
struct phrase {
	struct buffer words; /* folded, each between spaces; empty if it has none */
	bool has_joints;
};

int phrase_init(struct phrase *phrase, struct span source, struct error *err);
void phrase_finish(struct phrase *phrase);
/* 1 if the text has all of the phrases, or 0. */
int phrases_match(const struct phrase *phrases, size_t count, struct span text, struct error *err);
