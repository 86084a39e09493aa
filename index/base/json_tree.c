/*
 * Jansson checks every allocation while it parses except one: the growth of the buffer in which
 * its lexer collects a token. If that fails, it drops a byte, aborts or reads out of bounds. It
 * also has no limit on memory, and a tree can be 70 times the size of its text.
 *
 * So during a parse, the first allocation that fails or exceeds the budget is given a spare block,
 * large enough for that buffer, and the input is made to end. Jansson then stops by its own error
 * path, and frees what it built. The buffer cannot have to grow again before that: it has just
 * doubled or is between tokens, which leaves 15 bytes of room, and Jansson has read at most
 * CHUNK_SIZE bytes and one character ahead. Any later allocation may therefore fail.
 *
 * The spare block never outlives the parse, so a tree is ordinary memory from malloc.
 */
#include "index/base/json_tree.h"

#include <malloc.h>
#include <stdlib.h>

#define CHUNK_SIZE 8
/* What malloc itself takes for each block, at most. */
#define BLOCK_OVERHEAD 16

struct json_parse {
	struct span unread;
	size_t budget, used;
	int failure; /* 0, ENOMEM or EFBIG */
	void *spare;
	size_t spare_size;
};

/* Jansson passes its allocator no context. NULL outside json_tree_parse. */
static _Thread_local struct json_parse *current;

static size_t block_cost(void *block)
{
	return malloc_usable_size(block) + BLOCK_OVERHEAD;
}

static void *allocate(size_t size)
{
	struct json_parse *parse = current;

	if (!parse)
		return malloc(size);
	if (parse->failure)
		return NULL;

	bool affordable = parse->used + size <= parse->budget;
	void *block = affordable ? malloc(size) : NULL;
	if (block) {
		parse->used += block_cost(block);
		return block;
	}
	parse->failure = affordable ? ENOMEM : EFBIG;
	return size <= parse->spare_size ? parse->spare : NULL;
}

static void release(void *block)
{
	struct json_parse *parse = current;

	if (parse && block == parse->spare)
		return;
	if (parse && block)
		parse->used -= block_cost(block);
	free(block);
}

__attribute__((constructor)) static void install_allocator(void)
{
	json_set_alloc_funcs(allocate, release);
}

/* Gives Jansson the next few bytes of input, or none after a failure. */
static size_t read_chunk(void *chunk, size_t room, void *context)
{
	struct json_parse *parse = context;
	size_t size = parse->unread.size < CHUNK_SIZE ? parse->unread.size : CHUNK_SIZE;

	if (parse->failure || size == 0)
		return 0;
	size = size < room ? size : room;
	memcpy(chunk, parse->unread.data, size);
	parse->unread = (struct span){parse->unread.data + size, parse->unread.size - size};
	return size;
}

int json_tree_parse(struct span json, size_t flags, size_t budget, json_t **out,
		    json_error_t *cause)
{
	/* The token buffer starts at 16 bytes and doubles, and no token is longer than the text. */
	size_t spare_size = 2 * (json.size + 16);
	CLEANUP(free_pointer) void *spare = malloc(spare_size);
	struct json_parse parse = {json, budget, .spare = spare, .spare_size = spare_size};

	*out = NULL;
	if (!spare)
		return -ENOMEM;
	current = &parse;
	json_t *root = json_load_callback(read_chunk, &parse, flags, cause);
	if (parse.failure)
		json_decref(root);
	current = NULL;

	if (parse.failure)
		return -parse.failure;
	*out = root;
	return root ? 0 : -EINVAL;
}

/* Jansson ignores a failure to write a key, but the buffer remembers it. */
static int append_printed(const char *text, size_t size, void *buffer)
{
	buffer_add(buffer, text, size);
	return 0;
}

int json_tree_print(const json_t *value, struct buffer *out, struct error *err)
{
	if (json_dump_callback(value, append_printed, out, JSON_COMPACT) < 0)
		return error_nomem(err);
	return buffer_check(out, err);
}
