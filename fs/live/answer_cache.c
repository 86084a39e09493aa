#include "fs/live/answer_cache.h"

#include <stdlib.h>

#define ANSWERS_KEPT 32

struct answer {
	uint64_t stamp; /* no two collections ever have the same */
	double expires; /* as time_elapsed gives it */
	uint64_t ino;
	struct buffer key, text;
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
	buffer_finish(&answer->key);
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

bool answer_cache_find(struct call *call, const char *key, struct buffer *out)
{
	struct answer_cache *answers = call->mount->answers;
	LOCKED(&answers->lock);

	for (size_t i = 0; i < ANSWERS_KEPT; i++) {
		const struct answer *answer = &answers->slots[i];

		if (answer->stamp == call->stamp && time_elapsed() < answer->expires &&
		    answer->ino == call->node->ino && strcmp(answer->key.data, key) == 0) {
			buffer_add_span(out, buffer_span(&answer->text));
			return true;
		}
	}
	return false;
}

static void answer_cache_add(struct call *call, const char *key, struct span text)
{
	struct answer_cache *answers = call->mount->answers;
	LOCKED(&answers->lock);
	struct answer *answer = &answers->slots[answers->next++ % ANSWERS_KEPT];

	answer_finish(answer);
	buffer_add_text(&answer->key, key);
	buffer_add_span(&answer->text, text);
	if (answer->key.failed || answer->text.failed)
		return;
	answer->stamp = call->stamp;
	answer->expires = time_elapsed() + call->mount->cache_seconds;
	answer->ino = call->node->ino;
}

int answer_cache_render(struct call *call, const char *key,
			int (*render)(struct call *call, struct buffer *out), struct buffer *out)
{
	if (answer_cache_find(call, key, out))
		return buffer_check(out, &call->err);

	int rc = render(call, out);
	if (rc == 0)
		rc = buffer_check(out, &call->err);
	if (rc == 0)
		answer_cache_add(call, key, buffer_span(out));
	return rc;
}
