#include "index/keywords/analyzer.h"

#include "index/keywords/language.h"

#include <assert.h>
#include <libstemmer.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/random.h>
#include <xxhash.h>

/* A longer word is some kind of data, and is neither stemmed nor split. */
#define LONGEST_WORD 128
/* So `sha256` has parts, and `p53` has none. */
#define LETTERS_BEFORE_DIGITS_MIN 3
#define STEM_CACHE_SLOTS ((size_t)1 << 15)

static uint64_t seed;
static pthread_once_t seed_once = PTHREAD_ONCE_INIT;

/*
 * Stemming would take most of the time, so all threads share the terms of recent words. `check` is
 * the word's hash xor the term, so a slot that two threads wrote at once matches neither's word.
 */
static struct {
	_Atomic uint64_t check, term;
} stem_cache[STEM_CACHE_SLOTS];

static void choose_seed(void)
{
	if (getrandom(&seed, sizeof(seed), GRND_NONBLOCK) < 0)
		seed = (uintptr_t)&seed;
}

void analyzer_finish(struct analyzer *analyzer)
{
	sb_stemmer_delete(analyzer->stemmer);
	buffer_finish(&analyzer->folded);
	buffer_finish(&analyzer->stem);
	free(analyzer->tokens);
}

static void add_token(struct analyzer *analyzer, enum token_kind kind, uint64_t term, size_t start,
		      size_t end)
{
	if (analyzer->count == analyzer->capacity) {
		size_t capacity = 2 * analyzer->capacity + 64;
		struct token *tokens = reallocarray(analyzer->tokens, capacity, sizeof(*tokens));

		if (!tokens) {
			analyzer->out_of_memory = true;
			return;
		}
		analyzer->tokens = tokens;
		analyzer->capacity = capacity;
	}
	analyzer->tokens[analyzer->count++] =
		(struct token){term, {(uint32_t)start, (uint32_t)end}, kind, analyzer->groups};
}

static struct span fold_into(struct buffer *buffer, struct span text, enum folding folding)
{
	buffer_truncate(buffer, 0);
	text_fold(buffer, text, folding);
	return buffer_span(buffer);
}

static uint64_t hash(const struct analyzer *analyzer, struct span text, uint64_t salt)
{
	return XXH3_64bits_withSeed(text.data, text.size, (analyzer->is_stable ? 0 : seed) + salt);
}

/* The term for a word's stem, without accents. */
static uint64_t stem_term(struct analyzer *analyzer, struct span word, enum folding folding)
{
	struct span stem = fold_into(&analyzer->folded, word, folding);

	if (word.size > LONGEST_WORD || stem.size == 0 || !analyzer->stem_seed)
		return hash(analyzer, stem, 0);

	uint64_t key = hash(analyzer, stem, analyzer->stem_seed);
	size_t slot = key % STEM_CACHE_SLOTS;
	uint64_t term = atomic_load_explicit(&stem_cache[slot].term, memory_order_relaxed);
	if ((atomic_load_explicit(&stem_cache[slot].check, memory_order_relaxed) ^ term) == key)
		return term;

	if (!analyzer->stemmer)
		analyzer->stemmer = sb_stemmer_new(analyzer->language, NULL);
	stem.data = analyzer->stemmer ? (const char *)sb_stemmer_stem(analyzer->stemmer,
								      (const sb_symbol *)stem.data,
								      (int)stem.size)
				      : NULL;
	if (stem.data) {
		stem.size = (size_t)sb_stemmer_length(analyzer->stemmer);
		stem = fold_into(&analyzer->stem, stem, FOLD_CASE_AND_ACCENTS);
	}
	if (!stem.data || analyzer->stem.failed) {
		analyzer->out_of_memory = true;
		return 0;
	}
	term = hash(analyzer, stem, 0);
	atomic_store_explicit(&stem_cache[slot].term, term, memory_order_relaxed);
	atomic_store_explicit(&stem_cache[slot].check, key ^ term, memory_order_relaxed);
	return term;
}

static void add_stem(struct analyzer *analyzer, enum token_kind kind, struct span text,
		     size_t start, size_t end)
{
	add_token(analyzer, kind,
		  stem_term(analyzer, span_between(text, start, end), FOLD_CASE_AND_ACCENTS), start,
		  end);
}

/* Adds a term that is not stemmed, and that no stem is equal to. */
static void add_spelling(struct analyzer *analyzer, enum token_kind kind, struct span text,
			 size_t start, size_t end)
{
	struct span folded =
		fold_into(&analyzer->folded, span_between(text, start, end), FOLD_CASE_AND_ACCENTS);

	add_token(analyzer, kind, hash(analyzer, folded, 1), start, end);
}

/* Whether two lower-case letters start at `offset`. One alone is a plural, as in `URLs`. */
static bool starts_lower_case(struct span text, size_t offset)
{
	enum character_class class = CLASS_LOWER;

	for (int i = 0; i < 2 && class == CLASS_LOWER; i++) {
		if (offset == text.size)
			return false;
		offset += classify_at(text, offset, &class);
	}
	return class == CLASS_LOWER;
}

/* Splits `getHTTPServer2` into "get", "HTTP", "Server" and "2". */
static void add_parts(struct analyzer *analyzer, struct span text, const struct word *word)
{
	enum character_class last = CLASS_OTHER;
	size_t start = word->start;

	text.size = word->end;
	for (size_t offset = start, size; offset < word->end; offset += size) {
		enum character_class class;
		bool splits = false;

		size = classify_at(text, offset, &class);
		if (class == CLASS_UPPER)
			splits = last == CLASS_LOWER || starts_lower_case(text, offset + size);
		else if (class == CLASS_DIGIT)
			splits = last != CLASS_DIGIT && offset - start >= LETTERS_BEFORE_DIGITS_MIN;
		else if (class == CLASS_LOWER)
			splits = last == CLASS_DIGIT && starts_lower_case(text, offset);
		if (splits && offset > start) {
			add_stem(analyzer, TOKEN_PART, text, start, offset);
			start = offset;
		}
		if (class != CLASS_MARK)
			last = class;
	}
	if (start > word->start)
		add_stem(analyzer, TOKEN_PART, text, start, word->end);
}

static void add_word(struct analyzer *analyzer, struct span text, const struct word *word)
{
	struct span spelling = span_between(text, word->start, word->end);
	uint64_t term = stem_term(analyzer, spelling, FOLD_CASE_AND_ACCENTS);

	add_token(analyzer, TOKEN_WORD, term, word->start, word->end);
	if (spelling.size > LONGEST_WORD)
		return;
	/* Stemmers know endings by their accents, but a query may be typed without any. */
	if (!word->is_ascii && analyzer->stem_seed) {
		uint64_t variant = stem_term(analyzer, spelling, FOLD_CASE);

		if (variant != term)
			add_token(analyzer, TOKEN_VARIANT, variant, word->start, word->end);
	}
	if (word->has_inner_capital || word_has(word, CLASS_DIGIT))
		add_parts(analyzer, text, word);
	if (word->has_inner_capital)
		add_spelling(analyzer, TOKEN_NAME, text, word->start, word->end);
}

/* A walk through the words of a text. */
struct walk {
	struct span text;
	struct word word;
	size_t last_end;  /* of the word before */
	enum joint joint; /* to the word before */
	bool ended;
};

static void walk_on(struct walk *walk)
{
	struct word last = walk->word;

	walk->last_end = last.end;
	walk->ended = !word_next(walk->text, last.end, &walk->word);
	walk->joint = walk->ended ? JOINT_NONE : joint_between(walk->text, &last, &walk->word);
}

/* Takes one word, or several that underscores join. */
static void add_identifier(struct analyzer *analyzer, struct walk *walk)
{
	struct span text = walk->text;
	size_t start = walk->word.start;
	size_t words = 0;

	do {
		add_word(analyzer, text, &walk->word);
		words++;
		walk_on(walk);
	} while (walk->joint == JOINT_UNDERSCORE);

	size_t end = walk->last_end;
	if (words > 1)
		add_spelling(analyzer, TOKEN_NAME, text, start, end);

	/* Underscores around it may be part of the name, as in `__init__`, or only emphasis. */
	size_t size = end - start;
	while (start > 0 && text.data[start - 1] == '_')
		start--;
	while (end < text.size && text.data[end] == '_')
		end++;
	if (end - start > size)
		add_spelling(analyzer, TOKEN_NAME, text, start, end);
}

/* The pairs let `foo-bar` be found whole in `foo-bar.txt`. */
static void add_compound(struct analyzer *analyzer, struct walk *walk)
{
	size_t start = walk->word.start;
	size_t last_start = start;
	size_t count = 0;

	do {
		size_t this_start = walk->word.start;

		add_identifier(analyzer, walk);
		count++;
		if (count > 2 || (count == 2 && walk->joint == JOINT_SEPARATOR))
			add_spelling(analyzer, TOKEN_PAIR, walk->text, last_start, walk->last_end);
		last_start = this_start;
	} while (walk->joint == JOINT_SEPARATOR);
	if (count == 1)
		return;
	add_spelling(analyzer, TOKEN_COMPOUND, walk->text, start, walk->last_end);

	const char *first = walk->text.data + start;
	if ((first[0] == 'v' || first[0] == 'V') && first[1] >= '0' && first[1] <= '9')
		add_spelling(analyzer, TOKEN_PAIR, walk->text, start + 1, walk->last_end);
}

static void add_unspaced_run(struct analyzer *analyzer, struct walk *walk)
{
	for (;;) {
		size_t start = walk->word.start;

		add_spelling(analyzer, TOKEN_UNIGRAM, walk->text, start, walk->word.end);
		walk_on(walk);
		if (walk->ended || walk->word.start != walk->last_end ||
		    !word_has(&walk->word, CLASS_UNSPACED))
			return;
		add_spelling(analyzer, TOKEN_BIGRAM, walk->text, start, walk->word.end);
	}
}

int analyzer_run(struct analyzer *analyzer, struct span text, struct error *err)
{
	struct walk walk = {.text = text};

	assert(text.size <= UINT32_MAX);
	pthread_once(&seed_once, choose_seed);
	if (!analyzer->stem_seed && strcmp(analyzer->language, NO_LANGUAGE) != 0)
		analyzer->stem_seed = hash(analyzer, span_of(analyzer->language), 0) | 1;
	analyzer->count = 0;
	analyzer->groups = 0;
	for (walk.ended = !word_next(text, 0, &walk.word); !walk.ended; analyzer->groups++) {
		if (word_has(&walk.word, CLASS_UNSPACED))
			add_unspaced_run(analyzer, &walk);
		else
			add_compound(analyzer, &walk);
	}
	return analyzer->out_of_memory ? error_nomem(err) : buffer_check(&analyzer->folded, err);
}
