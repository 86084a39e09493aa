/* An array cut into leaves, so that a change moves few items, and a seek adds up few counts. */
#include "store/local/browse/sorted_list.h"

#include <assert.h>
#include <stdlib.h>

#define LEAF_SIZE 1024

void sorted_list_finish(struct sorted_list *list)
{
	for (size_t i = 0; i < list->leaf_count; i++)
		free(list->leaves[i].items);
	free(list->leaves);
	*list = (struct sorted_list){0};
}

size_t sorted_list_memory(const struct sorted_list *list)
{
	return list->leaf_count * LEAF_SIZE * sizeof(uint32_t) +
	       list->capacity * sizeof(struct sorted_leaf);
}

struct sorted_place sorted_list_find(const struct sorted_list *list, sorted_is_before *is_before,
				     const void *wanted)
{
	struct sorted_place place = {0};

	for (size_t end = list->leaf_count; place.leaf < end;) {
		size_t middle = (place.leaf + end) / 2;
		const struct sorted_leaf *leaf = &list->leaves[middle];

		if (is_before(leaf->items[leaf->count - 1], wanted))
			place.leaf = middle + 1;
		else
			end = middle;
	}
	if (place.leaf == list->leaf_count)
		return place;

	const struct sorted_leaf *leaf = &list->leaves[place.leaf];
	for (size_t end = leaf->count - 1; place.index < end;) {
		size_t middle = (place.index + end) / 2;

		if (is_before(leaf->items[middle], wanted))
			place.index = middle + 1;
		else
			end = middle;
	}
	return place;
}

struct sorted_place sorted_list_seek(const struct sorted_list *list, size_t position)
{
	for (size_t leaf = 0; leaf < list->leaf_count; leaf++) {
		if (position < list->leaves[leaf].count)
			return (struct sorted_place){leaf, position};
		position -= list->leaves[leaf].count;
	}
	return (struct sorted_place){list->leaf_count, 0};
}

/* The caller fills the new leaf. */
static int insert_leaf(struct sorted_list *list, size_t index, struct error *err)
{
	if (list->leaf_count == list->capacity) {
		size_t capacity = 2 * list->capacity + 4;
		struct sorted_leaf *leaves = reallocarray(list->leaves, capacity, sizeof(*leaves));

		if (!leaves)
			return error_nomem(err);
		list->leaves = leaves;
		list->capacity = capacity;
	}

	uint32_t *items = calloc(LEAF_SIZE, sizeof(*items));
	if (!items)
		return error_nomem(err);
	memmove(list->leaves + index + 1, list->leaves + index,
		(list->leaf_count++ - index) * sizeof(*list->leaves));
	list->leaves[index] = (struct sorted_leaf){items, 0};
	return 0;
}

/* Moves the items from `start` on to the end of another leaf. */
static void move_tail(struct sorted_leaf *source, size_t start, struct sorted_leaf *target)
{
	size_t count = source->count - start;

	memcpy(target->items + target->count, source->items + start, count * sizeof(uint32_t));
	target->count += count;
	source->count = start;
}

/* Makes the place one in a leaf that has room. Items that arrive in order fill their leaves. */
static int make_room(struct sorted_list *list, struct sorted_place *place, struct error *err)
{
	if (place->leaf == list->leaf_count) {
		if (place->leaf == 0 || list->leaves[place->leaf - 1].count == LEAF_SIZE)
			return insert_leaf(list, place->leaf, err);
		place->leaf--;
		place->index = list->leaves[place->leaf].count;
	}
	if (list->leaves[place->leaf].count < LEAF_SIZE)
		return 0;

	int rc = insert_leaf(list, place->leaf + 1, err);
	if (rc < 0)
		return rc;
	move_tail(&list->leaves[place->leaf], LEAF_SIZE / 2, &list->leaves[place->leaf + 1]);
	if (place->index > LEAF_SIZE / 2)
		*place = (struct sorted_place){place->leaf + 1, place->index - LEAF_SIZE / 2};
	return 0;
}

int sorted_list_insert(struct sorted_list *list, struct sorted_place place, uint32_t item,
		       struct error *err)
{
	int rc = make_room(list, &place, err);

	if (rc < 0)
		return rc;

	struct sorted_leaf *leaf = &list->leaves[place.leaf];
	memmove(leaf->items + place.index + 1, leaf->items + place.index,
		(leaf->count++ - place.index) * sizeof(item));
	leaf->items[place.index] = item;
	return 0;
}

void sorted_list_remove(struct sorted_list *list, struct sorted_place place)
{
	assert(place.leaf < list->leaf_count);

	struct sorted_leaf *leaf = &list->leaves[place.leaf];
	memmove(leaf->items + place.index, leaf->items + place.index + 1,
		(--leaf->count - place.index) * sizeof(uint32_t));
	if (place.leaf > 0 && leaf[-1].count + leaf->count <= LEAF_SIZE / 2)
		move_tail(leaf, 0, leaf - 1);
	if (leaf->count > 0)
		return;
	free(leaf->items);
	memmove(leaf, leaf + 1, (--list->leaf_count - place.leaf) * sizeof(*leaf));
}
