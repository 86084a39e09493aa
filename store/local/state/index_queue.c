#include "store/local/state/index_queue.h"

void index_queue_add(struct local_collection *collection)
{
	struct index_queue *queue = collection->store->live->index_queue;

	if (!queue)
		return;
	lock_acquire(&queue->worker.lock);
	if (!collection->queued) {
		collection->queued = true;
		collection->next_queued = NULL;
		*(queue->first ? &queue->last->next_queued : &queue->first) =
			local_collection_retain(collection);
		queue->last = collection;
		if (queue->needs_waking)
			worker_wake(&queue->worker);
	}
	lock_release(&queue->worker.lock);
}

struct local_collection *index_queue_take(struct index_queue *queue, bool looks_again_soon)
{
	lock_acquire(&queue->worker.lock);
	struct local_collection *collection = queue->first;
	if (collection) {
		queue->first = collection->next_queued;
		collection->queued = false;
	}
	queue->needs_waking = !collection && !looks_again_soon;
	lock_release(&queue->worker.lock);
	return collection;
}
