/* The commands of `ctl`. */
#include "store/format/request.h"
#include "store/special.h"
#include "store/special/delete.h"

static int run(struct store *store, struct collection *collection, enum command_verb verb,
	       const struct filter *filter, const struct sticky_user *user,
	       const struct cancel *cancel, struct error *err)
{
	static const enum upkeep_task tasks[] = {
		[COMMAND_SYNC] = UPKEEP_SYNC,
		[COMMAND_PURGE] = UPKEEP_PURGE,
		[COMMAND_VACUUM] = UPKEEP_VACUUM,
		[COMMAND_REINDEX] = UPKEEP_REINDEX,
	};
	int rc = store_check_writable(store, err);

	if (rc < 0)
		return rc;
	if (verb != COMMAND_DELETE)
		return store_upkeep(store, collection, tasks[verb], cancel, err);
	if (!collection)
		return error_set(err, EINVAL,
				 "delete works in one collection; write it to that one's ctl");
	if (!filter)
		return error_set(err, EINVAL, "delete needs a filter that can tell records apart");
	return delete_matches(collection, filter, user, cancel, err);
}

int command_run(struct store *store, struct collection *collection, struct span text,
		const struct sticky_user *user, const struct cancel *cancel, struct error *err)
{
	struct filter *filter = NULL;
	enum command_verb verb;
	int rc = command_parse(text, &verb, &filter, err);

	if (rc == 0)
		rc = run(store, collection, verb, filter, user, cancel, err);
	filter_destroy(filter);
	return rc;
}
