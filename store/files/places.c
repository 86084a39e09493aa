#include "store/files/places.h"

#include "store/files/paths.h"
#include "store/format/name.h"

#include <xxhash.h>

void resolved_file_finish(struct resolved_file *file)
{
	buffer_finish(&file->id);
	stored_record_finish(&file->stored);
	*file = (struct resolved_file){0};
}

struct address place_address(const struct place *place)
{
	return (struct address){collection_ino(place->collection), place->area,
				.name = span_of(place->path)};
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

static int find_entry(const struct place *place, struct address address, struct resolved_file *file,
		      struct error *err)
{
	struct entry entry;
	int rc = entries_get(place_store(place), address, (struct entry_parts){0}, &entry, err);

	if (rc > 0) {
		file->exists = true;
		file->kind = entry.kind;
		file->attrs = entry.attrs;
	}
	return rc;
}

int place_read_entry(const struct place *place, struct entry_parts parts, struct attrs *attrs,
		     struct error *err)
{
	struct entry entry;
	int rc = entries_get(place_store(place), place_address(place), parts, &entry, err);

	if (rc <= 0)
		return rc < 0 ? rc : error_set(err, EAGAIN, "the file is gone");
	*attrs = entry.attrs;
	return 0;
}

static struct address records_address(const struct place *place)
{
	return (struct address){collection_ino(place->collection), AREA_HOME,
				.name = span_of(RECORDS_NAME)};
}

/* With `as_record_name`, the path is read as a name in records/ would be. */
static int find_record(const struct place *place, bool as_record_name, unsigned parts,
		       struct resolved_file *file, struct error *err)
{
	const struct record_info *info = &file->stored.info;
	int rc;

	if (as_record_name) {
		rc = record_get_by_name(place->collection, place->path, parts, &file->stored,
					&file->id, err);
	} else {
		rc = path_to_id(place->collection, place->path, &file->id, err);
		if (rc == 0)
			rc = records_get(place->collection, buffer_span(&file->id), parts,
					 &file->stored, err);
	}
	file->exists = rc > 0 && (file->kind == KIND_RECORD || info->document_size >= 0);
	if (file->exists) {
		file->attrs = info->attrs;
		if (file->kind == KIND_DOCUMENT)
			file->attrs.size = (uint64_t)info->document_size;
	}
	return rc < 0 ? rc : 0;
}

/* A folder that was never made has the attributes of records/. */
static int find_folder(const struct place *place, struct resolved_file *file, struct error *err)
{
	int rc = find_entry(place, place_address(place), file, err);

	if (rc != 0)
		return rc;
	rc = folder_has_content(place, err);
	/* If its last document was removed just now, that gave it an entry. */
	if (rc == 0)
		return find_entry(place, place_address(place), file, err);
	if (rc > 0)
		rc = find_entry(place, records_address(place), file, err);
	if (rc <= 0)
		return rc;

	uint64_t hash = XXH3_64bits_withSeed(place->path, strlen(place->path),
					     collection_ino(place->collection));
	file->kind = KIND_FOLDER;
	file->derived = true;
	file->attrs.ino = INO_DERIVED | (hash & (INO_DERIVED - 1));
	return 0;
}

int place_resolve(const struct place *place, unsigned parts, struct resolved_file *file,
		  struct error *err)
{
	int rc;

	resolved_file_finish(file);
	if (!place->path[0]) {
		rc = find_entry(place, records_address(place), file, err);
		if (place->area == AREA_DOCUMENTS)
			file->kind = KIND_FOLDER;
	} else if (place->area == AREA_HOME || path_is_scratch(place->path)) {
		rc = find_entry(place, place_address(place), file, err);
		if (rc == 0)
			rc = file_classify(place, &file->kind, err);
	} else {
		bool is_shortened = !strchr(place->path, '/') && name_is_shortened(place->path);

		file->kind = place->area == AREA_RECORDS ? KIND_RECORD : KIND_DOCUMENT;
		rc = find_record(place, place->area == AREA_RECORDS || is_shortened, parts, file,
				 err);
		if (rc == 0 && !file->exists && place->area == AREA_DOCUMENTS)
			rc = find_folder(place, file, err);
	}
	return rc < 0 ? rc : 0;
}

int place_find(const struct place *place, unsigned parts, struct resolved_file *file,
	       struct error *err)
{
	int rc = place_resolve(place, parts, file, err);

	if (rc == 0 && !file->exists && file->kind == KIND_DOCUMENT && strchr(place->path, '%') &&
	    !strchr(place->path, '/')) {
		rc = find_record(place, true, parts, file, err);
		file->is_alias = file->exists;
	}
	if (rc == -EPERM || (rc == 0 && !file->exists))
		return error_set(err, ENOENT, "there is no such file");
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

void place_touch_parent(struct write_batch *batch, const struct place *place)
{
	struct address address = place_address(place);
	const char *slash = strrchr(place->path, '/');

	if (slash)
		address.name.size = (size_t)(slash - place->path);
	else if (place->area == AREA_HOME)
		address = (struct address){.ino = address.parent};
	else
		address = records_address(place);
	write_batch_add(batch,
			(struct operation){OP_TOUCH_ENTRY, place->collection, .address = address});
}

void place_keep_folder(struct write_batch *batch, const struct place *place,
		       const struct resolved_file *folder)
{
	if (folder->derived)
		write_batch_add(batch, (struct operation){OP_PUT_ENTRY, place->collection,
							  .address = place_address(place),
							  .condition = {IF_ABSENT, .or_skip = true},
							  .entry_kind = KIND_FOLDER,
							  .attrs = folder->attrs});
}

int place_keep_parents(struct write_batch *batch, const struct place *place, struct error *err)
{
	CLEANUP(resolved_file_finish) struct resolved_file folder = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};

	if (!strchr(place->path, '/'))
		return 0;
	buffer_add_text(&path, place->path);
	if (path.failed)
		return error_nomem(err);
	for (char *slash = strrchr(path.data, '/'); slash; slash = strrchr(path.data, '/')) {
		struct place parent = {place->collection, place->area, path.data};

		*slash = '\0';

		int rc = place_resolve(&parent, 0, &folder, err);
		if (rc < 0)
			return rc;
		place_keep_folder(batch, &parent, &folder);
	}
	return 0;
}
