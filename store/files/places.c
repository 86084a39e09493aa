#include "store/files/places.h"

#include "store/files/paths.h"
#include "store/format/name.h"

#include <xxhash.h>

void resolved_file_finish(struct resolved_file *file)
{
	buffer_finish(&file->id);
	*file = (struct resolved_file){0};
}

struct address place_address(const struct place *place)
{
	return (struct address){place->collection->ino, place->area, span_of(place->path)};
}

static int classify_at_home(const char *name, enum kind *kind, struct error *err)
{
	if (strcmp(name, RECORDS_NAME) == 0 || strcmp(name, ".live") == 0)
		return error_set(err, EPERM,
				 "%s is the collection's own entry, and cannot be a file", name);
	*kind = strcmp(name, SETTINGS_NAME) == 0 ? KIND_SETTINGS : KIND_SCRATCH;
	return 0;
}

int file_classify(const struct place *place, enum kind *kind, struct error *err)
{
	int rc = path_check(place->path, err);

	if (rc < 0)
		return rc;
	if (place->area == AREA_HOME)
		return classify_at_home(place->path, kind, err);
	if (path_is_scratch(place->path))
		*kind = KIND_SCRATCH;
	else
		*kind = place->area == AREA_RECORDS ? KIND_RECORD : KIND_DOCUMENT;
	return 0;
}

int folder_check_name(const struct place *place, struct error *err)
{
	enum kind kind;

	if (place->area != AREA_DOCUMENTS && !path_is_scratch(place->path))
		return error_set(
			err, EPERM,
			"outside documents/ a folder is for scratch files, and its name starts with a dot");
	if (!strchr(place->path, '/') && !path_is_scratch(place->path) &&
	    name_is_shortened(place->path))
		return error_set(err, EINVAL,
				 "a folder's name cannot end in %%~ and 32 hex digits; rename it");
	return file_classify(place, &kind, err);
}

static int find_entry(struct db *db, struct address address, struct resolved_file *file,
		      struct error *err)
{
	struct entry entry;
	int rc = entry_find(db, address, &entry, err);

	if (rc > 0) {
		file->exists = true;
		file->kind = entry.kind;
		file->attrs = entry.attrs;
	}
	return rc;
}

static struct address records_address(const struct place *place)
{
	return (struct address){place->collection->ino, AREA_HOME, span_of(RECORDS_NAME)};
}

/* With `as_record_name`, the path is read as a name in records/ would be. */
static int find_record(struct db *db, const struct place *place, bool as_record_name,
		       struct resolved_file *file, struct error *err)
{
	uint64_t collection = place->collection->ino;
	int rc;

	if (as_record_name) {
		rc = record_find_name(db, collection, place->path, &file->stored, &file->id, err);
	} else {
		rc = path_to_id(db, collection, place->path, &file->id, err);
		if (rc == 0)
			rc = record_find(db, collection, buffer_span(&file->id), &file->stored,
					 err);
	}
	file->has_record = rc > 0;
	file->exists = rc > 0 && (file->kind == KIND_RECORD || file->stored.document_size >= 0);
	if (file->exists) {
		file->attrs = file->stored.attrs;
		if (file->kind == KIND_DOCUMENT)
			file->attrs.size = (uint64_t)file->stored.document_size;
	}
	return rc < 0 ? rc : 0;
}

/* A folder that was never made has the attributes of records/. */
static int find_folder(struct db *db, const struct place *place, struct resolved_file *file,
		       struct error *err)
{
	int rc = find_entry(db, place_address(place), file, err);

	if (rc != 0 || (rc = folder_has_content(db, place, err)) <= 0 ||
	    (rc = find_entry(db, records_address(place), file, err)) <= 0)
		return rc;

	uint64_t hash =
		XXH3_64bits_withSeed(place->path, strlen(place->path), place->collection->ino);
	file->kind = KIND_FOLDER;
	file->derived = true;
	file->attrs.ino = INO_DERIVED | (hash & (INO_DERIVED - 1));
	return 0;
}

int place_resolve(struct db *db, const struct place *place, struct resolved_file *file,
		  struct error *err)
{
	int rc;

	if (!place->path[0]) {
		rc = find_entry(db, records_address(place), file, err);
		if (place->area == AREA_DOCUMENTS)
			file->kind = KIND_FOLDER;
	} else if (place->area == AREA_HOME || path_is_scratch(place->path)) {
		if ((rc = find_entry(db, place_address(place), file, err)) == 0)
			rc = file_classify(place, &file->kind, err);
	} else {
		bool is_shortened = !strchr(place->path, '/') && name_is_shortened(place->path);

		file->kind = place->area == AREA_RECORDS ? KIND_RECORD : KIND_DOCUMENT;
		rc = find_record(db, place, place->area == AREA_RECORDS || is_shortened, file, err);
		if (rc == 0 && !file->exists && place->area == AREA_DOCUMENTS)
			rc = find_folder(db, place, file, err);
	}
	return rc < 0 ? rc : 0;
}

int place_find(struct db *db, const struct place *place, struct resolved_file *file,
	       struct error *err)
{
	int rc = place_resolve(db, place, file, err);

	if (rc == 0 && !file->exists && file->kind == KIND_DOCUMENT && strchr(place->path, '%') &&
	    !strchr(place->path, '/')) {
		rc = find_record(db, place, true, file, err);
		file->is_alias = file->exists;
	}
	if (rc == -EPERM || (rc == 0 && !file->exists))
		return error_set(err, ENOENT, "there is no such file");
	return rc;
}

int place_recall_id(struct db *db, const struct place *place, struct resolved_file *file,
		    struct error *err)
{
	char name[NAME_SIZE];
	int rc;

	if (file->id.data)
		return 0;
	SQL(sql, db, "SELECT id FROM log WHERE collection = ? ORDER BY seq DESC",
	    INT(place->collection->ino));
	while ((rc = sql_step(&sql, err)) > 0) {
		struct span id = sql_span(&sql, 0);

		if (name_from_id(id, name) && strcmp(name, place->path) == 0) {
			buffer_set(&file->id, id);
			return buffer_check(&file->id, err);
		}
	}
	return rc;
}

int place_require_id(const struct place *place, struct span content, struct resolved_file *file,
		     struct error *err)
{
	char name[NAME_SIZE];

	if (file->id.data)
		return 0;
	if (!content.size || !name_from_id(content, name) || strcmp(name, place->path) != 0)
		return error_set(
			err, EINVAL,
			"a name that ends in %%~ and 32 hex digits stands for a long id, which the record's \"id\" must give");
	buffer_set(&file->id, content);
	return buffer_check(&file->id, err);
}

int place_touch_parent(struct txn *txn, const struct place *place, struct error *err)
{
	struct address address = place_address(place);
	const char *slash = strrchr(place->path, '/');
	struct entry parent;
	int rc;

	if (place->area == AREA_HOME && !slash) {
		rc = entry_get(txn->db, address.parent, &parent, NULL, err);
	} else {
		address.name.size = slash ? (size_t)(slash - place->path) : 0;
		rc = entry_find(txn->db, slash ? address : records_address(place), &parent, err);
	}
	return rc <= 0 ? rc : entry_touch(txn->db, &parent, err);
}

int place_keep_folder(struct txn *txn, const struct place *place, struct resolved_file *folder,
		      struct error *err)
{
	if (!folder->derived)
		return 0;
	folder->derived = false;
	return entry_put(txn->db, place_address(place), KIND_FOLDER, &folder->attrs,
			 (struct span){0}, (struct span){0}, err);
}

int place_keep_parents(struct txn *txn, const struct place *place, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	int rc = 0;

	if (!strchr(place->path, '/'))
		return 0;
	buffer_add_text(&path, place->path);
	if (path.failed)
		return error_nomem(err);
	for (char *slash; rc == 0 && (slash = strrchr(path.data, '/'));) {
		CLEANUP(resolved_file_finish) struct resolved_file folder = {0};
		struct place parent = {place->collection, place->area, path.data};

		*slash = '\0';
		if ((rc = place_resolve(txn->db, &parent, &folder, err)) == 0)
			rc = place_keep_folder(txn, &parent, &folder, err);
	}
	return rc;
}
