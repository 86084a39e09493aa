#include "store/local/search/keywords.h"

#include <math.h>
#include <stdlib.h>

/* An open reader holds up erasure, so these bound the work that is done with one. */
#define POSTINGS_WITH_A_READER ((size_t)16 << 20)
#define BYTES_PER_READER ((size_t)16 << 20)
#define BYTES_PER_ROW 2048 /* what finding a row costs, in bytes read */

int words_parse(const struct view *view, struct span text, struct hit_list *list, struct error *err)
{
	assert(view->cache->keywords && !list->words);
	list->words = calloc(1, sizeof(*list->words));
	if (!list->words)
		return error_nomem(err);
	return keyword_query_parse(list->words, view->cache->language, text, err);
}

struct scope {
	const struct rows *rows;
	const struct selection *selection;
};

static bool is_selected(void *context, uint32_t row)
{
	const struct selection *selection = ((const struct scope *)context)->selection;

	return row / 64 < selection->words && selection->bits[row / 64] >> row % 64 & 1;
}

static int compare_ids(void *context, uint32_t a, uint32_t b)
{
	const struct rows *rows = ((const struct scope *)context)->rows;

	return span_compare(row_id(rows, a), row_id(rows, b));
}

static bool is_slow_search(const struct view *view, const struct hit_list *list)
{
	return list->words->count * view->cache->rows.count > POSTINGS_WITH_A_READER;
}

int words_search(struct view *view, const struct selection *selection, size_t k,
		 const struct hit_list *list, struct hit **out, struct error *err)
{
	const struct search_cache *cache = view->cache;
	struct scope scope = {&cache->rows, selection};
	struct keyword_search search = {k, selection->bits ? is_selected : NULL, compare_ids,
					&scope};
	CLEANUP(free_pointer) struct keyword_hit *found = reallocarray(NULL, k + 1, sizeof(*found));
	bool is_slow = is_slow_search(view, list);

	if (!cache_is_full(cache, CACHE_KEYWORDS) ||
	    strcmp(cache->language, list->words->language) != 0)
		return error_set(err, ESTALE, "the keyword index fell behind meanwhile; try again");
	if (!found)
		return error_nomem(err);
	if (is_slow)
		view_close_reader(view);

	int count = inverted_index_search(cache->keywords, list->words, &search, found, err);
	if (count < 0 || (is_slow && view_renew_reader(view, err) < 0))
		return error_result(err);
	*out = reallocarray(NULL, (size_t)count + 1, sizeof(**out));
	if (!*out)
		return error_nomem(err);
	for (int i = 0; i < count; i++)
		(*out)[i] = (struct hit){
			.id = row_id(&cache->rows, found[i].owner),
			.version = cache->rows.items[found[i].owner].version,
			.distance = NAN,
			.has_score = true,
			.score = found[i].score,
			.keyword_score = found[i].score,
			.section = found[i].section,
		};
	return count;
}

int words_list_sections(struct view *view, struct hit_list *list, struct hit *hits, size_t count,
			struct error *err)
{
	const struct search_cache *cache = view->cache;
	CLEANUP(buffer_finish) struct buffer ranges = {0};
	CLEANUP(free_pointer) float *scores = NULL;
	bool is_slow = is_slow_search(view, list);

	if (is_slow)
		view_close_reader(view);
	for (struct hit *hit = hits; hit < hits + count; hit++) {
		buffer_truncate(&ranges, 0);
		if (inverted_index_list_sections(cache->keywords, list->words, &scores,
						 rows_lookup(&cache->rows, hit->version), &ranges,
						 err) < 0)
			return error_result(err);

		struct range *sections =
			arena_allocate(&list->ids, ranges.size + sizeof(*sections));
		if (!sections)
			return error_nomem(err);
		if (ranges.size)
			memcpy(sections, ranges.data, ranges.size);
		hit->sections = sections;
		hit->section_count = ranges.size / sizeof(*sections);
	}
	return is_slow ? view_renew_reader(view, err) : 0;
}

/* 1 or 0. It adds what it read to *bytes. */
static int row_is_blank(struct view *view, uint32_t row, size_t *bytes, struct error *err)
{
	const struct search_cache *cache = view->cache;
	CLEANUP(record_text_finish) struct record_text text = {0};

	if (cache->keywords && inverted_index_has_words(cache->keywords, row))
		return 0;

	int rc = record_text_read(&text, view->reader.db, cache->rows.items[row].key,
				  row_id(&cache->rows, row), PART_DOCUMENT, err);
	*bytes += BYTES_PER_ROW + text.document.size;
	return rc < 0 ? rc : text.document.data && text_is_blank(text.document);
}

int rows_drop_blank(struct view *view, struct hnsw_hit *found, size_t count, struct error *err)
{
	size_t bytes = 0;
	int kept = 0;

	for (size_t i = 0; i < count; i++) {
		int rc = row_is_blank(view, found[i].owner, &bytes, err);

		if (rc == 0)
			found[kept++] = found[i];
		if (rc >= 0 && bytes > BYTES_PER_READER) {
			bytes = 0;
			rc = view_renew_reader(view, err);
		}
		if (rc < 0)
			return rc;
	}
	return kept;
}
