#include "store/remote/opensearch/hits.h"

#include "index/keywords/snippet.h"
#include "store/format/json/text.h"
#include "store/remote/tally.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define HITS_PER_FETCH 256

static const void *copy_bytes(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_allocate(arena, size);

	return copy ? memcpy(copy, bytes, size) : NULL;
}

static void fill_text(struct hit_content *content, const struct hit *hit,
		      const struct record *record, unsigned parts, struct arena *arena)
{
	struct span document = buffer_span(&record->document);
	struct span shown = document;

	if (parts & PART_SNIPPET || (hit->is_on_passage && parts & PART_ALL_PASSAGES))
		content->text = arena_copy(arena, document);
	if (parts & PART_DOCUMENT)
		content->document =
			content->text.data ? content->text : arena_copy(arena, document);
	if (hit->is_on_passage && parts & (PART_PASSAGE | PART_EXCERPT | PART_SNIPPET)) {
		const struct range *passage = &record->passages[hit->passage_index];

		shown = span_between(document, passage->start, passage->end);
		for (size_t i = 0; i < passage->start; i++)
			content->line += document.data[i] == '\n';
		content->passage_range =
			passage_without_overlap(*passage, hit->passage_index ? passage[-1].end : 0);
		if (parts & PART_PASSAGE)
			content->passage = arena_copy(arena, shown);
	}
	if (parts & PART_EXCERPT && shown.data) {
		shown = text_past_front_matter(document, shown, &content->line);
		shown.size = utf8_valid_prefix(
			(struct span){shown.data, MIN(shown.size, EXCERPT_BYTES)});
		content->excerpt = arena_copy(arena, shown);
	}
}

int hit_fill(struct hit *hit, const struct row *row, unsigned parts, struct arena *arena,
	     struct error *err)
{
	const struct record *record = &row->record;
	struct hit_content *content = arena_allocate(arena, sizeof(*content));
	size_t vector_size = record->dimension * sizeof(float);

	if (!content)
		return error_nomem(err);
	if (hit->is_on_passage && (!record->passages || hit->passage_index >= record->vector_count))
		return fail_reply(err, "a record");
	*content = (struct hit_content){.line = 1};
	if (parts & PART_METADATA)
		content->metadata = arena_copy(arena, buffer_span(&record->metadata));
	if (parts & PART_URI)
		content->uri = arena_copy(arena, buffer_span(&record->uri));
	fill_text(content, hit, record, parts, arena);
	if (parts & PART_VECTORS && record->vector_count) {
		content->dimension = record->dimension;
		content->vector =
			copy_bytes(arena, record->vectors + hit->passage_index * record->dimension,
				   vector_size);
	}
	if (parts & PART_ALL_PASSAGES && hit->is_on_passage) {
		size_t count = content->passage_count = record->vector_count;

		content->dimension = record->dimension;
		content->passages =
			copy_bytes(arena, record->passages, count * sizeof(struct range));
		content->passage_vectors = copy_bytes(arena, record->vectors, count * vector_size);
	}
	hit->content = content;
	return arena->failed ? error_nomem(err) : 0;
}

int cluster_fetch(struct collection *collection, struct hit *hits, size_t count, unsigned parts,
		  size_t bytes, struct arena *arena, const struct cancel *cancel, struct error *err)
{
	static const struct hit_content no_content;
	CLEANUP(arena_finish) struct arena memory = {0};
	struct lookup *lookups[HITS_PER_FETCH] = {0};
	size_t done = 0;

	count = MIN(count, HITS_PER_FETCH);
	for (size_t i = 0; i < count; i++) {
		hits[i].content = parts ? NULL : &no_content;
		lookups[i] = arena_allocate(&memory, sizeof(struct lookup));
		if (!lookups[i])
			return error_nomem(err);
		lookups[i]->key = (struct record_key){.id = hits[i].id};
	}
	if (!parts)
		return (int)count;

	int rc = index_get(cluster_collection_of(collection), lookups, count, &memory, err);
	for (; rc == 0 && done < count && (done == 0 || arena->bytes < bytes); done++) {
		const struct lookup *lookup = lookups[done];

		if (lookup->revision.term && lookup->row.info.version == hits[done].version)
			rc = hit_fill(&hits[done], &lookup->row, parts, arena, err);
		else /* The search was of an older state, so its next try must refresh. */
			cluster_collection_of(collection)->writes++;
	}
	return rc < 0 ? rc : (int)done;
}

struct candidate {
	uint64_t version;
	struct metadata_value value; /* VALUE_NONE if it has none to be sorted by */
	struct span id;
	char *bytes; /* which those two point into */
};

/* Keeps the first `wanted` in the order, and at times as many more. */
struct ordering {
	const struct query *query;
	size_t wanted;
	struct buffer candidates, scratch;
};

static int compare_candidates(const void *a, const void *b, void *query)
{
	const struct candidate *left = a, *right = b;
	int order = (int)value_class(&left->value) - (int)value_class(&right->value);

	if (order == 0 && left->value.type != VALUE_NONE)
		order = ((const struct query *)query)->descending
				? value_compare(&right->value, &left->value)
				: value_compare(&left->value, &right->value);
	return order ? order : span_compare(left->id, right->id);
}

/* Sorts them, and returns how many are left. */
static size_t keep_first(struct ordering *ordering, size_t most)
{
	struct candidate *all = (struct candidate *)ordering->candidates.data;
	size_t count = ordering->candidates.size / sizeof(*all);

	if (count == 0)
		return 0;
	if (most)
		qsort_r(all, count, sizeof(*all), compare_candidates, (void *)ordering->query);
	while (count > most)
		free(all[--count].bytes);
	buffer_truncate(&ordering->candidates, count * sizeof(*all));
	return count;
}

static void ordering_finish(struct ordering *ordering)
{
	keep_first(ordering, 0);
	buffer_finish(&ordering->candidates);
	buffer_finish(&ordering->scratch);
}

static int add_candidate(void *context, const struct found_row *found, struct error *err)
{
	struct ordering *ordering = context;
	struct candidate candidate = {found->row.info.version,
				      {VALUE_NONE, .text = span_of("")},
				      .id = row_id(&found->row)};
	struct span *text = &candidate.value.text;
	struct span json;
	int rc = metadata_find_value(buffer_span(&found->row.record.metadata),
				     ordering->query->order_by, &json, err);

	if (rc >= 0 && json.size && json.data[0] != '[')
		rc = value_parse(json, &ordering->scratch, &candidate.value, err);
	if (rc < 0)
		return rc;
	if (!buffer_reserve(&ordering->candidates, sizeof(candidate)) ||
	    !(candidate.bytes = malloc(candidate.id.size + text->size)))
		return error_nomem(err);
	candidate.id.data = memcpy(candidate.bytes, candidate.id.data, candidate.id.size);
	text->data = memcpy(candidate.bytes + candidate.id.size, text->data, text->size);
	buffer_add(&ordering->candidates, &candidate, sizeof(candidate));
	if (ordering->candidates.size / sizeof(candidate) / 2 > ordering->wanted)
		keep_first(ordering, ordering->wanted);
	return 0;
}

int hits_list_in_order(struct cluster_collection *collection, const struct query *query,
		       struct row_search search, const struct filter *filter, struct hit_list *list,
		       struct error *err)
{
	CLEANUP(ordering_finish)
	struct ordering ordering = {query,
				    .wanted = query->k + MIN(query->offset, SIZE_MAX - query->k)};

	search.fields = FIELD_LABELS;
	if (index_walk(collection, search, filter, add_candidate, &ordering, err) < 0)
		return error_result(err);

	size_t count = keep_first(&ordering, ordering.wanted);
	const struct candidate *all = (const struct candidate *)ordering.candidates.data;
	list->hits = reallocarray(NULL, count + 1, sizeof(*list->hits));
	for (size_t i = query->offset; list->hits && i < count; i++)
		list->hits[list->count++] = (struct hit){arena_copy(&list->ids, all[i].id),
							 all[i].version, .distance = NAN};
	return !list->hits || list->ids.failed ? error_nomem(err) : 0;
}
