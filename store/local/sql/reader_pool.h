/* The connections that read, of which a bounded number are open. Thread-safe. */
#pragma once

#include "store/local/sql/db.h"

#include <pthread.h>

struct reader_pool {
	pthread_mutex_t lock;
	pthread_cond_t returned;
	struct db *idle;
	size_t count; /* of those that are open, or being opened */
	bool is_closed;
};

#define READER_POOL_INITIALIZER                                                                    \
	{                                                                                          \
		.lock = PTHREAD_MUTEX_INITIALIZER, .returned = PTHREAD_COND_INITIALIZER            \
	}

/*
 * Takes an idle connection, or leaves *db NULL and takes the right to open one. Without `may_open`,
 * it does that only if none is open. ENOENT once the pool is closed.
 */
int reader_pool_take(struct reader_pool *pool, bool may_open, struct db **db, struct error *err);
/* Gives back a connection, or with NULL the right to one. */
void reader_pool_return(struct reader_pool *pool, struct db *db);
/* Waits for every connection to come back, and closes them. */
void reader_pool_close(struct reader_pool *pool);
