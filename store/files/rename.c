/* Renaming within and between the collections of one store, in one commit. */
#include "store/files/content.h"
#include "store/files/edits.h"
#include "store/files/paths.h"
#include "store/format/json/framer.h"

#include <sys/param.h>

/* A source that changes while it is being embedded is prepared again, this many times. */
#define TRIES 8

struct move {
	const struct place *from, *to;
	struct resolved_file source, target;
	struct buffer bytes, metadata; /* of a scratch file that is being committed */
	struct content content;
	unsigned lacking_parts; /* metadata and URI, if the source has none of its own */
};

static void move_finish(struct move *move)
{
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
static int resolve(struct move *move, bool replace, struct error *err)
{
	int rc = place_find(move->from, 0, &move->source, err);

	if (rc == 0)
		rc = place_resolve(move->to, 0, &move->target, err);
	if (rc < 0)
		return rc;
	if (move->target.exists && !replace)
		return error_set(err, EEXIST, "the name is taken");
	rc = check_kinds(move, err);
	return rc < 0 ? rc
		      : move->target.exists && move->target.attrs.ino == move->source.attrs.ino;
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
	if (rc == 0)
		rc = framer_end(framer, &found, err);
	if (rc == 0 && !value->data && !value->failed)
		rc = error_set(err, EINVAL, "the file is empty, and a JSON value is needed");
	framer_destroy(framer);
	return rc < 0 ? rc : buffer_check(value, err);
}

static int load_scratch(struct move *move, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer raw = {0};
	bool is_text = move->target.kind == KIND_DOCUMENT;
	struct entry_parts parts = {.metadata = &move->metadata,
				    .data = is_text ? &move->bytes : &raw};
	int rc = place_read_entry(move->from, parts, &move->source.attrs, err);

	if (rc == 0 && !is_text)
		rc = frame(buffer_span(&raw), &move->bytes, err);
	move->content.is_renamed = true;
	move->content.bytes = buffer_span(&move->bytes);
	move->content.metadata = buffer_span(&move->metadata);
	return rc;
}

/* Loads the source as the record that it will be. */
static int load_record(struct move *move, struct error *err)
{
	struct record *record = &move->content.draft.record;
	int rc = place_find(move->from, PART_ALL | PART_DIGESTS, &move->source, err);

	if (rc == 0 && !kind_is_record(move->source.kind))
		rc = error_set(err, EAGAIN, "the file is gone");
	if (rc == 0)
		rc = edits_recall_id(move->to, &move->target, err);
	if (rc == 0)
		rc = place_require_id(move->to, buffer_span(&move->source.id), &move->target, err);
	if (rc < 0)
		return rc;
	stored_record_move_to_draft(&move->source.stored, &move->content.draft);
	move->lacking_parts =
		(record->metadata.data ? 0 : PART_METADATA) | (record->uri.data ? 0 : PART_URI);
	buffer_set(&record->id, buffer_span(&move->target.id));
	return buffer_check(&record->id, err);
}

/* Does what may be slow. Returns 1 if there is nothing to do. */
static int prepare(struct move *move, bool replace, const struct cancel *cancel, struct error *err)
{
	size_t ready;
	int rc = resolve(move, replace, err);

	if (rc != 0 || move->source.kind == KIND_FOLDER || move->target.kind == KIND_SCRATCH)
		return rc;
	if (move->source.kind == KIND_SCRATCH) {
		rc = load_scratch(move, err);
		return rc < 0 ? rc : content_prepare(&move->content, move->to, cancel, err);
	}
	rc = load_record(move, err);
	if (rc < 0 || move->source.kind != KIND_RECORD)
		return rc;
	/* It may be an edit of the record that has the new name, or had it until just now. */
	return records_prepare(move->to->collection, &move->content.draft, 1, edits_review, &ready,
			       cancel, err);
}

/* A rename over a document keeps the target's metadata, and its URI, where the source has none. */
static int keep_target_metadata(struct move *move, struct error *err)
{
	struct record *record = &move->content.draft.record;
	struct stored_record *target = &move->target.stored;
	int rc = 0;

	if (target->exists && move->lacking_parts)
		rc = records_get(move->to->collection, buffer_span(&record->id),
				 move->lacking_parts, target, err);
	if (rc < 0)
		return rc;
	if (move->lacking_parts & PART_METADATA)
		buffer_set(&record->metadata, buffer_span(&target->record.metadata));
	if (move->lacking_parts & PART_URI)
		buffer_set(&record->uri, buffer_span(&target->record.uri));
	return record->metadata.failed || record->uri.failed ? error_nomem(err) : 0;
}

static int add_record_move(struct move *move, bool replace, struct write_batch *batch,
			   struct error *err)
{
	struct draft *draft = &move->content.draft;
	struct operation operation = {
		OP_MOVE_RECORD,
		move->to->collection,
		buffer_span(&draft->record.id),
		.condition.test = replace ? IF_ANYTHING : IF_ABSENT,
		.source = {move->from->collection, buffer_span(&move->source.id),
			   .condition = precondition_of_record(&move->source.stored)},
		.draft = draft};
	int rc = edits_remember(move->from->collection, operation.source.id, err);

	if (rc == 0 && move->target.kind == KIND_DOCUMENT) {
		rc = edits_remember(move->to->collection, operation.id, err);
		if (rc == 0)
			rc = keep_target_metadata(move, err);
		operation.condition = precondition_of_record(&move->target.stored);
	}
	write_batch_add(batch, operation);
	return rc;
}

static void add_entry_move(struct write_batch *batch, const struct place *from, uint64_t ino,
			   const struct place *to, bool replace)
{
	write_batch_add(batch, (struct operation){
				       OP_MOVE_ENTRY, to->collection, .address = place_address(to),
				       .condition.test = replace ? IF_ANYTHING : IF_ABSENT,
				       .source = {from->collection, .ino = ino}});
}

struct folder_move {
	const struct place *from, *to;
	struct write_batch *batch;
};

/* The path of a document in a folder is its id. */
static int add_move_below(void *context, const char *path, uint64_t ino, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record taken = {0};
	CLEANUP(buffer_finish) struct buffer new_path = {0};
	const struct folder_move *move = context;

	buffer_printf(&new_path, "%s%s", move->to->path, path + strlen(move->from->path));
	if (new_path.failed)
		return error_nomem(err);

	struct place to = {move->to->collection, move->to->area, new_path.data};
	if (ino) {
		add_entry_move(move->batch, move->from, ino, &to, true);
		return 0;
	}

	int rc = path_check(to.path, err);
	if (rc == 0)
		rc = records_get(to.collection, span_of(to.path), 0, &taken, err);
	if (rc > 0)
		rc = error_set(err, EEXIST,
			       "a record with no text has the id that a document would get");
	if (rc == 0)
		rc = edits_remember(move->from->collection, span_of(path), err);
	write_batch_add(
		move->batch,
		(struct operation){OP_MOVE_RECORD, to.collection, span_of(to.path),
				   .condition.test = IF_ABSENT,
				   .source = {move->from->collection, .id = span_of(path)}});
	return rc;
}

static int add_folder_move(struct move *move, bool replace, struct write_batch *batch,
			   struct error *err)
{
	const struct place *from = move->from, *to = move->to;
	size_t size = strlen(from->path);
	int rc = folder_has_content(to, err);

	if (rc != 0)
		return rc < 0 ? rc
			      : error_set(err, ENOTEMPTY, "the folder to replace is not empty");
	if (from->collection == to->collection && from->area == to->area &&
	    strncmp(from->path, to->path, size) == 0 && to->path[size] == '/')
		return error_set(err, EINVAL, "a folder cannot move into itself");
	place_keep_folder(batch, from, &move->source);
	rc = folder_walk(from, add_move_below, &(struct folder_move){from, to, batch}, err);
	add_entry_move(batch, from, move->source.attrs.ino, to, replace);
	return rc;
}

static int add_move(struct move *move, bool replace, struct write_batch *batch, struct error *err)
{
	const struct attrs *attrs = &move->source.attrs;

	if (move->source.kind == KIND_FOLDER)
		return add_folder_move(move, replace, batch, err);
	if (move->source.kind != KIND_SCRATCH)
		return add_record_move(move, replace, batch, err);
	if (move->target.kind == KIND_SCRATCH) {
		add_entry_move(batch, move->from, attrs->ino, move->to, replace);
		return 0;
	}
	write_batch_add(batch, (struct operation){OP_DELETE_ENTRY, move->from->collection,
						  .address.ino = attrs->ino,
						  .condition = precondition_of_entry(attrs)});

	int rc =
		content_add_to_batch(&move->content, move->to, attrs, SET_ALL, replace, batch, err);
	return rc < 0 ? rc : 0;
}

/* Returns 1 if the source changed since it was prepared. */
static int commit(struct move *move, bool replace, struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	struct attrs prepared = move->source.attrs;
	enum kind target_kind = move->target.kind;
	int rc = resolve(move, replace, err);

	if (rc != 0)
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
	rc = place_keep_parents(&batch, move->from, err);
	if (rc == 0)
		rc = add_move(move, replace, &batch, err);
	if (rc < 0)
		return rc;
	place_touch_parent(&batch, move->from);
	place_touch_parent(&batch, move->to);
	return records_apply(place_store(move->from), &batch, err);
}

/* Returns 1 if it has to be prepared again. */
static int rename_once(const struct place *from, const struct place *to, bool replace,
		       const struct cancel *cancel, struct error *err)
{
	CLEANUP(move_finish) struct move move = {.from = from, .to = to};
	unsigned tries = 0;
	int rc = prepare(&move, replace, cancel, err);

	if (rc != 0)
		return rc == -EAGAIN ? 1 : MIN(rc, 0);
	do
		rc = commit(&move, replace, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}

int file_rename(const struct place *from, const struct place *to, bool replace,
		const struct cancel *cancel, struct error *err)
{
	if (place_store(from) != place_store(to))
		return error_set(err, EXDEV, "the names are in different stores");

	int rc = store_check_writable(place_store(from), err);
	if (rc < 0)
		return rc;
	for (int tries = 0; tries <= TRIES; tries++) {
		rc = rename_once(from, to, replace, cancel, err);
		if (rc <= 0)
			return rc;
	}
	return error_set(err, EBUSY, "the file keeps changing; try again");
}
