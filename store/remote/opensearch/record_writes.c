/*
 * Reads the records, works out their new rows here, and writes those in one bulk request on
 * condition that nothing has changed. Those that conflict go round again. New records skip the
 * read.
 */
#include "store/remote/opensearch/record_writes.h"

#include "store/format/json/json.h"
#include "store/format/metadata.h"
#include "store/format/name.h"
#include "store/remote/opensearch/entry_writes.h"
#include "store/remote/opensearch/index.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#define WRITES_MAX 2048
#define MOVES_MAX 64
#define BULK_BYTES ((size_t)16 << 20)

struct write {
	struct operation *operation;
	struct attrs wanted; /* the operation's, which its result replaces */
	struct lookup now;
	uint64_t id_hash, stamp;
	bool needs_read, is_done, changes_names;

	/* Of the latest request that had it. */
	bool is_in_request, was_sent;
	bool is_in_doubt; /* a try went unanswered */
	struct revision base;
	uint64_t base_stamp;
};

struct bulk {
	struct cluster_collection *collection;
	struct catalogue *catalogue;
	struct write *writes;
	size_t count;
	struct write *failed;
	struct buffer body;
	struct arena memory;
};

static void bulk_finish(struct bulk *bulk)
{
	catalogue_release(&bulk->catalogue);
	free(bulk->writes);
	buffer_finish(&bulk->body);
	arena_finish(&bulk->memory);
}

static struct span id_of(const struct operation *operation)
{
	return operation->kind == OP_PUT_RECORD ? buffer_span(&operation->draft->record.id)
						: operation->id;
}

/* The time, made to rise strictly within this mount. */
static int64_t next_sequence(struct cluster_store *store)
{
	int64_t now = time_to_nanoseconds(time_now());
	int64_t last = store->last_sequence;

	while (!atomic_compare_exchange_weak(&store->last_sequence, &last, MAX(now, last + 1)))
		continue;
	return MAX(now, last + 1);
}

/* Like the next, changes `row` from the old to the new. Returns 1, or 0 if it needs no write. */
static int plan_put(struct bulk *bulk, struct write *write, struct row *row)
{
	struct operation *operation = write->operation;
	const struct draft *draft = operation->draft;
	struct cluster_store *store = store_of(bulk->collection);
	bool exists = write->now.revision.term;
	bool is_same = exists && record_has_same_passages(&row->record, &draft->record) &&
		       record_has_same_text(&row->record, &draft->record);

	operation->outcome = is_same ? OUTCOME_SAME : exists ? OUTCOME_CHANGED : OUTCOME_ADDED;
	if (is_same && operation->keeps_attrs_if_same)
		return 0;
	if (exists) {
		attrs_change(&row->info.attrs, operation->which, &write->wanted);
	} else {
		row->info.attrs = write->wanted;
		row->info.sequence = next_sequence(store);
		if (!write->wanted.ino)
			row->info.attrs.ino = write->wanted.ino = store_reserve_ino(&store->base);
	}
	row->info.attrs.size = draft->size;
	row->info.attrs.ctime = time_now();
	write->changes_names =
		!exists || (row->info.document_size < 0 && draft->record.document.data);
	if (is_same)
		return 1;
	if (!exists || draft->was_embedded ||
	    !record_has_same_vectors(&row->record, &draft->record)) {
		row->info.was_embedded = draft->was_embedded && draft->record.vector_count;
		row->digests = draft->digests;
	}
	row->record = draft->record;
	row->info.version = write->stamp;
	return 1;
}

static int plan_merge(struct bulk *bulk, struct write *write, struct row *row, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer merged = {0};

	buffer_set(&merged, buffer_span(&row->record.metadata));
	if (buffer_check(&merged, err) < 0 ||
	    metadata_merge(&merged, write->operation->metadata, err) < 0)
		return error_result(err);
	if (span_equal(buffer_span(&merged), buffer_span(&row->record.metadata)))
		return 0;
	row->record.metadata = buffer_borrow(arena_copy(&bulk->memory, buffer_span(&merged)));

	struct draft measured = {.record = row->record};
	if (bulk->memory.failed || draft_measure(&measured, err) < 0)
		return bulk->memory.failed ? error_nomem(err) : error_result(err);
	row->info.attrs.size = measured.size;
	row->info.attrs.mtime = row->info.attrs.ctime = time_now();
	row->info.version = write->stamp;
	return 1;
}

static void add_action(struct bulk *bulk, struct write *write)
{
	bool is_delete = write->operation->kind == OP_DELETE_RECORD;
	char name[NAME_SIZE];

	write->base = write->now.revision;
	write->base_stamp = write->now.row.history.stamps[0];
	write->is_in_request = true;
	name_from_id(write->now.key.id, name);
	buffer_printf(&bulk->body, "{\"%s\":{\"_id\":",
		      is_delete		 ? "delete"
		      : write->base.term ? "index"
					 : "create");
	json_add_string(&bulk->body, span_of(name));
	if (write->base.term)
		buffer_printf(&bulk->body,
			      ",\"if_primary_term\":%" PRId64 ",\"if_seq_no\":%" PRId64,
			      write->base.term, write->base.number);
	buffer_add_text(&bulk->body, "}}\n");
}

/* Adds the write to the request, unless there is nothing to do. */
static int plan(struct bulk *bulk, struct write *write, struct error *err)
{
	struct operation *operation = write->operation;
	struct row row = write->now.row;
	bool exists = write->now.revision.term;
	int rc = 1;

	if (!precondition_holds(&operation->condition, exists ? &row.info.attrs : NULL,
				row.info.version) ||
	    (!exists && operation->kind != OP_PUT_RECORD)) {
		operation->outcome = OUTCOME_SKIPPED;
		write->is_done = true;
		return operation->condition.or_skip ? 0 : fail_precondition(err);
	}
	operation->outcome = OUTCOME_CHANGED;
	if (operation->kind == OP_DELETE_RECORD) {
		write->changes_names = true;
		add_action(bulk, write);
		return 0;
	}
	if (operation->kind == OP_PUT_RECORD)
		rc = plan_put(bulk, write, &row);
	else if (operation->kind == OP_MERGE_METADATA)
		rc = plan_merge(bulk, write, &row, err);
	else
		rc = attrs_change(&row.info.attrs, operation->which, &write->wanted);
	if (rc == 0)
		operation->outcome = OUTCOME_SAME;
	operation->attrs = row.info.attrs;
	write->is_done = rc == 0;
	if (rc <= 0)
		return rc;
	row.history = history_extend(&row.history);
	row.history.stamps[0] = write->stamp;
	add_action(bulk, write);
	rc = row_render(&row, bulk->catalogue, &bulk->body, err);
	buffer_add_text(&bulk->body, "\n");
	return rc;
}

/* For a write that was sent and not confirmed, finds out from the record whether it was made. */
static int settle(struct write *write, struct error *err)
{
	const struct lookup *now = &write->now;
	bool exists = now->revision.term;
	bool is_unchanged = now->revision.term == write->base.term &&
			    now->revision.number == write->base.number;
	bool shows_all_since = exists && history_has(&now->row.history, write->base_stamp);

	write->was_sent = false;
	if (write->operation->kind == OP_DELETE_RECORD)
		write->is_done = !shows_all_since; /* what is there now came after it */
	else if (exists && history_has(&now->row.history, write->stamp))
		write->is_done = true;
	else if (write->is_in_doubt && !is_unchanged && !shows_all_since)
		return fail_unsure(err);
	return 0;
}

static int read_records(struct bulk *bulk, struct error *err)
{
	struct lookup **lookups = arena_allocate(&bulk->memory, bulk->count * sizeof(void *));
	size_t count = 0;

	if (!lookups)
		return error_nomem(err);
	for (struct write *write = bulk->writes; write < bulk->writes + bulk->count; write++) {
		if (write->needs_read && !write->is_done && bulk->catalogue->index.shards)
			lookups[count++] = &write->now;
		write->needs_read = false;
	}
	return index_get(bulk->collection, lookups, count, &bulk->memory, err);
}

/* Returns 1 if a node or a shard failed for now, with the reason in `err`. */
static int send_request(struct bulk *bulk, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	int rc = cluster_send(
		store_of(bulk->collection), "POST", &bulk->body, &reply, err,
		"/%s/_bulk?require_alias=true&filter_path=error,items.*.status,items.*.error",
		bulk->collection->alias);
	struct cursor items = reply_items(buffer_span(&reply.body), "items");

	if (rc == -EIO && reply.was_repeated)
		return error_prefix(err, "the change may or may not have been made: ");
	for (struct write *write = bulk->writes; rc >= 0 && write < bulk->writes + bulk->count;
	     write++) {
		struct span item = buffer_span(&reply.body);
		int64_t status = reply.status == 200 ? 500 : reply.status;

		if (!write->is_in_request)
			continue;
		if (cursor_next(&items)) {
			struct cursor action = cursor_of(cursor_take(&items));

			cursor_accept(&action, '{');
			cursor_take_key(&action);
			item = cursor_take(&action);
			status = reply_count(item, "status");
		}
		write->is_in_request = false;
		write->is_done = status == 200 || status == 201;
		write->was_sent = write->needs_read = !write->is_done;
		write->is_in_doubt |= reply.was_repeated || status >= 500;
		if (write->is_done || status == 409 ||
		    (status == 404 && !reply_at(item, "error").data))
			continue;
		rc = index_fail(bulk->collection, &reply, item, err);
		if (status >= 500 || status == 429)
			rc = 1;
	}
	return rc;
}

/* Returns 1 if there is more to do. */
static int run_round(struct bulk *bulk, unsigned *failures, struct error *err)
{
	bool has_more = false;
	int rc = read_records(bulk, err);

	buffer_truncate(&bulk->body, 0);
	for (struct write *write = bulk->writes; rc == 0 && write < bulk->writes + bulk->count;
	     write++) {
		if (write->was_sent)
			rc = settle(write, err);
		if (rc == 0 && !write->is_done && bulk->body.size < BULK_BYTES)
			rc = plan(bulk, write, err);
		if (rc < 0)
			bulk->failed = write;
	}
	if (rc == 0 && bulk->body.size)
		rc = send_request(bulk, err);
	if (rc > 0)
		rc = cluster_wait_to_retry(failures, err);
	for (size_t i = 0; i < bulk->count; i++)
		has_more |= !bulk->writes[i].is_done;
	return rc < 0 ? rc : has_more;
}

/* Takes operations up to one whose record is among them already, and returns how many. */
static size_t take_operations(struct bulk *bulk, struct operation *operations, size_t count)
{
	for (; bulk->count < count; bulk->count++) {
		struct operation *operation = &operations[bulk->count];
		struct span id = id_of(operation);
		uint64_t hash = XXH3_64bits(id.data, id.size);

		for (size_t i = 0; i < bulk->count; i++)
			if (bulk->writes[i].id_hash == hash)
				return bulk->count;
		bulk->writes[bulk->count] = (struct write){
			operation,
			operation->attrs,
			.now.key.id = id,
			.id_hash = hash,
			.stamp = stamp_create(),
			.needs_read = operation->kind != OP_PUT_RECORD ||
				      operation->condition.test > IF_ABSENT ||
				      bulk->collection->expects_old,
		};
	}
	return count;
}

/* Returns how many it has dealt with. After a failure, *failed_at is as in struct write_batch. */
static int write_some(struct operation *operations, size_t count, size_t *failed_at,
		      bool *names_changed, struct error *err)
{
	CLEANUP(bulk_finish)
	struct bulk bulk = {cluster_collection_of(operations->collection),
			    .writes = calloc(count, sizeof(struct write))};
	unsigned failures = 0;
	unsigned tries = 0;
	bool met_old = false;

	if (!bulk.writes)
		return error_nomem(err);
	count = take_operations(&bulk, operations, count);

	int rc =
		settings_admit(bulk.collection, operations, count, failed_at, &bulk.catalogue, err);
	if (rc < 0)
		return rc;
	do {
		rc = run_round(&bulk, &failures, err);
		bulk.collection->writes++;
	} while (should_go_round(&rc, &tries, err));
	if (bulk.failed)
		*failed_at = (size_t)(bulk.failed - bulk.writes);
	for (size_t i = 0; i < count; i++) {
		*names_changed |= bulk.writes[i].is_done && bulk.writes[i].changes_names;
		met_old |= operations[i].outcome != OUTCOME_ADDED;
	}
	if (operations->kind == OP_PUT_RECORD)
		bulk.collection->expects_old = met_old;
	return rc < 0 ? rc : (int)count;
}

static int write_all(struct operation *operations, size_t count, size_t *failed_at,
		     bool *names_changed, struct error *err)
{
	for (size_t done = 0; done < count;) {
		size_t failed = SIZE_MAX;
		int rc = write_some(operations + done, MIN(count - done, WRITES_MAX), &failed,
				    names_changed, err);

		if (rc < 0 && failed != SIZE_MAX)
			*failed_at = done + failed;
		if (rc < 0)
			return rc;
		done += (size_t)rc;
	}
	return 0;
}

/* A collection with no embedder and no vectors takes on the embedder of the record's old one. */
static int carry_embedder(const struct operation *move, struct draft *draft, struct error *err)
{
	struct collection_info from;
	struct collection_info to;

	if (move->source.collection == move->collection || draft->record.vector_count == 0)
		return 0;
	if (collection_describe_settings(move->source.collection, &from, err) < 0 ||
	    collection_describe(move->collection, &to, err) < 0)
		return error_result(err);
	return draft_carry_embedder(draft, from.embedder, to.embedder, to.vectors, err);
}

/* Makes the put and the delete that a move is. The draft borrows from the move and the row. */
static int split_move(const struct operation *move, const struct lookup *source,
		      struct draft *draft, struct operation *put, struct operation *delete,
		      struct error *err)
{
	const struct row *row = &source->row;

	if (!source->revision.term ||
	    !precondition_holds(&move->source.condition, &row->info.attrs, row->info.version))
		return fail_precondition(err);
	*draft = move->draft ? *move->draft
			     : (struct draft){row->record, (struct digest *)row->digests,
					      .was_embedded = row->info.was_embedded};
	draft->record.id = buffer_borrow(move->id);
	if (carry_embedder(move, draft, err) < 0 || draft_measure(draft, err) < 0)
		return error_result(err);
	*put = (struct operation){
		OP_PUT_RECORD,	move->collection,	  .condition = move->condition,
		.draft = draft, .attrs = row->info.attrs, .which = SET_ALL};
	/* The id is in the record's JSON, so under another id its bytes change. */
	if (!span_equal(move->source.id, move->id) || draft->embedder[0])
		put->attrs.mtime = time_now();
	/* What somebody writes under the old name meanwhile stays there. */
	*delete = (struct operation){
		OP_DELETE_RECORD, move->source.collection, move->source.id,
		.condition = {IF_VERSION, .or_skip = true, .version = row->info.version}};
	return 0;
}

struct moves {
	struct lookup sources[MOVES_MAX];
	struct draft drafts[MOVES_MAX];
	struct operation puts[MOVES_MAX], deletes[MOVES_MAX];
};

/* The new name is written first, so a failure leaves a record under both, and never under none. */
static int move_records(struct operation *operations, size_t count, bool *names_changed,
			struct error *err)
{
	CLEANUP(free_pointer) struct moves *moves = calloc(1, sizeof(*moves));
	CLEANUP(arena_finish) struct arena memory = {0};
	struct cluster_collection *from = cluster_collection_of(operations->source.collection);
	struct lookup *sources[MOVES_MAX] = {0};
	size_t ignored;

	if (!moves)
		return error_nomem(err);
	for (size_t i = 0; i < count; i++) {
		if (operations[i].source.collection == operations[i].collection &&
		    span_equal(operations[i].source.id, operations[i].id))
			return error_set(err, EINVAL, "a record cannot be moved onto itself");
		sources[i] = &moves->sources[i];
		sources[i]->key.id = operations[i].source.id;
	}

	int rc = index_get(from, sources, count, &memory, err);
	/* So that a caller who has to read again is not given what it had. */
	from->writes++;
	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = split_move(&operations[i], sources[i], &moves->drafts[i], &moves->puts[i],
				&moves->deletes[i], err);
	if (rc == 0)
		rc = write_all(moves->puts, count, &ignored, names_changed, err);
	if (rc == 0)
		rc = write_all(moves->deletes, count, &ignored, names_changed, err);
	for (size_t i = 0; rc == 0 && i < count; i++) {
		operations[i].attrs = moves->puts[i].attrs;
		operations[i].outcome = moves->puts[i].outcome;
	}
	return rc;
}

int record_writes_apply(struct write_batch *batch, size_t first, size_t end, bool *names_changed,
			struct error *err)
{
	while (first < end) {
		struct operation *run = &batch->operations[first];
		bool is_move = run->kind == OP_MOVE_RECORD;
		size_t failed_at = batch->count - first;
		size_t count = 1;

		while (first + count < end && (run[count].kind == OP_MOVE_RECORD) == is_move &&
		       run[count].source.collection == run->source.collection &&
		       (!is_move || count < MOVES_MAX))
			count++;

		int rc = is_move ? move_records(run, count, names_changed, err)
				 : write_all(run, count, &failed_at, names_changed, err);
		if (rc < 0) {
			batch->failed_at = first + failed_at;
			return rc;
		}
		first += count;
	}
	return 0;
}
