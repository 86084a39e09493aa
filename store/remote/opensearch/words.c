#include "store/remote/opensearch/words.h"

#include "store/format/json/json.h"

#include <math.h>
#include <nettle/base64.h>

#define TERM_BYTES 6
#define TERM_DIGITS 8
/* With the filter's, the clauses must stay below the server's 1,024. */
#define QUERY_TERMS_MAX 240
#define REQUIRED_TERMS_MAX 16

static void add_term(struct buffer *out, const char *before, uint64_t term, const char *after)
{
	char digits[TERM_DIGITS];

	base64_encode_raw(digits, TERM_BYTES, (const uint8_t *)&term);
	buffer_add_text(out, before);
	buffer_add(out, digits, sizeof(digits));
	buffer_add_text(out, after);
}

int words_render(struct span text, const char *language, struct buffer *out, struct error *err)
{
	CLEANUP(analyzer_finish) struct analyzer analyzer = {language, .is_stable = true};
	int rc = analyzer_run(&analyzer, text, err);

	for (size_t i = 0; rc == 0 && i < analyzer.count; i++)
		add_term(out, i ? " " : ",\"words\":\"", analyzer.tokens[i].term,
			 i + 1 < analyzer.count ? "" : "\"");
	return rc;
}

int words_parse_stable(struct keyword_query *words, const char *language, struct span text,
		       struct error *err)
{
	words->is_stable = true;

	int rc = keyword_query_parse(words, language, text, err);
	if (rc == 0 && words->count > QUERY_TERMS_MAX)
		return error_set(err, EFBIG, "a keyword search of a cluster takes %d terms at most",
				 QUERY_TERMS_MAX);
	return rc;
}

#define COUNT_START "{}\n{\"size\":0,\"track_total_hits\":true,\"query\":"
#define TERM_START "{\"term\":{\"words\":\""

void words_render_counts(const struct keyword_query *words, struct buffer *out)
{
	buffer_add_text(out, COUNT_START "{\"exists\":{\"field\":\"words\"}}}\n");
	for (size_t i = 0; i < words->count; i++)
		add_term(out, COUNT_START TERM_START, words->terms[i].term, "\"}}}\n");
}

int words_read_counts(struct keyword_query *words, struct span json, struct error *err)
{
	struct cursor responses = reply_items(json, "responses");
	double texts = 0;

	for (size_t i = 0; i <= words->count; i++) {
		struct span response =
			cursor_next(&responses) ? cursor_take(&responses) : span_of("");
		double count = (double)reply_count(response, "hits.total.value");

		if (count < 0 || !reply_is_whole(response))
			return error_set(err, EIO,
					 "not every shard of the OpenSearch cluster answered");
		if (i == 0) {
			texts = count;
			continue;
		}
		words->terms[i - 1].rarity =
			(float)log1p((fmax(texts - count, 0) + 0.5) / (count + 0.5));
		words->terms[i - 1].is_absent = count == 0;
	}
	return 0;
}

/* A name that outranks its parts also scores the most that those can give. */
static void add_scored_terms(const struct keyword_query *words, struct buffer *out)
{
	float most_in_group = 0;
	float most_in_narrower = 0;

	for (const struct query_term *term = words->terms; term < words->terms + words->count;
	     term++) {
		if (term > words->terms && term->group != term[-1].group)
			most_in_group = most_in_narrower = 0;
		else if (term > words->terms && term->kind != term[-1].kind)
			most_in_narrower = most_in_group;
		add_term(out, ",{\"term\":{\"words\":{\"value\":\"", term->term, "\",\"boost\":");
		json_add_float(out, term->weight);
		buffer_add_text(out, "}}}");
		if (term->is_absent)
			continue;
		most_in_group += term->weight * term->rarity;
		if (!term->outranks_parts || most_in_narrower == 0)
			continue;
		most_in_group += most_in_narrower;
		add_term(out, ",{\"constant_score\":{\"filter\":" TERM_START, term->term,
			 "\"}},\"boost\":");
		json_add_float(out, most_in_narrower);
		buffer_add_text(out, "}}");
	}
}

void words_render_query(const struct keyword_query *words, struct span filter, struct buffer *out)
{
	const uint64_t *required = (const uint64_t *)words->required.data;

	buffer_add_text(out,
			"{\"bool\":{\"minimum_should_match\":1,\"should\":[{\"match_none\":{}}");
	add_scored_terms(words, out);
	buffer_add_text(out, "],\"filter\":[");
	buffer_add_span(out, filter);
	for (size_t i = 0; i < words->required.size / sizeof(*required) && i < REQUIRED_TERMS_MAX;
	     i++)
		add_term(out, "," TERM_START, required[i], "\"}}");
	buffer_add_text(out, "]}}");
}
