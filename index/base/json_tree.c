/*
 * Jansson's lexer does not notice a failed allocation: it drops a byte of the token, or aborts.
 * It also has no limit on memory, and a tree can be 70 times the size of its text. So while a
 * thread is in json_tree_parse, Jansson's allocations are listed and counted, and one that fails
 * does not return. At all other times they are plain malloc and free.
 */
#include "index/base/json_tree.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdlib.h>

struct tree_block {
	alignas(max_align_t) struct tree_block *next;
	struct tree_block **link; /* what points here */
	size_t size;
};

struct load {
	struct json_tree *tree;
	size_t budget;
	jmp_buf escape;
};

static _Thread_local struct load *current;

static void *allocate(size_t size)
{
	if (!current)
		return malloc(size);

	size += sizeof(struct tree_block);
	if (size > current->budget)
		longjmp(current->escape, EFBIG);
	struct tree_block *block = malloc(size);
	if (!block)
		longjmp(current->escape, ENOMEM);
	current->budget -= size;

	struct tree_block **head = &current->tree->blocks;
	*block = (struct tree_block){*head, head, size};
	if (*head)
		(*head)->link = &block->next;
	*head = block;
	return block + 1;
}

static void release(void *memory)
{
	if (!current || !memory) {
		free(memory);
		return;
	}

	struct tree_block *block = (struct tree_block *)memory - 1;
	*block->link = block->next;
	if (block->next)
		block->next->link = block->link;
	current->budget += block->size;
	free(block);
}

__attribute__((constructor)) static void watch_allocations(void)
{
	json_set_alloc_funcs(allocate, release);
}

static int load_or_escape(struct span json, size_t flags, struct load *load, json_error_t *cause)
{
	switch (setjmp(load->escape)) {
	case 0:
		load->tree->root = json_loadb(json.data, json.size, flags, cause);
		return load->tree->root ? 0 : -EINVAL;
	case EFBIG:
		return -EFBIG;
	default:
		return -ENOMEM;
	}
}

int json_tree_parse(struct span json, size_t flags, size_t budget, struct json_tree *tree,
		    json_error_t *cause)
{
	struct load load = {.tree = tree, .budget = budget};

	current = &load;
	int rc = load_or_escape(json, flags, &load, cause);
	current = NULL;
	return rc;
}

void json_tree_finish(struct json_tree *tree)
{
	while (tree->blocks) {
		struct tree_block *block = tree->blocks;
		tree->blocks = block->next;
		free(block);
	}
	tree->root = NULL;
}
