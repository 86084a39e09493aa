#include "store/files/paths.h"

#include "store/format/json/limits.h"
#include "store/format/name.h"
#include "store/local/sql/entries.h"
#include "store/local/sql/records.h"
#include "store/local/state/state.h"

#include <assert.h>

#define RECORDS_PER_WALK 4096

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

static int has_document(struct db *db, uint64_t collection, struct span id, struct error *err)
{
	struct record_row stored;
	int rc = record_find(db, collection, id, &stored, err);

	return rc <= 0 ? rc : stored.document_size >= 0;
}

/* 1 if a document has the id of one of the folders on the way to this one. */
static int is_below_document(struct db *db, uint64_t collection, struct span id, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < id.size; i++)
		if (id.data[i] == '/')
			rc = has_document(db, collection, (struct span){id.data, i}, err);
	return rc;
}

/* 1 if a document with this id is shown at that very path, and 0 if under its escaped name. */
static int is_shown_as_path(struct db *db, uint64_t collection, struct span id, struct error *err)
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

		int rc = is_below_document(db, collection, id, err);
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
		rc = has_document(db, collection, buffer_span(&unescaped), err);
		if (rc <= 0)
			return rc < 0 ? rc : 1;
	}
}

int path_to_id(struct db *db, uint64_t collection, const char *path, struct buffer *id,
	       struct error *err)
{
	int rc = path_check(path, err);

	if (rc < 0)
		return rc;
	if (!strchr(path, '/') && strchr(path, '%')) {
		rc = name_to_id(path, id, err);
		if (rc < 0 || id->size == strlen(path))
			return rc;
		rc = has_document(db, collection, buffer_span(id), err);
		if (rc > 0) {
			rc = is_shown_as_path(db, collection, buffer_span(id), err);
		} else if (rc == 0 && can_be_path(buffer_span(id))) {
			rc = 1;
		} else if (rc == 0) {
			/* A new file would be shown under this name with either id. */
			rc = has_document(db, collection, span_of(path), err);
		}
		if (rc <= 0)
			return rc;
	}
	buffer_set(id, span_of(path));
	return buffer_check(id, err);
}

/* Sets `path` to where a document with this id is shown. */
static int path_from_id(struct db *db, uint64_t collection, struct span id, struct buffer *path,
			struct error *err)
{
	int as_path = is_shown_as_path(db, collection, id, err);
	char name[NAME_SIZE];

	if (as_path < 0)
		return as_path;
	if (!as_path)
		name_from_id(id, name);
	buffer_set(path, as_path ? id : span_of(name));
	return buffer_check(path, err);
}

void walk_finish(struct walk *walk)
{
	buffer_finish(&walk->last_id);
}

/* Whatever starts with `prefix`, which is empty or ends in a slash, sorts before the result. */
static void set_bound(struct buffer *bound, struct span prefix)
{
	buffer_set(bound, prefix);
	buffer_add_text(bound, "\xff");
}

static int walk_entries(struct db *db, const struct place *folder, struct span prefix,
			path_visitor visit, void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer bound = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	int rc;

	set_bound(&bound, prefix);
	if (bound.failed)
		return error_nomem(err);

	SQL(sql, db,
	    "SELECT name, ino FROM entries WHERE parent = ? AND area = ? AND name > ? AND name < ?",
	    INT(folder->collection->ino), INT(folder->area), BLOB(prefix),
	    BLOB(buffer_span(&bound)));
	while ((rc = sql_step(&sql, err)) > 0) {
		buffer_set(&path, sql_span(&sql, 0));
		if ((rc = buffer_check(&path, err)) < 0 ||
		    (rc = visit(context, path.data, (uint64_t)sql_int(&sql, 1), err)) != 0)
			break;
	}
	return rc;
}

static int walk_documents(struct db *db, uint64_t collection, struct span prefix, struct walk *walk,
			  path_visitor visit, void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer after = {0};
	CLEANUP(buffer_finish) struct buffer bound = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	int rc = 0;

	buffer_set(&after, prefix);
	set_bound(&bound, buffer_span(&after));
	if (walk->last_id.data)
		buffer_set(&after, buffer_span(&walk->last_id));
	if (after.failed || bound.failed)
		return error_nomem(err);

	SQL(sql, db,
	    "SELECT " RECORD_ROW_HEADER_COLUMNS " FROM records"
	    " WHERE collection = ? AND id > ? AND id < ? ORDER BY id",
	    INT(collection), BLOB(buffer_span(&after)), BLOB(buffer_span(&bound)));
	for (int count = 0; count < RECORDS_PER_WALK; count++) {
		if ((rc = sql_step(&sql, err)) <= 0)
			return rc;

		struct record_row stored = record_row_read_header(&sql);
		walk->records_seen++;
		if (stored.document_size < 0 && !stored.is_damaged)
			continue;
		if ((rc = path_from_id(db, collection, sql_span(&sql, 0), &path, err)) < 0 ||
		    (strncmp(path.data, prefix.data, prefix.size) == 0 &&
		     (rc = visit(context, path.data, 0, err)) != 0))
			return rc;
	}
	buffer_set(&walk->last_id, sql_span(&sql, 0));
	return walk->last_id.failed ? error_nomem(err) : 1;
}

int folder_walk(struct db *db, const struct place *folder, struct walk *walk, path_visitor visit,
		void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer prefix = {0};

	buffer_printf(&prefix, "%s%s", folder->path, folder->path[0] ? "/" : "");
	if (prefix.failed)
		return error_nomem(err);
	if (!walk->entries_done) {
		int rc = walk_entries(db, folder, buffer_span(&prefix), visit, context, err);

		if (rc != 0)
			return rc;
		walk->entries_done = true;
	}
	if (folder->area != AREA_DOCUMENTS || path_is_scratch(folder->path))
		return 0;
	return walk_documents(db, folder->collection->ino, buffer_span(&prefix), walk, visit,
			      context, err);
}

static int note_found(void *context, const char *path, uint64_t ino, struct error *err)
{
	*(bool *)context = true;
	return 1;
}

int folder_has_content(struct db *db, const struct place *folder, struct error *err)
{
	CLEANUP(walk_finish) struct walk walk = {0};
	bool found = false;
	int rc;

	while ((rc = folder_walk(db, folder, &walk, note_found, &found, err)) > 0 && !found)
		;
	return rc < 0 ? rc : found;
}
