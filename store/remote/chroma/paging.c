/*
 * Chroma pages by offset, in the order of insertion, so each deletion moves all later records
 * towards the start, and a plain walk would skip some. Here pages overlap. A bookmark names a
 * record and the few after it, its anchors, and the next page counts only if it has them. If it
 * does not, they are looked for further back. If all of them are gone, the walk fails.
 */
#include "store/remote/chroma/paging.h"

#include "store/format/json/json.h"
#include "store/remote/chroma/api.h"
#include "store/remote/chroma/where.h"

#include <stdlib.h>
#include <sys/param.h>

#define STEP_BACK (RECORDS_PER_REQUEST / 2)
#define DETOURS_MAX 16

static void add_include(struct buffer *body, unsigned parts, bool is_query)
{
	buffer_printf(body, "\"include\":[%s%s%s%s%s", is_query ? "\"distances\"," : "",
		      parts & PART_METADATA ? "\"metadatas\"," : "",
		      parts & PART_URI ? "\"uris\"," : "",
		      parts & PART_DOCUMENT ? "\"documents\"," : "",
		      parts & PART_VECTORS ? "\"embeddings\"," : "");
	if (!body->failed && (parts || is_query))
		buffer_truncate(body, body->size - 1);
	buffer_add_text(body, "]");
}

int page_fetch(const struct selection *selection, bool is_query, const struct buffer *members,
	       struct page **out, struct error *err)
{
	struct chroma_collection *collection = selection->collection;
	struct chroma_store *store = store_of(collection);
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};
	double asked_at = time_elapsed();

	page_release(out);
	buffer_add_text(&body, "{");
	buffer_add_span(&body, buffer_span(members));
	buffer_add_span(&body, selection->where);
	add_include(&body, selection->parts, is_query);
	buffer_add_text(&body, "}");
	if (buffer_check(members, err) < 0 || cancel_check(selection->cancel, err) < 0 ||
	    api_send_to(collection, is_query ? "query" : "get", &body, selection->cancel, &reply,
			err) < 0)
		return error_result(err);
	if (page_parse(buffer_span(&reply.body), selection->parts, is_query, out, err) < 0)
		return error_prefix(err, "in the answer of %s: ", store->base.path);

	struct page *page = *out;
	page->serial = ++store->next_page;
	page->collection = collection->base.ino;
	page->asked_at = asked_at;
	for (size_t i = 0; i < page->count; i++) {
		page->rows[i].stored.info.attrs = store->owner;
		record_describe(&page->rows[i].stored, page->parts, page->collection);
	}
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	return span_compare(*(const struct span *)a, *(const struct span *)b);
}

/* Copies each id once, since Chroma refuses one that is repeated. Returns how many there are. */
static size_t copy_distinct(const struct span *ids, size_t count, struct span *out)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		out[i] = ids[i];
	qsort(out, count, sizeof(*out), compare_ids);
	for (size_t i = 0; i < count; i++)
		if (out[i].size && (kept == 0 || !span_equal(out[kept - 1], out[i])))
			out[kept++] = out[i];
	return kept;
}

int page_fetch_ids(const struct selection *selection, const struct span *ids, size_t count,
		   struct page **out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer members = {0};
	struct span distinct[RECORDS_PER_REQUEST];

	count = copy_distinct(ids, count, distinct);
	buffer_add_text(&members, "\"ids\":[");
	for (size_t i = 0; i < count; i++) {
		buffer_add_text(&members, i ? "," : "");
		json_add_string(&members, distinct[i]);
	}
	buffer_printf(&members, "],\"limit\":%zu,", count);
	return page_fetch(selection, false, &members, out, err);
}

static int fetch_at(const struct selection *selection, uint64_t position, struct page **out,
		    struct error *err)
{
	CLEANUP(buffer_finish) struct buffer members = {0};

	buffer_printf(&members, "\"offset\":%llu,\"limit\":%d,", (unsigned long long)position,
		      RECORDS_PER_REQUEST);
	if (page_fetch(selection, false, &members, out, err) < 0)
		return error_result(err);
	(*out)->position = position;
	(*out)->is_last = (*out)->count < RECORDS_PER_REQUEST;
	return 0;
}

size_t page_walk_end(const struct page *page)
{
	return page->is_last ? page->count : page->count - (ANCHORS_MAX - 1);
}

struct bookmark page_bookmark(const struct page *page, size_t index)
{
	struct bookmark bookmark = {page->position + index, .page = page->serial};

	while (bookmark.anchor_count < ANCHORS_MAX && index < page->count)
		bookmark.anchors[bookmark.anchor_count++] = page->rows[index++].hash;
	bookmark.reaches_end = page->is_last && index == page->count;
	return bookmark;
}

/* Returns how many anchors the page has, and sets *next by the first of them. */
static size_t find_anchors(const struct page *page, const struct bookmark *after, size_t *next)
{
	size_t found = 0;

	for (size_t i = page->count; i-- > 0;) {
		for (size_t anchor = 0; anchor < after->anchor_count; anchor++) {
			if (page->rows[i].hash != after->anchors[anchor])
				continue;
			found++;
			*next = i + (anchor == 0);
		}
	}
	return found;
}

/* Whether no anchor can be before this page. Then nothing that is unvisited is, either. */
static bool has_first_anchor(const struct page *page, size_t next)
{
	return next > 0 || page->position == 0;
}

int page_fetch_after(const struct selection *selection, const struct bookmark *after,
		     struct page **out, size_t *next, struct error *err)
{
	/*
	 * A record that is deleted and added again moves to the end. So one anchor alone is trusted
	 * only when there is no other before it.
	 */
	size_t needed = MIN(after->anchor_count, 2);
	uint64_t position = after->position;
	uint64_t lone_position = UINT64_MAX;

	*next = 0;
	for (int detours = 0; detours < DETOURS_MAX;) {
		if (fetch_at(selection, position, out, err) < 0)
			return error_result(err);

		const struct page *page = *out;
		size_t found = find_anchors(page, after, next);
		if (found >= (position ? needed : MIN(needed, 1)) &&
		    has_first_anchor(page, *next)) {
			if (page->is_last || *next < page_walk_end(page))
				return 0;
			position += *next - 1;
			detours++;
			continue;
		}
		if (found)
			lone_position = position + *next - (position + *next > 0);
		if (position > 0) {
			position -= MIN(position, STEP_BACK);
		} else if (lone_position != UINT64_MAX) {
			position = lone_position;
			lone_position = UINT64_MAX;
			needed = 1;
			detours++;
		} else if (after->reaches_end || page->count == 0) {
			/* All that was left to visit has been deleted. */
			(*out)->is_last = true;
			*next = page->count;
			return 0;
		} else {
			break;
		}
	}
	return error_set(err, EIO,
			 "the records at which this reading stood were deleted meanwhile, and a "
			 "Chroma server cannot tell where to go on; read it again from the start");
}

int selection_walk(const struct selection *selection, row_visitor *visit, void *context,
		   struct error *err)
{
	CLEANUP(page_release) struct page *page = NULL;
	struct bookmark after = {0};

	for (;;) {
		size_t next;
		int rc = page_fetch_after(selection, &after, &page, &next, err);

		for (; rc == 0 && next < page_walk_end(page); next++)
			rc = visit(context, &page->rows[next], err);
		if (rc != 0 || page->is_last)
			return rc;
		after = page_bookmark(page, next - 1);
	}
}

unsigned filter_parts(const struct filter *filter)
{
	if (!filter)
		return 0;
	return PART_METADATA | (filter_reads_documents(filter) ? PART_DOCUMENT : 0);
}

int filter_match_row(const struct filter *filter, const struct page_row *row, struct error *err)
{
	const struct record *record = &row->stored.record;

	return filter ? filter_match(filter, buffer_span(&record->id),
				     buffer_span(&record->metadata), buffer_span(&record->document),
				     err)
		      : 1;
}

struct filtered_walk {
	const struct filter *filter;
	row_visitor *visit;
	void *context;
};

static int visit_if_match(void *context, const struct page_row *row, struct error *err)
{
	const struct filtered_walk *walk = context;
	int rc = filter_match_row(walk->filter, row, err);

	return rc <= 0 ? rc : walk->visit(walk->context, row, err);
}

static int walk_ids(const struct selection *selection, const struct id_set *set,
		    struct filtered_walk *walk, struct error *err)
{
	CLEANUP(free_pointer) struct span *ids = calloc(set->count + 1, sizeof(*ids));
	CLEANUP(page_release) struct page *page = NULL;
	size_t count = ids ? copy_distinct(set->ids, set->count, ids) : 0;
	int rc = ids ? 0 : error_nomem(err);

	for (size_t done = 0; rc == 0 && done < count; done += RECORDS_PER_REQUEST) {
		rc = page_fetch_ids(selection, ids + done, MIN(count - done, RECORDS_PER_REQUEST),
				    &page, err);
		for (size_t i = 0; rc == 0 && i < page->count; i++)
			rc = visit_if_match(walk, &page->rows[i], err);
	}
	return rc;
}

int scope_walk(struct chroma_collection *collection, struct record_scope scope, unsigned parts,
	       row_visitor *visit, void *context, const struct cancel *cancel, struct error *err)
{
	struct selection selection = {collection, parts | filter_parts(scope.filter),
				      .cancel = cancel};
	struct filtered_walk walk = {scope.filter, visit, context};
	CLEANUP(buffer_finish) struct buffer where = {0};

	if (scope.ids)
		return walk_ids(&selection, scope.ids, &walk, err);
	if (where_from_filter(scope.filter, &where, err) < 0)
		return error_result(err);
	selection.where = buffer_span(&where);
	return selection_walk(&selection, visit_if_match, &walk, err);
}
