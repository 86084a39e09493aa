/* What a query finds in an inverted index, and in which order. */
#include "tests/unit/testing.h"

#include "index/keywords/inverted_index.h"
#include "tests/unit/random.h"

#include <math.h>
#include <stdlib.h>

#define OWNERS 6000
#define VOCABULARY 400

static struct error err;
static long allocations_left = -1; /* before one fails */

#define WRAP(name, parameters, arguments)                                                          \
	void *__real_##name parameters;                                                            \
	void *__wrap_##name parameters;                                                            \
	void *__wrap_##name parameters                                                             \
	{                                                                                          \
		return allocations_left-- == 0 ? NULL : __real_##name arguments;                   \
	}
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))

static int add(struct inverted_index *index, const char *language, uint32_t owner, const char *text)
{
	CLEANUP(analyzer_finish) struct analyzer analyzer = {.language = language};
	CLEANUP(counted_text_finish) struct counted_text counted = {0};
	int rc = text_count_terms(&analyzer, span_of(text), &counted, &err);

	return rc < 0 ? rc : inverted_index_add(index, owner, &counted, &err);
}

static int compare_owners(void *context, uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

/* Gives the numbers of the texts that are found, best first, as digits. */
static int try_ranking(const char *language, const char *words, const char *const *texts, char *out)
{
	CLEANUP(keyword_query_finish) struct keyword_query query = {0};
	struct keyword_search search = {.k = 9, .compare = compare_owners};
	struct inverted_index *index = NULL;
	struct keyword_hit hits[9];
	uint64_t candidates = UINT64_MAX;
	int rc = inverted_index_create(&index, &err);

	for (uint32_t i = 0; rc == 0 && texts[i]; i++)
		rc = add(index, language, i, texts[i]);
	if (rc == 0)
		rc = keyword_query_parse(&query, language, span_of(words), &err);
	if (rc == 0)
		rc = inverted_index_narrow(index, &query, &candidates, 1, &err);
	if (rc == 0)
		rc = inverted_index_search(index, &query, &search, hits, &err);
	for (int i = 0, found = rc; rc >= 0 && i < found; i++) {
		rc = phrases_match(query.phrases, query.phrase_count, span_of(texts[hits[i].owner]),
				   &err);
		if (rc > 0 && (candidates >> hits[i].owner & 1))
			*out++ = (char)('0' + hits[i].owner);
	}
	*out = '\0';
	inverted_index_destroy(index);
	return rc;
}

#define assert_ranks_in(language, words, wanted, ...)                                              \
	do {                                                                                       \
		char found[10];                                                                    \
		assert_true(try_ranking(language, words, (const char *[]){__VA_ARGS__, NULL},      \
					found) >= 0);                                              \
		assert_string_equal(found, wanted);                                                \
	} while (0)
#define assert_ranks(...) assert_ranks_in("english", __VA_ARGS__)

static void words_are_stemmed_and_folded(void **state)
{
	assert_ranks("kneading", "0", "She KNEADS it", "needing");
	assert_ranks("cafe", "012", "CAFÉ", "cafe\xcc\x81s", "ｃａｆｅ", "cave");
	assert_ranks("ofﬁce", "01", "office",
		     "of\xc2\xad"
		     "fices");
	assert_ranks("lodz STRASSE", "01", "Łódź", "Straße");
	assert_ranks_in("spanish", "informaciones", "0", "información");
	assert_ranks_in("spanish", "informacion", "0", "información");
	assert_ranks_in("russian", "красный", "0", "Красная", "синяя");
	assert_ranks_in("none", "the cats", "12", "cat", "cats", "the");
	assert_ranks_in("none", "किताब", "0", "किताब", "कातिब");
}

static void stop_words_count_only_when_there_is_nothing_else(void **state)
{
	assert_ranks("how is the dough", "1", "how is the weather", "dough");
	assert_ranks("HOW IS THE DOUGH", "1", "HOW IS THE WEATHER", "dough");
	assert_ranks("to be or not to be", "0", "not to be", "dough");
	assert_ranks("report by WHO", "01", "WHO", "report", "who");
	assert_ranks("a vitamin D", "10", "vitamin C", "vitamin D");
	assert_ranks_in("german", "wo ist der Teig", "1", "wo ist der Hund", "Teig");
}

#define FILLER " and then some more words about other things that make it a good deal longer"

static void identifiers_are_found_whole_first_and_by_their_parts(void **state)
{
	assert_ranks("getUserName", "10", "get user name get user name", "a.getUserName()" FILLER);
	assert_ranks("who calls getUserName now", "10", "get user name", "getUserName" FILLER);
	assert_ranks("getusername", "0", "getUserName", "user");
	assert_ranks("user", "01", "getUserName", "HTTPUser_id", "abuser");
	assert_ranks("max_file_size", "210", "max file size", "max_file_size_limit maxFileSize",
		     "self.MAX_FILE_SIZE" FILLER);
	assert_ranks("foo-bar", "10", "foo bar foo bar", "--foo-bar" FILLER);
	assert_ranks("foo-bar", "10", "foo bar", "foo-bar.txt" FILLER);
	assert_ranks("v1.2.3", "210", "v1 2 3", "v1.2.4 v2.2.3", "see v1.2.3." FILLER);
	assert_ranks("1.2.3", "10", "1 2 3", "v1.2.3" FILLER);
	assert_ranks("WARNING", "10", "warn warned warnings", "logging.WARNING" FILLER);
	assert_ranks("__init__", "10", "init init", "def __init__(self):" FILLER);
	assert_ranks("sha", "0", "sha256sum");
}

static void unspaced_scripts_are_found_without_spaces(void **state)
{
	assert_ranks("数据库", "0", "这是一个向量数据库系统", "今天的数学课");
	assert_ranks("猫", "0", "私は猫が好きです", "犬");
	assert_ranks("データ", "01", "データ", "ﾃﾞｰﾀベース", "テスト");
	assert_ranks("학교", "0", "나는 학교에 간다", "교회");
	assert_ranks("ข้าวผัด", "0", "ฉันชอบกินข้าวผัดกับไข่ดาว", "พรุ่งนี้ฝนจะตกหนัก");
	assert_ranks("linux", "0", "在Linux上运行");
}

static void phrases_must_be_present_and_nothing_else_is_syntax(void **state)
{
	assert_ranks("\"knead the dough\"", "0", "KNEAD\nthe dough!", "the dough, knead it",
		     "kneads the dough", "knead the doughnut dough");
	assert_ranks("\"red fox\" den", "10", "red fox", "red-fox den", "den");
	assert_ranks("\"a b\" \"c e\"", "1", "a b e c", "c e a b");
	assert_ranks("\"max_size\"", "1", "max size", "x.max_size");
	assert_ranks("\"数据库\"", "0", "向量数据库", "数据 和 据库");
	assert_ranks("fox \"den", "01", "fox", "den");
	assert_ranks("-fox* NOT (den:^) \"\" \"?\"", "01", "fox", "den", "foxglove");
	assert_ranks("*", "", "*", "", "fox");
}

static void a_long_text_ranks_by_its_best_section(void **state)
{
	CLEANUP(buffer_finish) struct buffer text = {0};

	for (int i = 0; i < 2000; i++)
		buffer_add_text(&text, FILLER ".\n");
	buffer_add_text(&text, "Knead the dough.");
	assert_ranks("knead the dough", "10", "dough" FILLER FILLER FILLER FILLER, text.data);
}

struct model {
	uint8_t counts[OWNERS][VOCABULARY];
	uint32_t lengths[OWNERS];
};

static uint32_t random_word(void)
{
	return random_below(1 + random_below(VOCABULARY));
}

static bool is_odd(void *context, uint32_t owner)
{
	return owner % 2;
}

static void score_by_the_formula(const struct model *model, const uint32_t *words, size_t count,
				 double *scores)
{
	double texts = 0;
	double total = 0;

	for (size_t owner = 0; owner < OWNERS; owner++) {
		texts += model->lengths[owner] > 0;
		total += model->lengths[owner];
		scores[owner] = 0;
	}
	for (const uint32_t *word = words; word < words + count; word++) {
		double having = 0;

		for (size_t owner = 0; owner < OWNERS; owner++)
			having += model->counts[owner][*word] > 0;
		for (size_t owner = 0; owner < OWNERS; owner++) {
			double times = model->counts[owner][*word];
			double length = model->lengths[owner] * texts / total;

			scores[owner] += log(1 + (texts - having + 0.5) / (having + 0.5)) * times *
					 2.2 / (times + 1.2 * (0.25 + 0.75 * length));
		}
	}
}

static void check_random_query(const struct inverted_index *index, const struct model *model)
{
	CLEANUP(keyword_query_finish) struct keyword_query query = {0};
	CLEANUP(buffer_finish) struct buffer text = {0};
	uint32_t words[] = {random_below(5), 5 + random_below(100), 105 + random_below(295)};
	struct keyword_search search = {1 + random_below(60), random_below(2) ? is_odd : NULL,
					compare_owners, NULL};
	size_t skipped = random_below(3);
	static double scores[OWNERS];
	struct keyword_hit hits[60];

	for (size_t i = skipped; i < 3; i++)
		buffer_printf(&text, "w%u ", words[i]);
	score_by_the_formula(model, words + skipped, 3 - skipped, scores);
	assert_int_equal(keyword_query_parse(&query, "none", buffer_span(&text), &err), 0);

	int found = inverted_index_search(index, &query, &search, hits, &err);
	for (int i = 0; i < found; i++) {
		assert_true(fabs(hits[i].score - scores[hits[i].owner]) < 1e-4);
		assert_true(!search.allows || is_odd(NULL, hits[i].owner));
		assert_true(
			i == 0 || hits[i].score < hits[i - 1].score ||
			(hits[i].score == hits[i - 1].score && hits[i].owner > hits[i - 1].owner));
		scores[hits[i].owner] = 0;
	}
	for (uint32_t owner = 0; owner < OWNERS; owner++)
		if (!search.allows || is_odd(NULL, owner))
			assert_true(scores[owner] <=
				    ((size_t)found == search.k ? hits[found - 1].score + 1e-4 : 0));
}

static void scores_are_bm25s_through_adds_and_removes(void **state)
{
	static struct model model;
	struct inverted_index *index;
	size_t largest = 0;

	assert_int_equal(inverted_index_create(&index, &err), 0);
	for (int step = 1; step <= 5 * OWNERS; step++) {
		CLEANUP(buffer_finish) struct buffer text = {0};
		uint32_t owner = random_below(OWNERS);

		inverted_index_remove(index, owner);
		memset(model.counts[owner], 0, VOCABULARY);
		model.lengths[owner] = random_below(20);
		for (uint32_t i = 0; i < model.lengths[owner]; i++) {
			uint32_t word = random_word();

			model.counts[owner][word]++;
			buffer_printf(&text, "w%u ", word);
		}
		assert_int_equal(add(index, "none", owner, text.data), 0);
		if (step % 200 == 0)
			check_random_query(index, &model);
		largest = inverted_index_memory(index);
	}
	for (uint32_t owner = 0; owner < OWNERS; owner++)
		inverted_index_remove(index, owner);
	assert_true(inverted_index_memory(index) < largest / 8);
	inverted_index_destroy(index);
}

static void a_failed_allocation_is_an_error_and_never_another_answer(void **state)
{
	const char *texts[] = {"max_size of a café", "the café's max_size", "size", NULL};
	bool failed = true;

	for (long allowed = 0; failed; allowed++) {
		char found[10];

		allocations_left = allowed;
		int rc = try_ranking("french", "\"max_size of\" cafés", texts, found);
		failed = allocations_left < 0;
		allocations_left = -1;
		if (rc != -ENOMEM)
			assert_string_equal(found, "0");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(words_are_stemmed_and_folded),
		cmocka_unit_test(stop_words_count_only_when_there_is_nothing_else),
		cmocka_unit_test(identifiers_are_found_whole_first_and_by_their_parts),
		cmocka_unit_test(unspaced_scripts_are_found_without_spaces),
		cmocka_unit_test(phrases_must_be_present_and_nothing_else_is_syntax),
		cmocka_unit_test(a_long_text_ranks_by_its_best_section),
		cmocka_unit_test(scores_are_bm25s_through_adds_and_removes),
		cmocka_unit_test(a_failed_allocation_is_an_error_and_never_another_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
