/* Chroma's v2 API on a store: requests in, replies out. It knows no sockets. */
#pragma once

#include "fs/error_log.h"
#include "store/records.h"
#include "tools/serve/exchange.h"

#include <pthread.h>

#define API_COLLECTION_LOCKS 16

struct api {
	struct store *store;
	struct error_log *log; /* may be NULL */
	bool allow_reset;
	uint32_t umask;
	/*
	 * Held, by a collection's inode number, to read something and write it back. Preconditions
	 * keep such writes right; this keeps small ones from making a large one start again for
	 * ever.
	 */
	pthread_mutex_t collection_locks[API_COLLECTION_LOCKS];
};

/* It reads the umask, which takes setting it, so call it before any thread starts. */
void api_init(struct api *api, bool allow_reset);
/* Makes the default tenant and database too, without which no client starts. */
void api_attach(struct api *api, struct store *store, struct error_log *log);

/* Each sets the exchange's status and reply. They are thread-safe. */
void api_answer(struct api *api, struct exchange *exchange);
void api_refuse(struct api *api, struct exchange *exchange, const struct error *cause);
