/* Any bytes are tokenised, and split into passages that cover them in order. */
#include "index/text/token_estimate.h"
#include "index/text/wordpiece.h"

#include <assert.h>

#define WINDOW 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void split(struct token_counter counter, struct span text)
{
	CLEANUP(free_pointer) struct range *ranges = NULL;
	struct error err;
	size_t count = 0;
	size_t end = 0;

	if (passages_split(&counter, text, &ranges, &count, &err) < 0)
		return;
	for (size_t i = 0; i < count; end = ranges[i++].end)
		assert(ranges[i].start <= end && ranges[i].end > end);
	assert(end == text.size);
	assert(passages_clip(&counter, text).size <= text.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer vocabulary = {0};
	struct span text = {(const char *)data, size};
	struct wordpiece *tokeniser = NULL;
	struct error err;
	int32_t ids[WINDOW];

	/* The input's lines are tokens too. */
	buffer_add_text(&vocabulary, "[CLS]\n[SEP]\n[UNK]\na\n##a\n");
	buffer_add_span(&vocabulary, text);
	if (wordpiece_create(buffer_span(&vocabulary), &wordpiece_defaults, &tokeniser, &err) < 0)
		return 0;
	assert(wordpiece_encode(tokeniser, text, ids, WINDOW) <= WINDOW);
	split(wordpiece_token_counter(tokeniser, WINDOW), text);
	split(token_estimate_counter(WINDOW), text);
	wordpiece_destroy(tokeniser);
	return 0;
}
