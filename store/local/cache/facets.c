/*
 * Each key and value of a row is a term in one set of postings. Keys and strings are there as
 * hashes under a random seed, so a value costs the same however long it is. A string has 128 bits
 * of hash, and a key 64. Numbers keep their order within their field. So do the first eight bytes
 * of strings, which settle a comparison or a prefix for most rows.
 */
#include "store/local/cache/facets.h"

#include "store/format/filter/condition.h"
#include "store/format/json/cursor.h"
#include "store/local/cache/postings.h"

#include <stdlib.h>
#include <sys/random.h>
#include <xxhash.h>

/* A key's fields are its hash plus one of these, plus the kind of the value. */
enum role {
	ROLE_VALUE = 0,
	ROLE_ELEMENT = SCALAR_STRING + 1,
	ROLE_PRESENCE = 2 * ROLE_ELEMENT, /* of a value that is not a string */
	ROLE_STRING_START,
};

struct facets {
	struct postings postings;
	uint64_t seed;
};

int facets_create(struct facets **out, struct error *err)
{
	struct facets *facets = calloc(1, sizeof(*facets));

	if (!facets)
		return error_nomem(err);
	if (getrandom(&facets->seed, sizeof(facets->seed), GRND_NONBLOCK) < 0)
		facets->seed = (uintptr_t)facets;
	*out = facets;
	return 0;
}

void facets_destroy(struct facets *facets)
{
	if (!facets)
		return;
	postings_finish(&facets->postings);
	free(facets);
}

size_t facets_memory(const struct facets *facets)
{
	return facets ? sizeof(*facets) + postings_memory(&facets->postings) : 0;
}

static uint64_t hash_key(const struct facets *facets, struct span key)
{
	return XXH3_64bits_withSeed(key.data, key.size, facets->seed);
}

static struct term term_of(uint64_t key, enum role role, struct scalar value)
{
	uint64_t field = key + role + value.kind;

	if (value.kind != SCALAR_STRING)
		return (struct term){field, value.rank};

	XXH128_hash_t hash = XXH3_128bits_withSeed(value.text.data, value.text.size, field);
	return (struct term){hash.high64, hash.low64};
}

static struct term presence_of(uint64_t key)
{
	return (struct term){key + ROLE_PRESENCE, 0};
}

/* The first eight bytes of a string, filled up with `padding`, as a number that keeps their order.
 */
static uint64_t start_of(struct span string, uint8_t padding)
{
	uint64_t start = 0;

	for (size_t i = 0; i < sizeof(start); i++)
		start = start << 8 | (i < string.size ? (uint8_t)string.data[i] : padding);
	return start;
}

struct change {
	struct postings *postings;
	uint32_t row;
	bool adding;
};

static int change_term(const struct change *change, struct term term, struct error *err)
{
	if (change->adding)
		return postings_add(change->postings, term, change->row, err);
	postings_remove(change->postings, term, change->row);
	return 0;
}

static int change_presence(const struct change *change, uint64_t key, struct cursor cursor,
			   struct error *err)
{
	CLEANUP(buffer_finish) struct buffer scratch = {0};
	struct span string;

	if (cursor_peek(&cursor) != '"')
		return change_term(change, presence_of(key), err);

	int rc = scalar_string_bytes(cursor_take(&cursor), &scratch, &string, err);
	if (rc < 0)
		return rc;
	return change_term(change, (struct term){key + ROLE_STRING_START, start_of(string, 0)},
			   err);
}

static int change_key(const struct change *change, uint64_t key, struct cursor *cursor,
		      struct error *err)
{
	int rc = change_presence(change, key, *cursor, err);

	if (rc == 0 && !cursor_accept(cursor, '['))
		return change_term(
			change, term_of(key, ROLE_VALUE, scalar_of_json(cursor_take(cursor))), err);
	while (rc == 0 && cursor_next(cursor))
		rc = change_term(change,
				 term_of(key, ROLE_ELEMENT, scalar_of_json(cursor_take(cursor))),
				 err);
	return rc;
}

static int change_row(struct facets *facets, uint32_t row, struct span metadata, bool adding,
		      struct error *err)
{
	struct change change = {&facets->postings, row, adding};
	struct cursor cursor = cursor_of(metadata);
	int rc = 0;

	for (cursor_accept(&cursor, '{'); rc == 0 && cursor_next(&cursor);)
		rc = change_key(&change, hash_key(facets, cursor_take_key(&cursor)), &cursor, err);
	return rc;
}

int facets_add(struct facets *facets, uint32_t row, struct span metadata, struct error *err)
{
	return change_row(facets, row, metadata, true, err);
}

int facets_remove(struct facets *facets, uint32_t row, struct span metadata, struct error *err)
{
	return change_row(facets, row, metadata, false, err);
}

/*
 * The rows that match whatever is stored of them, and those that may match, the former included.
 */
struct verdict {
	uint64_t *sure, *possible;
	size_t words;
	const struct rows *rows;
};

static void fill(struct verdict verdict, bool sure, bool possible)
{
	memset(verdict.sure, sure ? 0xff : 0, verdict.words * sizeof(uint64_t));
	memset(verdict.possible, possible ? 0xff : 0, verdict.words * sizeof(uint64_t));
}

static void collect_starts(const struct facets *facets, uint64_t key, uint64_t low, uint64_t high,
			   uint64_t *rows, size_t words)
{
	postings_collect(&facets->postings, (struct term){key + ROLE_STRING_START, low},
			 (struct term){key + ROLE_STRING_START, high}, rows, words);
}

static void collect_present(const struct facets *facets, uint64_t key, uint64_t *rows, size_t words)
{
	postings_collect(&facets->postings, presence_of(key), presence_of(key), rows, words);
	collect_starts(facets, key, 0, UINT64_MAX, rows, words);
}

static void select_by_string(const struct facets *facets, const struct condition *condition,
			     struct verdict out)
{
	uint64_t key = hash_key(facets, buffer_span(&condition->key));
	struct span operand = buffer_span(&condition->text);

	if (condition->test == TEST_GLOB)
		operand.size = strcspn(operand.data, "*?[\\");

	uint64_t low = start_of(operand, 0);
	uint64_t high = condition->test == TEST_BEYOND ? low : start_of(operand, UINT8_MAX);
	fill(out, false, false);
	collect_starts(facets, key, low, high, out.possible, out.words);
	if (condition->test == TEST_PREFIX && operand.size <= sizeof(low) &&
	    !memchr(operand.data, '\0', operand.size))
		memcpy(out.sure, out.possible, out.words * sizeof(uint64_t));
	if (condition->test == TEST_BEYOND && condition->above && low < UINT64_MAX)
		collect_starts(facets, key, low + 1, UINT64_MAX, out.sure, out.words);
	if (condition->test == TEST_BEYOND && !condition->above && low > 0)
		collect_starts(facets, key, 0, low - 1, out.sure, out.words);
	for (size_t i = 0; i < out.words; i++)
		out.possible[i] |= out.sure[i];
}

static void select_by_key(const struct facets *facets, const struct condition *condition,
			  struct verdict out)
{
	const struct postings *postings = &facets->postings;
	uint64_t key = hash_key(facets, buffer_span(&condition->key));
	uint64_t flip = condition->negated ? UINT64_MAX : 0;

	memset(out.sure, 0, out.words * sizeof(uint64_t));
	if (condition->test == TEST_EXISTS)
		collect_present(facets, key, out.sure, out.words);
	for (size_t kind = 0; condition->test == TEST_BETWEEN && kind < NUMBER_KINDS; kind++) {
		struct scalar low = {.kind = kind, .rank = condition->interval.low[kind]};
		struct scalar high = {.kind = kind, .rank = condition->interval.high[kind]};
		postings_collect(postings, term_of(key, ROLE_VALUE, low),
				 term_of(key, ROLE_VALUE, high), out.sure, out.words);
	}
	for (size_t i = 0; i < condition->value_count; i++) {
		if (i > 0 && scalar_compare(&condition->values[i - 1], &condition->values[i]) == 0)
			continue;
		struct term term =
			term_of(key, condition->test == TEST_HAS ? ROLE_ELEMENT : ROLE_VALUE,
				condition->values[i]);
		postings_collect(postings, term, term, out.sure, out.words);
	}
	for (size_t i = 0; i < out.words; i++)
		out.possible[i] = out.sure[i] ^= flip;
}

/* Gives the rows that have no key named #id the verdict on their ids. */
static int select_by_id(const struct facets *facets, const struct condition *condition,
			struct verdict out, struct error *err)
{
	CLEANUP(free_pointer) uint64_t *has_key = calloc(out.words, sizeof(uint64_t));
	CLEANUP(buffer_finish) struct buffer scratch = {0};

	if (!has_key)
		return error_nomem(err);
	collect_present(facets, hash_key(facets, buffer_span(&condition->key)), has_key, out.words);
	for (size_t word = 0; word < out.words; word++) {
		uint64_t matching = 0;

		for (uint64_t left = out.rows->filled[word] & ~has_key[word]; left;
		     left &= left - 1) {
			unsigned bit = (unsigned)__builtin_ctzll(left);
			int rc = condition_match_id(condition, row_id(out.rows, 64 * word + bit),
						    &scratch, err);
			if (rc < 0)
				return rc;
			matching |= (uint64_t)(rc != condition->negated) << bit;
		}
		out.sure[word] = (out.sure[word] & has_key[word]) | matching;
		out.possible[word] = (out.possible[word] & has_key[word]) | matching;
	}
	return 0;
}

static void combine(uint64_t *rows, const uint64_t *other, size_t words, enum test test)
{
	for (size_t i = 0; i < words; i++)
		rows[i] = test == TEST_ALL ? rows[i] & other[i] : rows[i] | other[i];
}

static int select_rows(const struct facets *facets, const struct condition *condition,
		       struct verdict out, struct error *err);

static int select_by_children(const struct facets *facets, const struct condition *condition,
			      struct verdict out, struct error *err)
{
	const struct condition *child = condition->children;
	int rc = select_rows(facets, child, out, err);

	if (rc < 0 || !child->next)
		return rc;

	CLEANUP(free_pointer) uint64_t *spare = reallocarray(NULL, 2 * out.words, sizeof(uint64_t));
	if (!spare)
		return error_nomem(err);
	struct verdict other = {spare, spare + out.words, out.words, out.rows};
	while ((child = child->next)) {
		rc = select_rows(facets, child, other, err);
		if (rc < 0)
			return rc;
		combine(out.sure, other.sure, out.words, condition->test);
		combine(out.possible, other.possible, out.words, condition->test);
	}
	return 0;
}

static int select_rows(const struct facets *facets, const struct condition *condition,
		       struct verdict out, struct error *err)
{
	if (condition && condition->children)
		return select_by_children(facets, condition, out, err);
	if (!condition || condition->test == TEST_ALL)
		fill(out, true, true);
	else if (condition->test == TEST_SUBSTRING || condition->test == TEST_PATTERN)
		fill(out, false, true);
	else if (condition_tests_string(condition))
		select_by_string(facets, condition, out);
	else
		select_by_key(facets, condition, out);
	return condition && condition->is_on_id ? select_by_id(facets, condition, out, err) : 0;
}

int facets_select(struct facets *facets, const struct filter *filter, const struct rows *rows,
		  uint64_t *sure, uint64_t *unsure, struct error *err)
{
	const uint64_t *live = rows->filled;
	size_t words = rows_words(rows);

	if (words == 0)
		return 0;

	int rc = select_rows(facets, filter ? &filter->root : NULL,
			     (struct verdict){sure, unsure, words, rows}, err);
	for (size_t i = 0; rc == 0 && i < words; i++) {
		unsure[i] &= live[i] & ~sure[i];
		sure[i] &= live[i];
	}
	return rc;
}
