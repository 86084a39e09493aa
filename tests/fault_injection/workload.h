/* A short life of a store, through its public interface, as steps that can be tried again. */
#pragma once

#include "store/store.h"

struct workload {
	const char *dir;
	struct store *store;
	struct collection *collection;
	uint64_t tenant, database;
	struct buffer output; /* what the step read */
	struct error err;
};

struct step {
	int (*run)(struct workload *work, const struct step *step);
	const char *name, *text;
	int repeated;  /* the errno of a second try, if the first took effect */
	bool in_parts; /* a failure may keep its first records; they sort last */
};

/* Ends with a step that has no `run`, and with the store closed. */
extern const struct step workload_steps[];

/* Appends the collection's settings and records, if it is open. */
int workload_describe(struct workload *work, struct buffer *out);
