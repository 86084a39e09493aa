#include "store/files/content.h"

#include "store/format/json/limits.h"
#include "store/format/json/text.h"
#include "store/format/metadata.h"
#include "store/format/name.h"
#include "store/records/embedding.h"

#include <sys/xattr.h>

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

/* Finds the id and, for a document whose text is unchanged, takes all of its record. */
static int start_draft(struct content *content, const struct place *place, enum kind kind,
		       bool *unchanged, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	struct record *record = &content->draft.record;
	int rc = collection_read(place->collection, &reader, err);

	if (rc < 0 || (rc = place_resolve(reader.db, place, &file, err)) < 0)
		return rc;
	if (kind == KIND_DOCUMENT && (rc = place_recall_id(reader.db, place, &file, err)) < 0)
		return rc;
	if (record->id.data && !content->is_renamed && name_is_shortened(place->path))
		buffer_finish(&file.id);
	if ((rc = place_require_id(place, buffer_span(&record->id), &file, err)) < 0)
		return rc;
	if (kind == KIND_DOCUMENT && file.kind == KIND_DOCUMENT && file.exists &&
	    file.attrs.size == content->bytes.size) {
		rc = draft_load(&content->draft, reader.db, &file.stored, err);
		if (rc < 0 && rc != -EIO)
			return rc;
		*unchanged = rc == 0 &&
			     span_compare(buffer_span(&record->document), content->bytes) == 0;
		if (!*unchanged)
			draft_finish(&content->draft);
	}
	buffer_set(&record->id, buffer_span(&file.id));
	if (kind == KIND_DOCUMENT && !*unchanged)
		buffer_add_span(&record->document, content->bytes);
	return record->id.failed || record->document.failed ? error_nomem(err) : 0;
}

int content_prepare(struct content *content, const struct place *place, const struct cancel *cancel,
		    struct error *err)
{
	bool unchanged = false;
	enum kind kind;
	size_t ready;
	int rc = store_check_writable(place->collection->store, err);

	if (rc < 0 || (rc = file_classify(place, &kind, err)) < 0)
		return rc;
	if (content->bytes.size > LIMIT_FILE)
		return error_set(err, EFBIG, "the file is over the limit of 64 MiB");
	if (!kind_is_record(kind))
		return 0;
	rc = kind == KIND_RECORD ? record_parse(content->bytes, &content->draft.record, err)
				 : check_text(content->bytes, err);
	if (rc < 0 || (rc = start_draft(content, place, kind, &unchanged, err)) < 0 || unchanged)
		return rc;
	return drafts_prepare(place->collection, &content->draft, 1, &ready, cancel, err);
}

/* A document keeps its record's metadata and URI; a new `f` takes those of `f~`, for editors. */
static int inherit(struct content *content, struct db *db, const struct place *place,
		   const struct resolved_file *file, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer id = {0};
	struct record *record = &content->draft.record;
	struct record_row source = file->stored;
	int rc = file->has_record;

	/* The id that the name stands for may have changed since the draft was prepared. */
	buffer_set(&id, buffer_span(file->id.data ? &file->id : &record->id));
	if (id.failed)
		return error_nomem(err);
	if (!file->has_record)
		rc = record_find_backup(db, place->collection->ino, buffer_span(&id), &source, err);
	if (rc > 0)
		rc = record_load(db, &source, LOAD_METADATA | LOAD_URI, record, NULL, err);
	if (rc < 0)
		return rc;
	buffer_set(&record->id, buffer_span(&id));
	if (content->metadata.data)
		buffer_set(&record->metadata, content->metadata);
	return draft_measure(&content->draft, err);
}

static int store_record(struct content *content, struct txn *txn, struct txn_collection *pending,
			const struct place *place, const struct resolved_file *file,
			struct attrs *attrs, struct error *err)
{
	int rc = file->kind == KIND_DOCUMENT ? inherit(content, txn->db, place, file, err) : 0;

	if (rc < 0 || (rc = draft_put(txn, pending, &content->draft,
				      file->has_record ? &file->stored : NULL, attrs, err)) < 0)
		return rc;
	if (file->kind == KIND_DOCUMENT)
		attrs->size = content->bytes.size;
	return 0;
}

static int store_settings(struct span json, struct txn *txn, struct txn_collection *pending,
			  struct attrs *attrs, struct error *err)
{
	const struct settings *old = &pending->collection->settings;
	struct settings *settings = txn_edit_settings(pending);
	int rc = settings ? settings_apply(settings, json, err) : error_nomem(err);

	if (rc < 0)
		return rc;
	if (pending->counts.records && !settings->dimension)
		settings->dimension = old->dimension;
	if (pending->counts.vectors && settings->dimension != old->dimension)
		return error_set(
			err, EINVAL,
			"\"dimension\" is %zu and cannot change while there are records; use a new collection",
			old->dimension);
	if (pending->counts.records && old->embedder[0] &&
	    strcmp(old->embedder, settings->embedder) != 0)
		return error_set(
			err, EINVAL,
			"\"embedder\" is %s and cannot change while there are records; use a new collection",
			old->embedder);
	return txn_save_settings(txn, pending, attrs, err);
}

static int store_scratch(const struct content *content, struct txn *txn, const struct place *place,
			 const struct resolved_file *file, struct attrs *attrs, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer kept = {0};
	int rc = file->exists ? entry_read(txn->db, file->attrs.ino, NULL, &kept, err) : 0;

	if (rc < 0)
		return rc;
	attrs->size = content->bytes.size;
	attrs->ctime = time_now();
	engine_keep_room_for(txn->store->engine, attrs->size);
	return entry_put(txn->db, place_address(place), KIND_SCRATCH, attrs,
			 content->bytes.size ? content->bytes : span_of(""),
			 content->metadata.data ? content->metadata : buffer_span(&kept), err);
}

int content_store(struct content *content, struct txn *txn, struct txn_collection *pending,
		  const struct place *place, const struct resolved_file *file, struct attrs *attrs,
		  struct error *err)
{
	if (kind_is_record(file->kind))
		return store_record(content, txn, pending, place, file, attrs, err);
	if (file->kind == KIND_SETTINGS)
		return store_settings(content->bytes, txn, pending, attrs, err);
	if (file->kind == KIND_SCRATCH)
		return store_scratch(content, txn, place, file, attrs, err);
	if (file->kind == KIND_LINK)
		return error_set(err, EPERM, "a link has that name");
	return error_set(err, EISDIR, "a folder has that name");
}

/* The number of a handle whose file was renamed under it may be taken, and must not be shared. */
static int claim_ino(struct txn *txn, const struct place *place, uint64_t *ino, struct error *err)
{
	int64_t taken;
	int rc = sql_number(
		txn->db, &taken, err,
		"SELECT EXISTS (SELECT 1 FROM records WHERE collection = ?1 AND ino = ?2)"
		" OR EXISTS (SELECT 1 FROM entries WHERE ino = ?2)",
		INT(place->collection->ino), INT(*ino));

	if (taken || *ino == 0)
		*ino = store_reserve_ino(txn->store);
	return rc;
}

int file_write(const struct place *place, struct file_write *write, struct error *err)
{
	CLEANUP(content_finish)
	struct content content = {.bytes = write->content, .metadata = write->metadata};
	CLEANUP(txn_finish) struct txn txn = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	struct attrs attrs = write->attrs;
	struct txn_collection *pending;
	int rc = content_prepare(&content, place, write->cancel, err);

	if (rc < 0 || (rc = txn_begin_in(&txn, place->collection, TXN_GROW, &pending, err)) < 0 ||
	    (rc = place_resolve(txn.db, place, &file, err)) < 0)
		return rc;
	if (file.exists || file.has_record) {
		attrs = file.has_record ? file.stored.attrs : file.attrs;
		attrs.mtime = write->attrs.mtime;
	} else if ((rc = claim_ino(&txn, place, &attrs.ino, err)) < 0) {
		return rc;
	}
	if ((rc = content_store(&content, &txn, pending, place, &file, &attrs, err)) < 0 ||
	    (!file.exists && (rc = place_touch_parent(&txn, place, err)) < 0) ||
	    (rc = txn_commit(&txn, err)) < 0)
		return rc;
	write->attrs = attrs;
	return 0;
}

int file_check_embedder(struct collection *collection, struct error *err)
{
	struct embedder *embedder;
	char name[EMBEDDER_NAME_SIZE];

	return collection_embedder(collection, true, name, &embedder, err);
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

int file_set_metadata(const struct place *place, const char *key, struct span value, int flags,
		      struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	CLEANUP(draft_finish) struct draft draft = {0};
	struct buffer *metadata = &draft.record.metadata;
	struct txn_collection *pending;
	int rc = txn_begin_in(&txn, place->collection, TXN_GROW, &pending, err);

	if (rc < 0 || (rc = place_find(txn.db, place, &file, err)) < 0)
		return rc;
	if (file.kind != KIND_SCRATCH && !kind_is_record(file.kind))
		return error_set(err, ENOTSUP, "only a document has metadata");
	rc = file.has_record ? draft_load(&draft, txn.db, &file.stored, err)
			     : entry_read(txn.db, file.attrs.ino, NULL, metadata, err);
	if (rc < 0 || (rc = change_metadata(metadata, key, value, flags, err)) < 0)
		return rc;
	if (!file.has_record) {
		rc = entry_save_metadata(txn.db, file.attrs.ino, buffer_span(metadata), err);
	} else if ((rc = draft_measure(&draft, err)) == 0 &&
		   (rc = draft_is_stored(txn.db, &draft, &file.stored, err)) == 0) {
		/* The record's file changes, so the time moves, for the document too. */
		file.attrs.mtime = time_now();
		rc = draft_put(&txn, pending, &draft, &file.stored, &file.attrs, err);
	}
	return rc < 0 ? rc : txn_commit(&txn, err);
}
