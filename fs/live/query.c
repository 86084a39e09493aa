/*
 * The query file. A request is checked as it is written, and answered at the first read. Whatever
 * that read's offset, it gets the start of the answer. A handle that is open for both reading and
 * writing keeps its own batch. Otherwise the reader finds the writer's in pending_queries.h.
 */
#include "fs/inode/handle.h"
#include "fs/live/live.h"
#include "fs/live/pending_queries.h"

/* A write that starts with this many bytes of the piece that failed is taken to repeat it. */
#define PIECE_MIN 4096
/* Where the kernel cuts a write: after 32 pages or more, or after 256 of writev's buffers. */
#define CUT_WRITE_MIN ((size_t)64 << 10)
#define CUT_WRITEV_MIN 256

struct query_handle {
	struct handle handle;
	struct batch *batch;	       /* if it is open for both */
	struct pending_query *pending; /* otherwise: the one being written or answered */
	struct error failure;  /* of the request or of its search, for every read to repeat */
	bool failed_midway;    /* `content` has the piece that failed, which was not the first */
	size_t accepted;       /* the size of the batch's latest piece that did not fail */
	uint64_t failed_stamp; /* the collection's, when a piece failed */
	bool answered;
	bool unended;  /* there are writes since the last check for an unfinished request */
	uint64_t base; /* the file offset at which the answer starts */
};

static int open_query(struct call *call, struct handle *handle)
{
	if ((handle->flags & O_ACCMODE) != O_WRONLY)
		return 0;
	return pending_queries_begin(call, &((struct query_handle *)handle)->pending);
}

static int add_piece(struct call *call, struct handle *handle, struct batch *batch,
		     struct span data)
{
	int rc = handle_charge(call, handle, batch_memory(batch) + data.size);

	if (rc == 0)
		rc = batch_write(batch, data, &call->err);
	if (rc < 0)
		return rc;
	/* A filter can be far larger parsed than written. */
	rc = handle_charge(call, handle, batch_memory(batch));
	if (rc < 0)
		batch_abandon(batch, &call->err);
	return rc;
}

static int add_to_pending(struct call *call, struct query_handle *query, struct span data)
{
	struct pending_query *pending = query->pending;
	LOCKED(&pending->lock);

	if (pending->failure.code)
		return call_repeat(call, &pending->failure);
	int rc = add_piece(call, &query->handle, pending->batch, data);
	if (rc < 0)
		pending->failure = call->err;
	if (rc == 0)
		query->accepted = data.size;
	else if (!query->accepted)
		buffer_set(&query->handle.content, data);
	query->unended = rc == 0;
	pending_query_note_size(pending);
	return rc;
}

/*
 * For a write-only handle. After a failure, the rest of the stream must not be taken for a new
 * batch. So a new one starts only after a read, or when the very first write failed and is
 * repeated.
 */
static int write_pending(struct call *call, struct query_handle *query, struct span data)
{
	struct buffer *failed = &query->handle.content;

	if (query->pending->was_read ||
	    (failed->size && span_compare(data, buffer_span(failed)) == 0)) {
		struct pending_query *next;
		int rc = pending_queries_begin(call, &next);

		if (rc < 0)
			return rc;
		pending_query_release(query->pending);
		query->pending = next;
		query->accepted = 0;
	}
	buffer_finish(failed);
	int rc = add_to_pending(call, query, data);
	pending_queries_note_write(call, query->pending, rc < 0);
	return rc;
}

static void drop_batch(struct query_handle *query)
{
	batch_destroy(query->batch);
	query->batch = NULL;
}

/*
 * Whether this write repeats the piece that has just failed. The kernel cuts a long write into
 * pieces. If a later piece fails, the caller gets a short count and no error, and sends that piece
 * again, which must fail again and not start a new batch. A caller who did get the error, mended
 * its cause and asks again also sends the same bytes. That case is recognised because the
 * collection has changed, and the previous piece was too short to have been cut.
 */
static bool is_retry(const struct call *call, const struct query_handle *query, struct span data)
{
	size_t cut_min = call->stamp == query->failed_stamp ? CUT_WRITEV_MIN : CUT_WRITE_MIN;
	const struct buffer *failed = &query->handle.content;
	size_t common = data.size < failed->size ? data.size : failed->size;

	return query->failed_midway && query->accepted >= cut_min &&
	       (common == failed->size || common >= PIECE_MIN) &&
	       span_compare((struct span){data.data, common},
			    (struct span){failed->data, common}) == 0;
}

static int write_query(struct call *call, struct handle *handle, uint64_t offset, struct span data)
{
	struct query_handle *query = (struct query_handle *)handle;

	if (query->pending)
		return write_pending(call, query, data);
	if (is_retry(call, query, data)) {
		query->failed_midway = false; /* the caller now gets the error */
		return call_repeat(call, &query->failure);
	}
	bool is_first = !query->batch;
	/* A write after a read, or after a failure that its writer was told of, starts afresh. */
	query->answered = query->failed_midway = false;
	query->failure.code = 0;
	buffer_finish(&handle->content);

	int rc = query->batch ? 0
			      : batch_create(call->subtree->collection, &query->batch, &call->err);
	if (rc == 0)
		rc = add_piece(call, handle, query->batch, data);
	if (rc < 0) {
		query->failure = call->err;
		query->failed_midway = !is_first;
		query->failed_stamp = call->stamp;
		buffer_add_span(&handle->content, data);
		drop_batch(query);
	} else {
		query->accepted = data.size;
	}
	return rc;
}

static int answer_pending(struct call *call, struct query_handle *query,
			  const struct cancel *cancel)
{
	/* A read that was interrupted comes again, and must not count as a second reader. */
	int rc = query->pending ? 0 : pending_queries_find(call, &query->pending);
	struct pending_query *pending = query->pending;

	if (!pending)
		return rc;
	lock_acquire(&pending->lock);
	rc = pending->failure.code
		     ? call_repeat(call, &pending->failure)
		     : batch_answer(pending->batch, cancel, &query->handle.content, &call->err);
	lock_release(&pending->lock);
	if (rc != -EINTR) {
		pending_query_release(pending);
		query->pending = NULL;
	}
	return rc;
}

static int answer(struct call *call, struct query_handle *query)
{
	struct handle *handle = &query->handle;
	struct cancel cancel = call_cancel(call);
	int rc = 0;

	if (!handle_may_write(handle))
		rc = answer_pending(call, query, &cancel);
	else if (query->batch)
		rc = batch_answer(query->batch, &cancel, &handle->content, &call->err);
	if (rc == 0)
		rc = buffer_check(&handle->content, &call->err);
	if (rc == 0)
		rc = handle_charge(call, handle, handle->content.capacity);
	if (rc < 0)
		buffer_finish(&handle->content);
	/* A caller that handles the signal reads again. */
	if (rc == -EINTR)
		return rc;
	drop_batch(query);
	query->answered = true;
	if (rc < 0)
		query->failure = call->err;
	return rc;
}

static int read_query(struct call *call, struct handle *handle, uint64_t offset, size_t size,
		      struct span *out)
{
	struct query_handle *query = (struct query_handle *)handle;

	if (query->failure.code) {
		query->failed_midway = false; /* the caller now gets the error */
		return call_repeat(call, &query->failure);
	}
	if (!query->answered) {
		int rc = answer(call, query);

		if (rc < 0)
			return rc;
		query->base = handle_may_write(handle) ? offset : 0;
	}
	/* A seek back to the start of the file reads the answer again. */
	if (offset < query->base)
		query->base = offset;
	*out = handle_slice(handle, offset - query->base, size);
	return 0;
}

static int end_request(struct call *call, struct query_handle *query)
{
	if (!query->unended)
		return 0;
	LOCKED(&query->pending->lock);
	query->unended = false;
	return batch_end(query->pending->batch, &call->err);
}

static int flush_query(struct call *call, struct handle *handle, uint64_t owner)
{
	return owner == handle->first_writer ? end_request(call, (struct query_handle *)handle) : 0;
}

static void finish_query(struct mount *mount, struct handle *handle)
{
	struct query_handle *query = (struct query_handle *)handle;

	batch_destroy(query->batch);
	if (!query->pending)
		return;
	pending_query_release(query->pending);
	pending_queries_trim(mount->pending_queries);
}

static const struct handle_ops query_handle = {
	.size = sizeof(struct query_handle),
	.writes_change_nothing = true,
	.is_stream = true,
	.open = open_query,
	.read = read_query,
	.write = write_query,
	.flush = flush_query,
	.finish = finish_query,
};

const struct node_ops query_ops = {
	.type = S_IFREG,
	.ino_range = INO_RANGE_LIVE,
	.cache = CACHE_ALL,
	.stat = live_stat,
	.set_attrs = live_set_attrs,
	.handle = &query_handle,
};
