/* Numbers, in an order that the caller decides. They can be found by that order or by position. */
#pragma once

#include "index/base/bytes.h"

struct sorted_leaf {
	uint32_t *items;
	size_t count;
};

/* Starts as {0}. */
struct sorted_list {
	struct sorted_leaf *leaves; /* none is empty */
	size_t leaf_count, capacity;
};

/* Valid until the list changes. {0} is its start. */
struct sorted_place {
	size_t leaf, index;
};

/* Whether an item comes before what is being looked for. */
typedef bool sorted_is_before(uint32_t item, const void *wanted);

void sorted_list_finish(struct sorted_list *list);
size_t sorted_list_memory(const struct sorted_list *list);

/* The place of the first item that is not before `wanted`, or the end. */
struct sorted_place sorted_list_find(const struct sorted_list *list, sorted_is_before *is_before,
				     const void *wanted);
/* The place of the item that has `position` others before it, or the end. */
struct sorted_place sorted_list_seek(const struct sorted_list *list, size_t position);

/* Gives the item at the place and moves on, or returns false at the end. */
static inline bool sorted_list_next(const struct sorted_list *list, struct sorted_place *place,
				    uint32_t *item)
{
	if (place->leaf == list->leaf_count)
		return false;
	*item = list->leaves[place->leaf].items[place->index++];
	if (place->index == list->leaves[place->leaf].count)
		*place = (struct sorted_place){place->leaf + 1, 0};
	return true;
}

int sorted_list_insert(struct sorted_list *list, struct sorted_place place, uint32_t item,
		       struct error *err);
void sorted_list_remove(struct sorted_list *list, struct sorted_place place);
