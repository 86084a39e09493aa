/*
 * Chroma has no conditions and no way to replace a record: an upsert merges. So the records are
 * read first, conditions are tried on what was read, and each old key is sent as null. Only
 * deleting a record takes its document or URI away.
 */
#include "store/remote/chroma/record_writes.h"

#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "store/format/metadata.h"
#include "store/remote/chroma/api.h"
#include "store/remote/chroma/cache.h"
#include "store/remote/chroma/catalogue.h"
#include "store/remote/chroma/directories.h"
#include "store/remote/chroma/where.h"

#include <assert.h>
#include <nettle/base64.h>
#include <stdlib.h>

/* Well below the 40 MiB that a request may have. */
#define GROUP_BYTES ((uint64_t)8 << 20)

/* Operations of one kind on different records of one collection. */
struct group {
	struct chroma_collection *collection;
	struct operation *operations;
	size_t count;
	struct span ids[RECORDS_PER_REQUEST];
	const struct record *old[RECORDS_PER_REQUEST]; /* NULL where there is none */
	struct page *page;			       /* which `old` points into */
};

/* Which of a group's operations a request is for. */
typedef bool chooser(const struct group *group, size_t index);

bool is_record_operation(const struct operation *operation)
{
	return operation->kind <= OP_SET_RECORD_ATTRS;
}

static int check_metadata(struct span metadata, struct error *err)
{
	struct cursor cursor = cursor_of(metadata);

	for (cursor_accept(&cursor, '{'); cursor_next(&cursor);) {
		struct span key = cursor_take_key(&cursor);
		struct cursor value = cursor_of(cursor_take(&cursor));
		CLEANUP(buffer_finish) struct buffer text = {0};
		CLEANUP(buffer_finish) struct buffer canonical = {0};
		struct cursor name = cursor_of(key);

		/* A patch is as its writer spelled it, perhaps with escapes. */
		if (cursor_read_string(&name, &text, err) < 0)
			return error_result(err);
		json_add_string(&canonical, buffer_span(&text));
		if (canonical.failed)
			return error_nomem(err);
		if (!chroma_takes_key(buffer_span(&canonical)))
			return error_set(
				err, ENOTSUP,
				"a Chroma server cannot have the key %s: none is empty, or "
				"starts with #, $ or chroma:",
				label_of(key).text);
		if (cursor_accept(&value, '[') && cursor_accept(&value, ']'))
			return error_set(
				err, ENOTSUP,
				"a Chroma server would drop the empty array under the key %s",
				label_of(key).text);
	}
	return 0;
}

int record_operation_check(const struct operation *operation, struct error *err)
{
	if (operation->kind == OP_MOVE_RECORD)
		return error_set(
			err, EXDEV,
			"a Chroma server cannot rename a record in one step; mv copies it");
	if (operation->kind == OP_MERGE_METADATA)
		return check_metadata(operation->metadata, err);
	if (operation->kind != OP_PUT_RECORD)
		return 0;

	const struct record *record = &operation->draft->record;
	if (record->has_passages || record->vector_count != 1)
		return error_set(
			err, ENOTSUP,
			"a record on a Chroma server has exactly one vector, and this has %zu "
			"passages; give each passage a record of its own",
			record->vector_count);
	return check_metadata(buffer_span(&record->metadata), err);
}

static bool is_changed(const struct group *group, size_t index)
{
	enum operation_outcome outcome = group->operations[index].outcome;

	return outcome == OUTCOME_ADDED || outcome == OUTCOME_CHANGED;
}

static bool is_added(const struct group *group, size_t index)
{
	return group->operations[index].outcome == OUTCOME_ADDED;
}

static bool loses_text(const struct group *group, size_t index)
{
	const struct record *old = group->old[index];
	const struct record *new = &group->operations[index].draft->record;

	return is_changed(group, index) && old &&
	       ((old->document.data && !new->document.data) || (old->uri.data && !new->uri.data));
}

static bool has_key(struct span metadata, struct span key)
{
	struct cursor cursor = cursor_of(metadata);

	for (cursor_accept(&cursor, '{'); cursor_next(&cursor); cursor_take(&cursor))
		if (span_equal(cursor_take_key(&cursor), key))
			return true;
	return false;
}

/* The new metadata, and null for each key that only the old has. */
static void add_metadata(struct buffer *out, struct span new, struct span old)
{
	struct cursor cursor = cursor_of(old);
	size_t start = out->size;

	if (new.size)
		buffer_add(out, new.data, new.size - 1);
	for (cursor_accept(&cursor, '{'); cursor_next(&cursor); cursor_take(&cursor)) {
		struct span key = cursor_take_key(&cursor);

		if (has_key(new, key) || !chroma_takes_key(key))
			continue;
		buffer_add_text(out, out->size == start ? "{" : ",");
		buffer_add_span(out, key);
		buffer_add_text(out, ":null");
	}
	buffer_add_text(out, out->size == start ? "null" : "}");
}

static void add_text(struct buffer *out, const struct buffer *text)
{
	if (text->data)
		json_add_string(out, buffer_span(text));
	else
		buffer_add_text(out, "null");
}

static void add_vector(struct buffer *out, const struct record *record, bool as_base64)
{
	size_t size = record->dimension * sizeof(float);
	size_t length = BASE64_ENCODE_RAW_LENGTH(size);

	if (!as_base64) {
		json_add_vector(out, record->vectors, record->dimension);
		return;
	}

	char *end = buffer_reserve(out, length + 2);
	if (!end)
		return;
	end[0] = end[length + 1] = '"';
	base64_encode_raw(end + 1, size, (const uint8_t *)record->vectors);
	buffer_advance(out, length + 2);
}

/* Each kind of operation sends these up to some point. */
enum column {
	IDS,
	METADATAS,
	EMBEDDINGS,
	DOCUMENTS,
	URIS
};

static void add_cell(struct buffer *out, const struct group *group, size_t index,
		     enum column column)
{
	const struct operation *operation = &group->operations[index];
	const struct record *old = group->old[index];

	if (column == IDS)
		json_add_string(out, group->ids[index]);
	else if (operation->kind == OP_MERGE_METADATA)
		buffer_add_span(out, operation->metadata);
	else if (column == METADATAS)
		add_metadata(out, buffer_span(&operation->draft->record.metadata),
			     old ? buffer_span(&old->metadata) : (struct span){0});
	else if (column == EMBEDDINGS)
		add_vector(out, &operation->draft->record,
			   store_of(group->collection)->takes_base64);
	else
		add_text(out, column == URIS ? &operation->draft->record.uri
					     : &operation->draft->record.document);
}

static int send_chosen(const struct group *group, const char *route, enum column last,
		       chooser *is_chosen, const struct cancel *cancel, struct error *err)
{
	static const char *const names[] = {"ids", "metadatas", "embeddings", "documents", "uris"};
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};

	for (enum column column = IDS; column <= last; column++) {
		size_t chosen = 0;

		buffer_printf(&body, "%s\"%s\":[", column == IDS ? "{" : "],", names[column]);
		for (size_t i = 0; i < group->count; i++) {
			if (!is_chosen(group, i))
				continue;
			buffer_add_text(&body, chosen++ ? "," : "");
			add_cell(&body, group, i, column);
		}
		if (chosen == 0)
			return 0;
	}
	buffer_add_text(&body, "]}");
	return api_send_to(group->collection, route, &body, cancel, &reply, err);
}

static int send_group(const struct group *group, struct error *err)
{
	enum operation_kind kind = group->operations[0].kind;

	if (kind == OP_DELETE_RECORD)
		return send_chosen(group, "delete", IDS, is_changed, NULL, err);
	if (kind == OP_MERGE_METADATA)
		return send_chosen(group, "update", METADATAS, is_changed, NULL, err);
	if (kind != OP_PUT_RECORD)
		return 0;

	size_t added = 0;
	while (added < group->count && is_added(group, added))
		added++;
	/* This is quicker. If another client has just added one too, theirs counts as the later. */
	if (added == group->count)
		return send_chosen(group, "add", URIS, is_added, NULL, err);
	/* The first upsert shows that the server takes the records, before any is deleted. */
	if (send_chosen(group, "upsert", URIS, is_changed, NULL, err) < 0)
		return error_result(err);
	if (send_chosen(group, "delete", IDS, loses_text, &cancel_never, err) == 0 &&
	    send_chosen(group, "upsert", URIS, loses_text, &cancel_never, err) == 0)
		return 0;
	err->code = EIO;
	return error_prefix(err, "a record that loses its document or URI is deleted and added, "
				 "and may now be missing; write it again: ");
}

/* Tries an operation's condition, and sets its outcome and its attributes. */
static int plan(struct group *group, size_t index, struct error *err)
{
	struct operation *operation = &group->operations[index];
	size_t row = page_find(group->page, group->ids[index]);
	const struct stored_record *old =
		row < group->page->count ? &group->page->rows[row].stored : NULL;

	group->old[index] = old ? &old->record : NULL;
	operation->outcome = OUTCOME_SKIPPED;
	if (!precondition_holds(&operation->condition, old ? &old->info.attrs : NULL,
				old ? old->info.version : 0) ||
	    (!old && operation->kind != OP_PUT_RECORD))
		return operation->condition.or_skip ? 0 : fail_precondition(err);
	if (old && operation->kind != OP_PUT_RECORD) {
		operation->attrs = old->info.attrs;
		operation->outcome =
			operation->kind == OP_SET_RECORD_ATTRS ? OUTCOME_SAME : OUTCOME_CHANGED;
		return 0;
	}

	struct stored_record new = {.record = operation->draft->record,
				    .info.attrs = store_of(group->collection)->owner};
	record_describe(&new, PART_ALL, group->collection->base.ino);
	operation->attrs = new.info.attrs;
	operation->outcome = !old ? OUTCOME_ADDED
			     : old->info.version == new.info.version &&record_has_same_vectors(
							    &old->record, &new.record)
				     ? OUTCOME_SAME
				     : OUTCOME_CHANGED;
	return 0;
}

/* Forgets what is kept of the collection. With `is_known`, the outcomes tell its new count. */
static void note_write(const struct group *group, bool is_known)
{
	struct chroma_collection *collection = group->collection;
	STORE_LOCKED(store_of(collection));
	struct error ignored;

	collection->changes++;
	collection->last_read = (struct bookmark){0};
	pages_forget(store_of(collection), collection->base.ino);
	if (!is_known)
		collection->count_time = 0;
	for (size_t i = 0; is_known && i < group->count; i++) {
		const struct operation *operation = &group->operations[i];

		if (operation->kind == OP_DELETE_RECORD && is_changed(group, i))
			collection->records -= collection->records > 0;
		if (operation->outcome != OUTCOME_ADDED)
			continue;
		collection->records++;
		if (collection->settings.dimension)
			continue;
		collection->settings.dimension = operation->draft->record.dimension;
		catalogue_show_settings(collection, &ignored);
	}
}

/* Sets *done as server_write_records does. */
static int write_group(struct group *group, size_t *done, struct error *err)
{
	struct selection selection = {group->collection, .parts = PART_ALL};
	size_t count = group->count;

	*done = SIZE_MAX;
	if (page_fetch_ids(&selection, group->ids, count, &group->page, err) < 0)
		return error_result(err);
	assert(group->page);
	for (*done = 0; *done < count; ++*done) {
		if (plan(group, *done, err) < 0) {
			note_write(group, false);
			return error_result(err);
		}
	}

	int rc = send_group(group, err);
	note_write(group, rc == 0);
	if (rc == 0)
		return 0;
	*done = rc == -EINVAL || rc == -EFBIG ? 0 : SIZE_MAX;
	return rc;
}

/* Checks a draft against the settings, and gives the collection the draft's embedder if it may. */
static int fit_draft(struct chroma_collection *collection, const struct draft *draft,
		     struct settings *settings, uint64_t records, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};

	if (draft_check_fit(draft, settings, records, err) < 0)
		return error_result(err);
	settings->dimension = draft->record.dimension;
	if (!draft->embedder[0] || settings->embedder[0])
		return 0;
	memcpy(settings->embedder, draft->embedder, sizeof(settings->embedder));
	buffer_add_text(&json, "{\"embedder\":");
	json_add_string(&json, span_of(draft->embedder));
	buffer_add_text(&json, "}");
	return json.failed ? error_nomem(err)
			   : server_configure(collection, buffer_span(&json), false, err);
}

/* Takes up to `most` operations. One that does not fit ends the group, or fails it if it is first.
 */
static int gather(struct group *group, size_t most, struct error *err)
{
	const struct operation *first = group->operations;
	struct collection_info info;
	uint64_t bytes = 0;

	if (collection_describe(first->collection, &info, err) < 0)
		return error_result(err);

	struct settings settings = {.dimension = info.dimension,
				    .client_function = info.client_function};
	memcpy(settings.embedder, info.embedder, sizeof(settings.embedder));
	for (group->count = 0; group->count < most && group->count < RECORDS_PER_REQUEST;) {
		const struct operation *next = first + group->count;

		if (next->kind != first->kind || next->collection != first->collection)
			return 0;

		bool is_put = next->kind == OP_PUT_RECORD;
		struct span id = is_put ? buffer_span(&next->draft->record.id) : next->id;
		bytes += is_put ? next->draft->size : id.size + next->metadata.size;
		if (group->count && bytes > GROUP_BYTES)
			return 0;
		for (size_t i = 0; i < group->count; i++)
			if (span_equal(group->ids[i], id))
				return 0;
		if (is_put && fit_draft(group->collection, next->draft, &settings,
					info.records + group->count, err) < 0)
			return group->count ? 0 : error_result(err);
		group->ids[group->count++] = id;
	}
	return 0;
}

int server_write_records(struct operation *operations, size_t count, size_t *done,
			 struct error *err)
{
	struct group group = {chroma_collection_of(operations->collection),
			      .operations = operations};
	int rc;

	/* The server does not say which record it refuses, so the group is halved until that is
	 * first. */
	for (size_t most = count;; most = group.count / 2) {
		*done = 0;
		rc = gather(&group, most, err);
		if (rc < 0)
			break;
		rc = write_group(&group, done, err);
		if ((rc != -EINVAL && rc != -EFBIG) || group.count == 1)
			break;
	}
	page_release(&group.page);
	if (*done == SIZE_MAX)
		*done = count;
	return rc;
}
