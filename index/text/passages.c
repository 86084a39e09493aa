/*
 * Passages end at boundaries that the content defines, so that an edit changes only the passages
 * near it, and the rest need not be embedded again.
 *
 * Each gap between words has a rank that depends only on the text around it: first its kind, then a
 * hash. A passage ends at the best gap in the last two thirds of its window. After an edit, the old
 * and the new split see overlapping windows, soon pick the same gap, and agree from there on.
 * Taking the last gap that fits would instead move every later passage.
 *
 * It must be two thirds: with less, paragraphs of one length could offer a single choice in each
 * window, and the two splits would alternate for ever.
 */
#include "index/text/passages.h"

#include "index/text/characters.h"

#include <assert.h>
#include <stdlib.h>
#include <xxhash.h>

#define OVERLAP_ONE_IN 8      /* a passage repeats at most an eighth of a window */
#define HASH_CONTEXT_BYTES 24 /* bytes on each side of a gap that decide its rank */
/* Space and unknown words have few tokens or none, yet a passage must not grow without bound. */
#define MAX_BYTES_PER_TOKEN 64

/* The kinds of gap between two words, from the worst place to end a passage to the best. */
enum gap {
	GAP_IN_GRAPHEME,
	GAP_TIGHT,
	GAP_SPACE,
	GAP_LINE,
	GAP_SENTENCE,
	GAP_PARAGRAPH,
};

struct measured_word {
	size_t end;
	size_t cost; /* in tokens; 1 or more */
	enum gap gap;
};

/* The words from `start` on that have been measured: at most one more than fit the window. */
struct splitter {
	const struct token_counter *counter;
	struct span text;
	size_t start;
	struct measured_word *words;
	size_t count, cost;
	size_t repeated; /* how many of them the previous passage has too */
};

static bool is_among(int32_t character, const uint32_t *set)
{
	while (*set && *set != (uint32_t)character)
		set++;
	return *set;
}

/* The kind of the gap that ends at `offset`. */
static enum gap gap_at(struct span text, size_t offset)
{
	size_t at = offset;
	size_t spaces = 0;
	size_t newlines = 0;
	int32_t last = 0;
	int32_t next = 0;

	while (at && spaces < WORD_BYTES) {
		at = character_before(text, at, &last);
		if (!character_is_space(last))
			break;
		spaces++;
		newlines += last == '\n';
	}
	if (newlines > 1)
		return GAP_PARAGRAPH;
	if (spaces && at && is_among(last, U"\"')]*_’”»"))
		character_before(text, at, &last);
	if (is_among(last, spaces ? U".!?…。！？।؟" : U"。！？"))
		return GAP_SENTENCE;
	if (spaces)
		return newlines ? GAP_LINE : GAP_SPACE;
	if (offset < text.size)
		character_at(text, offset, &next);
	return last != 0x200D && utf8proc_grapheme_break(last, next) ? GAP_TIGHT : GAP_IN_GRAPHEME;
}

/* Measures the word at `offset`, but leaves its gap unset. */
static struct measured_word measure(const struct token_counter *counter, struct span text,
				    size_t offset)
{
	struct span rest = {text.data + offset, text.size - offset};
	size_t tokens = 0;
	size_t size = counter->measure(counter->context, rest, &tokens);
	size_t least = 1 + size / MAX_BYTES_PER_TOKEN;

	assert(size >= 1 && size <= rest.size);
	return (struct measured_word){.end = offset + size,
				      .cost = tokens > least ? tokens : least};
}

/* Measures words until they overflow the window. False if the text ends first. */
static bool fill_window(struct splitter *splitter)
{
	size_t offset =
		splitter->count ? splitter->words[splitter->count - 1].end : splitter->start;

	while (splitter->cost <= splitter->counter->window && offset < splitter->text.size) {
		struct measured_word word = measure(splitter->counter, splitter->text, offset);

		word.gap = gap_at(splitter->text, word.end);
		splitter->words[splitter->count++] = word;
		splitter->cost += word.cost;
		offset = word.end;
	}
	return splitter->cost > splitter->counter->window;
}

static uint64_t rank_of(struct span text, const struct measured_word *word)
{
	size_t from = word->end > HASH_CONTEXT_BYTES ? word->end - HASH_CONTEXT_BYTES : 0;
	size_t to = text.size - word->end > HASH_CONTEXT_BYTES ? word->end + HASH_CONTEXT_BYTES
							       : text.size;

	return (uint64_t)word->gap << 32 | (uint32_t)XXH3_64bits(text.data + from, to - from);
}

/* How many words the passage takes. At least one is not in the previous passage. */
static size_t choose_end(const struct splitter *splitter)
{
	size_t taken = splitter->repeated + 1;
	size_t cost = 0;
	uint64_t best = 0;

	for (size_t i = 0; i + 1 < splitter->count; i++) {
		const struct measured_word *word = &splitter->words[i];

		cost += word->cost;
		if (i < splitter->repeated || word->gap < best >> 32)
			continue;
		uint64_t rank =
			cost * 3 < splitter->counter->window ? 0 : rank_of(splitter->text, word);
		if (rank >= best) {
			best = rank;
			taken = i + 1;
		}
	}
	return taken;
}

/*
 * How many of the passage's words the next passage leaves out. That one starts at the best gap near
 * the end, so the two overlap.
 */
static size_t choose_next_start(const struct splitter *splitter, size_t taken)
{
	const struct measured_word *words = splitter->words;
	size_t window = splitter->counter->window;
	size_t following = taken < splitter->count ? words[taken].cost : 0;
	size_t dropped = taken;
	size_t cost = 0;
	enum gap best = GAP_TIGHT;

	for (size_t first = taken - 1; first > 0; first--) {
		cost += words[first].cost;
		if (cost > window / OVERLAP_ONE_IN || cost + following > window)
			break;
		if (words[first - 1].gap >= best) {
			best = words[first - 1].gap;
			dropped = first;
		}
	}
	return dropped;
}

static struct range next_passage(struct splitter *splitter)
{
	struct range passage = {(uint32_t)splitter->start, (uint32_t)splitter->text.size};

	if (!fill_window(splitter))
		return passage;
	size_t taken = choose_end(splitter);
	size_t dropped = choose_next_start(splitter, taken);

	passage.end = (uint32_t)splitter->words[taken - 1].end;
	splitter->start = splitter->words[dropped - 1].end;
	splitter->repeated = taken - dropped;
	for (size_t i = 0; i < dropped; i++)
		splitter->cost -= splitter->words[i].cost;
	splitter->count -= dropped;
	memmove(splitter->words, splitter->words + dropped,
		splitter->count * sizeof(struct measured_word));
	return passage;
}

int passages_split(const struct token_counter *counter, struct span text, struct range **out,
		   size_t *count, struct error *err)
{
	CLEANUP(free_pointer)
	struct measured_word *words = calloc(counter->window + 1, sizeof(*words));
	CLEANUP(buffer_finish) struct buffer found = {0};
	struct splitter splitter = {.counter = counter, .text = text, .words = words};

	if (text.size > UINT32_MAX)
		return error_set(err, EFBIG, "the text is too long to split");
	if (!words)
		return error_nomem(err);
	for (struct range passage = {0}; passage.end < text.size && !found.failed;) {
		passage = next_passage(&splitter);
		buffer_add(&found, &passage, sizeof(passage));
	}
	if (found.failed)
		return error_nomem(err);
	*out = (struct range *)found.data;
	*count = found.size / sizeof(struct range);
	found.data = NULL;
	return 0;
}

size_t passages_count_tokens(const struct token_counter *counter, struct span text)
{
	size_t cost = 0;

	for (size_t offset = 0; offset < text.size;) {
		struct measured_word word = measure(counter, text, offset);

		cost += word.cost;
		offset = word.end;
	}
	return cost;
}

struct span passages_clip(const struct token_counter *counter, struct span text)
{
	size_t size = 0;

	for (size_t cost = 0; size < text.size;) {
		struct measured_word word = measure(counter, text, size);

		cost += word.cost;
		if (size && cost > counter->window)
			break;
		size = word.end;
	}
	return (struct span){text.data, size};
}
