/*
 * A sorted list cut into leaves. An entry holds a term's rows within one group of 32, so a common
 * value costs a few bits a row, a unique one 24 bytes, and a range is a walk over adjacent memory.
 * A bitmap for each value, as with CRoaring, would cost several allocations for each unique one.
 */
#include "store/local/cache/postings.h"

#include <stdlib.h>

#define LEAF_SIZE 256
#define GROUP_SIZE 32

struct group {
	uint32_t number, rows;
};

/* Terms and groups lie apart, because a walk reads only the groups. */
struct postings_leaf {
	size_t count;
	struct term terms[LEAF_SIZE];
	struct group groups[LEAF_SIZE];
};

struct place {
	size_t leaf, entry;
};

void postings_finish(struct postings *postings)
{
	for (size_t i = 0; i < postings->count; i++)
		free(postings->leaves[i]);
	free(postings->leaves);
	*postings = (struct postings){0};
}

size_t postings_memory(const struct postings *postings)
{
	return postings->count * sizeof(struct postings_leaf) + postings->capacity * sizeof(void *);
}

/* The order of an entry against a term and a group number. */
static int compare(const struct postings_leaf *leaf, size_t entry, struct term term,
		   uint32_t number)
{
	struct term own = leaf->terms[entry];

	if (own.field != term.field)
		return own.field < term.field ? -1 : 1;
	if (own.value != term.value)
		return own.value < term.value ? -1 : 1;
	return (leaf->groups[entry].number > number) - (leaf->groups[entry].number < number);
}

/* Where the entry is or would go, which may be the end of a leaf. There must be a leaf. */
static struct place locate(const struct postings *postings, struct term term, uint32_t number)
{
	struct place place = {0};

	for (size_t end = postings->count; end - place.leaf > 1;) {
		size_t middle = (place.leaf + end) / 2;
		if (compare(postings->leaves[middle], 0, term, number) <= 0)
			place.leaf = middle;
		else
			end = middle;
	}

	const struct postings_leaf *leaf = postings->leaves[place.leaf];
	for (size_t end = leaf->count; place.entry < end;) {
		size_t middle = (place.entry + end) / 2;
		if (compare(leaf, middle, term, number) < 0)
			place.entry = middle + 1;
		else
			end = middle;
	}
	return place;
}

/* The entry at a place if it is the one that was looked for, or NULL. */
static struct group *group_at(const struct postings *postings, struct place place, struct term term,
			      uint32_t number)
{
	struct postings_leaf *leaf = postings->leaves[place.leaf];

	if (place.entry == leaf->count || compare(leaf, place.entry, term, number) != 0)
		return NULL;
	return &leaf->groups[place.entry];
}

/* Moves the entries from `start` on so that they end `target`, from `at`. The leaves may be one. */
static void move_tail(struct postings_leaf *source, size_t start, struct postings_leaf *target,
		      size_t at)
{
	size_t count = source->count - start;

	memmove(target->terms + at, source->terms + start, count * sizeof(struct term));
	memmove(target->groups + at, source->groups + start, count * sizeof(struct group));
	source->count = start;
	target->count = at + count;
}

static bool resize(struct postings *postings, size_t capacity)
{
	struct postings_leaf **leaves = reallocarray(postings->leaves, capacity, sizeof(void *));

	if (leaves) {
		postings->leaves = leaves;
		postings->capacity = capacity;
	}
	return leaves != NULL;
}

/* The caller fills the new leaf. NULL if there is no memory. */
static struct postings_leaf *insert_leaf(struct postings *postings, size_t index)
{
	if (postings->count == postings->capacity && !resize(postings, 2 * postings->capacity + 4))
		return NULL;

	struct postings_leaf *leaf = malloc(sizeof(*leaf));
	if (!leaf)
		return NULL;
	leaf->count = 0;
	memmove(postings->leaves + index + 1, postings->leaves + index,
		(postings->count++ - index) * sizeof(void *));
	postings->leaves[index] = leaf;
	return leaf;
}

static void delete_leaf(struct postings *postings, size_t index)
{
	free(postings->leaves[index]);
	memmove(postings->leaves + index, postings->leaves + index + 1,
		(--postings->count - index) * sizeof(void *));
	if (postings->count == 0)
		postings_finish(postings);
	else if (postings->count < postings->capacity / 4)
		resize(postings, postings->capacity / 2);
}

/* Rising values, such as times, arrive at the end of a leaf: then most of it stays, or all would be
 * half empty. */
static bool split_leaf(struct postings *postings, struct place *place)
{
	struct postings_leaf *right = insert_leaf(postings, place->leaf + 1);
	size_t most = LEAF_SIZE - LEAF_SIZE / 8;
	size_t kept = place->entry > most ? most : LEAF_SIZE / 2;

	if (!right)
		return false;
	move_tail(postings->leaves[place->leaf], kept, right, 0);
	if (place->entry > kept)
		*place = (struct place){place->leaf + 1, place->entry - kept};
	return true;
}

int postings_add(struct postings *postings, struct term term, uint32_t row, struct error *err)
{
	struct group added = {row / GROUP_SIZE, 1U << row % GROUP_SIZE};

	if (postings->count == 0 && !insert_leaf(postings, 0))
		return error_nomem(err);

	struct place place = locate(postings, term, added.number);
	struct group *group = group_at(postings, place, term, added.number);
	if (group) {
		group->rows |= added.rows;
		return 0;
	}
	if (postings->leaves[place.leaf]->count == LEAF_SIZE && !split_leaf(postings, &place))
		return error_nomem(err);

	struct postings_leaf *leaf = postings->leaves[place.leaf];
	move_tail(leaf, place.entry, leaf, place.entry + 1);
	leaf->terms[place.entry] = term;
	leaf->groups[place.entry] = added;
	return 0;
}

/* Joins a leaf and the next if that leaves room to grow. */
static bool join_leaves(struct postings *postings, size_t index)
{
	if (index + 1 >= postings->count)
		return false;

	struct postings_leaf *left = postings->leaves[index];
	struct postings_leaf *right = postings->leaves[index + 1];
	if (left->count + right->count > LEAF_SIZE - LEAF_SIZE / 4)
		return false;
	move_tail(right, 0, left, left->count);
	delete_leaf(postings, index + 1);
	return true;
}

void postings_remove(struct postings *postings, struct term term, uint32_t row)
{
	if (postings->count == 0)
		return;

	struct place place = locate(postings, term, row / GROUP_SIZE);
	struct group *group = group_at(postings, place, term, row / GROUP_SIZE);
	if (!group)
		return;
	group->rows &= ~(1U << row % GROUP_SIZE);
	if (group->rows)
		return;

	struct postings_leaf *leaf = postings->leaves[place.leaf];
	move_tail(leaf, place.entry + 1, leaf, place.entry);
	if (leaf->count == 0)
		delete_leaf(postings, place.leaf);
	else if (!join_leaves(postings, place.leaf) && place.leaf > 0)
		join_leaves(postings, place.leaf - 1);
}

void postings_collect(const struct postings *postings, struct term low, struct term high,
		      uint64_t *rows, size_t words)
{
	if (postings->count == 0)
		return;

	struct place first = locate(postings, low, 0);
	struct place last = locate(postings, high, UINT32_MAX);
	for (size_t index = first.leaf; index <= last.leaf; index++) {
		const struct postings_leaf *leaf = postings->leaves[index];
		size_t end = index == last.leaf ? last.entry : leaf->count;

		for (size_t entry = index == first.leaf ? first.entry : 0; entry < end; entry++) {
			struct group group = leaf->groups[entry];
			if (group.number / 2 < words)
				rows[group.number / 2] |= (uint64_t)group.rows
							  << (group.number % 2 * GROUP_SIZE);
		}
	}
}
