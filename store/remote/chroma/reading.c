#include "store/remote/chroma/reading.h"

#include "store/format/name.h"
#include "store/remote/chroma/api.h"
#include "store/remote/chroma/cache.h"
#include "store/remote/tally.h"

#include <stdlib.h>
#include <sys/param.h>

struct long_id_search {
	const char *short_form;
	struct buffer *id;
};

static int compare_short_form(void *context, const struct page_row *row, struct error *err)
{
	const struct long_id_search *search = context;
	struct span id = buffer_span(&row->stored.record.id);
	char name[NAME_SIZE];

	if (!name_from_id(id, name) || strcmp(name, search->short_form) != 0)
		return 0;
	buffer_set(search->id, id);
	return search->id->failed ? error_nomem(err) : 1;
}

/* Fills out[wanted[i]] for ids[i], which may repeat, unless `out` is NULL. */
static int get_from_server(struct chroma_collection *collection, const struct span *ids,
			   const size_t *wanted, size_t count, unsigned parts,
			   struct stored_record *out, struct error *err)
{
	CLEANUP(page_release) struct page *page = NULL;
	uint64_t changes = cache_changes_of(collection);
	int rc = page_fetch_ids(&(struct selection){collection, .parts = PART_ALL}, ids, count,
				&page, err);

	for (size_t i = 0; rc == 0 && i < count; i++) {
		size_t index = page_find(page, ids[i]);
		uint64_t hash = hash_of_id(ids[i]);

		if (index < page->count && out)
			rc = page_copy_record(&page->rows[index], parts, &out[wanted[i]], err);
		/* A single missing name is asked for anew each time, as the kernel does. */
		if (index == page->count && count > 1)
			buffer_add(&page->absent, &hash, sizeof(hash));
	}
	if (rc == 0 && (page->count || page->absent.size))
		cache_keep_page(collection, changes, page, false);
	return rc;
}

int chroma_expect_reads(struct collection *collection, const struct span *ids, size_t count,
			struct error *err)
{
	int rc = 0;

	for (size_t done = 0; rc == 0 && done < count; done += RECORDS_PER_REQUEST)
		rc = get_from_server(chroma_collection_of(collection), ids + done, NULL,
				     MIN(count - done, RECORDS_PER_REQUEST), 0, NULL, err);
	return rc;
}

int chroma_get(struct collection *base, const struct record_key *keys, size_t count, unsigned parts,
	       struct stored_record *out, struct error *err)
{
	struct chroma_collection *collection = chroma_collection_of(base);
	CLEANUP(arena_finish) struct arena long_ids = {0};
	struct span ids[RECORDS_PER_REQUEST];
	size_t wanted[RECORDS_PER_REQUEST];
	size_t missing = 0;

	for (size_t i = 0; i < count; i++) {
		CLEANUP(buffer_finish) struct buffer long_id = {0};
		struct long_id_search search = {keys[i].short_form, &long_id};
		struct span id = keys[i].id;
		int rc = id.data ? 0
				 : selection_walk(&(struct selection){.collection = collection},
						  compare_short_form, &search, err);

		if (rc > 0)
			id = arena_copy(&long_ids, buffer_span(&long_id));
		if (rc >= 0)
			rc = long_ids.failed ? error_nomem(err)
			     : id.size	     ? cache_get(collection, id, parts, &out[i], err)
					     : 1;
		if (rc == 0 && count == 1)
			rc = cache_get_in_order(collection, id, parts, &out[i], err);
		if (rc == 0) {
			ids[missing] = id;
			wanted[missing++] = i;
		}
		if (rc >= 0 && missing && (missing == RECORDS_PER_REQUEST || i + 1 == count)) {
			rc = get_from_server(collection, ids, wanted, missing, parts, out, err);
			missing = 0;
		}
		if (rc < 0)
			return rc;
	}
	return 0;
}

/* The bookmark lies behind the end of the id, so that it is freed with that. */
static int add_to_page(const struct page *window, size_t index, unsigned parts,
		       struct record_page *page, struct error *err)
{
	struct stored_record *stored = &page->records[page->count++];
	struct bookmark bookmark = page_bookmark(window, index);

	if (page_copy_record(&window->rows[index], parts, stored, err) < 0)
		return error_result(err);

	char *end = buffer_reserve(&stored->record.id, 1 + sizeof(bookmark));
	if (!end)
		return error_nomem(err);
	stored->cursor =
		(struct span){memcpy(end + 1, &bookmark, sizeof(bookmark)), sizeof(bookmark)};
	return 0;
}

/* Gives the records of a page, which have their ids alone, the rest. Those that are gone go. */
static int complete_page(struct collection *collection, unsigned parts, struct record_page *page,
			 struct error *err)
{
	CLEANUP(free_pointer) struct record_key *keys = calloc(page->count + 1, sizeof(*keys));
	CLEANUP(record_page_finish)
	struct record_page whole = {.records = calloc(page->count + 1, sizeof(*whole.records))};
	size_t kept = 0;

	if (!keys || !whole.records)
		return error_nomem(err);
	for (; whole.count < page->count; whole.count++)
		keys[whole.count].id = buffer_span(&page->records[whole.count].record.id);
	if (chroma_get(collection, keys, page->count, parts, whole.records, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < whole.count; i++) {
		struct stored_record named = page->records[i];

		if (whole.records[i].exists) {
			struct buffer spare = whole.records[i].record.id;

			page->records[kept] = whole.records[i];
			page->records[kept].record.id = named.record.id;
			page->records[kept++].cursor = named.cursor;
			named.record.id = spare;
			whole.records[i] = (struct stored_record){0};
		}
		stored_record_finish(&named);
	}
	page->count = kept;
	return 0;
}

int chroma_scan(struct collection *base, const struct record_scan *scan, struct record_page *page,
		struct error *err)
{
	/* Chroma cannot select by a prefix of the id, so that takes a walk through the ids. */
	bool is_by_ids = scan->names_only || scan->prefix.size;
	struct selection selection = {chroma_collection_of(base),
				      .parts = is_by_ids ? 0 : PART_ALL};
	CLEANUP(page_release) struct page *window = NULL;
	struct bookmark after = {0};
	uint64_t bytes = 0;
	int rc = 0;

	if (scan->after.size == sizeof(after))
		memcpy(&after, scan->after.data, sizeof(after));
	/* Nothing tells which vectors vecfs made. */
	page->is_last = scan->fingerprint != 0;
	while (rc == 0 && page->count == 0 && !page->is_last) {
		size_t next = 0;

		rc = cache_find_window(&selection, &after, &window, &next, err);
		if (rc < 0)
			return rc;
		for (; rc == 0 && next < page_walk_end(window) && page->count < scan->limit &&
		       (!scan->byte_limit || bytes < scan->byte_limit);
		     next++) {
			const struct stored_record *stored = &window->rows[next].stored;

			if (!span_starts_with(buffer_span(&stored->record.id), scan->prefix))
				continue;
			rc = add_to_page(window, next, is_by_ids ? 0 : scan->parts, page, err);
			bytes += stored->info.attrs.size;
		}
		page->is_last = window->is_last && next == window->count;
		if (!page->is_last)
			after = page_bookmark(window, next - 1);
		if (rc == 0 && is_by_ids && !scan->names_only)
			rc = complete_page(base, scan->parts, page, err);
	}
	return rc;
}

int collection_count_now(struct chroma_collection *collection, uint64_t *out,
			 const struct cancel *cancel, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	uint64_t changes = cache_changes_of(collection);
	double asked_at = time_elapsed();
	size_t count;

	if (api_send_to(collection, "count", NULL, cancel, &reply, err) < 0)
		return error_result(err);

	struct cursor cursor = cursor_of(buffer_span(&reply.body));
	if (cursor_read_count(&cursor, INT64_MAX, &count, err) < 0)
		return api_fail_shape(store_of(collection), err);
	*out = count;

	STORE_LOCKED(store_of(collection));
	if (changes == collection->changes) {
		collection->records = count;
		collection->count_time = asked_at;
	}
	return 0;
}

static int count_row(void *count, const struct page_row *row, struct error *err)
{
	++*(uint64_t *)count;
	return 0;
}

int chroma_count(struct collection *base, struct record_scope scope, uint64_t *out,
		 const struct cancel *cancel, struct error *err)
{
	*out = 0;
	if (!scope.filter && !scope.ids)
		return collection_count_now(chroma_collection_of(base), out, cancel, err);
	return scope_walk(chroma_collection_of(base), scope, 0, count_row, out, cancel, err);
}

static int tally_row(void *tally, const struct page_row *row, struct error *err)
{
	return tally_add(tally, buffer_span(&row->stored.record.metadata), err);
}

int chroma_browse(struct collection *base, const struct browse *browse, struct browse_page *page,
		  const struct cancel *cancel, struct error *err)
{
	CLEANUP(tally_finish) struct tally tally = {.browse = browse};
	int rc = scope_walk(chroma_collection_of(base), browse->scope, PART_METADATA, tally_row,
			    &tally, cancel, err);

	return rc < 0 ? rc : tally_fill_page(&tally, page, err);
}
