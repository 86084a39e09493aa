#include "store/local/search/search.h"

#include "store/format/name.h"
#include "store/local/search/selection.h"
#include "store/special/hit.h"

#include <math.h>
#include <stdlib.h>

#define TRIES 3
#define SMALL_ANSWER_BYTES ((size_t)1 << 20)
/* The counts are shared between threads, so adding each hit to them would be slow. */
#define UNCOUNTED_BYTES ((size_t)64 << 10)
#define HITS_BETWEEN_PAUSES 10000

struct search {
	struct view *view;
	const struct question *question;
	const struct cancel *cancel;
	struct selection selection;
	struct hnsw_hit *hits;
	size_t first, count; /* hits before `first` are skipped */
	size_t counted;	     /* bytes of the answer */
};

static void search_finish(struct search *search)
{
	selection_finish(&search->selection);
	free(search->hits);
}

int search_check_dimension(const struct settings *settings, size_t dimension, struct error *err)
{
	if (!settings->dimension || dimension == settings->dimension)
		return 0;
	return error_set(err, EINVAL,
			 "the query has %zu values, but the collection's dimension is %zu",
			 dimension, settings->dimension);
}

int search_find_like(struct db *db, uint64_t collection, struct span id, struct record_row *out,
		     struct error *err)
{
	char name[NAME_SIZE] = "";
	int rc = record_find(db, collection, id, out, err);

	if (rc != 0)
		return rc < 0 ? rc : 0;
	if (id.size)
		name_from_id(id, name);
	return error_set(err, ENOENT, "\"like\" names a record that does not exist: %s", name);
}

static int compare_ids(const void *a, const void *b, void *rows)
{
	return span_compare(row_id(rows, ((const struct hnsw_hit *)a)->owner),
			    row_id(rows, ((const struct hnsw_hit *)b)->owner));
}

static int list_matches(struct search *search, struct error *err)
{
	const struct request *request = search->question->request;
	struct rows *rows = &search->view->cache->rows;
	const uint64_t *bits = request->filter ? search->selection.bits : rows->filled;
	size_t words = rows_words(rows);
	size_t count = 0;

	if (!(search->hits = calloc(bitmap_count(bits, words) + 1, sizeof(*search->hits))))
		return error_nomem(err);
	for (uint32_t row = 0; (row = bitmap_next(bits, words, row)) != NO_ROW; row++)
		search->hits[count++] = (struct hnsw_hit){.owner = row, .distance = NAN};
	qsort_r(search->hits, count, sizeof(*search->hits), compare_ids, rows);
	search->first = request->offset < count ? request->offset : count;
	search->count = request->k < count - search->first ? search->first + request->k : count;
	return 0;
}

static int find_nearest(struct search *search, const float *vector, uint32_t excluded,
			struct error *err)
{
	const struct request *request = search->question->request;
	struct search_cache *cache = search->view->cache;
	struct vector_source source = view_source(search->view);
	size_t rows = cache->rows.filled_count;
	struct hnsw_query query = {
		.vector = vector,
		.k = request->k < rows ? request->k : rows,
		.ef = request->ef ? request->ef : search->view->collection->settings.ef_search,
		.exact = request->exact || cache->rebuilding,
		.allowed = search->selection.bits,
		.allowed_words = search->selection.words,
		.excluded = excluded,
		.entry_hint = search->question->place,
	};

	if (!cache->index || query.k == 0)
		return 0;
	if (!(search->hits = reallocarray(NULL, query.k, sizeof(*search->hits))))
		return error_nomem(err);

	int found = hnsw_search(cache->index, &query, &source, search->hits, err);
	if (found < 0)
		return found;
	search->count = (size_t)found;
	while (search->count && search->hits[search->count - 1].distance > request->max_distance)
		search->count--;
	return 0;
}

static int find_like(struct search *search, struct error *err)
{
	struct view *view = search->view;
	struct record_row stored;
	int rc = search_find_like(view->reader.db, view->collection->ino, search->question->text,
				  &stored, err);

	if (rc == 0 && stored.is_damaged)
		return record_damaged(search->question->text, "row", err);
	/* An empty document has no vector, and so no neighbours. */
	if (rc < 0 || stored.vector_count == 0)
		return rc;

	CLEANUP(free_pointer) float *vector = calloc(stored.dimension, sizeof(float));
	if (!vector)
		return error_nomem(err);
	rc = vectors_load(view->reader.db, stored.key, stored.dimension, 1, vector, NULL, NULL,
			  err);
	if (rc < 0)
		return record_name_in_error(search->question->text, rc, err);
	return find_nearest(search, vector, rows_lookup(&view->cache->rows, stored.version), err);
}

static int find(struct search *search, struct error *err)
{
	const struct question *question = search->question;
	const struct filter *filter = question->request->filter;
	int rc = 0;

	if (filter)
		rc = selection_make(&search->selection, search->view, filter, search->cancel, err);
	if (rc < 0)
		return rc;
	if (question->request->subject == SUBJECT_NONE)
		return list_matches(search, err);
	if (question->request->subject == SUBJECT_LIKE)
		return find_like(search, err);
	rc = search_check_dimension(&search->view->collection->settings, question->dimension, err);
	return rc < 0 ? rc : find_nearest(search, question->vector, HNSW_NO_OWNER, err);
}

/* Large answers that are made at the same time share the limit of one. */
static int count_bytes(struct search *search, _Atomic size_t *answered, size_t printed,
		       struct error *err)
{
	size_t more = printed - search->counted;
	size_t own = atomic_fetch_add(answered, more) + more;
	size_t all =
		atomic_fetch_add(&search->view->collection->store->live->answering, more) + more;

	search->counted = printed;
	if (own > ANSWER_BYTES_MAX)
		return error_set(
			err, EFBIG,
			"the answer is over 256 MiB; ask for less with \"k\", \"offset\" or \"include\", or read export");
	if (own > SMALL_ANSWER_BYTES && all > ANSWER_BYTES_MAX + SMALL_ANSWER_BYTES)
		return error_set(err, ENOMEM,
				 "the answers under way are over 256 MiB in all; try again");
	return 0;
}

void search_forget(struct collection *collection, size_t answered)
{
	collection->store->live->answering -= answered;
}

/* A very long answer lets writers in as it goes, and leaves out the hits that they change. */
static int print(struct search *search, _Atomic size_t *answered, struct buffer *out,
		 struct error *err)
{
	struct view *view = search->view;
	uint64_t position = view->collection->counts.log_last;
	size_t start = out->size;

	for (size_t i = search->first; i < search->count; i++) {
		const struct hnsw_hit *found = &search->hits[i];
		struct hit hit = {found->owner, found->part, found->distance,
				  search->question->number};
		int rc = i == search->first || (i - search->first) % HITS_BETWEEN_PAUSES
				 ? 0
				 : view_pause(view, search->cancel, err);

		if (rc < 0)
			return rc;
		const struct row *row = &view->cache->rows.items[hit.row];
		if (!row_is_filled(&view->cache->rows, hit.row) || row->version > position)
			continue;
		if ((rc = hit_print(view, search->question->request, &hit, out, err)) < 0)
			return rc;
		if (out->size - start - search->counted > UNCOUNTED_BYTES &&
		    (rc = count_bytes(search, answered, out->size - start, err)) < 0)
			return rc;
	}
	return count_bytes(search, answered, out->size - start, err);
}

/* Opens the view, unless an earlier question left it open and it suits this one. */
static int renew_view(struct view *view, struct collection *collection, bool with_facets,
		      const struct cancel *cancel, struct error *err)
{
	int rc = view->collection ? view_pause(view, cancel, err) : 0;

	if (rc < 0 || (view->collection && cache_is_full(view->cache, with_facets)))
		return rc < 0 ? rc : 0;
	view_finish(view);
	return view_open(view, collection, with_facets, cancel, err);
}

int search_answer(struct view *view, struct collection *collection, const struct question *question,
		  const struct cancel *cancel, _Atomic size_t *answered, struct buffer *out,
		  struct error *err)
{
	size_t start = out->size;
	int rc = -ESTALE;

	for (int tries = 0; rc == -ESTALE && tries < TRIES; tries++) {
		CLEANUP(search_finish)
		struct search search = {.view = view, .question = question, .cancel = cancel};

		rc = renew_view(view, collection, question->request->filter, cancel, err);
		if (rc == 0 && (rc = find(&search, err)) == 0)
			rc = print(&search, answered, out, err);
		if (rc == -ESTALE) {
			view_finish(view);
			*answered -= search.counted;
			search_forget(collection, search.counted);
			buffer_truncate(out, start);
		}
	}
	return rc;
}

int search_locate(struct collection *collection, struct question *questions, size_t count,
		  const struct cancel *cancel, struct error *err)
{
	CLEANUP(view_finish) struct view view = {0};
	int rc = view_open(&view, collection, false, cancel, err);

	for (struct question *next = questions; rc == 0 && next < questions + count; next++)
		if (next->vector && view.cache->index &&
		    next->dimension == view.cache->config.dimension)
			rc = hnsw_locate(view.cache->index, next->vector, &next->place, err);
	return rc;
}
