#include "index/keywords/sections.h"

#include <sys/param.h>

/* Just after the last `mark` in a part of the text, or 0. */
static size_t after_last(struct span text, size_t from, size_t to, const char *mark)
{
	size_t size = strlen(mark);

	for (const char *at; to >= from + size; to = (size_t)(at - text.data)) {
		at = memrchr(text.data + from + size - 1, mark[size - 1], to - from - size + 1);
		if (!at)
			break;
		if (memcmp(at + 1 - size, mark, size) == 0)
			return (size_t)(at + 1 - text.data);
	}
	return 0;
}

size_t section_end(struct span text, size_t start, size_t most)
{
	static const char *const breaks[] = {"\n\n", "\n\r\n", "\n", ". ", "\u3002", " ", ","};
	size_t left = text.size - start;

	if (left <= most)
		return text.size;

	/* The last piece should not be a scrap, which BM25 would favour. */
	size_t least = start + most / 2;
	size_t limit = start + MIN(most, left / 2 + most / 4);
	for (size_t i = 0; i < COUNT_OF(breaks); i++) {
		size_t end = after_last(text, least, limit, breaks[i]);

		if (end)
			return end;
	}

	struct word word = {.end = start};
	while (word.end < limit)
		if (!word_next(text, word.end, &word))
			return text.size;
	return word.end;
}

void counted_text_finish(struct counted_text *counted)
{
	buffer_finish(&counted->sections);
	buffer_finish(&counted->counts);
	buffer_finish(&counted->slots);
}

static int count_section(const struct analyzer *analyzer, struct range at, struct counted_text *out,
			 struct error *err)
{
	struct counted_section section = {.at = at};
	size_t slot_count = 16;

	while (slot_count < 2 * analyzer->count)
		slot_count *= 2;

	/* An open-addressed table of one more than each term's place in `counts`. */
	uint32_t *slots = (uint32_t *)buffer_reserve(&out->slots, slot_count * sizeof(*slots));
	struct term_count *counts = (struct term_count *)buffer_reserve(
		&out->counts, analyzer->count * sizeof(*counts));
	if (!slots || !counts)
		return error_nomem(err);
	memset(slots, 0, slot_count * sizeof(*slots));

	for (size_t i = 0; i < analyzer->count; i++) {
		const struct token *token = &analyzer->tokens[i];
		size_t slot = token->term & (slot_count - 1);

		while (slots[slot] && counts[slots[slot] - 1].term != token->term)
			slot = (slot + 1) & (slot_count - 1);
		if (!slots[slot]) {
			counts[section.terms] = (struct term_count){.term = token->term};
			slots[slot] = ++section.terms;
		}
		counts[slots[slot] - 1].count++;
		section.words += token_is_word(token);
	}
	buffer_advance(&out->counts, section.terms * sizeof(*counts));
	buffer_add(&out->sections, &section, sizeof(section));
	return buffer_check(&out->sections, err);
}

int text_count_terms(struct analyzer *analyzer, struct span text, struct counted_text *out,
		     struct error *err)
{
	buffer_truncate(&out->sections, 0);
	buffer_truncate(&out->counts, 0);
	for (size_t start = 0, end; start < text.size; start = end) {
		end = section_end(text, start, SECTION_BYTES);

		int rc = analyzer_run(analyzer, span_between(text, start, end), err);
		if (rc == 0 && analyzer->count)
			rc = count_section(analyzer, (struct range){(uint32_t)start, (uint32_t)end},
					   out, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}
