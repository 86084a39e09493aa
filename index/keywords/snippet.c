#include "index/keywords/snippet.h"

#include "index/keywords/sections.h"

#include <stdlib.h>
#include <sys/param.h>

#define SNIPPET_LINES 3
/* Of a long line: the most that is shown before the first match, and how far apart matches can be.
 */
#define LEAD_BYTES 80
#define WINDOW_BYTES (SNIPPET_BYTES - LEAD_BYTES)
/* What a term adds from a line nearby, and for following the term that it follows in the query. */
#define NEARBY_SHARE 0.2F
#define IN_ORDER_SHARE 0.2F
#define IN_ORDER_GAP 8
#define FRONT_MATTER_BYTES_MAX ((size_t)64 << 10)

struct match {
	struct range at;
	uint32_t term; /* its place in the query */
	uint32_t line; /* equal for the matches of one line */
};

/* Where the line of `offset` starts, or `earliest` if that is later. */
static size_t line_start(struct span text, size_t earliest, size_t offset)
{
	const char *before = memrchr(text.data + earliest, '\n', offset - earliest);

	return before ? (size_t)(before + 1 - text.data) : earliest;
}

/* Where its line break is, or the end of the text. */
static size_t line_end(struct span text, size_t offset)
{
	const char *end = memchr(text.data + offset, '\n', text.size - offset);

	return end ? (size_t)(end - text.data) : text.size;
}

static size_t without_trailing_space(struct span text, size_t start, size_t end)
{
	while (end > start && (text.data[end - 1] == ' ' || text.data[end - 1] == '\t' ||
			       text.data[end - 1] == '\r'))
		end--;
	return end;
}

static bool line_is(struct span text, size_t start, const char *content)
{
	size_t end = without_trailing_space(text, start, line_end(text, start));

	return span_equal(span_between(text, start, end), span_of(content));
}

static size_t byte_order_mark_size(struct span text)
{
	return text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

size_t front_matter_end(struct span document)
{
	struct span head = {document.data, MIN(document.size, FRONT_MATTER_BYTES_MAX)};
	size_t start = byte_order_mark_size(document);

	if (start == head.size || !line_is(head, start, "---"))
		return start;
	/* Between two rules with no `key:`, there is only prose. */
	for (size_t at = line_end(head, start) + 1; at < head.size; at = line_end(head, at) + 1)
		if (line_is(head, at, "---") || line_is(head, at, "..."))
			return memchr(head.data, ':', at) ? MIN(line_end(head, at) + 1, head.size)
							  : start;
	return start;
}

struct span text_past_front_matter(struct span document, struct span part, size_t *line)
{
	size_t prose = front_matter_end(document);
	struct word first;

	if (prose == byte_order_mark_size(document) || part.data >= document.data + prose ||
	    !word_next(document, prose, &first))
		return part;

	const char *start = document.data + prose;
	while (*start == '\n' || *start == '\r')
		start++;
	for (const char *at = part.data; at < start; at++)
		*line += *at == '\n';
	return span_between(document, (size_t)(start - document.data), document.size);
}

/* Moves a part out of the front matter, if there is anything after that. */
static struct range leave_front_matter(struct span document, struct range part)
{
	size_t prose = front_matter_end(document);
	struct word first;

	if (part.start >= prose || !word_next(document, prose, &first))
		return part;
	if (first.start >= part.end)
		part.end = (uint32_t)section_end(document, first.start, SECTION_BYTES);
	part.start = (uint32_t)prose;
	return part;
}

static int compare_matches(const void *a, const void *b)
{
	const struct match *left = a;
	const struct match *right = b;

	if (left->at.start != right->at.start)
		return left->at.start < right->at.start ? -1 : 1;
	return (left->term > right->term) - (left->term < right->term);
}

/* Lists them in the order of the document. */
static int find_matches(struct analyzer *analyzer, const struct keyword_query *query,
			struct span document, struct range part, struct buffer *out,
			struct error *err)
{
	int rc = analyzer_run(analyzer, span_between(document, part.start, part.end), err);
	uint64_t likely = 0;

	for (size_t i = 0; i < query->count; i++)
		likely |= (uint64_t)1 << query->terms[i].term % 64;
	for (size_t i = 0; rc == 0 && i < analyzer->count; i++) {
		const struct token *token = &analyzer->tokens[i];
		struct match match = {
			.at = {part.start + token->at.start, part.start + token->at.end}};

		if (!(likely >> token->term % 64 & 1))
			continue;
		while (match.term < query->count && query->terms[match.term].term != token->term)
			match.term++;
		if (match.term < query->count)
			buffer_add(out, &match, sizeof(match));
	}
	if (rc < 0 || out->size == 0 || out->failed)
		return rc < 0 ? rc : buffer_check(out, err);

	struct match *matches = (struct match *)out->data;
	size_t count = out->size / sizeof(*matches);
	qsort(matches, count, sizeof(*matches), compare_matches);
	for (size_t i = 1; i < count; i++)
		matches[i].line = matches[i - 1].line +
				  (memchr(document.data + matches[i - 1].at.start, '\n',
					  matches[i].at.start - matches[i - 1].at.start) != NULL);
	return 0;
}

struct window_scoring {
	const struct keyword_query *query;
	const struct match *matches;
	size_t count;
	size_t *counted_for; /* by term: one more than the last window that has counted it */
};

static float count_once(const struct window_scoring *scoring, size_t window, size_t match)
{
	uint32_t place = scoring->matches[match].term;
	const struct query_term *term = &scoring->query->terms[place];

	if (scoring->counted_for[place] == window + 1)
		return 0;
	scoring->counted_for[place] = window + 1;
	return term->weight * term->rarity;
}

/* Scores the matches from `first` on that can be shown together, and gives their extent. */
static float score_window(const struct window_scoring *scoring, size_t first, struct range *extent)
{
	const struct match *matches = scoring->matches;
	const struct query_term *terms = scoring->query->terms;
	size_t start = matches[first].at.start;
	size_t i = first;
	float score = 0;

	*extent = matches[first].at;
	for (; i < scoring->count && matches[i].line == matches[first].line &&
	       matches[i].at.start < start + WINDOW_BYTES;
	     i++) {
		bool is_in_order =
			i > first && matches[i].at.start <= matches[i - 1].at.end + IN_ORDER_GAP &&
			terms[matches[i].term].group == terms[matches[i - 1].term].group + 1;

		score += count_once(scoring, first, i) * (is_in_order ? 1 + IN_ORDER_SHARE : 1);
		extent->end = MAX(extent->end, matches[i].at.end);
	}
	for (; i < scoring->count && matches[i].at.start < start + WINDOW_BYTES; i++)
		score += NEARBY_SHARE * count_once(scoring, first, i);
	for (i = first; i > 0 && matches[i - 1].at.end + LEAD_BYTES > start; i--)
		if (matches[i - 1].line != matches[first].line)
			score += NEARBY_SHARE * count_once(scoring, first, i - 1);
	return score;
}

/* 1 if a phrase starts in the line of `offset`, and not far from it. */
static int has_phrase_near(const struct keyword_query *query, struct span document, size_t offset,
			   struct error *err)
{
	size_t start = line_start(document, offset - MIN(offset, LEAD_BYTES), offset);
	size_t end = MIN(document.size, offset + WINDOW_BYTES);
	size_t next_line = line_end(span_between(document, 0, end), offset);
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < query->phrase_count; i++) {
		const struct phrase *phrase = &query->phrases[i];
		size_t reach = MIN(document.size, next_line + 2 * phrase->words.size);

		rc = phrases_match(phrase, 1, span_between(document, start, reach), err);
		if (rc > 0 && next_line < end) {
			/* It may lie wholly in the next line. */
			rc = phrases_match(phrase, 1, span_between(document, start, next_line),
					   err);
			if (rc == 0) {
				rc = phrases_match(phrase, 1,
						   span_between(document, next_line, reach), err);
				rc = rc < 0 ? rc : !rc;
			}
		}
	}
	return rc;
}

/* Sets `best` to the extent of the best window, with its score. */
static int choose_window(const struct keyword_query *query, struct span document,
			 const struct buffer *matches, struct snippet *best, struct error *err)
{
	CLEANUP(free_pointer) size_t *counted_for = calloc(query->count, sizeof(size_t));
	struct window_scoring scoring = {query, (const struct match *)matches->data,
					 matches->size / sizeof(struct match), counted_for};

	if (!counted_for)
		return error_nomem(err);
	for (size_t first = 0; first < scoring.count; first++) {
		struct snippet window = {0};

		window.score = score_window(&scoring, first, &window.at);
		if (window.score <= best->score && (best->has_phrase || query->phrase_count == 0))
			continue;

		int rc = query->phrase_count
				 ? has_phrase_near(query, document, window.at.start, err)
				 : 0;
		if (rc < 0)
			return rc;
		window.has_phrase = rc;
		if (window.has_phrase != best->has_phrase ? window.has_phrase
							  : window.score > best->score)
			*best = window;
	}
	return 0;
}

static bool ends_sentence(char c)
{
	return c == '.' || c == '?' || c == '!';
}

/* Where to start showing a long line: with the match's sentence, or else some words before it. */
static size_t start_before(struct span text, size_t line, size_t match)
{
	size_t earliest = match - MIN(match - line, LEAD_BYTES);

	for (size_t at = match; at >= earliest + 2; at--)
		if (text.data[at - 1] == ' ' && ends_sentence(text.data[at - 2]))
			return at;
	if (earliest == line)
		return line;
	earliest += LEAD_BYTES / 2;

	const char *space = memchr(text.data + earliest, ' ', match - earliest);
	if (space)
		return (size_t)(space + 1 - text.data);
	while (earliest < match && utf8_is_continuation(text.data[earliest]))
		earliest++;
	return earliest;
}

/* Where to stop showing a long line: at a space after the matches, if there is one by `limit`. */
static size_t end_after(struct span text, size_t start, size_t matches_end, size_t limit)
{
	size_t earliest = MAX(matches_end, limit - LEAD_BYTES);
	const char *space =
		earliest < limit ? memrchr(text.data + earliest, ' ', limit + 1 - earliest) : NULL;

	if (space)
		return (size_t)(space - text.data);
	while (limit > start && utf8_is_continuation(text.data[limit]))
		limit--;
	return limit;
}

/* Widens the extent of some matches in one line to what is shown. */
static struct range widen(struct span text, struct range matches)
{
	/* A line can have megabytes, so its ends are sought only a little past what could show. */
	size_t earliest = matches.start - MIN(matches.start, 2 * SNIPPET_BYTES);

	text.size = MIN(text.size, (size_t)matches.end + 2 * SNIPPET_BYTES);

	size_t start = MAX(line_start(text, earliest, matches.start),
			   MIN(byte_order_mark_size(text), matches.start));
	size_t line_break = line_end(text, matches.start);
	size_t end = without_trailing_space(text, matches.start, line_break);

	if (end - start > SNIPPET_BYTES)
		start = start_before(text, start, matches.start);
	if (end - start > SNIPPET_BYTES)
		return (struct range){(uint32_t)start, (uint32_t)end_after(text, start, matches.end,
									   start + SNIPPET_BYTES)};
	for (int lines = 1; lines < SNIPPET_LINES && line_break < text.size; lines++) {
		size_t next = line_break + 1;

		line_break = line_end(text, next);

		size_t next_end = without_trailing_space(text, next, line_break);
		if (end == start || ends_sentence(text.data[end - 1]) || next_end == next ||
		    next_end - start > SNIPPET_BYTES)
			break;
		end = next_end;
	}
	return (struct range){(uint32_t)start, (uint32_t)end};
}

/* The first word of a part, or failing that the first thing that shows. */
static struct range first_content(struct span document, struct range part)
{
	struct word word;
	uint32_t at = part.start;

	if (word_next(span_between(document, 0, part.end), at, &word))
		return (struct range){(uint32_t)word.start, (uint32_t)word.end};
	while (at < part.end && (unsigned char)document.data[at] <= ' ')
		at++;
	return at < part.end ? (struct range){at, at} : (struct range){part.start, part.start};
}

int snippet_choose(struct analyzer *analyzer, const struct keyword_query *query,
		   struct span document, struct range part, struct snippet *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer matches = {0};

	*out = (struct snippet){0};
	if (document.size == 0)
		return 0;
	part = leave_front_matter(document, part);
	out->at = first_content(document, part);

	int rc = find_matches(analyzer, query, document, part, &matches, err);
	if (rc == 0 && matches.size)
		rc = choose_window(query, document, &matches, out, err);
	out->at = widen(document, out->at);
	return rc;
}
