#include "tools/common/client.h"
#include "tools/common/terminal.h"
#include "tools/mirror/extras.h"
#include "tools/mirror/mirror.h"
#include "tools/mirror/origin.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <xxhash.h>

/* A copy whose settings cannot change under its records is made again, beside it. */
#define REPLACEMENT_SUFFIX ".mirror-new"
#define EVERY_RECORD "\"where\":{\"#id\":{\"$exists\":true}}"

#define OPEN_COLLECTION(name)                                                                      \
	CLEANUP(open_collection_finish) struct open_collection name = {.fd = -1}

static int open_copy(struct mirror *mirror, const char *below, struct open_collection *to,
		     struct error *err)
{
	if (side_make(&mirror->to, below, ACCESSPERMS, err) < 0)
		return error_result(err);
	return side_open_collection(&mirror->to, below, to, err);
}

/* A write may give any subset, so what only TO has set must be unset in so many words. */
static int copy_settings(const struct open_collection *from, const struct open_collection *to,
			 struct error *err)
{
	static const char *const unset[][2] = {{"keywords", "\"keywords\":{\"language\":null},"},
					       {"chroma", "\"chroma\":null,"}};
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_auto_t *settings = NULL;

	if (read_file_at(to->fd, "config.json", &text, err) < 0)
		return error_prefix(err, "%s: ", to->path.data);
	if (span_equal(buffer_span(&text), buffer_span(&from->config)))
		return 0;
	if (json_tree_parse(buffer_span(&from->config), JSON_ALLOW_NUL, JSON_TREE_UNLIMITED,
			    &settings, NULL) < 0)
		return error_set(err, EIO, "cannot parse %s/config.json", from->path.data);
	buffer_set(&text, span_of("{"));
	for (size_t i = 0; i < COUNT_OF(unset); i++)
		if (!json_object_get(settings, unset[i][0]))
			buffer_add_text(&text, unset[i][1]);
	buffer_add_text(&text, from->config.data + 1);

	CLEANUP(close_fd) int fd = openat(to->fd, "config.json", O_WRONLY | O_TRUNC | O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot write %s/config.json", to->path.data);
	if (buffer_check(&text, err) < 0 || client_write(fd, buffer_span(&text), err) < 0 ||
	    client_confirm_writes(fd, err) < 0)
		return error_prefix(err, "cannot write %s/config.json: ", to->path.data);
	return 0;
}

/* Records that TO is FROM's copy from now on, unless that would cost data of somebody else's. */
static int claim(struct mirror *mirror, const struct transfer_job *job, const char *below,
		 bool is_ours, struct error *err)
{
	struct origin origin;
	uint64_t losses = 0;

	if (origin_load(job->to, &origin, err) < 0)
		return error_result(err);
	if (strcmp(origin.uuid, job->from->uuid) == 0) {
		mirror->same_store_since = MIN(mirror->same_store_since, origin.first_run);
		is_ours = true;
	} else {
		origin.first_run = mirror->started;
	}
	if (!is_ours && !mirror->overwrites &&
	    (extras_count_losses(job->from, job->to, &losses, err) < 0 ||
	     (job->to->records && transfer_count_losses(job, &losses, err) < 0)))
		return error_result(err);
	if (losses)
		return error_set(
			err, EEXIST,
			"%s is not a copy of %s, and %" PRIu64
			" of its records or files would be lost; choose another place, or give --overwrite",
			job->to->path.data, job->from->path.data, losses);
	memcpy(origin.uuid, job->from->uuid, sizeof(origin.uuid));
	origin.place = side_hash_place(&mirror->from, below);
	origin.last_run = mirror->started;
	return origin_save(job->to, &origin, err);
}

/* Returns 1 if TO cannot take the settings while it has records. */
static int copy_whole(const struct transfer_job *job, struct error *err)
{
	if (extras_prepare(job->from, job->to, err) < 0)
		return error_result(err);

	int rc = copy_settings(job->from, job->to, err);
	if (rc < 0)
		return (rc == -EINVAL || rc == -ENOTSUP) && job->to->records ? 1 : rc;
	/* A dimension can be unset only once the records have gone. */
	if (transfer_all(job, err) < 0 ||
	    (!job->from->records && job->to->records && copy_settings(job->from, job->to, err) < 0))
		return error_result(err);
	return extras_copy(job->from, job->to, err);
}

static int remove_copy(struct mirror *mirror, const struct open_collection *copy, const char *below,
		       struct error *err)
{
	if (transfer_delete(copy, span_of(EVERY_RECORD), err) < 0 ||
	    side_remove_empty(&mirror->to, below, err) < 0)
		return error_result(err);
	origin_forget(copy);
	return 0;
}

/* The old copy stays until the new one is whole. */
static int replace_copy(struct mirror *mirror, struct transfer_job job, struct standing *standing,
			struct error *err)
{
	OPEN_COLLECTION(replacement);
	const struct open_collection *old = job.to;
	uint64_t refused = mirror->tally.refused;
	char beside[PATH_MAX];

	snprintf(beside, sizeof(beside), "%s" REPLACEMENT_SUFFIX, standing->below);
	job.to = &replacement;
	if (open_copy(mirror, beside, &replacement, err) < 0 ||
	    claim(mirror, &job, beside, false, err) < 0)
		return error_result(err);
	if (copy_whole(&job, err) != 0) {
		/* It is empty if TO cannot take the settings at all. */
		side_remove_empty(&mirror->to, beside, &(struct error){0});
		return error_result(err);
	}
	if (mirror->tally.refused > refused)
		return error_set(err, EINVAL, "%s stays, since %s lacks some records",
				 old->path.data, replacement.path.data);
	if (remove_copy(mirror, old, standing->below, err) < 0 ||
	    side_rename(&mirror->to, beside, standing->below, err) < 0)
		return error_result(err);
	memcpy(standing->to_uuid, replacement.uuid, sizeof(standing->to_uuid));
	return claim(mirror, &job, standing->below, true, err);
}

int mirror_collection(struct mirror *mirror, struct standing *standing, struct error *err)
{
	OPEN_COLLECTION(from);
	OPEN_COLLECTION(to);
	struct transfer_job job = {&from, &to, mirror->cancel, &mirror->tally};

	/* The log's position is read before any record: copying a change twice does no harm. */
	if (side_open_collection(&mirror->from, standing->below, &from, err) < 0)
		return error_result(err);
	if (mirror->follows && !mirror->from.has_log)
		return error_set(
			err, ENOTSUP,
			"%s has no log to follow, as only a local store has; leave out --follow",
			from.path.data);

	uint64_t config_hash = XXH3_64bits(from.config.data, from.config.size);
	bool log_will_do = standing->is_in_step && strcmp(standing->from_uuid, from.uuid) == 0 &&
			   standing->config_hash == config_hash;
	if (log_will_do && standing->log_position == from.log_last)
		return 0;
	standing->is_in_step = false;
	if (open_copy(mirror, standing->below, &to, err) < 0)
		return error_result(err);

	bool is_ours = strcmp(standing->to_uuid, to.uuid) == 0;
	int rc = log_will_do && is_ours ? transfer_logged(&job, standing->log_position, err) : 1;
	if (rc > 0) {
		if (claim(mirror, &job, standing->below, is_ours, err) < 0)
			return error_result(err);
		memcpy(standing->to_uuid, to.uuid, sizeof(standing->to_uuid));
		rc = copy_whole(&job, err);
	}
	if (rc > 0)
		rc = replace_copy(mirror, job, standing, err);
	if (rc < 0)
		return rc;
	memcpy(standing->from_uuid, from.uuid, sizeof(standing->from_uuid));
	standing->is_in_step = true;
	standing->log_position = from.log_last;
	standing->config_hash = config_hash;
	return 0;
}

int mirror_remove_collection(struct mirror *mirror, const char *below, struct error *err)
{
	OPEN_COLLECTION(copy);
	struct origin origin;

	/* One that cannot be read is somebody else's. */
	if (side_open_collection(&mirror->to, below, &copy, err) < 0)
		return err->code == EACCES || err->code == ENOENT ? 0 : error_result(err);
	if (origin_load(&copy, &origin, err) < 0)
		return error_result(err);
	if (!origin.uuid[0] || origin.place != side_hash_place(&mirror->from, below))
		return 0;

	CLEANUP(close_fd) int original = side_open(&mirror->from, below, err);
	if (original != -ENOENT)
		return MIN(original, 0);
	if (origin.last_run < mirror->same_store_since && !mirror->overwrites)
		return error_set(
			err, EEXIST,
			"%s is kept: its original is gone, but so is all that was beside that, as if %s were a new store; give --overwrite to remove it",
			copy.path.data, mirror->from.path.data);
	return remove_copy(mirror, &copy, below, err) < 0 ? error_result(err) : 1;
}
