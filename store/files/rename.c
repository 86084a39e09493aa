/* Renaming within and between the collections of one store, in one commit. */
#include "store/files/content.h"
#include "store/files/paths.h"
#include "store/format/json/framer.h"
#include "store/records/embedding.h"

/* A source that changes while it is being embedded is prepared again, this many times. */
#define TRIES 8

struct move {
	const struct place *from, *to;
	struct resolved_file source, target;
	struct buffer bytes, metadata; /* of a scratch file that is being committed */
	struct content content;
	struct txn txn;
	struct txn_collection *leaving, *arriving;
};

static void move_finish(struct move *move)
{
	txn_finish(&move->txn);
	resolved_file_finish(&move->source);
	resolved_file_finish(&move->target);
	buffer_finish(&move->bytes);
	buffer_finish(&move->metadata);
	content_finish(&move->content);
}

static int check_folder_move(const struct place *from, const struct place *to, struct error *err)
{
	int rc = folder_check_name(to, err);

	if (rc < 0 || path_is_scratch(from->path) == path_is_scratch(to->path))
		return rc;
	/* At EXDEV mv copies the files, so that each is checked and embedded as it is written. */
	if (path_is_scratch(from->path))
		return error_set(err, EXDEV,
				 "scratch files become documents one by one; copy the folder");
	return error_set(err, EPERM,
			 "a folder of documents cannot become one of scratch files; copy it");
}

static int check_kinds(const struct move *move, struct error *err)
{
	enum kind from = move->source.kind;
	enum kind to = move->target.kind;

	if (from == KIND_FOLDER && move->target.exists && to != KIND_FOLDER)
		return error_set(err, ENOTDIR, "a folder cannot replace a file");
	if (from == KIND_FOLDER)
		return check_folder_move(move->from, move->to, err);
	if (to == KIND_FOLDER)
		return error_set(err, EISDIR, "a file cannot replace a folder");
	if ((from != KIND_SCRATCH && !kind_is_record(from)) || to == KIND_LINK ||
	    to == KIND_RECORDS)
		return error_set(err, EPERM, "a collection's own entries keep their names");
	/* An editor renames a file to a backup's name, writes a new file, and removes the backup.
	 */
	if (move->source.is_alias &&
	    strncmp(move->to->path, move->from->path, strlen(move->from->path)) == 0)
		return error_set(
			err, EPERM,
			"this is a hit's name for a document, which cannot be edited through it; use the document's own path");
	if (from == KIND_SCRATCH || from == to)
		return 0;
	if (kind_is_record(to))
		return error_set(err, EXDEV,
				 "a record and a document are different forms; copy it");
	return error_set(
		err, EPERM,
		"a record cannot become a scratch file; copy it, or write a leading dot as %%2E");
}

/* Returns 1 if there is nothing to do. */
static int resolve(struct move *move, struct db *db, bool replace, struct error *err)
{
	resolved_file_finish(&move->source);
	resolved_file_finish(&move->target);

	int rc = place_find(db, move->from, &move->source, err);
	if (rc < 0 || (rc = place_resolve(db, move->to, &move->target, err)) < 0)
		return rc;
	if (move->target.exists && !replace)
		return error_set(err, EEXIST, "the name is taken");
	if ((rc = check_kinds(move, err)) < 0)
		return rc;
	return move->target.exists && move->target.attrs.ino == move->source.attrs.ino;
}

/* Sets `value` to the one JSON value in a file, as a write would find it. */
static int frame(struct span file, struct buffer *value, struct error *err)
{
	struct framer *framer;
	struct span found;
	int rc = framer_create(FRAME_ONE, &framer, err);

	if (rc < 0)
		return rc;
	framer_feed(framer, file);
	while ((rc = framer_next(framer, &found, err)) > 0)
		buffer_set(value, found);
	if (rc == 0 && (rc = framer_end(framer, &found, err)) == 0 && !value->data &&
	    !value->failed)
		rc = error_set(err, EINVAL, "the file is empty, and a JSON value is needed");
	framer_destroy(framer);
	return rc < 0 ? rc : buffer_check(value, err);
}

static int load_scratch(struct move *move, struct db *db, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer raw = {0};
	bool is_text = move->target.kind == KIND_DOCUMENT;
	int rc = entry_read(db, move->source.attrs.ino, is_text ? &move->bytes : &raw,
			    &move->metadata, err);

	if (rc == 0 && !is_text)
		rc = frame(buffer_span(&raw), &move->bytes, err);
	move->content.is_renamed = true;
	move->content.bytes = buffer_span(&move->bytes);
	move->content.metadata = buffer_span(&move->metadata);
	return rc;
}

/* Loads the source as the record that it will be. */
static int load_record(struct move *move, struct db *db, struct error *err)
{
	struct draft *draft = &move->content.draft;
	int rc = draft_load(draft, db, &move->source.stored, err);

	if (rc < 0 || (rc = place_recall_id(db, move->to, &move->target, err)) < 0 ||
	    (rc = place_require_id(move->to, buffer_span(&move->source.id), &move->target, err)) <
		    0)
		return rc;
	buffer_set(&draft->record.id, buffer_span(&move->target.id));
	return buffer_check(&draft->record.id, err);
}

/* Does what may be slow, outside the transaction. Returns 1 if there is nothing to do. */
static int prepare(struct move *move, bool replace, const struct cancel *cancel, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	size_t ready;
	int rc = collection_read(move->from->collection, &reader, err);

	if (rc < 0 || (rc = resolve(move, reader.db, replace, err)) != 0)
		return rc;
	if (move->source.kind == KIND_FOLDER || move->target.kind == KIND_SCRATCH)
		return 0;

	bool commits = move->source.kind == KIND_SCRATCH;
	rc = commits ? load_scratch(move, reader.db, err) : load_record(move, reader.db, err);
	reader_finish(&reader);
	if (rc < 0 || commits)
		return rc < 0 ? rc : content_prepare(&move->content, move->to, cancel, err);
	/* It may be an edit of the record that has the new name, or had it until just now. */
	if (move->source.kind == KIND_RECORD)
		return drafts_prepare(move->to->collection, &move->content.draft, 1, &ready, cancel,
				      err);
	return 0;
}

/* A collection with no embedder and no vectors takes on those of the record's old one. */
static int carry_embedder(const struct move *move, struct draft *draft, struct error *err)
{
	const char *old = move->leaving->settings->embedder;
	const char *new = move->arriving->settings->embedder;

	if (strcmp(old, new) == 0 || draft->record.vector_count == 0)
		return 0;
	if (new[0] || move->arriving->counts.vectors)
		return error_set(
			err, EINVAL,
			"the collections have different embedders (%s and %s), whose vectors cannot be compared",
			old[0] ? old : "none", new[0] ? new : "none");
	memcpy(draft->embedder, old, sizeof(draft->embedder));
	return 0;
}

/* A rename over a document keeps the target's metadata, and its URI, where the source has none. */
static int keep_target_metadata(struct db *db, const struct resolved_file *target,
				struct record *record, struct error *err)
{
	unsigned parts =
		(record->metadata.data ? 0 : LOAD_METADATA) | (record->uri.data ? 0 : LOAD_URI);

	if (target->kind != KIND_DOCUMENT || !target->has_record || !parts)
		return 0;
	return record_load(db, &target->stored, parts, record, NULL, err);
}

static int move_record(struct move *move, const struct resolved_file *source,
		       const struct resolved_file *target, struct draft *draft, struct error *err)
{
	struct attrs attrs = source->attrs;
	int rc = carry_embedder(move, draft, err);

	/* The id is in the record's file, so under another its bytes change. */
	if (!span_equal(buffer_span(&source->id), buffer_span(&draft->record.id)) ||
	    draft->embedder[0])
		attrs.mtime = time_now();
	if (rc < 0 || (rc = keep_target_metadata(move->txn.db, target, &draft->record, err)) < 0 ||
	    (rc = draft_measure(draft, err)) < 0 ||
	    (rc = stored_remove(&move->txn, move->leaving, &source->stored, err)) < 0)
		return rc;
	return draft_put(&move->txn, move->arriving, draft,
			 target->has_record ? &target->stored : NULL, &attrs, err);
}

static int collect_path(void *paths, const char *path, uint64_t ino, struct error *err)
{
	buffer_add(paths, &ino, sizeof(ino));
	buffer_add(paths, path, strlen(path) + 1);
	return buffer_check(paths, err);
}

/* A derived number belongs to its path, so it stays behind. */
static int move_entry(struct move *move, uint64_t ino, const struct place *to, struct error *err)
{
	uint64_t kept = ino & INO_DERIVED ? store_reserve_ino(move->txn.store) : ino;

	return entry_move(move->txn.db, ino, place_address(to), kept, err);
}

static int move_below(struct move *move, const char *path, uint64_t ino, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer new_path = {0};
	CLEANUP(resolved_file_finish) struct resolved_file source = {0};
	CLEANUP(resolved_file_finish) struct resolved_file target = {0};
	CLEANUP(draft_finish) struct draft draft = {0};
	struct db *db = move->txn.db;

	buffer_printf(&new_path, "%s%s", move->to->path, path + strlen(move->from->path));
	if (new_path.failed)
		return error_nomem(err);

	struct place from = {move->from->collection, move->from->area, path};
	struct place to = {move->to->collection, move->to->area, new_path.data};
	if (ino)
		return move_entry(move, ino, &to, err);

	int rc = place_find(db, &from, &source, err);
	if (rc < 0 || (rc = place_resolve(db, &to, &target, err)) < 0 ||
	    (rc = draft_load(&draft, db, &source.stored, err)) < 0)
		return rc;
	if (target.has_record)
		return error_set(err, EEXIST,
				 "a record with no text has the id that a document would get");
	buffer_set(&draft.record.id, buffer_span(&target.id));
	return move_record(move, &source, &target, &draft, err);
}

static int move_folder(struct move *move, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer paths = {0};
	CLEANUP(walk_finish) struct walk walk = {0};
	struct db *db = move->txn.db;
	size_t size = strlen(move->from->path);
	int rc = folder_has_content(db, move->to, err);

	if (rc != 0)
		return rc < 0 ? rc
			      : error_set(err, ENOTEMPTY, "the folder to replace is not empty");
	if (move->from->collection == move->to->collection && move->from->area == move->to->area &&
	    strncmp(move->from->path, move->to->path, size) == 0 && move->to->path[size] == '/')
		return error_set(err, EINVAL, "a folder cannot move into itself");
	while ((rc = folder_walk(db, move->from, &walk, collect_path, &paths, err)) > 0)
		;
	if (rc < 0 || (rc = place_keep_folder(&move->txn, move->from, &move->source, err)) < 0)
		return rc;
	for (size_t at = 0; rc == 0 && at < paths.size; at += strlen(paths.data + at) + 1) {
		uint64_t ino;

		memcpy(&ino, paths.data + at, sizeof(ino));
		at += sizeof(ino);
		rc = move_below(move, paths.data + at, ino, err);
	}
	return rc < 0 ? rc : move_entry(move, move->source.attrs.ino, move->to, err);
}

static int apply(struct move *move, struct error *err)
{
	struct attrs attrs = move->source.attrs;
	struct txn *txn = &move->txn;

	if (move->source.kind == KIND_FOLDER)
		return move_folder(move, err);
	if (move->source.kind != KIND_SCRATCH)
		return move_record(move, &move->source, &move->target, &move->content.draft, err);
	if (move->target.kind == KIND_SCRATCH)
		return move_entry(move, attrs.ino, move->to, err);

	int rc = entry_delete(txn->db, attrs.ino, err);
	if (rc < 0)
		return rc;
	return content_store(&move->content, txn, move->arriving, move->to, &move->target, &attrs,
			     err);
}

/* Returns 1 if the source changed since it was prepared. */
static int commit(struct move *move, bool replace, struct error *err)
{
	struct txn *txn = &move->txn;
	struct attrs prepared = move->source.attrs;
	enum kind target_kind = move->target.kind;
	int rc = txn_begin_in(txn, move->from->collection, TXN_GROW, &move->leaving, err);

	if (rc < 0 || (rc = txn_join(txn, move->to->collection, &move->arriving, err)) < 0 ||
	    (rc = resolve(move, txn->db, replace, err)) != 0)
		return rc < 0 ? rc : 0;
	if (prepared.ino != move->source.attrs.ino || target_kind != move->target.kind ||
	    (move->source.kind != KIND_FOLDER &&
	     time_to_nanoseconds(prepared.ctime) != time_to_nanoseconds(move->source.attrs.ctime)))
		return 1;
	/* The id that a name in documents/ stands for depends on the other documents. */
	if (move->target.kind == KIND_DOCUMENT && move->source.kind != KIND_FOLDER &&
	    move->target.id.data &&
	    !span_equal(buffer_span(&move->target.id), buffer_span(&move->content.draft.record.id)))
		return 1;
	if ((rc = place_keep_parents(txn, move->from, err)) < 0 || (rc = apply(move, err)) < 0 ||
	    (rc = place_touch_parent(txn, move->from, err)) < 0 ||
	    (rc = place_touch_parent(txn, move->to, err)) < 0)
		return rc;
	return txn_commit(txn, err);
}

int file_rename(const struct place *from, const struct place *to, bool replace,
		const struct cancel *cancel, struct error *err)
{
	if (from->collection->store != to->collection->store)
		return error_set(err, EXDEV, "the names are in different stores");

	int rc = store_check_writable(from->collection->store, err);
	for (int tries = 0; rc == 0; tries++) {
		CLEANUP(move_finish) struct move move = {.from = from, .to = to};

		if ((rc = prepare(&move, replace, cancel, err)) != 0 ||
		    (rc = commit(&move, replace, err)) <= 0)
			return rc < 0 ? rc : 0;
		rc = tries < TRIES ? 0
				   : error_set(err, EBUSY, "the file keeps changing; try again");
	}
	return rc;
}
