#include "index/keywords/keyword_query.h"

#include "index/keywords/language.h"

#include <stdlib.h>

/* A shorter run of unspaced characters is taken for one word, which its bigrams find. */
#define CHARACTERS_IN_A_SENTENCE 5
#define DOTTED_NAME_MIN 5
#define FIRST_IDEOGRAPH 0x3400
#define FIRST_HANGUL 0xAC00

static const float weights[] = {
	[TOKEN_PART] = 0.5F, [TOKEN_WORD] = 1,	      [TOKEN_VARIANT] = 0.5F, [TOKEN_NAME] = 0.25F,
	[TOKEN_PAIR] = 0.1F, [TOKEN_COMPOUND] = 0.1F, [TOKEN_UNIGRAM] = 0.3F, [TOKEN_BIGRAM] = 1,
};

void keyword_query_finish(struct keyword_query *query)
{
	for (size_t i = 0; i < query->phrase_count; i++)
		phrase_finish(&query->phrases[i]);
	buffer_finish(&query->required);
	free(query->terms);
	*query = (struct keyword_query){0};
}

/* Takes the next text in quotes off `rest`. A quote that is never closed is only punctuation. */
static bool take_quoted(struct span *rest, struct span *quoted)
{
	const char *end = rest->data + rest->size;
	const char *open = rest->size ? memchr(rest->data, '"', rest->size) : NULL;
	const char *close = open ? memchr(open + 1, '"', (size_t)(end - open - 1)) : NULL;

	if (!close)
		return false;
	*quoted = (struct span){open + 1, (size_t)(close - open - 1)};
	*rest = (struct span){close + 1, (size_t)(end - close - 1)};
	return true;
}

int keyword_query_check(struct span text, struct error *err)
{
	struct span quoted;

	if (text.size > KEYWORD_QUERY_BYTES_MAX)
		return error_set(err, EFBIG, "the words of a keyword search are over %zu KiB",
				 KEYWORD_QUERY_BYTES_MAX >> 10);
	for (size_t count = 1; take_quoted(&text, &quoted); count++)
		if (count > KEYWORD_QUERY_PHRASES_MAX)
			return error_set(err, EFBIG, "a search has more than %d quoted phrases",
					 KEYWORD_QUERY_PHRASES_MAX);
	return 0;
}

static int add_phrases(struct keyword_query *query, struct analyzer *analyzer, struct span text,
		       struct error *err)
{
	struct span quoted;

	while (take_quoted(&text, &quoted)) {
		int rc = analyzer_run(analyzer, quoted, err);

		if (rc == 0 && analyzer->count)
			rc = phrase_init(&query->phrases[query->phrase_count++], quoted, err);
		if (rc < 0)
			return rc;
		for (size_t i = 0; i < analyzer->count; i++)
			if (token_is_word(&analyzer->tokens[i]))
				buffer_add(&query->required, &analyzer->tokens[i].term,
					   sizeof(uint64_t));
	}
	return buffer_check(&query->required, err);
}

/* Whether it has small letters. In a query that has none, capitals do not mark a name. */
static bool has_lower_case(struct span text)
{
	for (struct word word = {0}; word_next(text, word.end, &word);)
		if (word_has(&word, CLASS_LOWER))
			return true;
	return false;
}

struct term_choice {
	struct span text;
	bool drops_stop_words, is_shouted;
	struct buffer folded;
};

static bool is_wanted(struct term_choice *choice, const char *language, const struct token *token,
		      size_t words_in_group)
{
	struct span spelling = span_between(choice->text, token->at.start, token->at.end);
	int32_t character;

	if (token->kind == TOKEN_UNIGRAM) {
		character_at(spelling, 0, &character);
		return words_in_group == 1 ||
		       (words_in_group >= CHARACTERS_IN_A_SENTENCE &&
			character >= FIRST_IDEOGRAPH && character < FIRST_HANGUL);
	}
	if (!choice->drops_stop_words || (token->kind > TOKEN_VARIANT && !choice->is_shouted))
		return true;
	/* A capital by itself within a sentence is a name, as in "vitamin A". */
	if (spelling.size == 1 && token->group > 0 && !choice->is_shouted &&
	    spelling.data[0] >= 'A' && spelling.data[0] <= 'Z' && spelling.data[0] != 'I')
		return true;
	buffer_truncate(&choice->folded, 0);
	text_fold(&choice->folded, spelling, FOLD_CASE_AND_ACCENTS);
	return !language_has_stop_word(language, buffer_span(&choice->folded));
}

static bool is_whole(enum token_kind kind)
{
	return kind == TOKEN_NAME || kind == TOKEN_PAIR || kind == TOKEN_COMPOUND;
}

static bool is_small(char c)
{
	return c >= 'a' && c <= 'z';
}

/* True of `max_size`, `setLevel` and `v1.2.3`, but not of prose's `well-known`, `mRNA` and `e.g`.
 */
static bool looks_like_code(struct span name)
{
	const char *c = name.data;

	for (size_t i = 1; i + 1 < name.size; i++)
		if (is_small(c[i - 1]) && c[i] >= 'A' && c[i] <= 'Z' && is_small(c[i + 1]))
			return true;
	return memchr(c, '_', name.size) || memchr(c, ':', name.size) ||
	       (memchr(c, '.', name.size) && name.size >= DOTTED_NAME_MIN);
}

static struct query_term term_of(const struct token *token, struct span text, uint32_t group)
{
	return (struct query_term){
		.term = token->term,
		.kind = token->kind,
		.group = group,
		.weight = weights[token->kind],
		.outranks_parts =
			is_whole(token->kind) &&
			looks_like_code(span_between(text, token->at.start, token->at.end)),
		.rarity = 1,
	};
}

static void add_terms(struct keyword_query *query, const struct analyzer *analyzer,
		      struct term_choice *choice)
{
	const struct token *end = analyzer->tokens + analyzer->count;

	for (const struct token *first = analyzer->tokens, *next; first < end; first = next) {
		size_t count = query->count;
		size_t words = 0;

		for (next = first; next < end && next->group == first->group; next++)
			words += token_is_word(next);
		for (const struct token *token = first; token < next; token++)
			if (is_wanted(choice, query->language, token, words))
				query->terms[query->count++] =
					term_of(token, choice->text, query->groups);
		if (query->count == count + 1)
			query->terms[count].weight = 1;
		query->groups += query->count > count;
	}
}

static int compare_by_term(const void *a, const void *b)
{
	const struct query_term *left = a;
	const struct query_term *right = b;

	if (left->term != right->term)
		return left->term < right->term ? -1 : 1;
	if (left->weight != right->weight)
		return left->weight > right->weight ? -1 : 1;
	return (left->order > right->order) - (left->order < right->order);
}

/* Hashes have no part in this order, so that scores add up alike in every process. */
static int compare_by_place(const void *a, const void *b)
{
	const struct query_term *left = a;
	const struct query_term *right = b;

	if (left->group != right->group)
		return left->group < right->group ? -1 : 1;
	if (left->kind != right->kind)
		return left->kind < right->kind ? -1 : 1;
	return (left->order > right->order) - (left->order < right->order);
}

/* Keeps the heaviest of each term. */
static void drop_repeats(struct keyword_query *query)
{
	size_t kept = 0;

	for (size_t i = 0; i < query->count; i++)
		query->terms[i].order = (uint32_t)i;
	qsort(query->terms, query->count, sizeof(*query->terms), compare_by_term);
	for (size_t i = 0; i < query->count; i++)
		if (kept == 0 || query->terms[i].term != query->terms[kept - 1].term)
			query->terms[kept++] = query->terms[i];
	query->count = kept;
	qsort(query->terms, query->count, sizeof(*query->terms), compare_by_place);
}

int keyword_query_parse(struct keyword_query *query, const char *language, struct span text,
			struct error *err)
{
	CLEANUP(analyzer_finish)
	struct analyzer analyzer = {language, .is_stable = query->is_stable};
	int rc = keyword_query_check(text, err);

	query->language = language;
	if (rc == 0)
		rc = add_phrases(query, &analyzer, text, err);
	if (rc == 0)
		rc = analyzer_run(&analyzer, text, err);
	if (rc < 0 || analyzer.count == 0)
		return rc;
	query->terms = calloc(analyzer.count, sizeof(*query->terms));
	if (!query->terms)
		return error_nomem(err);

	struct term_choice choice = {text, true, .is_shouted = !has_lower_case(text)};
	add_terms(query, &analyzer, &choice);
	choice.drops_stop_words = false;
	if (query->count == 0)
		add_terms(query, &analyzer, &choice);
	drop_repeats(query);
	/* What is asked for alone is meant as it is spelt. */
	for (size_t i = 0; query->groups == 1 && i < query->count; i++)
		query->terms[i].outranks_parts = is_whole(query->terms[i].kind);
	rc = buffer_check(&choice.folded, err);
	buffer_finish(&choice.folded);
	return rc;
}

float keyword_query_plain_score(const struct keyword_query *query)
{
	float score = 0;

	for (size_t i = 0; i < query->count; i++) {
		const struct query_term *term = &query->terms[i];

		if (term->kind == TOKEN_WORD || term->kind >= TOKEN_UNIGRAM)
			score += term->weight * term->rarity * (term->is_absent ? 0.5F : 1);
	}
	return score;
}
