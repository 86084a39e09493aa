/*
 * Each key and value of a row is a term in one set of postings. Keys and strings are there only as
 * hashes under a random seed: no text is held, and a value costs the same however long it is. A
 * string has 128 bits of hash, and a key 64. Numbers keep their order within their field.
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
	ROLE_PRESENCE = 2 * ROLE_ELEMENT,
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

static int change_key(const struct change *change, uint64_t key, struct cursor *cursor,
		      struct error *err)
{
	int rc = change_term(change, presence_of(key), err);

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
 * The rows that match whatever their documents say, and those that may match, the former included.
 */
struct verdict {
	uint64_t *sure, *possible;
	size_t words;
};

static void fill(struct verdict verdict, bool sure, bool possible)
{
	memset(verdict.sure, sure ? 0xff : 0, verdict.words * sizeof(uint64_t));
	memset(verdict.possible, possible ? 0xff : 0, verdict.words * sizeof(uint64_t));
}

static void select_by_key(const struct facets *facets, const struct condition *condition,
			  struct verdict out)
{
	const struct postings *postings = &facets->postings;
	uint64_t key = hash_key(facets, buffer_span(&condition->key));
	uint64_t flip = condition->negated ? UINT64_MAX : 0;

	memset(out.sure, 0, out.words * sizeof(uint64_t));
	if (condition->test == TEST_EXISTS)
		postings_collect(postings, presence_of(key), presence_of(key), out.sure, out.words);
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
	struct verdict other = {spare, spare + out.words, out.words};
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
	else
		select_by_key(facets, condition, out);
	return 0;
}

int facets_select(struct facets *facets, const struct filter *filter, const uint64_t *live,
		  size_t words, uint64_t *sure, uint64_t *unsure, struct error *err)
{
	if (words == 0)
		return 0;

	int rc = select_rows(facets, filter ? &filter->root : NULL,
			     (struct verdict){sure, unsure, words}, err);
	for (size_t i = 0; rc == 0 && i < words; i++) {
		unsure[i] &= live[i] & ~sure[i];
		sure[i] &= live[i];
	}
	return rc;
}
