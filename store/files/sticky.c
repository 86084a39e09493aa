#include "store/files/sticky.h"

#include "store/files/paths.h"
#include "store/files/places.h"

#include <sys/stat.h>

static bool mode_allows_writing(const struct sticky_user *user, const struct attrs *record)
{
	for (size_t i = 0; i < user->group_count; i++)
		if (user->groups[i] == record->gid)
			return record->mode & S_IWGRP;
	return record->mode & S_IWOTH;
}

int sticky_check(const struct sticky_user *user, const struct attrs *record,
		 enum sticky_change change, struct error *err)
{
	if (!user || user->uid == record->uid ||
	    (change == STICKY_OVERWRITE && mode_allows_writing(user, record)))
		return 0;
	return error_set(err, change == STICKY_OVERWRITE ? EACCES : EPERM,
			 "records/ is sticky, so user %u may not %s a record of user %u", user->uid,
			 change == STICKY_OVERWRITE ? "overwrite" : "remove or replace",
			 record->uid);
}

struct folder_check {
	struct collection *collection;
	const struct sticky_user *user;
};

static int check_below(void *context, const char *path, uint64_t ino, struct error *err)
{
	const struct folder_check *check = context;
	CLEANUP(stored_record_finish) struct stored_record stored = {0};
	/* The path of a document in a folder is its id. */
	int rc = ino ? 0 : records_get(check->collection, span_of(path), 0, &stored, err);

	return rc <= 0 ? rc : sticky_check(check->user, &stored.info.attrs, STICKY_REMOVE, err);
}

int file_check_sticky(const struct place *place, const struct sticky_user *user,
		      enum sticky_change change, struct error *err)
{
	CLEANUP(resolved_file_finish) struct resolved_file file = {0};
	struct folder_check check = {place->collection, user};
	int rc = place_resolve(place, 0, &file, err);

	if (rc < 0)
		return rc;
	if (file.kind == KIND_FOLDER)
		return folder_walk(place, check_below, &check, err);
	return file.stored.exists ? sticky_check(user, &file.stored.info.attrs, change, err) : 0;
}
