/* Reading, removing and setting the attributes of files and folders. */
#include "store/files/paths.h"
#include "store/files/places.h"
#include "store/local/write/record_changes.h"

static int find(const struct place *place, struct reader *reader, struct resolved_file *file,
		struct error *err)
{
	int rc = collection_read(place->collection, reader, err);

	return rc < 0 ? rc : place_find(reader->db, place, file, err);
}

int file_stat(const struct place *place, enum kind *kind, struct attrs *attrs, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	int rc = find(place, &reader, &file, err);

	if (rc < 0)
		return rc;
	*kind = file.kind;
	*attrs = file.attrs;
	return 0;
}

int file_is_alias(const struct place *place, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	int rc = find(place, &reader, &file, err);

	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	return file.is_alias;
}

int file_read(const struct place *place, struct buffer *out, struct attrs *attrs, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	CLEANUP(record_finish) struct record record = {0};
	int rc = find(place, &reader, &file, err);

	if (rc < 0)
		return rc;
	*attrs = file.attrs;
	if (file.kind == KIND_SCRATCH || file.kind == KIND_SETTINGS)
		return entry_read(reader.db, file.attrs.ino, out, NULL, err);
	if (!kind_is_record(file.kind))
		return error_set(err, EISDIR, "it is not a file");
	rc = record_load(reader.db, &file.stored,
			 file.kind == KIND_RECORD ? LOAD_ALL : LOAD_DOCUMENT, &record, NULL, err);
	reader_finish(&reader);
	if (rc < 0)
		return rc;
	if (file.kind == KIND_RECORD) {
		record_render(&record, out);
		buffer_add_text(out, "\n");
	} else {
		buffer_add_span(out, buffer_span(&record.document));
	}
	return buffer_check(out, err);
}

int file_read_metadata(const struct place *place, struct buffer *out, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	CLEANUP(record_finish) struct record record = {0};
	int rc = find(place, &reader, &file, err);

	if (rc == 0 && file.kind == KIND_SCRATCH)
		return entry_read(reader.db, file.attrs.ino, NULL, out, err);
	if (rc < 0 || !kind_is_record(file.kind) ||
	    (rc = record_load(reader.db, &file.stored, LOAD_METADATA, &record, NULL, err)) < 0)
		return rc;
	buffer_set(out, buffer_span(&record.metadata));
	return buffer_check(out, err);
}

static int check_removable(struct db *db, const struct place *place,
			   const struct resolved_file *file, bool as_folder, struct error *err)
{
	if (!as_folder && (kind_is_record(file->kind) || file->kind == KIND_SCRATCH))
		return 0;
	if (!as_folder)
		return error_set(err, file->kind == KIND_FOLDER ? EISDIR : EPERM,
				 "it is not a file that can be removed");
	if (file->kind != KIND_FOLDER || !place->path[0])
		return error_set(err, ENOTDIR, "it is not a folder");

	int rc = folder_has_content(db, place, err);
	return rc <= 0 ? rc : error_set(err, ENOTEMPTY, "the folder is not empty");
}

static int remove_once(const struct place *place, bool as_folder, struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	struct txn_collection *pending;
	int rc = txn_begin_in(&txn, place->collection, TXN_SHRINK, &pending, err);

	if (rc < 0 || (rc = place_find(txn.db, place, &file, err)) < 0 ||
	    (rc = check_removable(txn.db, place, &file, as_folder, err)) < 0 ||
	    (rc = place_keep_parents(&txn, place, err)) < 0)
		return rc;
	rc = kind_is_record(file.kind) ? stored_remove(&txn, pending, &file.stored, err)
				       : entry_delete(txn.db, file.attrs.ino, err);
	if (rc < 0 || (rc = place_touch_parent(&txn, place, err)) < 0)
		return rc;
	return txn_commit(&txn, err);
}

static int remove_place(const struct place *place, bool as_folder, struct error *err)
{
	int rc = remove_once(place, as_folder, err);

	return rc == -ENOSPC ? remove_once(place, as_folder, err) : rc;
}

int file_remove(const struct place *place, struct error *err)
{
	return remove_place(place, false, err);
}

int folder_remove(const struct place *place, struct error *err)
{
	return remove_place(place, true, err);
}

int folder_make(const struct place *place, struct attrs *attrs, struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	struct txn_collection *pending;
	int rc = txn_begin_in(&txn, place->collection, TXN_GROW, &pending, err);

	if (rc < 0 || (rc = place_resolve(txn.db, place, &file, err)) < 0)
		return rc;
	if (file.exists)
		return error_set(err, EEXIST, "the name is taken");
	if ((rc = folder_check_name(place, err)) < 0)
		return rc;
	attrs->ino = store_reserve_ino(txn.store);
	attrs->size = 0;
	attrs->mtime = attrs->ctime = time_now();
	if ((rc = entry_put(txn.db, place_address(place), KIND_FOLDER, attrs, (struct span){0},
			    (struct span){0}, err)) < 0 ||
	    (rc = place_touch_parent(&txn, place, err)) < 0)
		return rc;
	return txn_commit(&txn, err);
}

int file_set_attrs(const struct place *place, unsigned which, struct attrs *attrs,
		   struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	struct txn_collection *pending;
	int rc = txn_begin_in(&txn, place->collection, TXN_SHRINK, &pending, err);

	if (rc < 0 || (rc = place_find(txn.db, place, &file, err)) < 0)
		return rc;
	if (kind_is_record(file.kind)) {
		rc = stored_set_attrs(&txn, place->collection, buffer_span(&file.id), &file.stored,
				      which, attrs, err);
		attrs->size = file.attrs.size;
	} else {
		if (attrs_change(&file.attrs, which, attrs) &&
		    (rc = place_keep_folder(&txn, place, &file, err)) == 0)
			rc = entry_save_attrs(txn.db, &file.attrs, err);
		*attrs = file.attrs;
	}
	return rc < 0 ? rc : txn_commit(&txn, err);
}
