/* add, update, upsert and delete. Each request is one batch, and so one commit. */
#include "store/format/metadata.h"
#include "tools/serve/arguments.h"
#include "tools/serve/where.h"

#include <stdlib.h>
#include <sys/stat.h>

/* About what a record costs on its way in, beside its content: here, in the batch and in the
 * commit. */
#define BYTES_PER_RECORD (sizeof(struct draft) + 2 * sizeof(struct operation) + 256)
#define BULK_RECORDS 64
#define DEFAULT_FUNCTION_DIMENSION 384

enum write_kind {
	WRITE_ADD,    /* leaves a record that exists as it is */
	WRITE_UPDATE, /* merges into one that exists, and adds none */
	WRITE_UPSERT,
};

/* The parallel arrays of a request. Starts as {0}, but for the call and the kind. */
struct rows_given {
	struct api_call *call;
	enum write_kind kind;
	struct item_list ids, embeddings, metadatas, documents, uris;
	struct vectors vectors; /* which the items of `embeddings` point into, once they are read */
	/* For each row, the next that has its id, or 0; and whether an earlier one has it. */
	struct repeat {
		size_t next;
		bool is_later;
	} * repeats;
};

/* One try at a request. Starts as {0}. */
struct attempt {
	struct draft *drafts;
	size_t count;
	struct buffer settings;
	struct write_batch batch;
};

static void rows_given_finish(struct rows_given *rows)
{
	item_list_finish(&rows->ids);
	item_list_finish(&rows->embeddings);
	item_list_finish(&rows->metadatas);
	item_list_finish(&rows->documents);
	item_list_finish(&rows->uris);
	buffer_finish(&rows->vectors.values);
	free(rows->repeats);
}

static void attempt_finish(struct attempt *attempt)
{
	while (attempt->count)
		draft_finish(&attempt->drafts[--attempt->count]);
	free(attempt->drafts);
	buffer_finish(&attempt->settings);
	write_batch_finish(&attempt->batch);
}

static struct span item_at(const struct item_list *list, size_t row)
{
	return list->is_given ? list->items[row] : (struct span){0};
}

static int compare_rows(const void *a, const void *b, void *ids)
{
	size_t first = *(const size_t *)a, second = *(const size_t *)b;
	int order = span_compare(((struct span *)ids)[first], ((struct span *)ids)[second]);

	return order ? order : (first > second) - (first < second);
}

static int find_repeats(struct rows_given *rows)
{
	size_t count = rows->ids.count;
	CLEANUP(free_pointer) size_t *order = calloc(count + 1, sizeof(*order));

	rows->repeats = calloc(count + 1, sizeof(*rows->repeats));
	if (!order || !rows->repeats)
		return error_nomem(rows->call->err);
	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_rows, rows->ids.items);
	for (size_t i = 1; i < count; i++) {
		if (span_equal(rows->ids.items[order[i - 1]], rows->ids.items[order[i]])) {
			rows->repeats[order[i - 1]].next = order[i];
			rows->repeats[order[i]].is_later = true;
		}
	}
	return 0;
}

static int read_embeddings(struct rows_given *rows)
{
	struct item_list *list = &rows->embeddings;

	if (argument_read_vectors(rows->call, "embeddings", list, &rows->vectors) < 0)
		return error_result(rows->call->err);
	if (rows->kind != WRITE_UPDATE && rows->vectors.count < list->count)
		return argument_refuse_shape(rows->call, "embeddings",
					     "each record needs one, not null");

	size_t size = rows->vectors.dimension * sizeof(float);
	for (size_t row = 0, read = 0; row < list->count; row++)
		if (list->items[row].data)
			list->items[row] =
				(struct span){rows->vectors.values.data + read++ * size, size};
	return 0;
}

static int read_rows(struct rows_given *rows)
{
	struct api_call *call = rows->call;
	struct item_list *lists[] = {&rows->embeddings, &rows->metadatas, &rows->documents,
				     &rows->uris};
	struct span values[COUNT_OF(lists)] = {0}, ids = {0};
	const struct argument arguments[] = {
		{"embeddings", &values[0], rows->kind != WRITE_UPDATE},
		{"metadatas", &values[1], false},
		{"documents", &values[2], false},
		{"uris", &values[3], false},
		{"ids", &ids, true},
	};

	if (arguments_find(call, arguments, COUNT_OF(arguments)) < 0 ||
	    argument_read_ids(call, ids, &rows->ids) < 0 ||
	    api_charge(call, rows->ids.count * BYTES_PER_RECORD + call->exchange->body.size) < 0)
		return error_result(call->err);
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		if (argument_read_items(call, arguments[i].name, values[i], lists[i]) < 0)
			return error_result(call->err);
		if (lists[i]->is_given && lists[i]->count != rows->ids.count)
			return error_set(call->err, EINVAL,
					 "there are %zu ids and %zu %s; give one for each id",
					 rows->ids.count, lists[i]->count, arguments[i].name);
	}
	for (size_t row = 0; row < rows->ids.count; row++)
		if (rows->ids.items[row].size == 0)
			return error_set(
				call->err, EINVAL,
				"ids: item %zu is empty; an ID needs at least one character",
				row + 1);
	return read_embeddings(rows) < 0 ? error_result(call->err) : find_repeats(rows);
}

/* A null removes its key, and so does an empty array, which Chroma does not keep. */
static int merge_metadata(const struct rows_given *rows, struct span json, struct buffer *metadata)
{
	CLEANUP(json_tree_finish) struct json_tree given = {0};
	CLEANUP(json_tree_finish) struct json_tree merged = {0};
	struct api_call *call = rows->call;
	const char *key;
	json_t *value;

	if (!json.data)
		return 0;
	if (argument_read_metadata(call, "metadatas", json, rows->kind != WRITE_ADD, &given) < 0)
		return error_result(call->err);
	json_object_foreach(given.root, key, value)
		if (json_is_array(value) && json_array_size(value) == 0)
			json_object_iter_set(given.root, json_object_key_to_iter(key), json_null());
	if (!metadata->size)
		return metadata_from_tree(given.root, metadata, call->err);
	if (argument_read_object(call, "metadatas", buffer_span(metadata), &merged) < 0)
		return error_result(call->err);
	if (json_object_update(merged.root, given.root) < 0)
		return error_nomem(call->err);
	return metadata_from_tree(merged.root, metadata, call->err);
}

static int set_vector(struct draft *draft, struct span vector, struct error *err)
{
	struct record *record = &draft->record;
	float *copy = malloc(vector.size);

	if (!copy)
		return error_nomem(err);
	memcpy(copy, vector.data, vector.size);
	draft_drop_vectors(draft);
	draft->was_embedded = record->has_passages = false;
	record->vectors = copy;
	record->vector_count = 1;
	record->dimension = vector.size / sizeof(float);
	return 0;
}

/* Changes the parts of the draft that the row gives. */
static int merge_row(const struct rows_given *rows, size_t row, struct draft *draft)
{
	CLEANUP(buffer_finish) struct buffer document = {0};
	struct api_call *call = rows->call;
	struct record *record = &draft->record;
	struct span vector = item_at(&rows->embeddings, row);

	if (merge_metadata(rows, item_at(&rows->metadatas, row), &record->metadata) < 0 ||
	    argument_read_string(call, "uris", item_at(&rows->uris, row), &record->uri) < 0 ||
	    argument_read_string(call, "documents", item_at(&rows->documents, row), &document) < 0)
		return error_result(call->err);
	if (document.data && !span_equal(buffer_span(&document), buffer_span(&record->document))) {
		struct buffer old = record->document;

		record->document = document;
		document = old;
		/* Passages are ranges of the old text. The vector that clients have seen stays. */
		if (!vector.data && record->has_passages && record->vector_count)
			vector = (struct span){(char *)record->vectors,
					       record->dimension * sizeof(float)};
	}
	return vector.data ? set_vector(draft, vector, call->err) : 0;
}

/* Adds a put for the row and the later ones with its id, unless the kind of write leaves it out. */
static int plan_row(const struct rows_given *rows, size_t row, struct operation put,
		    struct attempt *attempt)
{
	CLEANUP(stored_record_finish) struct stored_record stored = {0};
	struct api_call *call = rows->call;
	struct span id = rows->ids.items[row];
	int rc = 0;

	if (rows->kind != WRITE_ADD && rows->repeats[row].is_later)
		return 0;
	if (rows->kind != WRITE_ADD)
		rc = records_get(call->collection, id, PART_ALL, &stored, call->err);
	if (rc < 0 || (rc > 0 && api_charge(call, stored.info.attrs.size) < 0))
		return error_result(call->err);

	put.draft = &attempt->drafts[attempt->count++];
	put.condition = (struct precondition){stored.exists ? IF_VERSION : IF_ABSENT,
					      .or_skip = rows->kind == WRITE_ADD,
					      .version = stored.info.version};
	if (stored.exists)
		stored_record_move_to_draft(&stored, put.draft);
	else
		buffer_set(&put.draft->record.id, id);
	do {
		if (merge_row(rows, row, put.draft) < 0)
			return error_prefix(call->err, "record %zu: ", row + 1);
		row = rows->repeats[row].next;
	} while (row && rows->kind != WRITE_ADD);

	if (rows->kind == WRITE_UPDATE && !stored.exists)
		draft_finish(&attempt->drafts[--attempt->count]);
	else
		write_batch_add(&attempt->batch, put);
	return 0;
}

static int apply(struct api_call *call, struct write_batch *batch)
{
	struct address records = {collection_ino(call->collection), AREA_HOME,
				  .name = span_of(RECORDS_NAME)};

	if (batch->count)
		write_batch_add(batch, (struct operation){OP_TOUCH_ENTRY, call->collection,
							  .address = records});
	return records_apply(call->store, batch, call->err);
}

/*
 * In Chroma the first vectors set the dimension even if their records are left out. They may also
 * show that a client which named the default function, as it does unasked, brings another model's.
 */
static int plan_settings(const struct rows_given *rows, struct attempt *attempt)
{
	struct api_call *call = rows->call;
	size_t dimension = rows->vectors.dimension;
	struct collection_info info;

	if (collection_describe(call->collection, &info, call->err) < 0)
		return error_result(call->err);
	if (info.dimension || dimension == 0)
		return 0;

	bool drops_embedder = info.client_function == CLIENT_FUNCTION_DEFAULT &&
			      info.records == 0 && dimension != DEFAULT_FUNCTION_DIMENSION;
	buffer_printf(&attempt->settings, "{\"dimension\":%zu%s}", dimension,
		      drops_embedder ? ",\"embedder\":null" : "");
	write_batch_add(&attempt->batch,
			(struct operation){OP_CONFIGURE, call->collection,
					   .data = buffer_span(&attempt->settings),
					   .attrs.mtime = time_now(), .which = SET_MTIME});
	return buffer_check(&attempt->settings, call->err);
}

static int write_once(const struct rows_given *rows)
{
	CLEANUP(attempt_finish) struct attempt attempt = {0};
	struct api_call *call = rows->call;
	struct operation put = {OP_PUT_RECORD, call->collection,
				.attrs = api_new_attrs(call->api, DEFFILEMODE), .which = SET_MTIME,
				.keeps_attrs_if_same = true};
	size_t ready;

	attempt.drafts = calloc(rows->ids.count + 1, sizeof(*attempt.drafts));
	if (!attempt.drafts)
		return error_nomem(call->err);
	if (plan_settings(rows, &attempt) < 0)
		return error_result(call->err);
	for (size_t row = 0; row < rows->ids.count; row++)
		if (plan_row(rows, row, put, &attempt) < 0)
			return error_result(call->err);
	if (records_prepare(call->collection, attempt.drafts, attempt.count, NULL, &ready,
			    &call->exchange->cancel, call->err) < 0)
		return error_result(call->err);
	return apply(call, &attempt.batch);
}

static int write_rows(struct api_call *call, enum write_kind kind)
{
	CLEANUP(rows_given_finish) struct rows_given rows = {call, .kind = kind};
	struct error ignored;
	unsigned tries = 0;
	int rc = read_rows(&rows);

	if (rc < 0)
		return rc;
	/*
	 * A bulk writer must not run far ahead of the index. It waits for its last batch rather
	 * than for this one, which is then linked while the client prepares the next.
	 */
	if (rows.vectors.count >= BULK_RECORDS)
		store_upkeep(call->store, call->collection, UPKEEP_BOUND_BACKLOG,
			     &call->exchange->cancel, &ignored);

	API_LOCK lock = kind == WRITE_ADD ? NULL : api_lock_collection(call);
	do
		rc = write_once(&rows);
	while (records_should_retry(&rc, &tries, call->err));
	buffer_add_text(call->reply, "{}");
	return rc;
}

int route_add(struct api_call *call)
{
	call->exchange->status = 201;
	return write_rows(call, WRITE_ADD);
}

int route_update(struct api_call *call)
{
	return write_rows(call, WRITE_UPDATE);
}

int route_upsert(struct api_call *call)
{
	return write_rows(call, WRITE_UPSERT);
}

/* Starts as {0}, but for the call. */
struct deletion {
	struct api_call *call;
	struct write_batch batch;
	size_t charged; /* how many operations have been paid for, in any try */
};

static void deletion_finish(struct deletion *deletion)
{
	write_batch_finish(&deletion->batch);
}

static int add_delete(struct deletion *deletion, struct span id, struct precondition condition,
		      struct error *err)
{
	struct api_call *call = deletion->call;

	write_batch_add(&deletion->batch, (struct operation){OP_DELETE_RECORD, call->collection, id,
							     .condition = condition});
	if (deletion->batch.count <= deletion->charged)
		return 0;
	deletion->charged++;
	/* It grows with the matches, as a reply does, so it shares their budget. */
	return charge_add(&call->exchange->reply_memory, 2 * (sizeof(struct operation) + id.size),
			  err);
}

/* A record that has changed since it matched fails the batch, and the filter is tried again. */
static int take_matches(void *deletion, size_t query, const struct hit *hits, size_t count,
			struct error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = add_delete(deletion, hits[i].id,
				(struct precondition){IF_VERSION, .version = hits[i].version}, err);
	return rc;
}

static void forget_matches(void *deletion, size_t query)
{
	deletion_finish(deletion);
}

static int delete_matching(struct api_call *call, const struct query *query, size_t *count)
{
	CLEANUP(deletion_finish) struct deletion deletion = {.call = call};
	API_LOCK lock = api_lock_collection(call);
	struct hit_sink sink = {take_matches, forget_matches, &deletion};
	unsigned tries = 0;
	int rc;

	do {
		deletion_finish(&deletion);
		rc = records_search(call->collection, query, 1, &sink, &call->exchange->cancel,
				    call->err);
		*count = deletion.batch.count;
		if (rc == 0)
			rc = apply(call, &deletion.batch);
	} while (records_should_retry(&rc, &tries, call->err));
	return rc;
}

static int delete_listed(struct api_call *call, const struct item_list *ids)
{
	CLEANUP(deletion_finish) struct deletion deletion = {.call = call};

	for (size_t i = 0; i < ids->count; i++)
		if (add_delete(&deletion, ids->items[i], (struct precondition){.or_skip = true},
			       call->err) < 0)
			return error_result(call->err);
	return apply(call, &deletion.batch);
}

int route_delete(struct api_call *call)
{
	CLEANUP(item_list_finish) struct item_list ids = {0};
	CLEANUP(where_destroy) struct filter *filter = NULL;
	struct span listed = {0}, where = {0}, where_document = {0}, limit = {0};
	const struct argument arguments[] = {
		{"ids", &listed, false},
		{"where", &where, false},
		{"where_document", &where_document, false},
		{"limit", &limit, false},
	};
	struct query query = {QUERY_ALL, .by_insertion = true, .k = SIZE_MAX};

	if (arguments_find(call, arguments, COUNT_OF(arguments)) < 0 ||
	    argument_read_ids(call, listed, &ids) < 0 ||
	    argument_read_count(call, "limit", limit, &query.k) < 0 ||
	    where_parse(call, where, where_document, &filter) < 0)
		return error_result(call->err);
	if (!filter && limit.data)
		return error_set(call->err, EINVAL,
				 "limit can only be specified with where or where_document");
	if (!filter && ids.is_given && ids.count == 0)
		return error_set(call->err, EINVAL, "ids is empty; give some, or give where");

	/* Without a filter Chroma counts the ids that it was given, missing ones too. */
	size_t count = ids.count;
	struct id_set id_set = {ids.items, ids.count};
	query.filter = filter;
	query.ids = ids.is_given ? &id_set : NULL;

	int rc = filter ? delete_matching(call, &query, &count) : delete_listed(call, &ids);
	buffer_printf(call->reply, "{\"deleted\":%zu}", count);
	return rc;
}
