/* The operations that each kind of embedder provides. */
#pragma once

#include "index/embed/config.h"
#include "index/embed/embeddings.h"
#include "index/text/passages.h"

struct embedder_ops {
	/* The config outlives *state. It sets `counter` to count tokens as this embedder does. */
	int (*open)(const struct embedder_config *config, void **state,
		    struct token_counter *counter, struct error *err);
	void (*close)(void *state);
	/* Embeds vectors->count texts, cutting each to the window. Thread-safe. */
	int (*run)(void *state, const struct span *texts, const struct cancel *cancel,
		   struct embeddings *vectors, struct error *err);
};

extern const struct embedder_ops local_embedder_ops;	/* a model folder, run in this process */
extern const struct embedder_ops endpoint_embedder_ops; /* an OpenAI-compatible server */
