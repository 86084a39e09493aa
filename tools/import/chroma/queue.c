#include "tools/import/chroma/queue.h"

#include <stdlib.h>
#include <xxhash.h>

/* A topic ends in its collection's UUID. */
static uint64_t hash_topic(struct span topic)
{
	size_t size = topic.size < CHROMA_UUID_SIZE - 1 ? topic.size : CHROMA_UUID_SIZE - 1;

	return size ? XXH3_64bits(topic.data + topic.size - size, size) : 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct queue_row *a = left, *b = right;

	if (a->collection != b->collection)
		return a->collection < b->collection ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

int chroma_queue_load(struct chroma_queue *queue, const struct chroma_database *database,
		      struct error *err)
{
	CLEANUP(select_finish) sqlite3_stmt *statement = NULL;
	int rc = select_prepare(database, "SELECT topic, seq_id FROM embeddings_queue", NULL,
				&statement, err);

	buffer_add(&queue->rows, "", 0);
	if (rc == 0)
		rc = select_step(statement, err);
	for (; rc > 0; rc = select_step(statement, err)) {
		struct queue_row row = {hash_topic(select_text(statement, 0)),
					sqlite3_column_int64(statement, 1)};

		buffer_add(&queue->rows, &row, sizeof(row));
	}
	if (buffer_check(&queue->rows, err) < 0)
		return error_result(err);
	qsort(queue->rows.data, queue->rows.size / sizeof(struct queue_row),
	      sizeof(struct queue_row), compare_rows);
	return rc;
}

void chroma_queue_finish(struct chroma_queue *queue)
{
	buffer_finish(&queue->rows);
}

const struct queue_row *chroma_queue_rows(const struct chroma_queue *queue, const char *collection,
					  size_t *count)
{
	const struct queue_row *rows = (const struct queue_row *)queue->rows.data;
	size_t total = queue->rows.size / sizeof(*rows), first = 0;
	uint64_t wanted = hash_topic(span_of(collection));

	for (size_t end = total; first < end;) {
		size_t middle = first + (end - first) / 2;

		if (rows[middle].collection < wanted)
			first = middle + 1;
		else
			end = middle;
	}
	for (*count = 0; first + *count < total && rows[first + *count].collection == wanted;)
		++*count;
	return rows + first;
}
