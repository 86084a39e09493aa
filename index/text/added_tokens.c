/* A plain list. Models add few tokens, and those start with few different bytes. */
#include "index/text/added_tokens.h"

struct added_token {
	size_t offset, size; /* in `texts` */
	int32_t id;
	bool any_case;
};

static char other_case(char byte)
{
	char small = (char)(byte | ('a' - 'A'));

	return (char)(small >= 'a' && small <= 'z' ? byte ^ ('a' - 'A') : byte);
}

int added_tokens_add(struct added_tokens *added, struct span text, int32_t id, bool any_case,
		     struct error *err)
{
	struct added_token token = {added->texts.size, text.size, id, any_case};

	if (!text.size)
		return 0;
	buffer_add_span(&added->texts, text);
	buffer_add(&added->tokens, &token, sizeof(token));
	added->starts[(uint8_t)text.data[0]] = true;
	added->starts[(uint8_t)other_case(text.data[0])] = true;
	return added->texts.failed || added->tokens.failed ? error_nomem(err) : 0;
}

void added_tokens_finish(struct added_tokens *added)
{
	buffer_finish(&added->tokens);
	buffer_finish(&added->texts);
}

size_t added_tokens_match(const struct added_tokens *added, struct span text, size_t offset,
			  int32_t *id)
{
	const struct added_token *tokens = (const struct added_token *)added->tokens.data;
	const char *rest = text.data + offset;
	size_t longest = 0;

	if (offset == text.size || !added->starts[(uint8_t)rest[0]])
		return 0;
	for (size_t i = 0; i < added->tokens.size / sizeof(*tokens); i++) {
		const struct added_token *token = &tokens[i];
		const char *wanted = added->texts.data + token->offset;
		size_t same = 0;

		if (token->size <= longest || token->size > text.size - offset)
			continue;
		while (same < token->size &&
		       (rest[same] == wanted[same] ||
			(token->any_case && rest[same] == other_case(wanted[same]))))
			same++;
		if (same == token->size) {
			longest = same;
			*id = token->id;
		}
	}
	return longest;
}
