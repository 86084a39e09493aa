#include "index/text/token_estimate.h"
#include "index/text/wordpiece.h"
#include "tests/unit/random.h"
#include "tests/unit/testing.h"

#include <stdlib.h>

#define WINDOW 256

/* Every letter is a token, so words have many. */
static struct wordpiece *tokeniser;
static struct token_counter counter;

struct split {
	struct range *ranges;
	size_t count;
};

static int set_up(void **state)
{
	CLEANUP(buffer_finish) struct buffer lines = {0};
	struct error err;

	buffer_add_text(&lines, "[CLS]\n[SEP]\n[UNK]\n");
	for (int letter = 'a'; letter <= 'z'; letter++)
		buffer_printf(&lines, "%c\n##%c\n", letter, letter);
	int rc = wordpiece_create(buffer_span(&lines), &wordpiece_defaults, &tokeniser, &err);
	counter = wordpiece_token_counter(tokeniser, WINDOW);
	return rc;
}

static int tear_down(void **state)
{
	wordpiece_destroy(tokeniser);
	return 0;
}

static void split_finish(struct split *split)
{
	free(split->ranges);
}

static struct span passage(struct span text, struct range range)
{
	return (struct span){text.data + range.start, range.end - range.start};
}

/* Checks what holds for any text: whole characters, in order, with nothing left out. */
static struct split split_with(const struct token_counter *with, struct span text)
{
	struct split split = {0};
	struct range last = {0};
	struct error err;

	assert_int_equal(passages_split(with, text, &split.ranges, &split.count, &err), 0);
	for (size_t i = 0; i < split.count; i++) {
		struct range range = split.ranges[i];

		assert_true(range.start <= last.end && range.end > last.end);
		assert_true(i == 0 || range.start > last.start);
		assert_int_not_equal(text.data[range.start] & 0xC0, 0x80);
		assert_int_not_equal(text.data[range.end] & 0xC0, 0x80);
		assert_in_range(range.end - range.start, 1, 64 * with->window + WORD_BYTES);
		last = range;
	}
	assert_int_equal(last.end, text.size);
	return split;
}

static struct split split_to_fit(struct span text)
{
	struct split split = split_with(&counter, text);
	int32_t ids[2 * WINDOW];

	for (size_t i = 0; i < split.count; i++)
		assert_in_range(wordpiece_encode(tokeniser, passage(text, split.ranges[i]), ids,
						 2 * WINDOW),
				2, WINDOW);
	return split;
}

/* Runs of `words` words of three letters, each run followed by `ending`. */
static void add_prose(struct buffer *text, size_t runs, size_t words, const char *ending)
{
	for (size_t i = 1; i <= runs * words; i++) {
		for (int letter = 0; letter < 3; letter++)
			buffer_printf(text, "%c", 'a' + random_below(26));
		buffer_add_text(text, i % words ? " " : ending);
	}
}

static void a_text_that_fits_is_one_passage(void **state)
{
	CLEANUP(buffer_finish) struct buffer text = {0};

	assert_int_equal(split_to_fit(span_of("")).count, 0);
	CLEANUP(split_finish) struct split blank = split_to_fit(span_of(" \n\n\t"));
	assert_int_equal(blank.count, 1);

	for (int i = 0; i < WINDOW - 2; i++)
		buffer_add_text(&text, "a\n\n");
	CLEANUP(split_finish) struct split full = split_to_fit(buffer_span(&text));
	assert_int_equal(full.count, 1);
	buffer_add_text(&text, "a");
	CLEANUP(split_finish) struct split over = split_to_fit(buffer_span(&text));
	assert_int_equal(over.count, 2);
}

static void expect_endings(const struct buffer *text, const char *ending)
{
	CLEANUP(split_finish) struct split split = split_to_fit(buffer_span(text));

	assert_true(split.count > 10);
	for (size_t i = 0; i + 1 < split.count; i++) {
		size_t end = split.ranges[i].end;

		assert_memory_equal(text->data + end - strlen(ending), ending, strlen(ending));
		assert_in_range(end - split.ranges[i + 1].start, 1, WINDOW / 4);
	}
}

static void passages_end_at_the_best_gap_and_overlap(void **state)
{
	/* A lesser gap, and a better one. */
	static const char *const endings[][2] = {
		{" ", "\n"}, {"\n", "。"}, {"\n", ".\" "}, {". ", "\r\n\r\n"}};

	for (size_t pair = 0; pair < COUNT_OF(endings); pair++) {
		CLEANUP(buffer_finish) struct buffer text = {0};

		for (int i = 0; i < 50; i++) {
			add_prose(&text, 4, 5, endings[pair][0]);
			add_prose(&text, 1, 5, endings[pair][1]);
		}
		expect_endings(&text, endings[pair][1]);
	}
}

static size_t count_new_passages(struct span before, struct span after)
{
	CLEANUP(split_finish) struct split old = split_to_fit(before);
	CLEANUP(split_finish) struct split new = split_to_fit(after);
	size_t count = 0;

	for (size_t i = 0; i < new.count; i++) {
		size_t j = 0;

		while (j < old.count &&
		       !span_equal(passage(after, new.ranges[i]), passage(before, old.ranges[j])))
			j++;
		count += j == old.count;
	}
	return count;
}

/* Paragraphs of one length are the hard case, so it tries each length. */
static void an_early_edit_changes_few_passages(void **state)
{
	size_t edits = 0;
	size_t changed = 0;

	for (size_t words = 1; words < 120; words += 2, edits++) {
		CLEANUP(buffer_finish) struct buffer text = {0};

		add_prose(&text, 1, words, ".\n\n");
		size_t added = text.size;
		add_prose(&text, 6000 / words, words, ".\n\n");
		size_t count = count_new_passages(
			(struct span){text.data + added, text.size - added}, buffer_span(&text));
		assert_in_range(count, 1, 25); /* of about a hundred */
		changed += count;
	}
	assert_in_range(changed, edits, 4 * edits);
}

static void text_without_gaps_is_split_too(void **state)
{
	static const char *const units[] = {"a", " ", "\n", "é", "中", "😀", "\u0301", ".", "[SEP]"};
	struct token_counter estimate = token_estimate_counter(16);

	for (size_t i = 0; i < COUNT_OF(units); i++) {
		CLEANUP(buffer_finish) struct buffer text = {0};

		while (text.size < 200000)
			buffer_add_text(&text, units[i]);
		CLEANUP(split_finish) struct split exact = split_to_fit(buffer_span(&text));
		CLEANUP(split_finish)
		struct split rough = split_with(&estimate, buffer_span(&text));
		assert_in_range(exact.count, 2, text.size / 64);
		assert_true(rough.count > 1);
	}
}

static void a_letter_keeps_its_accent(void **state)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct token_counter estimate = token_estimate_counter(32);

	for (int i = 0; i < 2000; i++)
		buffer_printf(&text, "%c\u0301", 'a' + i % 23);
	CLEANUP(split_finish) struct split split = split_with(&estimate, buffer_span(&text));
	for (size_t i = 0; i < split.count; i++)
		assert_true(split.ranges[i].start % 3 == 0 && split.ranges[i].end % 3 == 0);
}

static size_t bytes_measured;

static size_t measure_and_count(const void *context, struct span text, size_t *tokens)
{
	size_t size = counter.measure(counter.context, text, tokens);

	bytes_measured += size;
	return size;
}

static void each_byte_is_measured_once(void **state)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct token_counter counting = {.window = WINDOW, .measure = measure_and_count};

	add_prose(&text, 1000, 9, ". ");
	add_prose(&text, 100000, 1, "");
	CLEANUP(split_finish) struct split split = split_with(&counting, buffer_span(&text));
	assert_int_equal(bytes_measured, text.size);
}

static void clipping_keeps_passages_whole_and_cuts_the_rest(void **state)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct token_counter estimate = token_estimate_counter(64);

	add_prose(&text, 100, 7, ". Ünï 12\n");
	CLEANUP(split_finish) struct split split = split_with(&estimate, buffer_span(&text));
	for (size_t i = 0; i < split.count; i++) {
		struct span whole = passage(buffer_span(&text), split.ranges[i]);

		assert_int_equal(passages_clip(&estimate, whole).size, whole.size);
	}
	assert_in_range(passages_clip(&estimate, buffer_span(&text)).size, 64, 4 * 64);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_text_that_fits_is_one_passage),
		cmocka_unit_test(passages_end_at_the_best_gap_and_overlap),
		cmocka_unit_test(an_early_edit_changes_few_passages),
		cmocka_unit_test(text_without_gaps_is_split_too),
		cmocka_unit_test(a_letter_keeps_its_accent),
		cmocka_unit_test(each_byte_is_measured_once),
		cmocka_unit_test(clipping_keeps_passages_whole_and_cuts_the_rest),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
