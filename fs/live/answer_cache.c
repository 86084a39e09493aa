#include "fs/live/answer_cache.h"

#include <stdlib.h>

#define ANSWERS_KEPT 32

struct answer {
	uint64_t stamp; /* no two collections ever have the same */
	double expires; /* as time_elapsed gives it */
	uint64_t ino;
	struct buffer name, text;
};

struct answer_cache {
	pthread_mutex_t lock;
	struct answer slots[ANSWERS_KEPT];
	size_t next;
};

struct answer_cache *answer_cache_create(void)
{
	struct answer_cache *answers = calloc(1, sizeof(*answers));

	if (answers)
		pthread_mutex_init(&answers->lock, NULL);
	return answers;
}

static void answer_finish(struct answer *answer)
{
	buffer_finish(&answer->name);
	buffer_finish(&answer->text);
	answer->stamp = 0;
}

void answer_cache_destroy(struct answer_cache *answers)
{
	if (!answers)
		return;
	for (size_t i = 0; i < ANSWERS_KEPT; i++)
		answer_finish(&answers->slots[i]);
	pthread_mutex_destroy(&answers->lock);
	free(answers);
}

bool answer_cache_find(struct call *call, struct buffer *out)
{
	struct answer_cache *answers = call->mount->answers;
	LOCKED(&answers->lock);

	for (size_t i = 0; i < ANSWERS_KEPT; i++) {
		const struct answer *answer = &answers->slots[i];

		if (answer->stamp == call->stamp && time_elapsed() < answer->expires &&
		    answer->ino == call->node->ino &&
		    strcmp(answer->name.data, call->node->name) == 0) {
			buffer_add_span(out, buffer_span(&answer->text));
			return true;
		}
	}
	return false;
}

void answer_cache_add(struct call *call, struct span text)
{
	struct answer_cache *answers = call->mount->answers;
	LOCKED(&answers->lock);
	struct answer *answer = &answers->slots[answers->next++ % ANSWERS_KEPT];

	answer_finish(answer);
	buffer_add_text(&answer->name, call->node->name);
	buffer_add_span(&answer->text, text);
	if (answer->name.failed || answer->text.failed)
		return;
	answer->stamp = call->stamp;
	answer->expires = time_elapsed() + call->mount->cache_seconds;
	answer->ino = call->node->ino;
}
