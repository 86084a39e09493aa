/* `import`: records are committed in groups, each before the write that completed it returns. */
#include "store/files/places.h"
#include "store/files/sticky.h"
#include "store/format/json/framer.h"
#include "store/local/cache/indexer.h"
#include "store/records/embedding.h"
#include "store/special.h"

#include <stdlib.h>

/* A group is one commit, which other writers and this collection's queries wait for. */
#define GROUP_RECORDS 256
#define GROUP_BYTES ((size_t)1 << 20)
/* Queries scan what is not linked yet, so past this the importer helps to link. */
#define BACKLOG_MAX 1024

struct import {
	struct collection *collection;
	struct attrs attrs;
	struct framer *framer;
	const struct sticky_user *user; /* of the write in progress */
	size_t kept;
	struct error failure;
	struct import_stop stop;
};

struct group {
	struct draft drafts[GROUP_RECORDS];
	size_t lines[GROUP_RECORDS];
	size_t count, bytes;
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
	int rc = store_check_writable(collection->store, err);

	if (rc < 0)
		return rc;

	struct import *import = calloc(1, sizeof(*import));
	if (!import)
		return error_nomem(err);
	if ((rc = framer_create(FRAME_RECORDS, &import->framer, err)) < 0) {
		free(import);
		return rc;
	}
	import->collection = collection_retain(collection);
	import->attrs = *attrs;
	*out = import;
	return 0;
}

void import_destroy(struct import *import)
{
	if (!import)
		return;
	framer_destroy(import->framer);
	collection_release(import->collection);
	free(import);
}

/* Returns 1 if the record is new. One that is there already keeps its time. */
static int put(struct import *import, struct txn *txn, struct txn_collection *pending,
	       const struct draft *draft, struct error *err)
{
	struct record_row old;
	int found = record_find(txn->db, import->collection->ino, buffer_span(&draft->record.id),
				&old, err);
	int rc = found > 0 ? draft_is_stored(txn->db, draft, &old, err) : found;

	if (rc != 0)
		return rc < 0 ? rc : 0;

	struct attrs attrs = found ? old.attrs : import->attrs;
	if (!found)
		attrs.ino = store_reserve_ino(txn->store);
	attrs.mtime = time_now();
	rc = draft_put(txn, pending, draft, found ? &old : NULL, &attrs, err);
	return rc < 0 ? rc : !found;
}

static int check_draft(const struct import *import, struct db *db,
		       const struct txn_collection *pending, const struct draft *draft,
		       struct error *err)
{
	struct record_row old;
	int rc = draft_check_fit(pending, draft, err);

	if (rc < 0 || !import->user)
		return rc;
	rc = record_find(db, import->collection->ino, buffer_span(&draft->record.id), &old, err);
	return rc <= 0 ? rc : sticky_check(import->user, &old.attrs, STICKY_OVERWRITE, err);
}

/* Commits the drafts up to one that is refused, and sets *count to how many that was. */
static int commit(struct import *import, const struct draft *drafts, size_t *count,
		  struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	struct place records = {import->collection, AREA_RECORDS, ""};
	size_t wanted = *count;
	size_t done = 0;
	struct txn_collection *pending;
	struct error misfit = {0};
	bool added = false;
	int rc = txn_begin_in(&txn, import->collection, TXN_GROW, &pending, err);

	*count = 0;
	for (; rc >= 0 && done < wanted &&
	       check_draft(import, txn.db, pending, &drafts[done], &misfit) == 0;
	     done++)
		added |= (rc = put(import, &txn, pending, &drafts[done], err)) > 0;
	if (rc < 0 || (added && (rc = place_touch_parent(&txn, &records, err)) < 0) ||
	    (rc = txn_commit(&txn, err)) < 0)
		return rc;
	*count = done;
	if (!misfit.code)
		return 0;
	*err = misfit;
	return error_result(err);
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
	int rc = drafts_prepare(import->collection, group->drafts, group->count, &count, cancel,
				err);

	if (count && commit(import, group->drafts, &count, &earlier) < 0) {
		*err = earlier;
		rc = error_result(err);
	}
	import->kept += count;
	if (rc < 0)
		rc = fail(import, group->lines[count < group->count ? count : 0], err);
	group_clear(group);
	/* The records are safe; if the index cannot be had, queries will say why. */
	if (rc == 0 && count)
		indexer_help(import->collection, BACKLOG_MAX, cancel, &earlier);
	return rc;
}

/* Parses records into the group until it is full (1), or the piece is used up (0). */
static int gather(struct import *import, struct group *group, struct error *err)
{
	struct span value;
	int rc;

	while ((rc = framer_next(import->framer, &value, err)) > 0) {
		struct draft *draft = &group->drafts[group->count];

		*draft = (struct draft){0};
		if ((rc = record_parse(value, &draft->record, err)) == 0 && !draft->record.id.size)
			rc = error_set(err, EINVAL,
				       "the record has no \"id\"; give each a string or a number");
		if (rc < 0) {
			draft_finish(draft);
			break;
		}
		group->lines[group->count++] = framer_line(import->framer);
		if ((group->bytes += value.size) >= GROUP_BYTES || group->count == GROUP_RECORDS)
			return 1;
	}
	return rc;
}

static int take_piece(struct import *import, struct span piece, const struct cancel *cancel,
		      struct error *err)
{
	CLEANUP(free_pointer) struct group *group = malloc(sizeof(*group));
	struct error bad;
	int more = 1;

	if (!group) {
		error_fill(err, ENOMEM, "out of memory");
		return fail(import, framer_line(import->framer), err);
	}
	group->count = group->bytes = 0;
	framer_feed(import->framer, piece);
	while (more > 0) {
		more = gather(import, group, &bad);

		int rc = group->count ? store_group(import, group, cancel, err) : 0;
		if (rc < 0)
			return rc;
	}
	if (more == 0)
		return 0;
	*err = bad;
	return fail(import, framer_line(import->framer), err);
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
		indexer_help(import->collection, 0, cancel, &ignored);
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
