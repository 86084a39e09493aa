/*
 * Each shard ranks its own records, and the cluster merges the rankings. Where the server cannot
 * apply a filter or a phrase exactly, pages of its ranking are checked here until there are enough.
 */
#include "store/remote/opensearch/search.h"

#include "index/base/parallel.h"
#include "index/keywords/sections.h"
#include "index/keywords/snippet.h"
#include "store/format/json/decimal.h"
#include "store/format/json/json.h"
#include "store/remote/opensearch/hits.h"
#include "store/remote/opensearch/knn.h"
#include "store/remote/opensearch/terms.h"
#include "store/remote/opensearch/words.h"
#include "store/remote/tally.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

#define FIRST_PAGE_ROWS_MAX 256
#define QUERIES_AT_ONCE 8

struct search {
	struct cluster_collection *collection;
	struct query query; /* one for the neighbours of a record gets that record's vector */
	size_t content_bytes;
	struct catalogue *catalogue;
	struct buffer scope;		/* the query for the filter and the ids */
	const struct filter *unapplied; /* NULL if that is exact */
	struct hit_list *list;
};

struct seen_id {
	UT_hash_handle hh;
};

/* One ranking, as it is being collected. */
struct ranking {
	const struct search *search;
	enum {
		BY_ID,
		BY_DISTANCE,
		BY_SCORE
	} order;
	size_t skipped, wanted; /* how many are still to be */
	struct buffer hits;
	struct seen_id *ids; /* a record that is rewritten may be on two pages */
};

static void ranking_finish(struct ranking *ranking)
{
	buffer_finish(&ranking->hits);
	HASH_CLEAR(hh, ranking->ids);
}

static void search_finish(struct search *search)
{
	catalogue_release(&search->catalogue);
	buffer_finish(&search->scope);
}

static int set_nearest(const struct search *search, const struct record *record, struct hit *hit,
		       struct error *err)
{
	const struct query *query = &search->query;

	if (record->dimension != query->dimension)
		return error_set(err, EIO, "the collection has records of several dimensions");
	hit->is_on_passage = record->has_passages;
	hit->distance = INFINITY;
	for (uint32_t i = 0; i < record->vector_count; i++) {
		double distance =
			distance_exact(search->catalogue->settings.space, query->vector,
				       record->vectors + i * record->dimension, record->dimension);

		if (distance < hit->distance) {
			hit->distance = distance;
			hit->passage_index = i;
		}
	}
	return 0;
}

/* The server scores whole documents, so the section that answers best is found here. */
static int set_score(const struct search *search, const struct found_row *found, struct hit *hit,
		     struct error *err)
{
	const struct keyword_query *words = search->list->words;
	CLEANUP(analyzer_finish) struct analyzer analyzer = {.language = words->language};
	struct span text = buffer_span(&found->row.record.document);
	struct cursor sort = cursor_of(found->sort);
	float best = -1;

	if (!cursor_accept(&sort, '[') || !cursor_at_number(&sort))
		return fail_reply(err, "a score");
	hit->has_score = true;
	hit->score = hit->keyword_score =
		(float)decimal_parse_double(cursor_take(&sort)) * BM25_FACTOR;
	hit->section = (struct range){0, (uint32_t)text.size};
	for (size_t start = 0, end; text.size > SECTION_BYTES && start < text.size; start = end) {
		struct snippet snippet;

		end = section_end(text, start, SECTION_BYTES);

		struct range section = {(uint32_t)start, (uint32_t)end};
		if (snippet_choose(&analyzer, words, text, section, &snippet, err) < 0)
			return error_result(err);
		if (snippet.score > best) {
			best = snippet.score;
			hit->section = section;
		}
	}
	return 0;
}

/* Returns 1 with a copy of the id, or 0 if the ranking has it already. */
static int claim_id(struct ranking *ranking, struct span id, struct span *out, struct error *err)
{
	struct arena *ids = &ranking->search->list->ids;

	*out = arena_copy(ids, id);
	if (ranking->order == BY_ID)
		return ids->failed ? error_nomem(err) : 1;

	struct seen_id *seen;
	HASH_FIND(hh, ranking->ids, id.data, id.size, seen);
	if (seen)
		return 0;
	seen = arena_allocate(ids, sizeof(*seen));
	if (ids->failed)
		return error_nomem(err);
	HASH_ADD_KEYPTR(hh, ranking->ids, out->data, out->size, seen);
	return seen->hh.tbl ? 1 : error_nomem(err);
}

static int add_hit(void *context, const struct found_row *found, struct error *err)
{
	struct ranking *ranking = context;
	const struct search *search = ranking->search;
	const struct keyword_query *words = search->list->words;
	const struct row *row = &found->row;
	struct hit hit = {.version = row->info.version, .distance = NAN};
	int rc = 1;

	if (words && words->phrase_count)
		rc = phrases_match(words->phrases, words->phrase_count,
				   buffer_span(&row->record.document), err);
	if (rc > 0 && ranking->skipped) {
		ranking->skipped--;
		return 0;
	}
	if (rc > 0)
		rc = claim_id(ranking, row_id(row), &hit.id, err);
	if (rc <= 0)
		return rc;
	if (ranking->order == BY_DISTANCE)
		rc = set_nearest(search, &row->record, &hit, err);
	else if (words && ranking->order == BY_SCORE)
		rc = set_score(search, found, &hit, err);
	if (rc >= 0 && hit.distance > search->query.max_distance)
		return 1;
	if (rc >= 0 && search->list->contents.bytes < search->content_bytes)
		rc = hit_fill(&hit, row, search->query.parts, &search->list->contents, err);
	if (rc < 0)
		return rc;
	buffer_add(&ranking->hits, &hit, sizeof(hit));
	return ranking->hits.failed ? error_nomem(err) : --ranking->wanted == 0;
}

static int collect(struct ranking *ranking, struct row_search rows, struct error *err)
{
	const struct search *search = ranking->search;
	const struct keyword_query *words = search->list->words;

	rows.size = MIN(MIN(ranking->wanted, FIRST_PAGE_ROWS_MAX) +
				MIN(ranking->skipped, PAGE_ROWS_MAX),
			FIRST_PAGE_ROWS_MAX);
	rows.fields |= fields_of_parts(search->query.parts) |
		       (words && words->phrase_count ? FIELD_TEXT : 0);
	if (ranking->wanted == 0)
		return 0;
	return index_walk(search->collection, rows, search->unapplied, add_hit, ranking, err);
}

static int rank_by_distance(struct ranking *ranking, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer filter = {0};
	CLEANUP(buffer_finish) struct buffer candidates = {0};
	CLEANUP(buffer_finish) struct buffer sort = {0};
	const struct search *search = ranking->search;
	const struct query *query = &search->query;
	const struct keyword_query *words = search->list->words;
	size_t depth = ranking->wanted + MIN(ranking->skipped, SIZE_MAX - ranking->wanted);

	if (query_check_dimension(query, search->catalogue->settings.dimension, err) < 0)
		return error_result(err);
	buffer_printf(&filter,
		      "{\"bool\":{\"filter\":%s,\"must_not\":[{\"terms\":{\"terms\":[%s%s]}}",
		      search->scope.data, TERM_NO_VECTOR,
		      query->subject == QUERY_VECTOR && query->text.data ? "," TERM_BLANK : "");
	if (query->subject == QUERY_LIKE) {
		buffer_add_text(&filter, ",{\"term\":{\"id\":");
		json_add_string(&filter, query->text);
		buffer_add_text(&filter, "}}");
	}
	buffer_add_text(&filter, "]}}");
	/* The plugin gives so many hits and no more, so it must not give any that are then dropped.
	 */
	if (!search->unapplied && !(words && words->phrase_count) &&
	    knn_can_answer(search->catalogue, query, depth))
		knn_render_query(search->catalogue, query, depth,
				 query->filter || query->ids || query->text.data
					 ? buffer_span(&filter)
					 : (struct span){0},
				 &candidates);
	knn_render_sort(search->catalogue->settings.space, query, &sort);
	if (filter.failed || candidates.failed || sort.failed)
		return error_nomem(err);
	ranking->order = BY_DISTANCE;
	return collect(ranking,
		       (struct row_search){buffer_span(candidates.data ? &candidates : &filter),
					   buffer_span(&sort), .fields = FIELD_VECTORS},
		       err);
}

static int count_words(struct cluster_collection *collection, struct keyword_query *words,
		       struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};
	int rc = index_refresh(collection, store_of(collection)->cache_seconds, NULL, err);

	if (rc <= 0)
		return rc;
	words_render_counts(words, &body);
	for (unsigned tries = 0;;) {
		rc = cluster_send(store_of(collection), "POST", &body, &reply, err, "/%s/_msearch",
				  collection->alias);
		if (rc < 0 || words_read_counts(words, buffer_span(&reply.body), err) == 0)
			return rc;
		if (cluster_wait_to_retry(&tries, err) < 0)
			return error_result(err);
	}
}

static int rank_by_score(struct ranking *ranking, struct error *err)
{
	CLEANUP(keyword_query_finish) struct keyword_query words = {0};
	CLEANUP(buffer_finish) struct buffer query = {0};
	const struct search *search = ranking->search;
	struct keyword_query *shown = search->list->words;
	int rc = words_parse_stable(&words, shown->language, search->query.text, err);

	if (rc < 0 || words.count == 0 || count_words(search->collection, &words, err) < 0)
		return rc < 0 || words.count == 0 ? rc : error_result(err);
	/* The two have the same terms in the same order, under different hashes. */
	for (size_t i = 0; i < MIN(words.count, shown->count); i++) {
		shown->terms[i].rarity = words.terms[i].rarity;
		shown->terms[i].is_absent = words.terms[i].is_absent;
	}
	words_render_query(&words, buffer_span(&search->scope), &query);
	if (query.failed)
		return error_nomem(err);
	ranking->order = BY_SCORE;
	return collect(
		ranking,
		(struct row_search){buffer_span(&query), span_of("[\"_score\",\"id\"]"),
				    .fields = search->query.parts & PART_SNIPPET ? FIELD_TEXT : 0,
				    .needs_global_scores = true},
		err);
}

static void move_to_list(struct ranking *ranking)
{
	ranking->search->list->hits = (struct hit *)ranking->hits.data;
	ranking->search->list->count = ranking->hits.size / sizeof(struct hit);
	ranking->hits = (struct buffer){0};
}

static int find_both_ways(const struct search *search, struct error *err)
{
	const struct query *query = &search->query;
	size_t wanted = query->k + MIN(query->offset, SIZE_MAX - query->k);
	CLEANUP(ranking_finish) struct ranking near = {search, .wanted = MAX(wanted, FUSION_DEPTH)};
	CLEANUP(ranking_finish) struct ranking matching = near;
	struct hit_list *list = search->list;

	if (rank_by_distance(&near, err) < 0 || rank_by_score(&matching, err) < 0)
		return error_result(err);
	move_to_list(&near);
	if (hit_list_fuse(list, (const struct hit *)matching.hits.data,
			  matching.hits.size / sizeof(struct hit), query->weight, err) < 0)
		return error_result(err);

	size_t first = MIN(query->offset, list->count);
	list->count = MIN(list->count, wanted) - first;
	memmove(list->hits, list->hits + first, list->count * sizeof(*list->hits));
	/* Those that have their content must come first. */
	for (size_t i = 1; i < list->count; i++)
		if (!list->hits[i - 1].content)
			list->hits[i].content = NULL;
	return 0;
}

static int find(struct search *search, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record like = {0};
	struct query *query = &search->query;
	CLEANUP(ranking_finish)
	struct ranking ranking = {search, BY_ID, query->offset, .wanted = query->k};
	struct row_search listing = {buffer_span(&search->scope), .size = FIRST_PAGE_ROWS_MAX};
	int rc;

	if (query->subject == QUERY_ALL && query->order_by.data)
		return hits_list_in_order(search->collection, query, listing, search->unapplied,
					  search->list, err);
	if (query->subject == QUERY_LIKE) {
		rc = records_get(&search->collection->base, query->text, PART_VECTORS, &like, err);
		if (rc <= 0 || like.record.vector_count == 0)
			return rc == 0 ? query_fail_like(query, err) : MIN(rc, 0);
		query->vector = like.record.vectors;
		query->dimension = like.record.dimension;
	}
	if (query->by_insertion)
		listing.sort = span_of("[\"sequence\",\"id\"]");
	if (query->subject == QUERY_ALL)
		rc = collect(&ranking, listing, err);
	else if (query->mode == MODE_HYBRID)
		return find_both_ways(search, err);
	else if (query->mode == MODE_KEYWORD)
		rc = rank_by_score(&ranking, err);
	else
		rc = rank_by_distance(&ranking, err);
	move_to_list(&ranking);
	return rc;
}

static int answer(struct cluster_collection *collection, const struct retrieval *retrieval,
		  size_t number, struct error *err)
{
	CLEANUP(hit_list_finish) struct hit_list list = {0};
	CLEANUP(search_finish)
	struct search search = {collection, retrieval->queries[number], retrieval->content_bytes,
				.list = &list};
	const struct query *query = &search.query;
	int rc = catalogue_get(store_of(collection), collection, true, &search.catalogue, err);

	if (rc == 0)
		rc = scope_render(query_scope(query), &search.scope, err);
	if (rc < 0)
		return rc;
	search.unapplied = rc ? NULL : query->filter;
	if (query->mode != MODE_VECTOR) {
		list.words = calloc(1, sizeof(*list.words));
		rc = list.words
			     ? keyword_query_parse(list.words,
						   settings_language(&search.catalogue->settings),
						   query->text, err)
			     : error_nomem(err);
	}
	if (rc >= 0)
		rc = find(&search, err);
	return rc < 0 ? rc : retrieval->deliver(retrieval->context, number, &list, err);
}

struct batch {
	struct cluster_collection *collection;
	const struct retrieval *retrieval;
	_Atomic size_t next;
	atomic_bool has_failed;
	struct error failure;
};

static void answer_queries(void *context)
{
	struct batch *batch = context;
	const struct cancel *before = cancel_of_thread();
	struct error err;

	cancel_set_for_thread(batch->retrieval->cancel ? batch->retrieval->cancel : before);
	for (size_t i; !batch->has_failed && (i = batch->next++) < batch->retrieval->count;)
		if (answer(batch->collection, batch->retrieval, i, &err) < 0 &&
		    !atomic_exchange(&batch->has_failed, true))
			batch->failure = err;
	cancel_set_for_thread(before);
}

int cluster_retrieve(struct collection *collection, const struct retrieval *retrieval,
		     struct error *err)
{
	struct batch batch = {cluster_collection_of(collection), .retrieval = retrieval};

	parallel_run(MIN(retrieval->count, QUERIES_AT_ONCE), answer_queries, &batch);
	if (!batch.has_failed)
		return 0;
	*err = batch.failure;
	return error_result(err);
}

static int walk_scope(struct collection *collection, struct record_scope scope, unsigned fields,
		      row_visitor *visit, void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer query = {0};
	int is_exact = scope_render(scope, &query, err);
	struct row_search search = {buffer_span(&query), .fields = fields,
				    .size = FIRST_PAGE_ROWS_MAX};

	return is_exact < 0 ? is_exact
			    : index_walk(cluster_collection_of(collection), search,
					 is_exact ? NULL : scope.filter, visit, context, err);
}

static int count_row(void *count, const struct found_row *found, struct error *err)
{
	++*(uint64_t *)count;
	return 0;
}

int cluster_count(struct collection *base, struct record_scope scope, uint64_t *out,
		  const struct cancel *cancel, struct error *err)
{
	struct cluster_collection *collection = cluster_collection_of(base);
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};

	*out = 0;
	buffer_add_text(&body, "{\"size\":0,\"track_total_hits\":true,\"query\":");

	int rc = scope_render(scope, &body, err);
	buffer_add_text(&body, "}");
	if (rc == 0)
		return walk_scope(base, scope, FIELD_HEAD, count_row, out, err);
	if (rc > 0)
		rc = index_refresh(collection, store_of(collection)->cache_seconds, NULL, err);
	if (rc <= 0 || index_search(collection, &body, false, &reply, err) < 0)
		return rc <= 0 ? rc : error_result(err);

	int64_t count = reply_count(buffer_span(&reply.body), "hits.total.value");
	*out = (uint64_t)MAX(count, 0);
	return count < 0 ? fail_reply(err, "a count") : 0;
}

static int tally_row(void *tally, const struct found_row *found, struct error *err)
{
	return tally_add(tally, buffer_span(&found->row.record.metadata), err);
}

int cluster_browse(struct collection *collection, const struct browse *browse,
		   struct browse_page *page, const struct cancel *cancel, struct error *err)
{
	CLEANUP(tally_finish) struct tally tally = {.browse = browse};
	int rc = walk_scope(collection, browse->scope, FIELD_LABELS, tally_row, &tally, err);

	return rc < 0 ? rc : tally_fill_page(&tally, page, err);
}
