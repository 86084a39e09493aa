/* `import`: records are committed in groups, each before the write that completed it returns. */
#include "index/base/parallel.h"
#include "store/files/edits.h"
#include "store/files/sticky.h"
#include "store/format/dump.h"
#include "store/format/json/framer.h"
#include "store/special.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A group is one commit, which other writers and this collection's queries wait for. */
#define GROUP_RECORDS 256
#define GROUP_BYTES ((size_t)1 << 20)
/* A server takes long over each request, so all that a write brings goes together. */
#define REMOTE_GROUP_RECORDS 600
#define REMOTE_GROUP_BYTES ((size_t)2 << 20)
#define SAMPLE_RECORDS 8
/* Of parsing. Starting a thread and waiting for it is not worth less. */
#define SECONDS_PER_THREAD 0.0005

struct import {
	struct collection *collection;
	struct attrs attrs;
	bool is_restoring, may_set_owner;
	struct framer *framer;
	const struct sticky_user *user; /* of the write in progress */
	size_t kept;
	struct vector_check vector_check;
	struct error failure;
	struct import_stop stop;
};

struct group {
	struct draft drafts[REMOTE_GROUP_RECORDS];
	struct dump_attributes attributes[REMOTE_GROUP_RECORDS];
	size_t lines[REMOTE_GROUP_RECORDS];
	struct span texts[REMOTE_GROUP_RECORDS];
	size_t count, bytes;
	bool has_attributes;
	_Atomic size_t next_to_parse;
};

static void group_clear(struct group *group)
{
	while (group->count)
		draft_finish(&group->drafts[--group->count]);
	group->bytes = 0;
}

int import_create(struct collection *collection, const struct attrs *attrs, struct import **out,
		  struct error *err)
{
	int rc = store_check_writable(collection_store(collection), err);

	if (rc < 0)
		return rc;

	struct import *import = calloc(1, sizeof(*import));
	if (!import)
		return error_nomem(err);
	rc = framer_create(FRAME_RECORDS, &import->framer, err);
	if (rc < 0) {
		free(import);
		return rc;
	}
	import->collection = collection_retain(collection);
	import->attrs = *attrs;
	*out = import;
	return 0;
}

void import_set_restoring(struct import *import, bool may_set_owner)
{
	import->is_restoring = true;
	import->may_set_owner = may_set_owner;
}

void import_destroy(struct import *import)
{
	if (!import)
		return;
	framer_destroy(import->framer);
	collection_release(import->collection);
	free(import);
}

/* Under the sticky bit, the record that was checked must still be the one that is replaced. */
static int check_sticky(const struct import *import, struct operation *put, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record old = {0};
	int rc = records_get(import->collection, buffer_span(&put->draft->record.id), 0, &old, err);

	enum sticky_change change = import->is_restoring ? STICKY_REMOVE : STICKY_OVERWRITE;

	put->condition = precondition_of_record(&old);
	return rc <= 0 ? rc : sticky_check(import->user, &old.info.attrs, change, err);
}

/* As if the record's file were replaced by a new one, which is then given these. */
static void restore_attributes(const struct import *import, const struct dump_attributes *given,
			       struct operation *put)
{
	put->keeps_attrs_if_same = false;
	put->which = SET_MODE | SET_UID | SET_GID | SET_MTIME;
	put->attrs.mode = import->may_set_owner ? given->mode : given->mode & ACCESSPERMS;
	put->attrs.mtime = given->mtime;
	if (import->may_set_owner) {
		put->attrs.uid = given->uid;
		put->attrs.gid = given->gid;
	}
}

/* Commits all the drafts or none. After a failure, *failed_at is as in struct write_batch. */
static int put_all(struct import *import, struct group *group, size_t first, size_t count,
		   size_t *failed_at, struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	struct place records = {import->collection, AREA_RECORDS, ""};
	struct attrs attrs = import->attrs;

	attrs.ino = 0;
	attrs.mtime = time_now();
	for (size_t i = first; i < first + count; i++) {
		/* A record that is there already, exactly, keeps its time. */
		struct operation put = {
			OP_PUT_RECORD,	import->collection, .draft = &group->drafts[i],
			.attrs = attrs, .which = SET_MTIME, .keeps_attrs_if_same = true};
		int rc = import->user ? check_sticky(import, &put, err) : 0;

		*failed_at = i - first;
		if (rc < 0)
			return rc;
		if (group->attributes[i].are_known)
			restore_attributes(import, &group->attributes[i], &put);
		write_batch_add(&batch, put);
	}
	place_touch_parent(&batch, &records);

	int rc = records_apply(place_store(&records), &batch, err);
	*failed_at = batch.failed_at;
	return rc;
}

/* Commits the drafts up to one that is refused, and sets *count to how many that was. */
static int commit(struct import *import, struct group *group, size_t *count, struct error *err)
{
	size_t wanted = *count;
	size_t next_count = wanted;
	unsigned tries = 0;

	for (*count = 0; *count < wanted;) {
		size_t failed_at = 0;
		int rc = put_all(import, group, *count, next_count, &failed_at, err);
		bool is_refusal = rc == -EINVAL || rc == -EACCES || rc == -EPERM || rc == -EFBIG ||
				  rc == -ENOTSUP || rc == -EAGAIN;

		if (rc == 0) {
			*count += next_count;
			next_count = wanted - *count;
		} else if (is_refusal && failed_at > 0 && failed_at < next_count) {
			next_count = failed_at;
		} else if (!records_should_retry(&rc, &tries, err)) {
			return rc;
		}
	}
	return 0;
}

static int fail(struct import *import, size_t line, struct error *err)
{
	struct error cause = *err;

	import->stop = (struct import_stop){line, import->kept, cause};
	error_fill(err, cause.code, "line %zu: %.440s; %zu records kept", line, cause.message,
		   import->kept);
	return error_result(err);
}

static int store_group(struct import *import, struct group *group, const struct cancel *cancel,
		       struct error *err)
{
	struct error earlier;
	size_t count = 0;
	int rc = import->is_restoring ? 0
				      : edits_expect_reviews(import->collection, group->drafts,
							     group->count, err);

	if (rc == 0)
		rc = records_prepare(import->collection, group->drafts, group->count,
				     import->is_restoring ? NULL : edits_review, &count, cancel,
				     err);
	if (!import->is_restoring &&
	    records_check_vectors(import->collection, group->drafts, count, &import->vector_check,
				  cancel, &earlier) < 0) {
		*err = earlier;
		rc = fail(import, group->lines[0], err);
		/* No one record is at fault, so a client must not leave one out and go on. */
		import->stop.line = 0;
		group_clear(group);
		return rc;
	}
	if (count && commit(import, group, &count, &earlier) < 0) {
		*err = earlier;
		rc = error_result(err);
	}
	import->kept += count;
	if (rc < 0)
		rc = fail(import, group->lines[count < group->count ? count : 0], err);
	group_clear(group);
	/* The records are safe; if the index cannot be had, queries will say why. */
	if (rc == 0 && count)
		store_upkeep(collection_store(import->collection), import->collection,
			     UPKEEP_KEEP_UP_INDEX, cancel, &earlier);
	return rc;
}

static int parse_record(struct group *group, size_t at, struct error *err)
{
	struct draft *draft = &group->drafts[at];
	struct span text = group->texts[at];
	int rc = group->has_attributes ? dump_parse(text, &group->attributes[at], &text, err) : 0;

	if (rc == 0)
		rc = record_parse_hit(text, &draft->record, err);
	if (rc == 0 && !draft->record.id.size)
		rc = error_set(err, EINVAL,
			       "the record has no \"id\"; give each a string or a number");
	if (rc < 0)
		draft_finish(draft);
	return rc;
}

static bool is_parsed(const struct group *group, size_t at)
{
	return group->drafts[at].record.id.size > 0;
}

/* A record that fails here is parsed again in its turn, which reports it. */
static bool try_to_parse(struct group *group, size_t at)
{
	struct error ignored;

	return is_parsed(group, at) || parse_record(group, at, &ignored) == 0;
}

static void parse_some(void *context)
{
	struct group *group = context;

	for (size_t at; (at = group->next_to_parse++) < group->count;)
		try_to_parse(group, at);
}

/* Numbers take many times as long as base64, so the first few records tell how many threads pay. */
static void parse_side_by_side(struct group *group)
{
	double started = time_elapsed();

	if (group->count <= SAMPLE_RECORDS)
		return;
	for (size_t at = 0; at < SAMPLE_RECORDS; at++)
		try_to_parse(group, at);

	double seconds = (time_elapsed() - started) / SAMPLE_RECORDS * (double)group->count;
	group->next_to_parse = SAMPLE_RECORDS;
	parallel_run((size_t)(seconds / SECONDS_PER_THREAD), parse_some, group);
}

/* Finds the records' texts until the group is full (1), or the piece is used up (0). */
static int frame_group(struct import *import, struct group *group, struct span piece,
		       struct error *err)
{
	bool is_remote = store_can(collection_store(import->collection), STORE_IS_REMOTE);
	struct span text;
	int rc;

	while ((rc = framer_next(import->framer, &text, err)) > 0) {
		bool is_copy = (uintptr_t)text.data - (uintptr_t)piece.data >= piece.size;
		size_t at = group->count++;

		group->drafts[at] = (struct draft){0};
		group->attributes[at] = (struct dump_attributes){0};
		group->texts[at] = text;
		group->lines[at] = framer_line(import->framer);
		group->bytes += text.size;
		/* The framer keeps a copy only until its next value. */
		if ((is_copy && !try_to_parse(group, at)) ||
		    group->bytes >= (is_remote ? REMOTE_GROUP_BYTES : GROUP_BYTES) ||
		    group->count == (is_remote ? REMOTE_GROUP_RECORDS : GROUP_RECORDS))
			return 1;
	}
	return rc;
}

/* Returns as frame_group does. After a failure at *line, the group has the records before it. */
static int parse_group(struct import *import, struct group *group, struct span piece, size_t *line,
		       struct error *err)
{
	int more = frame_group(import, group, piece, err);
	struct error cause;

	*line = framer_line(import->framer);
	parse_side_by_side(group);
	for (size_t at = 0; at < group->count; at++) {
		if (is_parsed(group, at) || parse_record(group, at, &cause) == 0)
			continue;
		*line = group->lines[at];
		while (group->count > at)
			draft_finish(&group->drafts[--group->count]);
		*err = cause;
		return error_result(err);
	}
	return more;
}

static int take_piece(struct import *import, struct span piece, const struct cancel *cancel,
		      struct error *err)
{
	CLEANUP(free_pointer) struct group *group = malloc(sizeof(*group));
	struct error bad;
	size_t bad_line = 0;
	int more = 1;

	if (!group) {
		error_fill(err, ENOMEM, "out of memory");
		return fail(import, framer_line(import->framer), err);
	}
	group->count = group->bytes = 0;
	group->has_attributes = import->is_restoring;
	framer_feed(import->framer, piece);
	while (more > 0) {
		more = parse_group(import, group, piece, &bad_line, &bad);

		int rc = group->count ? store_group(import, group, cancel, err) : 0;
		if (rc < 0)
			return rc;
	}
	if (more == 0)
		return 0;
	*err = bad;
	return fail(import, bad_line, err);
}

int import_write(struct import *import, struct span piece, const struct sticky_user *user,
		 const struct cancel *cancel, struct error *err)
{
	import->user = user;
	if (!import->failure.code && take_piece(import, piece, cancel, &import->failure) == 0) {
		import->failure.code = 0;
		return 0;
	}
	*err = import->failure;
	return error_result(err);
}

int import_end(struct import *import, const struct cancel *cancel, struct error *err)
{
	struct span rest;
	struct error ignored;

	if (import->failure.code) {
		*err = import->failure;
		return error_result(err);
	}
	if (framer_end(import->framer, &rest, err) < 0)
		return fail(import, framer_line(import->framer), err);
	if (import->kept)
		store_upkeep(collection_store(import->collection), import->collection,
			     UPKEEP_FINISH_INDEX, cancel, &ignored);
	return 0;
}

const struct import_stop *import_get_stop(const struct import *import)
{
	return &import->stop;
}

size_t import_memory(const struct import *import)
{
	return sizeof(*import) + framer_memory(import->framer);
}
