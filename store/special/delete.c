#include "store/special/delete.h"

#include "store/files/edits.h"
#include "store/files/sticky.h"

#include <stdlib.h>
#include <sys/param.h>

#define DELETES_PER_COMMIT 512
#define DELETE_BYTES_PER_COMMIT ((uint64_t)8 << 20)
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
		struct match match = {arena_copy(&matches->ids, hits[i].id), .version = hits[i].version};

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

/* Sets the sizes of up to KEYS_PER_READ matches, and checks that the user may delete them. */
static int check_matches(struct collection *collection, struct match *matches, size_t count,
			 const struct sticky_user *user, struct error *err)
{
	struct stored_record stored[KEYS_PER_READ] = {0};
	struct record_key keys[KEYS_PER_READ];

	for (size_t i = 0; i < count; i++)
		keys[i] = (struct record_key){.id = matches[i].id};

	int rc = records_get_many(collection, keys, count, 0, stored, err);
	for (size_t i = 0; i < count; i++) {
		matches[i].size = stored[i].info.attrs.size;
		if (rc == 0 && stored[i].exists && stored[i].info.version == matches[i].version)
			rc = sticky_check(user, &stored[i].info.attrs, STICKY_REMOVE, err);
		stored_record_finish(&stored[i]);
	}
	return rc;
}

/* Deletes up to `most` of the matches in one commit, and returns how many it has dealt with. */
static int delete_some(struct collection *collection, const struct match *matches, size_t most,
		       struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	struct place records = {collection, AREA_RECORDS, ""};
	size_t count = 0;

	for (uint64_t bytes = 0; count < most && bytes < DELETE_BYTES_PER_COMMIT; count++) {
		const struct match *match = &matches[count];
		int rc = edits_remember(collection, match->id, err);

		if (rc < 0)
			return rc;
		write_batch_add(&batch, (struct operation){OP_DELETE_RECORD, collection, match->id,
							   .condition = {IF_VERSION, .or_skip = true,
									 .version = match->version}});
		bytes += match->size;
	}
	place_touch_parent(&batch, &records);

	int rc = records_apply(collection_store(collection), &batch, err);
	return rc < 0 ? rc : (int)count;
}

int delete_matches(struct collection *collection, const struct filter *filter,
		   const struct sticky_user *user, const struct cancel *cancel, struct error *err)
{
	CLEANUP(matches_finish) struct matches found = {0};
	struct query query = {QUERY_ALL, .filter = filter, .k = SIZE_MAX};
	struct hit_sink sink = {add_matches, forget_matches, &found};
	int rc = records_search(collection, &query, 1, &sink, cancel, err);
	struct match *matches = (struct match *)found.items.data;
	size_t count = found.items.size / sizeof(*matches);

	if (rc < 0 || count == 0)
		return rc;
	/* Records that were written together lie together, so each commit changes fewer pages. */
	qsort(matches, count, sizeof(*matches), compare_versions);
	/* All are checked first, so that a command which the sticky bit refuses deletes nothing. */
	for (size_t i = 0; rc == 0 && i < count; i += KEYS_PER_READ)
		rc = check_matches(collection, matches + i, MIN(count - i, KEYS_PER_READ), user, err);

	size_t most = DELETES_PER_COMMIT;
	for (size_t done = 0; rc == 0 && done < count;) {
		rc = delete_some(collection, matches + done, MIN(count - done, most), err);
		/* On a full disk, smaller commits may fit. */
		if (rc == -ENOSPC) {
			most = most / 4 + 1;
			rc = delete_some(collection, matches + done, 1, err);
		}
		if (rc < 0)
			return rc;
		done += (size_t)rc;
		rc = cancel_check(cancel, err);
	}
	return rc;
}
