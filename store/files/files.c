/* Reading, removing and setting the attributes of files, and making folders and links. */
#include "store/files/edits.h"
#include "store/files/paths.h"
#include "store/format/name.h"

#include <stdio.h>

int file_stat(const struct place *place, enum kind *kind, struct attrs *attrs, struct error *err)
{
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	int rc = place_find(place, 0, &file, err);

	if (rc < 0)
		return rc;
	*kind = file.kind;
	*attrs = file.attrs;
	return 0;
}

int file_is_alias(const struct place *place, struct error *err)
{
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	int rc = place_find(place, 0, &file, err);

	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	return file.is_alias;
}

static int read_once(const struct place *place, struct buffer *out, struct attrs *attrs,
		     struct error *err)
{
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	int rc = place_find(place, place->area == AREA_RECORDS ? PART_ALL : PART_DOCUMENT, &file,
			    err);

	if (rc < 0)
		return rc;
	*attrs = file.attrs;
	if (file.kind == KIND_SCRATCH || file.kind == KIND_SETTINGS)
		return place_read_entry(place, (struct entry_parts){.data = out}, attrs, err);
	if (!kind_is_record(file.kind))
		return error_set(err, EISDIR, "it is not a file");
	if (file.kind == KIND_RECORD) {
		record_render(&file.stored.record, out);
		buffer_add_text(out, "\n");
	} else {
		buffer_add_span(out, buffer_span(&file.stored.record.document));
	}
	return buffer_check(out, err);
}

int file_read(const struct place *place, struct buffer *out, struct attrs *attrs, struct error *err)
{
	unsigned tries = 0;
	int rc;

	do
		rc = read_once(place, out, attrs, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}

/* Starts a change of what is at the place. A read-only store is refused before a missing file. */
static int find_for_change(const struct place *place, struct resolved_file *file, struct error *err)
{
	int rc = store_check_writable(place_store(place), err);

	return rc < 0 ? rc : place_find(place, 0, file, err);
}

static int check_removable(const struct place *place, const struct resolved_file *file,
			   bool as_folder, struct error *err)
{
	if (!as_folder &&
	    (kind_is_record(file->kind) || file->kind == KIND_SCRATCH || file->kind == KIND_LINK))
		return 0;
	if (!as_folder)
		return error_set(err, file->kind == KIND_FOLDER ? EISDIR : EPERM,
				 "it is not a file that can be removed");
	if (file->kind != KIND_FOLDER || !place->path[0])
		return error_set(err, ENOTDIR, "it is not a folder");

	int rc = folder_has_content(place, err);
	return rc <= 0 ? rc : error_set(err, ENOTEMPTY, "the folder is not empty");
}

static int remove_once(const struct place *place, bool as_folder, struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	struct operation operation = {OP_DELETE_ENTRY, place->collection,
				      .address = place_address(place)};
	int rc = find_for_change(place, &file, err);

	if (rc == 0)
		rc = check_removable(place, &file, as_folder, err);
	if (rc == 0)
		rc = place_keep_parents(&batch, place, err);
	if (rc == 0 && kind_is_record(file.kind)) {
		operation.kind = OP_DELETE_RECORD;
		operation.id = buffer_span(&file.id);
		/* By now the record may have no text, and then this name is no longer its. */
		if (file.kind == KIND_DOCUMENT)
			operation.condition = precondition_of_record(&file.stored);
		rc = edits_remember(place->collection, operation.id, err);
	}
	if (rc < 0)
		return rc;
	write_batch_add(&batch, operation);
	place_touch_parent(&batch, place);
	return records_apply(place_store(place), &batch, err);
}

static int remove_place(const struct place *place, bool as_folder, struct error *err)
{
	unsigned tries = 0;
	int rc;

	do
		rc = remove_once(place, as_folder, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}

int file_remove(const struct place *place, struct error *err)
{
	return remove_place(place, false, err);
}

int folder_remove(const struct place *place, struct error *err)
{
	return remove_place(place, true, err);
}

static int make_entry(const struct place *place, enum kind kind, struct span data,
		      struct attrs *attrs, struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	int rc = store_check_writable(place_store(place), err);

	if (rc == 0)
		rc = place_resolve(place, 0, &file, err);
	if (rc == 0 && file.exists)
		rc = -EAGAIN;
	if (rc == 0 && kind == KIND_FOLDER)
		rc = folder_check_name(place, err);
	if (rc == 0) {
		attrs->ino = 0;
		attrs->mtime = attrs->ctime = time_now();
		write_batch_add(&batch,
				(struct operation){OP_PUT_ENTRY, place->collection,
						   .address = place_address(place),
						   .condition.test = IF_ABSENT, .entry_kind = kind,
						   .data = data, .attrs = *attrs});
		place_touch_parent(&batch, place);
		rc = records_apply(place_store(place), &batch, err);
	}
	if (rc == 0)
		*attrs = batch.operations[0].attrs;
	return rc == -EAGAIN ? error_set(err, EEXIST, "the name is taken") : rc;
}

int folder_make(const struct place *place, struct attrs *attrs, struct error *err)
{
	return make_entry(place, KIND_FOLDER, (struct span){0}, attrs, err);
}

int link_make(const struct place *place, struct attrs *attrs, struct error *err)
{
	char target[NAME_SIZE];

	snprintf(target, sizeof(target), LINK_TARGET_FORMAT, place->path);
	return make_entry(place, KIND_LINK, span_of(target), attrs, err);
}

static int set_attrs_once(const struct place *place, unsigned which, struct attrs *attrs,
			  struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	int rc = find_for_change(place, &file, err);

	if (rc < 0)
		return rc;

	/* A derived folder gets an entry only if something about it changes. */
	struct attrs changed = file.attrs;
	if (file.derived && !attrs_change(&changed, which, attrs)) {
		*attrs = file.attrs;
		return 0;
	}
	place_keep_folder(&batch, place, &file);

	size_t index = write_batch_add(&batch, (struct operation){kind_is_record(file.kind)
									  ? OP_SET_RECORD_ATTRS
									  : OP_SET_ENTRY_ATTRS,
								  place->collection,
								  buffer_span(&file.id),
								  {.ino = file.attrs.ino},
								  .attrs = *attrs,
								  .which = which});
	rc = records_apply(place_store(place), &batch, err);
	if (rc < 0)
		return rc;
	*attrs = batch.operations[index].attrs;
	if (file.kind == KIND_DOCUMENT)
		attrs->size = file.attrs.size;
	return 0;
}

int file_set_attrs(const struct place *place, unsigned which, struct attrs *attrs,
		   struct error *err)
{
	unsigned tries = 0;
	int rc;

	do
		rc = set_attrs_once(place, which, attrs, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}
