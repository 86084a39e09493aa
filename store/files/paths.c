#include "store/files/paths.h"

#include "store/format/json/limits.h"
#include "store/format/name.h"

#include <assert.h>
#include <sys/param.h>

/* A walk often ends at its first record, so its pages start small and double. */
#define FIRST_PAGE_RECORDS 1
#define PAGE_RECORDS_MAX 512
#define PAGE_RECORDS_AFTER_SKIP 4

bool path_is_scratch(const char *path)
{
	return path[0] == '.' || strstr(path, "/.");
}

static bool can_be_name(struct span part)
{
	struct error ignored;

	return part.size && part.data[0] != '.' && name_check(part, &ignored) == 0;
}

/* Copies the first part of an id that can be a path. */
static void copy_first_name(struct span id, char name[NAME_SIZE])
{
	const char *slash = memchr(id.data, '/', id.size);
	size_t size = slash ? (size_t)(slash - id.data) : id.size;

	assert(size < NAME_SIZE);
	memcpy(name, id.data, size);
	name[size] = '\0';
}

static bool can_be_path(struct span id)
{
	const char *end = id.data + id.size;
	char first[NAME_SIZE];

	assert(id.data);
	for (const char *part = id.data; part;) {
		const char *slash = memchr(part, '/', (size_t)(end - part));

		if (!can_be_name((struct span){part, (size_t)((slash ? slash : end) - part)}))
			return false;
		part = slash ? slash + 1 : NULL;
	}
	copy_first_name(id, first);
	return !name_is_shortened(first);
}

int path_check(const char *path, struct error *err)
{
	const char *slash = strrchr(path, '/');

	if (strlen(path) > LIMIT_ID)
		return error_set(err, ENAMETOOLONG, "a path may have %zu bytes, as an id may",
				 LIMIT_ID);
	return name_check(span_of(slash ? slash + 1 : path), err);
}

int record_get_by_name(struct collection *collection, const char *name, unsigned parts,
		       struct stored_record *out, struct buffer *id, struct error *err)
{
	if (!name_is_shortened(name)) {
		int rc = name_to_id(name, id, err);

		return rc < 0 ? rc : records_get(collection, buffer_span(id), parts, out, err);
	}

	int rc = records_get_many(collection, &(struct record_key){.short_form = name}, 1, parts,
				  out, err);
	if (rc < 0 || !out->exists)
		return rc;
	buffer_set(id, buffer_span(&out->record.id));
	return id->failed ? error_nomem(err) : 1;
}

static int has_document(struct collection *collection, struct span id, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record stored = {0};
	int rc = records_get(collection, id, 0, &stored, err);

	return rc <= 0 ? rc : stored.info.document_size >= 0;
}

/* 1 if a document has the id of one of the folders on the way to this one. */
static int is_below_document(struct collection *collection, struct span id, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < id.size; i++)
		if (id.data[i] == '/')
			rc = has_document(collection, (struct span){id.data, i}, err);
	return rc;
}

/* 1 if a document with this id is shown at that very path, and 0 if under its escaped name. */
static int is_shown_as_path(struct collection *collection, struct span id, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer unescaped = {0};
	char first[NAME_SIZE];

	/*
	 * The first name may be the escaped name of another document. That one takes the name
	 * unless it is shown as a path, which is the same question for a shorter id.
	 */
	for (;; id = buffer_span(&unescaped)) {
		if (!can_be_path(id))
			return 0;

		int rc = is_below_document(collection, id, err);
		if (rc != 0)
			return rc < 0 ? rc : 0;
		copy_first_name(id, first);
		if (!strchr(first, '%'))
			return 1;
		rc = name_to_id(first, &unescaped, err);
		if (rc < 0)
			return rc;
		if (unescaped.size == strlen(first))
			return 1;
		rc = has_document(collection, buffer_span(&unescaped), err);
		if (rc <= 0)
			return rc < 0 ? rc : 1;
	}
}

int document_is_escaped(struct collection *collection, struct span id, struct error *err)
{
	int rc = is_shown_as_path(collection, id, err);

	return rc == 0 ? has_document(collection, id, err) : MIN(rc, 0);
}

int path_to_id(struct collection *collection, const char *path, struct buffer *id,
	       struct error *err)
{
	int rc = path_check(path, err);

	if (rc < 0)
		return rc;
	if (!strchr(path, '/') && strchr(path, '%')) {
		rc = name_to_id(path, id, err);
		if (rc < 0 || id->size == strlen(path))
			return rc;
		rc = has_document(collection, buffer_span(id), err);
		if (rc > 0) {
			rc = is_shown_as_path(collection, buffer_span(id), err);
		} else if (rc == 0 && can_be_path(buffer_span(id))) {
			rc = 1;
		} else if (rc == 0) {
			/* A new file would be shown under this name with either id. */
			rc = has_document(collection, span_of(path), err);
		}
		if (rc <= 0)
			return rc;
	}
	buffer_set(id, span_of(path));
	return buffer_check(id, err);
}

/* Whether two ids are in the same folder, which is not the top one. */
static bool share_folder(struct span id, struct span other)
{
	const char *slash = memrchr(id.data, '/', id.size);
	size_t size = slash ? (size_t)(slash + 1 - id.data) : 0;

	return size && other.size > size && memcmp(id.data, other.data, size) == 0 &&
	       !memchr(other.data + size, '/', other.size - size);
}

/* Changes `path` from where the previous document is shown, if any, to where this one is. */
static int advance_path(struct collection *collection, struct span id, struct buffer *path,
			struct error *err)
{
	/* Only its folder and its own name can keep a document from being shown as a path. */
	int as_path = share_folder(id, buffer_span(path)) ? can_be_path(id)
							  : is_shown_as_path(collection, id, err);
	char name[NAME_SIZE];

	if (as_path < 0)
		return as_path;
	if (!as_path)
		name_from_id(id, name);
	buffer_set(path, as_path ? id : span_of(name));
	return buffer_check(path, err);
}

/* The size of the path of the subfolder of `prefix` that a path is in, with its slash; or 0. */
static size_t subfolder_size(struct span path, struct span prefix)
{
	const char *slash = memchr(path.data + prefix.size, '/', path.size - prefix.size);

	return slash ? (size_t)(slash + 1 - path.data) : 0;
}

int entries_walk(const struct place *folder, struct span prefix, bool is_shallow,
		 path_visitor visit, void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer after = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct entry_range range = {
		{collection_ino(folder->collection), folder->area, .name = prefix}, prefix};

	for (;;) {
		struct entry entry;
		int rc = entries_first(collection_store(folder->collection), range, false, &entry,
				       &path, err);

		if (rc <= 0)
			return rc;
		buffer_set(&after, buffer_span(&path));

		size_t skipped = is_shallow ? subfolder_size(buffer_span(&path), prefix) : 0;
		if (skipped) {
			buffer_truncate(&after, skipped);
			buffer_add_text(&after, "\xff");
		}
		rc = after.failed ? error_nomem(err)
				  : visit(context, path.data, entry.attrs.ino, err);
		if (rc != 0)
			return rc;
		range.after.name = buffer_span(&after);
	}
}

int documents_walk(struct collection *collection, struct span prefix, bool is_shallow,
		   document_visitor *visit, void *context, uint64_t *records_seen,
		   struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct record_scan scan = {.prefix = prefix, .limit = FIRST_PAGE_RECORDS};
	struct span subfolder = {0}; /* that has been visited; the start of `path` */
	int rc = 0;

	while (rc == 0 && !page.is_last) {
		bool found_subfolder = false;

		rc = records_scan(collection, &scan, &page, err);
		for (size_t i = 0; rc == 0 && i < page.count; i++) {
			const struct stored_record *stored = &page.records[i];
			struct span id = buffer_span(&stored->record.id);

			scan.after = stored->cursor;
			if (records_seen)
				++*records_seen;
			if (subfolder.data && span_starts_with(id, subfolder))
				continue;
			subfolder = (struct span){0};
			if (stored->info.document_size < 0)
				continue;
			rc = advance_path(collection, id, &path, err);
			if (rc < 0 || !span_starts_with(buffer_span(&path), prefix))
				continue;
			rc = visit(context, id, path.data, err);

			size_t size = is_shallow ? subfolder_size(buffer_span(&path), prefix) : 0;
			subfolder = (struct span){size ? path.data : NULL, size};
			found_subfolder |= size > 0;
		}
		scan.skipped_prefix = subfolder;
		scan.limit = found_subfolder && subfolder.data
				     ? PAGE_RECORDS_AFTER_SKIP
				     : MIN(2 * scan.limit, PAGE_RECORDS_MAX);
	}
	return rc;
}

struct path_walk {
	path_visitor visit;
	void *context;
};

static int visit_document(void *context, struct span id, const char *path, struct error *err)
{
	const struct path_walk *walk = context;

	return walk->visit(walk->context, path, 0, err);
}

int folder_walk(const struct place *folder, path_visitor visit, void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer prefix = {0};

	buffer_printf(&prefix, "%s%s", folder->path, folder->path[0] ? "/" : "");
	if (prefix.failed)
		return error_nomem(err);

	/* Entries come last, since a folder gets one in the commit that removes its last document.
	 */
	int rc = 0;
	if (folder->area == AREA_DOCUMENTS && !path_is_scratch(folder->path))
		rc = documents_walk(folder->collection, buffer_span(&prefix), false, visit_document,
				    &(struct path_walk){visit, context}, NULL, err);
	return rc != 0 ? rc
		       : entries_walk(folder, buffer_span(&prefix), false, visit, context, err);
}

static int stop_at_first(void *context, const char *path, uint64_t ino, struct error *err)
{
	return 1;
}

int folder_has_content(const struct place *folder, struct error *err)
{
	return folder_walk(folder, stop_at_first, NULL, err);
}
