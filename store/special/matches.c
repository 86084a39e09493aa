#include "store/special/matches.h"

#include "store/files/edits.h"
#include "store/files/sticky.h"

#include <stdlib.h>
#include <sys/param.h>

#define RECORDS_PER_COMMIT 512
#define BYTES_PER_COMMIT ((uint64_t)8 << 20)
#define KEYS_PER_READ 64

struct match {
	struct span id;
	uint64_t version;
	uint64_t size;
};

/* Starts as {0}. */
struct matches {
	struct buffer items; /* struct match */
	struct arena ids;
};

struct change_job {
	struct collection *collection;
	struct span patch;
	const struct sticky_user *user;
	const struct cancel *cancel;
	uint64_t matched;
	struct buffer overtaken; /* struct span: the ids of matches that somebody changed first */
};

static void matches_finish(struct matches *matches)
{
	buffer_finish(&matches->items);
	arena_finish(&matches->ids);
}

static int add_matches(void *context, size_t query, const struct hit *hits, size_t count,
		       struct error *err)
{
	struct matches *matches = context;

	for (size_t i = 0; i < count; i++) {
		struct match match = {arena_copy(&matches->ids, hits[i].id),
				      .version = hits[i].version};

		buffer_add(&matches->items, &match, sizeof(match));
	}
	return matches->items.failed || matches->ids.failed ? error_nomem(err) : 0;
}

static void forget_matches(void *matches, size_t query)
{
	matches_finish(matches);
}

static int compare_versions(const void *a, const void *b)
{
	const struct match *first = a, *second = b;

	return (first->version > second->version) - (first->version < second->version);
}

/* Sets the sizes of up to KEYS_PER_READ matches, and checks that the user may change them. */
static int check_matches(const struct change_job *job, struct match *matches, size_t count,
			 struct error *err)
{
	struct stored_record stored[KEYS_PER_READ] = {0};
	struct record_key keys[KEYS_PER_READ];

	for (size_t i = 0; i < count; i++)
		keys[i] = (struct record_key){.id = matches[i].id};

	int rc = records_get_many(job->collection, keys, count, 0, stored, err);
	for (size_t i = 0; i < count; i++) {
		matches[i].size = stored[i].info.attrs.size;
		if (rc == 0 && stored[i].exists && stored[i].info.version == matches[i].version)
			rc = sticky_check(job->user, &stored[i].info.attrs,
					  job->patch.data ? STICKY_OVERWRITE : STICKY_REMOVE, err);
		stored_record_finish(&stored[i]);
	}
	return rc;
}

/* Changes up to `most` of the matches in one commit, and returns how many it has dealt with. */
static int change_some(struct change_job *job, const struct match *matches, size_t most,
		       struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	struct place records = {job->collection, AREA_RECORDS, ""};
	struct span ids[RECORDS_PER_COMMIT];
	size_t count = 0;

	/* edits_remember reads them one by one. */
	for (size_t i = 0; i < most; i++)
		ids[i] = matches[i].id;
	if (most && !job->patch.data && records_expect_reads(job->collection, ids, most, err) < 0)
		return error_result(err);
	for (uint64_t bytes = 0; count < most && bytes < BYTES_PER_COMMIT; count++) {
		const struct match *match = &matches[count];
		int rc = job->patch.data ? 0 : edits_remember(job->collection, match->id, err);

		if (rc < 0)
			return rc;
		write_batch_add(
			&batch,
			(struct operation){job->patch.data ? OP_MERGE_METADATA : OP_DELETE_RECORD,
					   job->collection, match->id,
					   .condition = {IF_VERSION, .or_skip = true,
							 .version = match->version},
					   .metadata = job->patch});
		bytes += match->size;
	}
	place_touch_parent(&batch, &records);

	int rc = records_apply(collection_store(job->collection), &batch, err);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < count; i++) {
		if (batch.operations[i].outcome == OUTCOME_SKIPPED)
			buffer_add(&job->overtaken, &matches[i].id, sizeof(struct span));
		else
			job->matched++;
	}
	return job->overtaken.failed ? error_nomem(err) : (int)count;
}

static int change_found(struct change_job *job, const struct matches *found, struct error *err)
{
	struct match *matches = (struct match *)found->items.data;
	size_t count = found->items.size / sizeof(*matches);
	size_t most = RECORDS_PER_COMMIT;
	int rc = 0;

	if (count == 0)
		return 0;
	/* Records that were written together lie together, so each commit changes fewer pages. */
	qsort(matches, count, sizeof(*matches), compare_versions);
	/* All are checked first, so that a command which the sticky bit refuses changes nothing. */
	for (size_t i = 0; rc == 0 && i < count; i += KEYS_PER_READ)
		rc = check_matches(job, matches + i, MIN(count - i, KEYS_PER_READ), err);
	for (size_t done = 0; rc == 0 && done < count;) {
		rc = change_some(job, matches + done, MIN(count - done, most), err);
		/* On a full disk, smaller commits may fit. */
		if (rc == -ENOSPC) {
			most = most / 4 + 1;
			rc = change_some(job, matches + done, 1, err);
		}
		if (rc < 0)
			return rc;
		done += (size_t)rc;
		rc = cancel_check(job->cancel, err);
	}
	return rc;
}

/* A record that somebody else changes first may still match, so those go round again. */
int matches_change(struct collection *collection, struct record_scope scope, struct span patch,
		   const struct sticky_user *user, uint64_t *matched, const struct cancel *cancel,
		   struct error *err)
{
	struct change_job job = {collection, patch, user, .cancel = cancel};
	struct query query = {QUERY_ALL, .filter = scope.filter, .ids = scope.ids, .k = SIZE_MAX};
	CLEANUP(matches_finish) struct matches found = {0};
	struct hit_sink sink = {add_matches, forget_matches, &found};
	struct id_set overtaken;
	unsigned tries = 0;
	int rc;

	do {
		/* The ids that were overtaken are in the memory of the round before. */
		CLEANUP(matches_finish) struct matches before = found;

		found = (struct matches){0};
		rc = records_search(collection, &query, 1, &sink, cancel, err);
		buffer_finish(&job.overtaken);
		if (rc == 0)
			rc = change_found(&job, &found, err);
		overtaken = (struct id_set){(const struct span *)job.overtaken.data,
					    job.overtaken.size / sizeof(struct span)};
		query.ids = &overtaken;
		if (rc == 0 && overtaken.count)
			rc = -EAGAIN;
	} while (records_should_retry(&rc, &tries, err));
	buffer_finish(&job.overtaken);
	*matched += job.matched;
	return rc;
}
