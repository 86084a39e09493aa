#include "index/base/clock.h"
#include "tools/common/terminal.h"
#include "tools/mirror/extras.h"
#include "tools/mirror/mirror.h"

#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define RETRY_SECONDS 5

struct pass {
	struct mirror *mirror;
	json_t *tree; /* FROM's */
	int failures;
	bool may_pass;
	bool is_whole; /* every collection of FROM's is in step */
};

static int compare_standings(const void *a, const void *b)
{
	return strcmp(((const struct standing *)a)->below, ((const struct standing *)b)->below);
}

/* NULL without memory. */
static struct standing *standing_of(struct mirror *mirror, const char *below)
{
	struct standing **found =
		tfind(&(struct standing){.below = below}, &mirror->standings, compare_standings);

	if (found)
		return *found;

	size_t size = strlen(below) + 1;
	struct standing *standing = calloc(1, sizeof(*standing) + size);
	if (!standing)
		return NULL;
	standing->below = memcpy(standing + 1, below, size);
	if (tsearch(standing, &mirror->standings, compare_standings))
		return standing;
	free(standing);
	return NULL;
}

static void forget_standing(struct mirror *mirror, const char *below)
{
	struct standing *standing = standing_of(mirror, below);

	if (standing)
		tdelete(standing, &mirror->standings, compare_standings);
	free(standing);
}

void mirror_finish(struct mirror *mirror)
{
	side_finish(&mirror->from);
	side_finish(&mirror->to);
	tdestroy(mirror->standings, free);
	json_decref(mirror->settled);
}

/* One directory's failure is said and counted. Only what would fail them all is returned. */
static int note_failure(struct pass *pass, struct error *err)
{
	if (err->code == EINTR || err->code == ENOTCONN || err->code == ECONNABORTED ||
	    cancel_check(pass->mirror->cancel, &(struct error){0}) < 0)
		return error_result(err);
	say("%s", err->message);
	pass->failures++;
	pass->may_pass = pass->may_pass && err->code == EIO;
	return 0;
}

static int visit_collection(struct pass *pass, const char *below, struct error *err)
{
	struct mirror *mirror = pass->mirror;
	struct standing *standing = standing_of(mirror, below);

	if (!standing)
		return error_nomem(err);
	if (time_elapsed() >= standing->retry_at && mirror_collection(mirror, standing, err) == 0)
		return 0;
	pass->is_whole = false;
	if (time_elapsed() < standing->retry_at)
		return 0;
	/* It was removed or renamed meanwhile, which the next pass will see. */
	if (mirror->follows && (err->code == ENOENT || err->code == ESTALE))
		return 0;
	standing->retry_at = time_elapsed() + RETRY_SECONDS;
	return note_failure(pass, err);
}

/* It is as private as FROM's from the start. */
static int make_directory(struct mirror *mirror, const char *below, struct error *err)
{
	CLEANUP(close_fd) int from = side_open(&mirror->from, below, err);
	struct stat status;

	if (from < 0)
		return from == -ENOENT ? 0 : from;
	if (fstat(from, &status) < 0)
		return error_errno(err, "cannot look at %s%s", mirror->from.path.data, below);
	return side_make(&mirror->to, below, (status.st_mode & ACCESSPERMS) | S_IRWXU, err);
}

/* Adds `below`'s ancestors to a set. */
static void add_ancestors(json_t *set, const char *below)
{
	for (const char *slash = below; (slash = strchr(slash, '/')); slash++)
		json_object_setn_nocheck(set, below, (size_t)(slash - below), json_true());
}

/*
 * For a tenant or a database of TO's that holds nothing of anyone else's. It goes if FROM's has
 * gone, and otherwise gets the attributes of that.
 */
static int settle_directory(struct pass *pass, const char *below, bool was_emptied,
			    struct error *err)
{
	struct mirror *mirror = pass->mirror;

	if (!json_object_get(pass->tree, below)) {
		bool was_copied = was_emptied || json_object_get(mirror->settled, below);
		int rc = was_copied ? side_remove_empty(&mirror->to, below, err) : 0;

		/* Chroma cannot remove a tenant. */
		return rc == -ENOTEMPTY || rc == -ENOTSUP ? 0 : rc;
	}
	if (!mirror->from.has_attributes || !mirror->to.has_attributes)
		return 0;

	CLEANUP(close_fd) int from = side_open(&mirror->from, below, err);
	CLEANUP(close_fd) int to = from < 0 ? from : side_open(&mirror->to, below, err);
	if (to < 0)
		return to == -ENOENT ? 0 : to;
	if (attributes_copy(from, to, ".", err) < 0)
		return error_prefix(err, "%s%s: ", mirror->to.path.data, below);
	return 0;
}

/* Removes the copies of what FROM no longer has, from the collections up. */
static int settle(struct pass *pass, struct error *err)
{
	struct mirror *mirror = pass->mirror;
	json_auto_t *held = json_object();
	json_auto_t *emptied = json_object();
	json_auto_t *shared = json_object();
	const char *below;
	json_t *value;

	if (!held || !emptied || !shared)
		return error_nomem(err);
	if (side_list(&mirror->to, held, err) < 0)
		return note_failure(pass, err);
	json_object_foreach(held, below, value) {
		if (json_integer_value(value) < COLLECTION_DEPTH ||
		    json_object_get(pass->tree, below))
			continue;

		int rc = mirror_remove_collection(mirror, below, err);
		if (rc < 0 && note_failure(pass, err) < 0)
			return rc;
		add_ancestors(rc > 0 ? emptied : shared, below);
		mirror->collections_removed += rc > 0;
		forget_standing(mirror, below);
	}
	for (int depth = COLLECTION_DEPTH - 1; depth > 0; depth--)
		json_object_foreach(held, below, value)
			if (json_integer_value(value) == depth && !json_object_get(shared, below) &&
			    settle_directory(pass, below, json_object_get(emptied, below), err) <
				    0 &&
			    note_failure(pass, err) < 0)
				return error_result(err);
	return 0;
}

int mirror_pass(struct mirror *mirror, bool *may_pass, struct error *err)
{
	json_auto_t *tree = json_object();
	struct pass pass = {mirror, tree, .may_pass = true, .is_whole = true};
	const char *below;
	json_t *depth;
	int rc = tree ? side_list(&mirror->from, tree, err) : error_nomem(err);

	if (rc < 0)
		return rc;
	json_object_foreach(tree, below, depth) {
		rc = cancel_check(mirror->cancel, err);
		if (rc == 0 && json_integer_value(depth) == COLLECTION_DEPTH)
			rc = visit_collection(&pass, below, err);
		else if (rc == 0 && !json_object_get(mirror->settled, below))
			rc = make_directory(mirror, below, err);
		if (rc < 0)
			return rc;
	}
	/* After a failure nothing is removed, since it may be the only copy of what was renamed. */
	if (pass.is_whole && !json_equal(tree, mirror->settled)) {
		if (settle(&pass, err) < 0)
			return error_result(err);
		if (pass.failures == 0 || !pass.may_pass) {
			json_decref(mirror->settled);
			mirror->settled = json_incref(tree);
		}
	}
	*may_pass = pass.may_pass;
	return pass.failures;
}
