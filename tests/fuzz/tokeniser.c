/* A tokenizer.json. If it describes a WordPiece, that then encodes the input. */
#include "index/embed/tokeniser_json.h"

#include <assert.h>

#define WINDOW 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span text = {(const char *)data, size};
	json_auto_t *file = json_loadb(text.data, size, JSON_ALLOW_NUL, NULL);
	CLEANUP(tokeniser_description_finish) struct tokeniser_description description = {0};
	struct wordpiece *tokeniser = NULL;
	struct error err;
	int32_t ids[WINDOW];

	if (tokeniser_json_parse(file, &description, &err) < 0 || description.is_unigram ||
	    wordpiece_create(buffer_span(&description.vocabulary), &description.wordpiece,
			     &tokeniser, &err) < 0)
		return 0;
	if (tokeniser_json_add_tokens(file, true, wordpiece_added_tokens(tokeniser), &err) == 0)
		assert(wordpiece_encode(tokeniser, text, ids, WINDOW) <= WINDOW);
	wordpiece_destroy(tokeniser);
	return 0;
}
