/*
 * The server's index answers a search if one page of its nearest records has enough that pass our
 * own filter. Otherwise, and for a listing, every record that may match is fetched and ranked here.
 */
#include "store/remote/chroma/search.h"

#include "index/base/parallel.h"
#include "index/keywords/snippet.h"
#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "store/remote/chroma/paging.h"
#include "store/remote/chroma/where.h"
#include "store/remote/tally.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define QUERIES_AT_ONCE 4

/* It owns its buffers. */
struct candidate {
	struct buffer id, text;
	uint64_t version, sequence;
	double distance;
	bool has_value;
	struct metadata_value value; /* to order by; it points into `text` */
	const struct page_row *row;  /* if the search still has its page */
};

struct search {
	struct chroma_collection *collection;
	const struct query *query;
	const struct cancel *cancel;
	enum space space;
	const float *vector; /* NULL for a listing */
	size_t dimension;
	size_t wanted; /* those before the offset too */
	struct stored_record like;
	struct page *nearest; /* the server's answer, while that is what is ranked */
	struct buffer candidates;
	uint64_t seen;
};

static size_t candidate_count(const struct search *search)
{
	return search->candidates.size / sizeof(struct candidate);
}

static void keep_first(struct search *search, size_t count)
{
	struct candidate *candidates = (struct candidate *)search->candidates.data;

	for (size_t i = count; i < candidate_count(search); i++) {
		buffer_finish(&candidates[i].id);
		buffer_finish(&candidates[i].text);
	}
	if (count < candidate_count(search))
		buffer_truncate(&search->candidates, count * sizeof(*candidates));
}

static void search_finish(struct search *search)
{
	keep_first(search, 0);
	buffer_finish(&search->candidates);
	page_release(&search->nearest);
	stored_record_finish(&search->like);
}

static int compare_candidates(const void *a, const void *b, void *context)
{
	const struct candidate *first = a, *second = b;
	const struct query *query = context;
	int order = second->has_value - first->has_value;

	if (query->subject != QUERY_ALL) {
		order = (first->distance > second->distance) - (first->distance < second->distance);
	} else if (first->has_value && second->has_value) {
		order = value_compare(&first->value, &second->value);
		if (query->descending && value_class(&first->value) == value_class(&second->value))
			order = -order;
	} else if (query->by_insertion && !query->order_by.data) {
		order = first->sequence < second->sequence ? -1 : 1;
	}
	return order ? order : span_compare(buffer_span(&first->id), buffer_span(&second->id));
}

static void keep_best(struct search *search)
{
	if (search->candidates.size)
		qsort_r(search->candidates.data, candidate_count(search), sizeof(struct candidate),
			compare_candidates, (void *)search->query);
	keep_first(search, search->wanted);
}

static int read_order_value(const struct record *record, struct span key,
			    struct candidate *candidate, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer scratch = {0};
	struct span json;

	if (metadata_find_value(buffer_span(&record->metadata), key, &json, err) < 0)
		return error_result(err);
	if (!json.size || json.data[0] == '[')
		return 0;
	if (value_parse(json, &scratch, &candidate->value, err) < 0)
		return error_result(err);
	buffer_set(&candidate->text, candidate->value.text);
	candidate->value.text = buffer_span(&candidate->text);
	candidate->has_value = true;
	return buffer_check(&candidate->text, err);
}

static bool is_blank_document(const struct buffer *document)
{
	return document->data && strspn(document->data, " \t\n\v\f\r") == document->size;
}

/* Takes a record that the filter matches. */
static int add_candidate(void *context, const struct page_row *row, struct error *err)
{
	struct search *search = context;
	const struct query *query = search->query;
	const struct record *record = &row->stored.record;
	struct candidate candidate = {.version = row->stored.info.version,
				      .sequence = search->seen++,
				      .distance = search->nearest ? row->distance : NAN,
				      .row = search->nearest ? row : NULL};

	if (search->vector && !search->nearest) {
		if (record->dimension != search->dimension)
			return 0;
		candidate.distance = distance_exact(search->space, search->vector, record->vectors,
						    search->dimension);
	}
	if (candidate.distance > query->max_distance ||
	    (query->subject == QUERY_LIKE && span_equal(buffer_span(&record->id), query->text)) ||
	    (query->subject == QUERY_VECTOR && query->text.data &&
	     is_blank_document(&record->document)))
		return 0;

	char *room = buffer_reserve(&search->candidates, sizeof(candidate));
	if (!room)
		return error_nomem(err);

	int rc = query->order_by.data ? read_order_value(record, query->order_by, &candidate, err)
				      : 0;
	buffer_set(&candidate.id, buffer_span(&record->id));
	memcpy(room, &candidate, sizeof(candidate));
	buffer_advance(&search->candidates, sizeof(candidate));
	if (candidate_count(search) / 2 > MAX(search->wanted, RECORDS_PER_REQUEST))
		keep_best(search);
	return rc < 0 ? rc : buffer_check(&candidate.id, err);
}

/* The parts of a record that a hit's content is made from. */
static unsigned stored_parts(unsigned parts)
{
	return (parts & PART_ALL) | (parts & (PART_EXCERPT | PART_SNIPPET) ? PART_DOCUMENT : 0);
}

/* Returns 1 if the nearest `count` that the server finds settle the answer. */
static int ask_index(struct search *search, size_t count, struct error *err)
{
	const struct query *query = search->query;
	CLEANUP(buffer_finish) struct buffer members = {0};
	struct selection selection = {search->collection,
				      stored_parts(query->parts) | filter_parts(query->filter),
				      .cancel = search->cancel};

	if (query->subject == QUERY_VECTOR && query->text.data)
		selection.parts |= PART_DOCUMENT;
	keep_first(search, 0);
	buffer_add_text(&members, "\"query_embeddings\":[");
	json_add_vector(&members, search->vector, search->dimension);
	buffer_printf(&members, "],\"n_results\":%zu,", count);
	if (where_from_filter(query->filter, &members, err) < 0 ||
	    page_fetch(&selection, true, &members, &search->nearest, err) < 0)
		return error_result(err);

	const struct page *page = search->nearest;
	for (size_t i = 0; i < page->count; i++) {
		int rc = filter_match_row(query->filter, &page->rows[i], err);

		if (rc > 0)
			rc = add_candidate(search, &page->rows[i], err);
		if (rc < 0)
			return rc;
	}
	return candidate_count(search) >= search->wanted || page->count < count ||
	       page->rows[page->count - 1].distance > query->max_distance;
}

static int find_candidates(struct search *search, struct error *err)
{
	const struct query *query = search->query;
	int rc = 0;

	if (search->vector && !query->exact && !query->ids &&
	    search->wanted <= RECORDS_PER_REQUEST) {
		/* The server looks at no fewer records than it is asked for, which serves as `ef`.
		 */
		size_t count = MIN(MAX(search->wanted + (query->subject == QUERY_LIKE), query->ef),
				   RECORDS_PER_REQUEST);

		rc = ask_index(search, count, err);
		if (rc == 0 && count < RECORDS_PER_REQUEST)
			rc = ask_index(search, RECORDS_PER_REQUEST, err);
	}
	if (rc != 0)
		return MIN(rc, 0);
	keep_first(search, 0);
	page_release(&search->nearest);
	return scope_walk(search->collection, query_scope(query),
			  PARTS_OF_VERSION | (search->vector ? PART_VECTORS : 0), add_candidate,
			  search, search->cancel, err);
}

static int fill_content(const struct record *record, unsigned parts, struct arena *arena,
			struct hit *hit, struct error *err)
{
	struct hit_content *content = arena_allocate(arena, sizeof(*content));
	struct span document = buffer_span(&record->document);

	if (!content)
		return error_nomem(err);
	*content = (struct hit_content){.line = 1};
	if (parts & PART_METADATA)
		content->metadata = arena_copy(arena, buffer_span(&record->metadata));
	if (parts & PART_URI)
		content->uri = arena_copy(arena, buffer_span(&record->uri));
	if (parts & PART_DOCUMENT)
		content->document = arena_copy(arena, document);
	if (parts & PART_SNIPPET)
		content->text = arena_copy(arena, document);
	if (parts & PART_VECTORS && record->vector_count) {
		struct span values = {(const char *)record->vectors,
				      record->dimension * sizeof(float)};

		content->vector = (const float *)arena_copy(arena, values).data;
		content->dimension = record->dimension;
	}
	if (parts & PART_EXCERPT && document.data) {
		struct span shown = text_past_front_matter(document, document, &content->line);

		shown.size = utf8_valid_prefix(
			(struct span){shown.data, MIN(shown.size, EXCERPT_BYTES)});
		content->excerpt = arena_copy(arena, shown);
	}
	hit->content = content;
	return arena->failed ? error_nomem(err) : 0;
}

static int make_hits(struct search *search, struct hit_list *list, struct error *err)
{
	const struct candidate *candidates = (const struct candidate *)search->candidates.data;
	const struct query *query = search->query;

	keep_best(search);
	list->hits = calloc(candidate_count(search) + 1, sizeof(*list->hits));
	if (!list->hits)
		return error_nomem(err);
	for (size_t i = query->offset; candidates && i < candidate_count(search); i++) {
		const struct page_row *row = candidates[i].row;
		struct hit *hit = &list->hits[list->count++];

		*hit = (struct hit){arena_copy(&list->ids, buffer_span(&candidates[i].id)),
				    candidates[i].version, .distance = candidates[i].distance};
		if ((row || !stored_parts(query->parts)) &&
		    fill_content(row ? &row->stored.record : &(struct record){0}, query->parts,
				 &list->contents, hit, err) < 0)
			return error_result(err);
	}
	return list->ids.failed ? error_nomem(err) : 0;
}

static int answer(struct collection *collection, const struct retrieval *retrieval, size_t number,
		  struct error *err)
{
	const struct query *query = &retrieval->queries[number];
	CLEANUP(hit_list_finish) struct hit_list list = {0};
	CLEANUP(search_finish)
	struct search search = {chroma_collection_of(collection), query, retrieval->cancel,
				.wanted = query->offset + MIN(query->k, SIZE_MAX - query->offset)};
	struct collection_info info;
	int rc = collection_describe_settings(collection, &info, err);

	if (rc == 0 && query->subject == QUERY_VECTOR) {
		rc = query_check_dimension(query, info.dimension, err);
		search.vector = query->vector;
		search.dimension = query->dimension;
	} else if (rc == 0 && query->subject == QUERY_LIKE) {
		rc = records_get(collection, query->text, PART_VECTORS, &search.like, err);
		rc = rc == 0 ? query_fail_like(query, err) : MIN(rc, 0);
		search.vector = search.like.record.vectors;
		search.dimension = search.like.record.dimension;
	}
	if (rc < 0)
		return rc;
	search.space = info.space;
	if (search.wanted && (search.vector || query->subject == QUERY_ALL))
		rc = find_candidates(&search, err);
	if (rc == 0)
		rc = make_hits(&search, &list, err);
	return rc < 0 ? rc : retrieval->deliver(retrieval->context, number, &list, err);
}

struct batch {
	struct collection *collection;
	const struct retrieval *retrieval;
	atomic_size_t next;
	atomic_bool has_failed;
	struct error *err;
};

static void answer_some(void *context)
{
	struct batch *batch = context;
	struct error err;

	for (size_t i; !batch->has_failed && (i = batch->next++) < batch->retrieval->count;)
		if (answer(batch->collection, batch->retrieval, i, &err) < 0 &&
		    !atomic_exchange(&batch->has_failed, true))
			*batch->err = err;
}

int chroma_retrieve(struct collection *collection, const struct retrieval *retrieval,
		    struct error *err)
{
	struct batch batch = {collection, retrieval, .err = err};

	parallel_run(MIN(retrieval->count, QUERIES_AT_ONCE), answer_some, &batch);
	return batch.has_failed ? error_result(err) : 0;
}

int chroma_fetch(struct collection *collection, struct hit *hits, size_t count, unsigned parts,
		 size_t bytes, struct arena *arena, const struct cancel *cancel, struct error *err)
{
	struct selection selection = {chroma_collection_of(collection),
				      stored_parts(parts) | PARTS_OF_VERSION, .cancel = cancel};
	CLEANUP(page_release) struct page *page = NULL;
	struct span ids[RECORDS_PER_REQUEST] = {0};

	count = MIN(count, RECORDS_PER_REQUEST);
	for (size_t i = 0; i < count; i++)
		ids[i] = hits[i].id;
	if (page_fetch_ids(&selection, ids, count, &page, err) < 0)
		return error_result(err);
	for (struct hit *hit = hits; hit < hits + count; hit++) {
		size_t index = page_find(page, hit->id);
		const struct stored_record *stored =
			index < page->count ? &page->rows[index].stored : NULL;

		hit->content = NULL;
		if (stored && (!hit->version || hit->version == stored->info.version) &&
		    fill_content(&stored->record, parts, arena, hit, err) < 0)
			return error_result(err);
	}
	return (int)count;
}
