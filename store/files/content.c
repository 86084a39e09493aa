#include "store/files/content.h"

#include "store/files/edits.h"
#include "store/format/json/limits.h"
#include "store/format/json/text.h"
#include "store/format/name.h"

void content_finish(struct content *content)
{
	draft_finish(&content->draft);
}

static int check_text(struct span text, struct error *err)
{
	size_t valid = utf8_valid_prefix(text);

	if (valid == text.size)
		return 0;
	return error_set(
		err, EILSEQ,
		"the text is not UTF-8 at byte %zu; convert it with iconv, or leave out binary files",
		valid);
}

/*
 * Parses a record, and gives it the id that its name stands for. A long id cannot be read from its
 * shortened name, so it comes from the JSON or from the record that has the name.
 */
static int start_record(struct content *content, const struct place *place, struct error *err)
{
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	struct record *record = &content->draft.record;
	int rc = record_parse(content->bytes, record, err);

	if (rc < 0)
		return rc;
	if (!name_is_shortened(place->path))
		return name_to_id(place->path, &record->id, err);
	if (!record->id.data || content->is_renamed)
		rc = place_resolve(place, 0, &file, err);
	if (rc == 0)
		rc = place_require_id(place, buffer_span(&record->id), &file, err);
	if (rc < 0)
		return rc;
	buffer_set(&record->id, buffer_span(&file.id));
	return buffer_check(&record->id, err);
}

/* Returns 1 if the text is unchanged, in which case the draft is the whole stored record. */
static int start_document(struct content *content, const struct place *place, struct error *err)
{
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	struct record *record = &content->draft.record;
	int rc = check_text(content->bytes, err);

	if (rc == 0)
		rc = place_resolve(place, 0, &file, err);
	if (rc == 0)
		rc = edits_recall_id(place, &file, err);
	if (rc == 0)
		rc = place_require_id(place, (struct span){0}, &file, err);
	if (rc == 0 && file.kind == KIND_DOCUMENT && file.exists &&
	    file.attrs.size == content->bytes.size) {
		rc = records_get(place->collection, buffer_span(&file.id), PART_ALL | PART_DIGESTS,
				 &file.stored, err);
		if (rc > 0 && file.stored.record.document.data &&
		    span_compare(buffer_span(&file.stored.record.document), content->bytes) == 0) {
			stored_record_move_to_draft(&file.stored, &content->draft);
			return 1;
		}
		/* A write mends a damaged record. */
		if (rc == -EIO)
			rc = 0;
	}
	if (rc < 0)
		return rc;
	buffer_set(&record->id, buffer_span(&file.id));
	buffer_add_span(&record->document, content->bytes);
	return record->id.failed || record->document.failed ? error_nomem(err) : 0;
}

int content_prepare(struct content *content, const struct place *place, const struct cancel *cancel,
		    struct error *err)
{
	size_t ready;
	int rc = store_check_writable(place_store(place), err);

	if (rc == 0)
		rc = file_classify(place, &content->kind, err);
	if (rc < 0)
		return rc;
	if (content->bytes.size > LIMIT_FILE)
		return error_set(err, EFBIG, "the file is over the limit of 64 MiB");
	if (content->kind == KIND_SETTINGS) {
		rc = records_check_settings(place->collection, content->bytes, cancel, err);
		content->may_change_embedder = rc > 0;
		return rc < 0 ? rc : 0;
	}
	if (!kind_is_record(content->kind))
		return 0;
	rc = content->kind == KIND_RECORD ? start_record(content, place, err)
					  : start_document(content, place, err);
	if (rc != 0)
		return rc < 0 ? rc : 0;
	return records_prepare(place->collection, &content->draft, 1, edits_review, &ready, cancel,
			       err);
}

/* A document keeps its record's metadata and URI; a new `f` takes those of `f~`, for editors. */
static int inherit_metadata(struct content *content, const struct place *place,
			    const struct resolved_file *file, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record backup = {0};
	struct record *record = &content->draft.record;
	const struct record *source = file->stored.exists ? &file->stored.record : &backup.record;
	int rc = 0;

	/* The id that the name stands for may have changed since the draft was prepared. */
	if (file->id.data)
		buffer_set(&record->id, buffer_span(&file->id));
	if (!file->stored.exists && !record->id.failed)
		rc = edits_get_backup(place->collection, buffer_span(&record->id),
				      PART_METADATA | PART_URI, &backup, err);
	if (rc < 0)
		return rc;
	buffer_set(&record->uri, buffer_span(&source->uri));
	buffer_set(&record->metadata,
		   content->metadata.data ? content->metadata : buffer_span(&source->metadata));
	return record->uri.failed ? error_nomem(err) : draft_measure(&content->draft, err);
}

int content_add_to_batch(struct content *content, const struct place *place,
			 const struct attrs *attrs, unsigned which, bool may_replace,
			 struct write_batch *batch, struct error *err)
{
	CLEANUP(resolved_file_finish) struct resolved_file file = {.kind = content->kind};
	struct operation operation = {
		.collection = place->collection,
		.condition.test = may_replace ? IF_ANYTHING : IF_ABSENT,
		.attrs = *attrs,
		.which = which,
	};
	/* A record replaces whatever has its id, so only the others depend on what is there. */
	int rc = content->kind == KIND_RECORD
			 ? 0
			 : place_resolve(place, PART_METADATA | PART_URI, &file, err);

	if (rc == 0 && file.kind == KIND_DOCUMENT) {
		rc = inherit_metadata(content, place, &file, err);
		operation.condition = precondition_of_record(&file.stored);
	}
	if (rc < 0)
		return rc;
	if (file.exists && !may_replace)
		return error_set(err, EEXIST, "the name is taken");
	switch (file.kind) {
	case KIND_RECORD:
	case KIND_DOCUMENT:
		operation.kind = OP_PUT_RECORD;
		operation.draft = &content->draft;
		break;
	case KIND_SETTINGS:
		operation.kind = OP_CONFIGURE;
		operation.data = content->bytes;
		operation.may_change_embedder = content->may_change_embedder;
		break;
	case KIND_SCRATCH:
		operation.kind = OP_PUT_ENTRY;
		operation.address = place_address(place);
		operation.entry_kind = KIND_SCRATCH;
		operation.data = content->bytes.size ? content->bytes : span_of("");
		operation.metadata = content->metadata;
		break;
	case KIND_LINK:
		return error_set(err, EPERM, "a link has that name");
	default:
		return error_set(err, EISDIR, "a folder has that name");
	}
	return (int)write_batch_add(batch, operation);
}

static int store_content(struct content *content, const struct place *place, struct attrs *attrs,
			 struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	int index = content_add_to_batch(content, place, attrs, SET_MTIME, true, &batch, err);

	if (index < 0)
		return index;
	place_touch_parent(&batch, place);

	int rc = records_apply(place_store(place), &batch, err);
	if (rc < 0)
		return rc;
	*attrs = batch.operations[index].attrs;
	if (content->kind == KIND_DOCUMENT)
		attrs->size = content->bytes.size;
	return 0;
}

int file_write(const struct place *place, struct file_write *write, struct error *err)
{
	CLEANUP(content_finish)
	struct content content = {.bytes = write->content, .metadata = write->metadata};
	unsigned tries = 0;
	int rc = content_prepare(&content, place, write->cancel, err);

	if (rc < 0)
		return rc;
	do
		rc = store_content(&content, place, &write->attrs, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}
