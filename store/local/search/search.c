#include "store/local/search/search.h"

#include "store/local/search/fetch.h"
#include "store/local/search/keywords.h"
#include "store/local/search/listing.h"
#include "store/local/search/selection.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* How often a search starts again because the cache was replaced under it. */
#define TRIES 3

struct search {
	struct view *view;
	const struct search_task *task;
	const struct query *query;
	const struct cancel *cancel;
	struct selection selection; /* the rows that the filter matches, if there is one */
	struct hnsw_hit *found;	    /* best first, those before the offset too */
	size_t count;
	size_t skipped;		/* those before the offset, which a listing leaves out of `found` */
	struct hit_list scored; /* in keyword and hybrid search, this has the ranking instead */
};

static void search_finish(struct search *search)
{
	selection_finish(&search->selection);
	free(search->found);
	hit_list_finish(&search->scored);
}

/* How many hits must be found to reach past the offset. */
static size_t wanted_count(const struct search *search)
{
	size_t rows = search->view->cache->rows.filled_count;

	return MIN(rows, MIN(rows, search->query->offset) + MIN(rows, search->query->k));
}

static int find_nearest(struct search *search, const float *vector, size_t k, uint32_t excluded,
			struct error *err)
{
	const struct query *query = search->query;
	struct search_cache *cache = search->view->cache;
	struct vector_source source = view_source(search->view);
	struct hnsw_query nearest = {
		.vector = vector,
		.k = k,
		.ef = query->ef ? query->ef : search->view->collection->settings.ef_search,
		.exact = query->exact || cache->rebuilding,
		.allowed = search->selection.bits,
		.allowed_words = search->selection.words,
		.excluded = excluded,
		.entry_hint = search->task->location,
	};

	if (!cache->index || nearest.k == 0)
		return 0;
	free(search->found);
	search->found = reallocarray(NULL, nearest.k, sizeof(*search->found));
	if (!search->found)
		return error_nomem(err);

	int count = hnsw_search(cache->index, &nearest, &source, search->found, err);
	if (count < 0)
		return count;
	search->count = (size_t)count;
	while (search->count && search->found[search->count - 1].distance > query->max_distance)
		search->count--;
	return 0;
}

static int find_like(struct search *search, struct error *err)
{
	struct view *view = search->view;
	struct span id = search->query->text;
	struct record_row stored;
	int rc = collection_find_record(view->collection, view->reader.db, id, &stored, err);

	if (rc <= 0)
		return rc < 0 ? rc : query_fail_like(search->query, err);
	if (stored.is_damaged)
		return record_damaged(id, "row", err);
	/* An empty document has no vector, and so no neighbours. */
	if (stored.vector_count == 0)
		return 0;

	CLEANUP(free_pointer) float *vector = calloc(stored.dimension, sizeof(float));
	if (!vector)
		return error_nomem(err);
	rc = vectors_load(view->reader.db, stored.key, stored.dimension, 1, vector, NULL, NULL,
			  err);
	if (rc < 0)
		return record_name_in_error(id, rc, err);
	return find_nearest(search, vector, wanted_count(search),
			    rows_lookup(&view->cache->rows, stored.version), err);
}

/* Blank documents are no hits for words. They are rare, so it only looks further if it meets any.
 */
static int find_nearest_to_words(struct search *search, size_t k, struct error *err)
{
	size_t rows = search->view->cache->rows.filled_count;

	for (size_t asked = k;; asked = MIN(rows, 2 * asked)) {
		int rc = find_nearest(search, search->query->vector, asked, HNSW_NO_OWNER, err);
		bool has_all = search->count < asked || asked == rows;

		if (rc == 0)
			rc = rows_drop_blank(search->view, search->found, search->count, err);
		if (rc < 0)
			return rc;
		search->count = MIN((size_t)rc, k);
		if (has_all || search->count == k)
			return 0;
	}
}

/* Its id lasts only as long as the view. */
static struct hit hit_of_row(const struct search *search, const struct hnsw_hit *found)
{
	const struct rows *rows = &search->view->cache->rows;

	return (struct hit){
		.id = row_id(rows, found->owner),
		.version = rows->items[found->owner].version,
		.distance = found->distance,
		.passage_index = found->part,
		.is_on_passage = rows->items[found->owner].has_passages &&
				 search->query->subject != QUERY_ALL,
	};
}

static int find_by_keywords(struct search *search, struct error *err)
{
	struct hit_list *scored = &search->scored;
	int rc = words_search(search->view, &search->selection, wanted_count(search), scored,
			      &scored->hits, err);

	search->count = (size_t)MAX(rc, 0);
	return MIN(rc, 0);
}

static int find_both_ways(struct search *search, struct error *err)
{
	size_t rows = search->view->cache->rows.filled_count;
	size_t depth = MAX(wanted_count(search), MIN(rows, FUSION_DEPTH));
	struct hit_list *scored = &search->scored;
	CLEANUP(free_pointer) struct hit *by_keywords = NULL;
	int rc = find_nearest_to_words(search, depth, err);

	if (rc < 0)
		return rc;
	scored->hits = reallocarray(NULL, search->count + 1, sizeof(*scored->hits));
	if (!scored->hits)
		return error_nomem(err);
	for (; scored->count < search->count; scored->count++)
		scored->hits[scored->count] = hit_of_row(search, &search->found[scored->count]);

	rc = words_search(search->view, &search->selection, depth, scored, &by_keywords, err);
	if (rc >= 0)
		rc = hit_list_fuse(scored, by_keywords, (size_t)rc, search->query->weight, err);
	search->count = MIN(scored->count, wanted_count(search));
	return rc;
}

static int select_rows(struct search *search, struct error *err)
{
	struct criteria criteria = scope_criteria(query_scope(search->query));

	if (search->query->mode != MODE_VECTOR) {
		int rc = words_parse(search->view, search->query->text, &search->scored, err);

		if (rc < 0)
			return rc;
		if (search->scored.words->phrase_count)
			criteria.phrases = search->scored.words;
	}
	if (!criteria.filter && !criteria.ids && !criteria.phrases)
		return 0;
	return selection_make(&search->selection, search->view, criteria, search->cancel, err);
}

static int find(struct search *search, struct error *err)
{
	const struct query *query = search->query;

	if (query->subject == QUERY_ALL) {
		search->skipped = query->offset;
		return listing_find(search->view, query, &search->found, &search->count,
				    search->cancel, err);
	}

	int rc = select_rows(search, err);
	if (rc < 0)
		return rc;
	if (query->mode == MODE_KEYWORD)
		return find_by_keywords(search, err);
	if (query->subject == QUERY_LIKE)
		return find_like(search, err);
	assert(query->subject == QUERY_VECTOR);
	rc = query_check_dimension(query, search->view->collection->settings.dimension, err);
	if (rc < 0)
		return rc;
	if (query->mode == MODE_HYBRID)
		return find_both_ways(search, err);
	if (query->text.data)
		return find_nearest_to_words(search, wanted_count(search), err);
	return find_nearest(search, query->vector, wanted_count(search), HNSW_NO_OWNER, err);
}

/*
 * Reads without SQL the text of the rows that were found, from `first` on, if that is all that
 * their hits need. Any that it leaves are not `is_found`.
 */
static void read_texts_ahead(const struct search *search, size_t first,
			     struct mapped_text texts[MAPPED_TEXTS_MAX], struct arena *arena)
{
	const struct view *view = search->view;
	size_t count = 0;

	memset(texts, 0, MAPPED_TEXTS_MAX * sizeof(*texts));
	if (search->scored.hits || !view->reader.records)
		return;
	for (; count < MAPPED_TEXTS_MAX && first + count < search->count; count++) {
		const struct hnsw_hit *found = &search->found[first + count];
		struct hit hit = hit_of_row(search, found);

		if (!hit_needs_only_text(&hit, search->query->parts))
			break;
		texts[count].key = view->cache->rows.items[found->owner].key;
		texts[count].version = hit.version;
	}
	if (count)
		mapped_records_read(view->reader.records, texts, count,
				    vector_keys(view->cache->config.dimension),
				    search->query->parts, arena);
}

/* Turns the rows that were found into hits, which mean something once the view is left too. */
static int make_hits(struct search *search, size_t content_bytes, struct hit_list *list,
		     struct error *err)
{
	const struct search_cache *cache = search->view->cache;
	const struct query *query = search->query;
	const struct hit *scored = search->scored.hits;
	size_t first = query->offset - search->skipped;
	struct mapped_text texts[MAPPED_TEXTS_MAX];
	bool is_fetching = true;

	list->words = search->scored.words;
	list->farthest = search->scored.farthest;
	search->scored.words = NULL;
	if (search->count <= first)
		return 0;
	if (scored && query->passages > 1 &&
	    words_list_sections(search->view, list, search->scored.hits + first,
				search->count - first, err) < 0)
		return error_result(err);
	list->hits = reallocarray(NULL, search->count - first, sizeof(*list->hits));
	if (!list->hits)
		return error_nomem(err);
	for (size_t i = first; i < search->count; i++) {
		struct hit *hit = &list->hits[list->count++];

		*hit = scored ? scored[i] : hit_of_row(search, &search->found[i]);
		hit->id = arena_copy(&list->ids, hit->id);
		if (list->ids.failed)
			return error_nomem(err);
		if (list->count > HITS_AT_ONE_MOMENT_MAX || list->contents.bytes >= content_bytes)
			is_fetching &= !hit_needs_fetch(hit, query->parts);
		if (!is_fetching)
			continue;

		struct mapped_text *text = &texts[(i - first) % MAPPED_TEXTS_MAX];
		if (text == texts)
			read_texts_ahead(search, i, texts, &list->contents);

		const struct row *row =
			&cache->rows.items[scored ? rows_lookup(&cache->rows, hit->version)
						  : search->found[i].owner];
		int rc = text->is_found ? hit_take_text(hit, text, &list->contents, err)
					: hit_fetch(search->view->reader.db,
						    search->view->collection->base.ino, row->key,
						    row->has_vectors ? cache->config.dimension : 0,
						    hit, query->parts, &list->contents, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

/* Opens the view, unless an earlier query left it open with all that this one needs. */
static int renew_view(struct view *view, struct local_collection *collection,
		      const struct query *query, const struct cancel *cancel, struct error *err)
{
	unsigned parts =
		(query->subject == QUERY_ALL || query->mode == MODE_KEYWORD ? 0 : CACHE_INDEX) |
		(query->mode == MODE_VECTOR ? 0 : CACHE_KEYWORDS) |
		(query->subject == QUERY_ALL ? listing_cache_parts(query) : 0) |
		scope_cache_parts(query_scope(query));
	int rc = view->collection ? view_pause(view, cancel, err) : 0;

	if (rc < 0 || (view->collection && cache_is_full(view->cache, parts)))
		return MIN(rc, 0);
	view_finish(view);
	return view_open(view, collection, parts, cancel, err);
}

int search_retrieve(struct view *view, struct local_collection *collection,
		    const struct retrieval *retrieval, const struct search_task *task,
		    struct hit_list *list, struct error *err)
{
	int rc = -ESTALE;

	for (int tries = 0; rc == -ESTALE && tries < TRIES; tries++) {
		CLEANUP(search_finish)
		struct search search = {view, task, task->query, .cancel = retrieval->cancel};

		rc = renew_view(view, collection, task->query, retrieval->cancel, err);
		if (rc == 0)
			rc = find(&search, err);
		if (rc == 0)
			rc = make_hits(&search, retrieval->content_bytes, list, err);
		if (rc == -ESTALE)
			view_finish(view);
	}
	return rc;
}

int search_try_filter(struct local_collection *collection, const struct query *query,
		      const struct cancel *cancel, struct error *err)
{
	CLEANUP(view_finish) struct view view = {0};
	CLEANUP(selection_finish) struct selection selection = {0};
	int rc = renew_view(&view, collection, query, cancel, err);

	if (rc == 0)
		rc = selection_make(&selection, &view, (struct criteria){.filter = query->filter},
				    cancel, err);
	return rc == -ESTALE ? 0 : rc;
}

int search_locate(struct local_collection *collection, struct search_task *tasks, size_t count,
		  const struct cancel *cancel, struct error *err)
{
	CLEANUP(view_finish) struct view view = {0};
	int rc = 0;

	for (struct search_task *task = tasks; rc == 0 && task < tasks + count; task++) {
		if (task->query->subject != QUERY_VECTOR)
			continue;
		if (!view.collection)
			rc = view_open(&view, collection, CACHE_INDEX, cancel, err);
		if (rc == 0 && view.cache->index &&
		    task->query->dimension == view.cache->config.dimension)
			rc = hnsw_locate(view.cache->index, task->query->vector, &task->location,
					 err);
	}
	return rc;
}
