/* The words of a search, as terms and phrases. Only a pair of double quotes is syntax. */
#pragma once

#include "index/keywords/analyzer.h"
#include "index/keywords/phrase.h"

#define KEYWORD_QUERY_BYTES_MAX ((size_t)64 << 10)
#define KEYWORD_QUERY_PHRASES_MAX 32

struct query_term {
	uint64_t term;
	enum token_kind kind;
	uint32_t group,
		order; /* of its compound among the others, and of itself as it was written */
	float weight;
	/* A text with this term also gets the most that the earlier kinds in its group can give. */
	bool outranks_parts;

	/* Searching an index sets these. */
	float rarity; /* the inverse document frequency; at first 1 */
	bool is_absent;
};

/* Starts as {0}. */
struct keyword_query {
	const char *language;
	bool is_stable;		  /* as an analyzer's; set it before parsing */
	struct query_term *terms; /* distinct; by group, and in a group from parts to wholes */
	size_t count;
	uint32_t groups; /* that have terms */
	struct phrase phrases[KEYWORD_QUERY_PHRASES_MAX];
	size_t phrase_count;
	struct buffer required; /* the terms, as uint64_t, that a text with the phrases must have */
};

/* EFBIG past the limits above. It takes no analysis to tell. */
int keyword_query_check(struct span text, struct error *err);
/* Finish the query after a failure too. */
int keyword_query_parse(struct keyword_query *query, const char *language, struct span text,
			struct error *err);
void keyword_query_finish(struct keyword_query *query);

/*
 * What a text of average length would score if it had each word once: a yardstick for scores. A
 * word that no text has counts half, since it may be only a slip or a turn of phrase.
 */
float keyword_query_plain_score(const struct keyword_query *query);
