/* Deciding which collection a folder is synced with, making it, and remembering that. */
#pragma once

#include "tools/common/pairs.h"

struct pairing_request {
	const char *folder;	/* as it was given */
	const char *collection; /* as it was given, or NULL */
	const char *encoding;	/* or NULL for the one that is remembered */
	bool is_dry_run;	/* nothing is made or remembered */
};

/* Starts as {0}. The caller finishes it, after a failure too. */
struct pairing {
	struct pairs pairs;
	struct pair *pair; /* among those */
	/* The collection's path. In a dry run it is absent if there is no such collection. */
	struct buffer collection;
	bool is_new;
};

int pairing_make(const struct pairing_request *request, struct pairing *pairing, struct error *err);
void pairing_finish(struct pairing *pairing);
