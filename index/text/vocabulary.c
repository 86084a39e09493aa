/*
 * Two hash tables from a token's text to its id: one for the starts of words, and one for their
 * continuations. Their keys point into `lines`.
 */
#include "index/text/vocabulary.h"

#include <ctype.h>
#include <stdlib.h>
#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#include <uthash.h>

struct token {
	UT_hash_handle hh;
};

struct token_table {
	struct token *head;
	size_t longest;
};

struct vocabulary {
	struct buffer lines;
	struct token *tokens;	      /* by id */
	struct token_table tables[2]; /* by whether they continue a word */
};

static struct token *table_find(const struct token_table *table, struct span text)
{
	struct token *token = NULL;

	HASH_FIND(hh, table->head, text.data, text.size, token);
	return token;
}

/*
 * Adds a token, or returns false if memory ran out. A repeated token takes its last id. The earlier
 * one is deleted, because uthash finds the newest of equal keys only until the table grows.
 */
static bool table_put(struct token_table *table, struct token *token, struct span text)
{
	struct token *earlier = table_find(table, text);

	if (earlier)
		HASH_DELETE(hh, table->head, earlier);
	HASH_ADD_KEYPTR(hh, table->head, text.data, text.size, token);
	if (text.size > table->longest)
		table->longest = text.size;
	return token->hh.tbl != NULL;
}

static bool add_line(struct vocabulary *vocabulary, struct token *token, struct span line)
{
	while (line.size && isspace((unsigned char)line.data[line.size - 1]))
		line.size--;
	if (line.size > 2 && memcmp(line.data, "##", 2) == 0)
		return table_put(&vocabulary->tables[true], token,
				 (struct span){line.data + 2, line.size - 2});
	return table_put(&vocabulary->tables[false], token, line);
}

static bool add_lines(struct vocabulary *vocabulary, struct span lines)
{
	size_t count = 1;

	for (size_t i = 0; i < lines.size; i++)
		count += lines.data[i] == '\n';
	buffer_add_span(&vocabulary->lines, lines);
	vocabulary->tokens = calloc(count, sizeof(struct token));
	if (vocabulary->lines.failed || !vocabulary->tokens)
		return false;

	struct token *token = vocabulary->tokens;
	for (size_t offset = 0; offset < lines.size; token++) {
		const char *line = vocabulary->lines.data + offset;
		const char *end = memchr(line, '\n', lines.size - offset);
		size_t size = end ? (size_t)(end - line) : lines.size - offset;

		if (!add_line(vocabulary, token, (struct span){line, size}))
			return false;
		offset += size + 1;
	}
	return true;
}

int vocabulary_create(struct span lines, struct vocabulary **out, struct error *err)
{
	struct vocabulary *vocabulary = calloc(1, sizeof(*vocabulary));

	if (!vocabulary || !add_lines(vocabulary, lines)) {
		vocabulary_destroy(vocabulary);
		return error_nomem(err);
	}
	*out = vocabulary;
	return 0;
}

void vocabulary_destroy(struct vocabulary *vocabulary)
{
	if (!vocabulary)
		return;
	for (size_t i = 0; i < COUNT_OF(vocabulary->tables); i++)
		HASH_CLEAR(hh, vocabulary->tables[i].head);
	free(vocabulary->tokens);
	buffer_finish(&vocabulary->lines);
	free(vocabulary);
}

int32_t vocabulary_find(const struct vocabulary *vocabulary, struct span token)
{
	const struct token *found = table_find(&vocabulary->tables[false], token);

	return found ? (int32_t)(found - vocabulary->tokens) : NO_TOKEN;
}

int32_t vocabulary_match(const struct vocabulary *vocabulary, struct span text, bool inside_word,
			 size_t *size)
{
	const struct token_table *table = &vocabulary->tables[inside_word];

	for (*size = text.size < table->longest ? text.size : table->longest; *size; --*size) {
		if (*size < text.size && utf8_is_continuation(text.data[*size]))
			continue;
		const struct token *found = table_find(table, (struct span){text.data, *size});
		if (found)
			return (int32_t)(found - vocabulary->tokens);
	}
	return NO_TOKEN;
}
