/*
 * Jansson's lexer does not notice a failed allocation: it drops a byte of the token, or aborts.
 * It also has no limit on memory, and a tree can be 70 times the size of its text. So while a
 * thread is in tree_load, Jansson's allocations are listed and counted, and one that fails does not
 * return. At all other times they are plain malloc and free.
 */
#include "store/forms/tree.h"

#include "store/forms/cursor.h"
#include "store/forms/grammar.h"
#include "store/forms/name.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdlib.h>

/* Enough for the densest metadata within its limit, and for the lexer's copies of one long string.
 */
#define BUDGET(text_size) (((size_t)64 << 20) + 3 * (text_size))

struct tree_block {
	alignas(max_align_t) struct tree_block *next;
	struct tree_block **link; /* what points here */
	size_t size;
};

struct load {
	struct tree *tree;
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

/* The last key that starts before `position`, as it is written. */
static struct label key_before(struct span json, size_t position)
{
	struct cursor cursor = cursor_of(json);
	struct span key = {0};
	const char *quote;

	while ((quote = memchr(cursor.at, '"', (size_t)(cursor.end - cursor.at))) &&
	       quote < json.data + position) {
		cursor.at = quote;
		struct span string = cursor_take(&cursor);
		if (cursor_peek(&cursor) == ':')
			key = (struct span){string.data + 1, string.size - 2};
	}
	return label_of(key);
}

/* Jansson's own messages quote the text. The grammar was checked, so few causes are left. */
static int explain(struct span json, const json_error_t *cause, struct error *err)
{
	struct label key = key_before(json, (size_t)cause->position);

	switch (json_error_code(cause)) {
	case json_error_duplicate_key:
		return error_set(err, EINVAL, "\"%s\" is given twice; keep one", key.text);
	case json_error_null_byte_in_key:
		return error_set(err, EINVAL, "the key \"%s\" has a NUL; leave it out", key.text);
	case json_error_numeric_overflow:
		return error_set(
			err, EINVAL,
			"a number%s%s%s is out of range; use a 64-bit integer, a finite double or a string",
			*key.text ? " in \"" : "", key.text, *key.text ? "\"" : "");
	default:
		return error_set(err, EINVAL, "bad JSON at byte %d", cause->position);
	}
}

static int load_or_escape(struct span json, struct load *load, struct error *err)
{
	const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
	json_error_t cause;

	switch (setjmp(load->escape)) {
	case 0:
		load->tree->root = json_loadb(json.data, json.size, flags, &cause);
		return load->tree->root ? 0 : explain(json, &cause, err);
	case EFBIG:
		return error_set(err, EFBIG, "the JSON has too many values; split it");
	default:
		return error_nomem(err);
	}
}

int tree_load(struct span json, struct tree *tree, struct error *err)
{
	struct load load = {.tree = tree, .budget = BUDGET(json.size)};
	int rc = grammar_check(json, err);

	if (rc < 0)
		return rc;
	current = &load;
	rc = load_or_escape(json, &load, err);
	current = NULL;
	return rc;
}

void tree_finish(struct tree *tree)
{
	while (tree->blocks) {
		struct tree_block *block = tree->blocks;
		tree->blocks = block->next;
		free(block);
	}
	tree->root = NULL;
}
