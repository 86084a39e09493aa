/* The commands of `ctl`. */
#include "store/format/request.h"
#include "store/special.h"
#include "store/special/matches.h"

#include <assert.h>

struct command_job {
	struct store *store;
	const struct parsed_command *command;
	const struct sticky_user *user;
	const struct cancel *cancel;
	uint64_t matched;
};

static int change_collection(struct command_job *job, struct collection *collection,
			     struct error *err)
{
	const struct parsed_command *command = job->command;
	struct record_scope scope = {command->filter, given_ids_set(&command->ids)};

	assert(scope.filter || scope.ids);
	return matches_change(collection, scope, buffer_span(&command->patch), job->user,
			      &job->matched, job->cancel, err);
}

/* Adds the inode numbers of the collections below a directory to `inos`. */
static int find_collections(struct store *store, uint64_t parent, struct buffer *inos,
			    struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct entry entry;
	int rc;

	while ((rc = entries_next(store, parent, &entry, &name, err)) > 0) {
		if (entry.kind == KIND_COLLECTION)
			buffer_add(inos, &entry.attrs.ino, sizeof(entry.attrs.ino));
		else if (entry.kind < KIND_COLLECTION)
			rc = find_collections(store, entry.attrs.ino, inos, err);
		if (rc < 0)
			return rc;
		if (inos->failed)
			return error_nomem(err);
	}
	return rc;
}

static int change_all_collections(struct command_job *job, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer inos = {0};
	int rc = find_collections(job->store, STORE_ROOT, &inos, err);

	for (size_t i = 0; rc == 0 && i < inos.size / sizeof(uint64_t); i++) {
		struct collection *collection = NULL;

		rc = collection_open(job->store, ((const uint64_t *)inos.data)[i], &collection,
				     err);
		if (rc == 0)
			rc = change_collection(job, collection, err);
		collection_release(collection);
		/* One that was removed meanwhile has no records. */
		if (rc == -ENOENT)
			rc = 0;
	}
	return rc;
}

static int change_records(struct command_job *job, struct collection *collection, struct error *err)
{
	if (job->command->verb != COMMAND_REEMBED)
		return collection ? change_collection(job, collection, err)
				  : change_all_collections(job, err);
	if (!collection)
		return error_set(err, EINVAL,
				 "reembed works in one collection; write it to that one's ctl");
	if (job->user)
		return error_set(err, EPERM, "records/ is sticky, so only its owner may reembed");
	return records_reembed(collection, job->command->embedder.data, &job->matched, job->cancel,
			       err);
}

int command_run(struct store *store, struct collection *collection, struct span text,
		const struct sticky_user *user, const struct cancel *cancel, struct buffer *result,
		struct error *err)
{
	static const enum upkeep_task tasks[] = {
		[COMMAND_SYNC] = UPKEEP_SYNC,
		[COMMAND_PURGE] = UPKEEP_PURGE,
		[COMMAND_VACUUM] = UPKEEP_VACUUM,
		[COMMAND_REINDEX] = UPKEEP_REINDEX,
	};
	CLEANUP(parsed_command_finish) struct parsed_command command = {0};
	struct command_job job = {store, &command, user, .cancel = cancel};
	int rc = command_parse(text, &command, err);

	if (rc == 0)
		rc = store_check_writable(store, err);
	if (rc < 0)
		return rc;
	if (!command_changes_records(command.verb))
		return store_upkeep(store, collection, tasks[command.verb], cancel, err);
	rc = change_records(&job, collection, err);
	if (rc < 0 || !result)
		return rc;
	buffer_printf(result, "{\"matched\":%llu}\n", (unsigned long long)job.matched);
	return buffer_check(result, err);
}
