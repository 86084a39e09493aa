#include "store/local/sql/reader_pool.h"

#include "index/base/lock.h"

#define READERS_MAX 32

void reader_pool_return(struct reader_pool *pool, struct db *db)
{
	lock_acquire(&pool->lock);
	if (db) {
		db->next_idle = pool->idle;
		pool->idle = db;
	} else {
		pool->count--;
	}
	pthread_cond_broadcast(&pool->returned);
	lock_release(&pool->lock);
}

int reader_pool_take(struct reader_pool *pool, bool may_open, struct db **db, struct error *err)
{
	int rc = 0;

	lock_acquire(&pool->lock);
	while (!pool->is_closed && !pool->idle && pool->count >= (may_open ? READERS_MAX : 1))
		pthread_cond_wait(&pool->returned, &pool->lock);
	*db = pool->idle;
	if (pool->is_closed)
		rc = error_set(err, ENOENT, "the snapshot was removed");
	else if (*db)
		pool->idle = (*db)->next_idle;
	else
		pool->count++;
	lock_release(&pool->lock);
	return rc;
}

void reader_pool_close(struct reader_pool *pool)
{
	lock_acquire(&pool->lock);
	pool->is_closed = true;
	pthread_cond_broadcast(&pool->returned);
	while (pool->count) {
		struct db *db = pool->idle;

		if (!db) {
			pthread_cond_wait(&pool->returned, &pool->lock);
			continue;
		}
		pool->idle = db->next_idle;
		pool->count--;
		db_close(db);
	}
	lock_release(&pool->lock);
}
