#include "store/files/paths.h"

#include "store/forms/limits.h"
#include "store/forms/name.h"
#include "store/tables/entries.h"
#include "store/tables/records.h"

#define RECORDS_PER_WALK 4096

static bool can_be_name(struct span part)
{
	struct error ignored;

	return part.size && part.data[0] != '.' && !memchr(part.data, '/', part.size) &&
	       name_check(part, &ignored) == 0;
}

int path_to_id(const char *path, struct buffer *id, struct error *err)
{
	size_t first_size = strcspn(path, "/");
	char first[NAME_SIZE] = "";
	int rc = name_check((struct span){path, first_size}, err);

	if (rc < 0)
		return rc;
	memcpy(first, path, first_size);
	if (!path[first_size])
		return name_to_id(first, id, err);
	if (name_is_shortened(first) || name_to_id(first, id, err) < 0 ||
	    !can_be_name(buffer_span(id)))
		return id->failed ? error_nomem(err)
				  : error_set(err, EINVAL,
					      "a folder's name cannot hold an escape such as %%2F");
	buffer_add_text(id, path + first_size);
	if (id->size > LIMIT_ID)
		return error_set(err, ENAMETOOLONG, "the path is the id, which may have %zu bytes",
				 LIMIT_ID);

	const char *last = strrchr(path, '/') + 1;
	rc = *last ? name_check(span_of(last), err) : 0;
	return rc < 0 ? rc : buffer_check(id, err);
}

/* 1 if the id, which has a slash, is shown in folders. */
static int is_nested(struct db *db, uint64_t collection, struct span id, struct error *err)
{
	const char *end = id.data + id.size;

	for (const char *part = id.data;;) {
		const char *slash = memchr(part, '/', (size_t)(end - part));
		struct stored stored;

		if (!can_be_name((struct span){part, (size_t)((slash ? slash : end) - part)}))
			return 0;
		if (!slash)
			return 1;

		struct span folder = {id.data, (size_t)(slash - id.data)};
		int rc = record_find(db, collection, folder, &stored, err);
		if (rc < 0 || (rc > 0 && stored.document_size >= 0))
			return rc < 0 ? rc : 0;
		part = slash + 1;
	}
}

/* Sets `path` to where a document with this id is shown. */
static int path_from_id(struct db *db, uint64_t collection, struct span id, struct buffer *path,
			struct error *err)
{
	const char *slash = memchr(id.data, '/', id.size);
	int nested = slash ? is_nested(db, collection, id, err) : 0;
	struct span first = {id.data, nested > 0 ? (size_t)(slash - id.data) : id.size};
	char name[NAME_SIZE];

	if (nested < 0)
		return nested;
	if (name_from_id(first, name) && nested) {
		first = id;
		name_from_id(id, name);
	}
	buffer_set(path, span_of(name));
	buffer_add(path, id.data + first.size, id.size - first.size);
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

static int walk_entries(struct db *db, uint64_t collection, struct span prefix, path_visitor visit,
			void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer bound = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	int rc;

	set_bound(&bound, prefix);
	if (bound.failed)
		return error_nomem(err);

	SQL(sql, db,
	    "SELECT name, ino FROM entries WHERE parent = ? AND area = ? AND name > ? AND name < ?",
	    INT(collection), INT(AREA_DOCUMENTS), BLOB(prefix), BLOB(buffer_span(&bound)));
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

	/* No document can be in a folder whose name is no part of an id. */
	buffer_add_text(&after, "");
	if (prefix.size && path_to_id(prefix.data, &after, err) < 0)
		return err->code == ENOMEM ? -ENOMEM : 0;
	set_bound(&bound, buffer_span(&after));
	if (walk->last_id.data)
		buffer_set(&after, buffer_span(&walk->last_id));
	if (after.failed || bound.failed)
		return error_nomem(err);

	SQL(sql, db,
	    "SELECT id, length(document) IS NOT NULL FROM records"
	    " WHERE collection = ? AND id > ? AND id < ? ORDER BY id",
	    INT(collection), BLOB(buffer_span(&after)), BLOB(buffer_span(&bound)));
	for (int count = 0; count < RECORDS_PER_WALK; count++) {
		if ((rc = sql_step(&sql, err)) <= 0)
			return rc;
		if (!sql_int(&sql, 1))
			continue;
		if ((rc = path_from_id(db, collection, sql_span(&sql, 0), &path, err)) < 0 ||
		    (strncmp(path.data, prefix.data, prefix.size) == 0 &&
		     (rc = visit(context, path.data, 0, err)) != 0))
			return rc;
	}
	buffer_set(&walk->last_id, sql_span(&sql, 0));
	return walk->last_id.failed ? error_nomem(err) : 1;
}

int folder_walk(struct db *db, uint64_t collection, const char *folder, struct walk *walk,
		path_visitor visit, void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer prefix = {0};

	buffer_printf(&prefix, "%s%s", folder, *folder ? "/" : "");
	if (prefix.failed)
		return error_nomem(err);
	if (!walk->entries_done) {
		int rc = walk_entries(db, collection, buffer_span(&prefix), visit, context, err);

		if (rc != 0)
			return rc;
		walk->entries_done = true;
	}
	return walk_documents(db, collection, buffer_span(&prefix), walk, visit, context, err);
}

static int note_found(void *context, const char *path, uint64_t ino, struct error *err)
{
	*(bool *)context = true;
	return 1;
}

int folder_has_content(struct db *db, uint64_t collection, const char *folder, struct error *err)
{
	CLEANUP(walk_finish) struct walk walk = {0};
	bool found = false;
	int rc;

	while ((rc = folder_walk(db, collection, folder, &walk, note_found, &found, err)) > 0 &&
	       !found)
		;
	return rc < 0 ? rc : found;
}
