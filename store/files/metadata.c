/* The metadata of documents and scratch files, which a mount shows as extended attributes. */
#include "store/format/metadata.h"

#include "store/files/places.h"

#include <sys/xattr.h>

/* Reads the metadata of a scratch file into file->stored as well, where a record has its own. */
static int find_with_metadata(const struct place *place, unsigned parts, struct resolved_file *file,
			      struct error *err)
{
	int rc = place_find(place, parts, file, err);

	if (rc < 0 || file->kind != KIND_SCRATCH)
		return rc;
	return place_read_entry(place,
				(struct entry_parts){.metadata = &file->stored.record.metadata},
				&file->attrs, err);
}

int file_read_metadata(const struct place *place, struct buffer *out, struct error *err)
{
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	unsigned tries = 0;
	int rc;

	do
		rc = find_with_metadata(place, PART_METADATA, &file, err);
	while (records_should_retry(&rc, &tries, err));
	if (rc < 0 || (file.kind != KIND_SCRATCH && !kind_is_record(file.kind)))
		return rc;
	buffer_set(out, buffer_span(&file.stored.record.metadata));
	return buffer_check(out, err);
}

static int change_metadata(struct buffer *metadata, const char *key, struct span value, int flags,
			   struct error *err)
{
	CLEANUP(buffer_finish) struct buffer old = {0};
	int rc = metadata_get(buffer_span(metadata), key, &old, err);

	if (rc == 0 && flags & XATTR_CREATE)
		return error_set(err, EEXIST, "the key has a value already");
	if (rc < 0 && (rc != -ENODATA || flags & XATTR_REPLACE || !value.data))
		return rc;
	return metadata_set(metadata, key, value, err);
}

static int set_metadata_once(const struct place *place, const char *key, struct span value,
			     int flags, struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	CLEANUP(draft_finish) struct draft draft = {0};
	struct operation operation = {.collection = place->collection};
	int rc = find_with_metadata(place, PART_ALL | PART_DIGESTS, &file, err);

	if (rc < 0)
		return rc;
	if (file.kind != KIND_SCRATCH && !kind_is_record(file.kind))
		return error_set(err, ENOTSUP, "only a document has metadata");
	stored_record_move_to_draft(&file.stored, &draft);
	rc = change_metadata(&draft.record.metadata, key, value, flags, err);
	if (rc == 0 && file.kind == KIND_SCRATCH) {
		operation.kind = OP_SET_ENTRY_METADATA;
		operation.address = place_address(place);
		operation.condition = precondition_of_entry(&file.attrs);
		operation.metadata = buffer_span(&draft.record.metadata);
	} else if (rc == 0) {
		operation.kind = OP_PUT_RECORD;
		operation.draft = &draft;
		operation.condition = precondition_of_record(&file.stored);
		/* The record's file changes, so the time moves, for the document too. */
		operation.attrs.mtime = time_now();
		operation.which = SET_MTIME;
		operation.keeps_attrs_if_same = true;
		rc = draft_measure(&draft, err);
	}
	if (rc < 0)
		return rc;
	write_batch_add(&batch, operation);
	return records_apply(place_store(place), &batch, err);
}

int file_set_metadata(const struct place *place, const char *key, struct span value, int flags,
		      struct error *err)
{
	unsigned tries = 0;
	int rc = store_check_writable(place_store(place), err);

	if (rc < 0)
		return rc;
	do
		rc = set_metadata_once(place, key, value, flags, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}
