/*
 * Skipping subfolders is all that it takes below the top. But the top also shows the documents
 * whose ids cannot be paths, and those may lie anywhere in the order of ids. So the first listing
 * goes through every record and notes them, and later ones bring that note up to date from the log.
 */
#include "store/files/shallow_walk.h"

#include "store/backend.h"
#include "store/format/name.h"

#include <assert.h>
#include <stdlib.h>

/* It is quicker to go through every record than through more of the log than this. */
#define LOG_ENTRIES_MAX 4096

/* The documents with a slash in their ids that are shown at the top, as of a position of the log.
 */
struct escaped_ids {
	uint64_t position;
	size_t size;
	char ids[]; /* each after its size, as a size_t */
};

struct top_walk {
	struct collection *collection;
	path_visitor visit;
	void *context;
	struct buffer ids; /* as in struct escaped_ids */
};

static void note_id(struct top_walk *walk, struct span id)
{
	buffer_add(&walk->ids, &id.size, sizeof(id.size));
	buffer_add_span(&walk->ids, id);
}

/* For the walk through every record. */
static int note_and_visit(void *context, struct span id, const char *path, struct error *err)
{
	struct top_walk *walk = context;

	if (memchr(id.data, '/', id.size) && !strchr(path, '/'))
		note_id(walk, id);
	return walk->visit(walk->context, path, 0, err);
}

static int walk_everything(struct top_walk *walk, uint64_t position, struct error *err)
{
	uint64_t records_seen = 0;
	int rc = documents_walk(walk->collection, span_of(""), false, note_and_visit, walk,
				&records_seen, err);

	return rc != 0 ? rc : records_check_scan(walk->collection, position, records_seen, err);
}

/* Notes and visits the document with this id, if it is now one of those. */
static int review_id(struct top_walk *walk, struct span id, struct error *err)
{
	char name[NAME_SIZE];
	int rc = memchr(id.data, '/', id.size) ? document_is_escaped(walk->collection, id, err) : 0;

	if (rc <= 0)
		return rc;
	note_id(walk, id);
	name_from_id(id, name);
	return walk->visit(walk->context, name, 0, err);
}

/* 1 if there are records below an id, whose documents it may have displaced. */
static int has_records_below(struct collection *collection, struct span id, struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	CLEANUP(buffer_finish) struct buffer prefix = {0};

	buffer_add_span(&prefix, id);
	buffer_add_text(&prefix, "/");

	struct record_scan scan = {.prefix = buffer_span(&prefix), .limit = 1};
	int rc = prefix.failed ? error_nomem(err) : records_scan(collection, &scan, &page, err);
	return rc < 0 ? rc : page.count > 0;
}

/* Adds the ids that the log has after the note, to `ids`. Returns 0 if that cannot tell it all. */
static int add_logged_ids(struct collection *collection, const struct escaped_ids *known,
			  uint64_t position, struct log_page *log, struct buffer *ids,
			  struct error *err)
{
	uint64_t count = position - known->position;

	if (count > LOG_ENTRIES_MAX)
		return 0;

	int rc = count ? records_read_log(collection, known->position + 1, count, log, err) : 0;
	if (rc < 0 || log->count != count || (count && log->rows[0].seq != known->position + 1))
		return rc;
	for (size_t i = 0; i < count; i++) {
		if (log->rows[i].op == LOG_DELETE)
			continue;
		rc = has_records_below(collection, log->rows[i].id, err);
		if (rc != 0)
			return rc < 0 ? rc : 0;
		buffer_add(ids, &log->rows[i].id, sizeof(struct span));
	}
	return 1;
}

static int compare_spans(const void *a, const void *b)
{
	return span_compare(*(const struct span *)a, *(const struct span *)b);
}

/* Reviews the ids of the note and of the log since. Returns 1, or 0 if it could not. */
static int catch_up(struct top_walk *walk, const struct escaped_ids *known, uint64_t position,
		    struct error *err)
{
	CLEANUP(log_page_finish) struct log_page log = {0};
	CLEANUP(buffer_finish) struct buffer list = {0};
	int rc = add_logged_ids(walk->collection, known, position, &log, &list, err);

	if (rc <= 0)
		return rc;
	for (const char *next = known->ids; next < known->ids + known->size;) {
		struct span id = {.data = next + sizeof(id.size)};

		memcpy(&id.size, next, sizeof(id.size));
		buffer_add(&list, &id, sizeof(id));
		next = id.data + id.size;
	}

	struct span *ids = (struct span *)list.data;
	size_t count = list.size / sizeof(*ids);
	rc = buffer_check(&list, err);
	if (rc == 0 && count)
		qsort(ids, count, sizeof(*ids), compare_spans);
	for (size_t i = 0; rc == 0 && i < count; i++)
		if (i == 0 || !span_equal(ids[i - 1], ids[i]))
			rc = review_id(walk, ids[i], err);
	return rc < 0 ? rc : 1;
}

static int visit_path(void *context, struct span id, const char *path, struct error *err)
{
	const struct top_walk *walk = context;

	return walk->visit(walk->context, path, 0, err);
}

/* If memory is short, the next listing goes through every record again. */
static void keep_note(const struct top_walk *walk, uint64_t position)
{
	struct escaped_ids *note = walk->ids.failed ? NULL : malloc(sizeof(*note) + walk->ids.size);

	if (!note)
		return;
	*note = (struct escaped_ids){position, walk->ids.size};
	if (note->size)
		memcpy(note->ids, walk->ids.data, note->size);
	free(atomic_exchange(&walk->collection->escaped_ids, note));
}

static int walk_top(struct top_walk *walk, struct error *err)
{
	struct collection *collection = walk->collection;
	CLEANUP(free_pointer)
	struct escaped_ids *known = atomic_exchange(&collection->escaped_ids, NULL);
	uint64_t position = log_position(collection);
	int rc = known ? catch_up(walk, known, position, err) : 0;

	if (rc == 0)
		rc = walk_everything(walk, position, err);
	else if (rc > 0)
		rc = documents_walk(collection, span_of(""), true, visit_path, walk, NULL, err);
	if (rc == 0 && store_can(collection->store, STORE_HAS_LOG))
		keep_note(walk, position);
	return rc;
}

int folder_walk_shallow(const struct place *folder, path_visitor visit, void *context,
			struct error *err)
{
	CLEANUP(buffer_finish) struct buffer prefix = {0};
	struct top_walk walk = {folder->collection, visit, .context = context};
	int rc = 0;

	assert(folder->area == AREA_DOCUMENTS);
	buffer_printf(&prefix, "%s%s", folder->path, folder->path[0] ? "/" : "");
	if (prefix.failed)
		return error_nomem(err);
	if (!folder->path[0])
		rc = walk_top(&walk, err);
	else if (!path_is_scratch(folder->path))
		rc = documents_walk(folder->collection, buffer_span(&prefix), true, visit_path,
				    &walk, NULL, err);
	buffer_finish(&walk.ids);
	/* Entries come last, since a folder gets one in the commit that removes its last document.
	 */
	return rc != 0 ? rc : entries_walk(folder, buffer_span(&prefix), true, visit, context, err);
}
