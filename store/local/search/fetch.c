#include "store/local/search/fetch.h"

#include "index/keywords/snippet.h"
#include "store/format/json/text.h"
#include "store/local/state/state.h"

#include <stdlib.h>

/* An open reader holds up erasure. */
#define HITS_PER_READER 4096

bool hit_needs_fetch(const struct hit *hit, unsigned parts)
{
	return parts & ~(unsigned)PART_PASSAGE || (parts && hit->is_on_passage);
}

bool hit_needs_only_text(const struct hit *hit, unsigned parts)
{
	const unsigned text = PART_METADATA | PART_URI | PART_DOCUMENT;

	return parts & text && !hit_needs_fetch(hit, parts & ~text);
}

int hit_take_text(struct hit *hit, const struct mapped_text *text, struct arena *arena,
		  struct error *err)
{
	struct hit_content *content = arena_allocate(arena, sizeof(*content));

	if (!content)
		return error_nomem(err);
	*content = (struct hit_content){.line = 1,
					.metadata = text->metadata,
					.uri = text->uri,
					.document = text->document};
	hit->content = content;
	return 0;
}

static int check_passage(struct range passage, struct span text, struct error *err)
{
	if (!text.data || passage.start > passage.end || passage.end > text.size)
		return error_set(err, EIO, "a passage is damaged; unmount and run vecfs check");
	return 0;
}

/* Narrows `text` from the document to the passage, and counts the lines before that. */
static int find_passage(struct range passage, struct span *text, size_t *line, struct error *err)
{
	if (check_passage(passage, *text, err) < 0)
		return error_result(err);

	const char *start = text->data + passage.start;
	const char *line_break = memchr(text->data, '\n', passage.start);
	while (line_break) {
		++*line;
		line_break = memchr(line_break + 1, '\n', (size_t)(start - line_break - 1));
	}
	*text = (struct span){start, passage.end - passage.start};
	return 0;
}

/* Reads the range of the passage before the hit's, to leave their overlap out. */
static int fetch_passage_range(struct db *db, int64_t key, size_t dimension, const struct hit *hit,
			       struct range passage, struct hit_content *content, struct error *err)
{
	CLEANUP(free_pointer) float *unused = reallocarray(NULL, dimension, sizeof(float));
	struct range before = {0};
	int rc = unused ? 0 : error_nomem(err);

	if (rc == 0 && hit->passage_index > 0)
		rc = vectors_load(db, key + (hit->passage_index - 1) * vector_keys(dimension),
				  dimension, 1, unused, &before, NULL, err);
	content->passage_range = passage_without_overlap(passage, before.end);
	return rc;
}

static int fetch_all_passages(struct db *db, uint64_t collection, struct span id,
			      struct hit_content *content, struct arena *arena, struct error *err)
{
	struct record_row stored;
	int rc = record_find(db, collection, id, &stored, err);

	if (rc <= 0 || stored.is_damaged)
		return rc < 0 ? rc : db_damaged(err);

	size_t count = stored.vector_count;
	struct range *passages = arena_allocate(arena, count * sizeof(*passages));
	float *vectors = arena_allocate(arena, count * stored.dimension * sizeof(float));
	if (arena->failed)
		return error_nomem(err);
	rc = vectors_load(db, stored.key, stored.dimension, count, vectors, passages, NULL, err);
	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = check_passage(passages[i], content->text, err);
	content->passages = passages;
	content->passage_vectors = vectors;
	content->passage_count = count;
	content->dimension = stored.dimension;
	return rc;
}

int hit_fetch(struct db *db, uint64_t collection, int64_t key, size_t dimension, struct hit *hit,
	      unsigned parts, struct arena *arena, struct error *err)
{
	static const struct hit_content no_content;

	if (!hit_needs_fetch(hit, parts)) {
		hit->content = &no_content;
		return 0;
	}

	bool needs_passage =
		hit->is_on_passage && parts & (PART_PASSAGE | PART_EXCERPT | PART_SNIPPET);
	bool needs_text = parts & PART_SNIPPET || (hit->is_on_passage && parts & PART_ALL_PASSAGES);
	bool needs_document = needs_passage || needs_text || parts & PART_EXCERPT;
	bool needs_vector = dimension && (needs_passage || parts & PART_VECTORS);
	struct hit_content *content = arena_allocate(arena, sizeof(*content));
	float *vector = needs_vector ? arena_allocate(arena, dimension * sizeof(float)) : NULL;
	if (arena->failed)
		return error_nomem(err);

	CLEANUP(record_text_finish) struct record_text text = {0};
	struct range passage = {0};
	int rc = record_text_read(&text, db, key, hit->id,
				  parts | (needs_document ? PART_DOCUMENT : 0), err);
	if (rc < 0)
		return rc;

	struct span shown = text.document;
	*content = (struct hit_content){.line = 1};
	if (needs_vector)
		rc = vectors_load(db, key + hit->passage_index * vector_keys(dimension), dimension,
				  1, vector, needs_passage ? &passage : NULL, NULL, err);
	if (rc == 0 && needs_passage)
		rc = find_passage(passage, &shown, &content->line, err);
	if (needs_text)
		content->text = arena_copy(arena, text.document);
	if (rc == 0 && needs_passage && parts & PART_SNIPPET)
		rc = fetch_passage_range(db, key, dimension, hit, passage, content, err);
	if (rc == 0 && hit->is_on_passage && parts & PART_ALL_PASSAGES)
		rc = fetch_all_passages(db, collection, hit->id, content, arena, err);
	if (rc < 0)
		return record_name_in_error(hit->id, rc, err);

	content->metadata = arena_copy(arena, text.metadata);
	content->uri = arena_copy(arena, text.uri);
	if (parts & PART_DOCUMENT)
		content->document = needs_text ? content->text : arena_copy(arena, text.document);
	if (parts & PART_VECTORS) {
		content->vector = vector;
		content->dimension = dimension;
	}
	if (parts & PART_PASSAGE && needs_passage)
		content->passage = arena_copy(arena, shown);
	if (parts & PART_EXCERPT) {
		if (shown.data)
			shown = text_past_front_matter(text.document, shown, &content->line);
		if (shown.size > EXCERPT_BYTES)
			shown.size = utf8_valid_prefix((struct span){shown.data, EXCERPT_BYTES});
		content->excerpt = arena_copy(arena, shown);
	}
	hit->content = content;
	return arena->failed ? error_nomem(err) : 0;
}

int local_fetch(struct collection *collection, struct hit *hits, size_t count, unsigned parts,
		size_t bytes, struct arena *arena, const struct cancel *cancel, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	size_t done = 0;
	int rc = cancel_check(cancel, err);

	if (rc == 0)
		rc = collection_read(local_collection_of(collection), &reader, err);
	for (; rc >= 0 && done < count && done < HITS_PER_READER && (!done || arena->bytes < bytes);
	     done++) {
		struct hit *hit = &hits[done];
		struct record_row row;

		hit->content = NULL;
		rc = collection_find_record(local_collection_of(collection), reader.db, hit->id,
					    &row, err);
		if (rc > 0 && row.is_damaged)
			rc = record_damaged(hit->id, "row", err);
		else if (rc > 0 && row.version == hit->version)
			rc = hit_fetch(reader.db, collection->ino, row.key, row.dimension, hit,
				       parts, arena, err);
	}
	return rc < 0 ? rc : (int)done;
}
