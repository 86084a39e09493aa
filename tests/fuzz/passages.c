/* Any bytes are tokenised, and split into passages that cover them in order. */
#include "index/text/token_estimate.h"
#include "index/text/wordpiece.h"

#include <assert.h>

#define WINDOW 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void split(struct ruler ruler, struct span text)
{
	CLEANUP(free_pointer) struct range *ranges = NULL;
	struct error err;
	size_t count = 0;
	size_t end = 0;

	if (passages_split(&ruler, text, &ranges, &count, &err) < 0)
		return;
	for (size_t i = 0; i < count; end = ranges[i++].end)
		assert(ranges[i].start <= end && ranges[i].end > end);
	assert(end == text.size);
	assert(passages_clip(&ruler, text).size <= text.size);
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
	split(wordpiece_ruler(tokeniser, WINDOW), text);
	split(estimate_ruler(WINDOW), text);
	wordpiece_destroy(tokeniser);
	return 0;
}
