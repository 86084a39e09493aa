/* The operations that each kind of embedder provides. */
#pragma once

#include "index/embed/config.h"
#include "index/embed/embeddings.h"
#include "index/text/passages.h"

/* What an embedder tells of itself when it is opened. */
struct embedder_traits {
	struct token_counter counter;
	const char *prompts[TEXT_ROLES]; /* the model's own prefixes, or NULL */
};

struct embedder_ops {
	/* The config outlives *state, and *state outlives the traits. */
	int (*open)(const struct embedder_config *config, void **state,
		    struct embedder_traits *traits, struct error *err);
	void (*close)(void *state);
	/*
	 * Embeds the texts, cutting each to the window. They start with `prefix` already. It sets
	 * vectors->done after a failure too. Thread-safe.
	 */
	int (*run)(void *state, const struct embed_request *request, struct span prefix,
		   struct embeddings *vectors, struct error *err);
};

extern const struct embedder_ops local_embedder_ops;	/* a model folder, run in this process */
extern const struct embedder_ops endpoint_embedder_ops; /* an OpenAI-compatible server */
