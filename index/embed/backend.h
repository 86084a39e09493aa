/* A kind of embedder is a table. */
#pragma once

#include "index/embed/config.h"
#include "index/embed/embeddings.h"
#include "index/text/passages.h"

struct backend_ops {
	/* The source outlives *state. The ruler measures text as this embedder does. */
	int (*open)(const struct source *source, void **state, struct ruler *ruler,
		    struct error *err);
	void (*close)(void *state);
	/* Embeds vectors->count texts, cutting each to the window. Thread-safe. */
	int (*run)(void *state, const struct span *texts, const struct cancel *cancel,
		   struct vectors *vectors, struct error *err);
};

extern const struct backend_ops local_ops;    /* a model folder, run in this process */
extern const struct backend_ops endpoint_ops; /* an OpenAI-compatible server */
