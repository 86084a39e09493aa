/*
 * vecfs check --salvage. SQLite never opens the damaged database. Its rows are gathered from the
 * raw pages into a scratch database, verified there, and written to the new store as any other rows
 * are. So memory goes with the largest record, and the disk needs room for two copies.
 */
#include "store/format/name.h"
#include "store/local/disk/disk.h"
#include "store/local/recovery/migration.h"
#include "store/local/recovery/page_scan.h"
#include "store/local/recovery/record_check.h"
#include "store/local/recovery/row_shapes.h"
#include "store/local/recovery/salvage_catalogue.h"
#include "store/local/sql/engine.h"
#include "store/local/sql/schema.h"
#include "store/local/upkeep/snapshot.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Not ENGINE_PARTIAL_FILE, or a mount would take a salvage that was stopped for a new store. */
#define PARTIAL_FILE "unfinished-salvage"
#define FINDINGS_FILE "unfinished-salvage-findings"
#define RECORDS_BETWEEN_REPORTS 256

struct paths {
	char damaged[PATH_MAX], snapshots[PATH_MAX];
	char findings[PATH_MAX], partial[PATH_MAX], finished[PATH_MAX];
};

static int add_row(void *context, const struct raw_row *row, struct error *err)
{
	struct salvager *salvager = context;

	return row_shapes_add(salvager->findings, row, salvager->rows_by_format, err);
}

static void show_pages(void *context, uint64_t done, uint64_t total)
{
	const struct salvage_options *options = ((struct salvager *)context)->options;

	if (options->progress)
		options->progress(options->context, "pages", done, total);
}

static int gather_rows(struct salvager *salvager, const char *path, struct error *err)
{
	const uint64_t *rows = salvager->rows_by_format;
	struct page_reader *reader;
	int rc = page_reader_open(path, &reader, err);

	if (rc < 0)
		return rc;

	struct page_faults faults = page_reader_faults(reader);
	int damaged = page_scan(reader, (struct row_visitor){add_row, show_pages, salvager}, err);
	page_reader_close(reader);
	if (damaged < 0)
		return damaged;
	if (rows[0] + rows[1] == 0)
		return error_set(err, EINVAL, "%s holds nothing of a store of format 1 or 2", path);
	salvager->findings->has_checksums = rows[1] >= rows[0];
	if (!salvager->findings->has_checksums)
		salvager_say(
			salvager, false,
			"the store has format 1, without checksums, so damage within a value may be copied unnoticed");
	salvager->lacks_last_pages = faults.missing_pages || faults.damaged_frames;
	if (damaged)
		salvager_say(salvager, false, "damaged pages: %d", damaged);
	if (faults.missing_pages)
		salvager_say(salvager, true,
			     "the file is %u pages short, and what they held may not all be listed",
			     faults.missing_pages);
	if (faults.damaged_frames)
		salvager_say(salvager, true,
			     "damaged frames in the -wal file: %u; the last changes may be missing",
			     faults.damaged_frames);
	return 0;
}

/* Returns 1 if the record is sound and current, and has a collection's number for its collection.
 */
static int load_record(struct salvager *salvager, const struct record_row *row, struct span id,
		       struct draft *draft, struct error *err)
{
	struct entry home;
	int rc = findings_is_outdated(salvager->findings, row, id, err);

	if (rc != 0)
		return rc < 0 ? rc : 0;
	rc = entry_get(salvager->copy, row->collection, &home, NULL, err);
	if (rc < 0 || (rc > 0 && home.kind != KIND_COLLECTION) || row->collection == STORE_ROOT)
		return rc < 0 ? rc : 0;
	rc = record_load_draft(draft, salvager->findings, row, err);
	if (rc == 0 && !salvager->findings->has_checksums)
		rc = record_check_content(&draft->record, row->attrs.size, err);
	return rc == -ENOMEM || rc == -ENOSPC ? rc : rc == 0;
}

/* From format 1, where a damaged inode number shows only by being another file's too. */
static int upgrade_row(struct salvager *salvager, struct record_row *row, const struct draft *draft,
		       struct error *err)
{
	int rc = findings_claim_ino(salvager->findings, row->attrs.ino, err);

	if (rc == 0)
		row->attrs.ino = salvager->next_ino++;
	row->fingerprint = migration_fingerprint(draft);
	return rc < 0 ? rc : 0;
}

static int copy_records(struct salvager *salvager, int64_t *pieces, struct error *err)
{
	const struct salvage_options *options = salvager->options;
	CLEANUP(buffer_finish) struct buffer id = {0};
	struct record_row row = {0};
	int64_t free_key = 0;
	int64_t total;
	int rc = findings_count_records(salvager->findings, &total, err);

	for (uint64_t done = 0; rc >= 0; done++) {
		CLEANUP(draft_finish) struct draft draft = {0};

		if (options->progress && done % RECORDS_BETWEEN_REPORTS == 0)
			options->progress(options->context, "records", done, (uint64_t)total);
		rc = record_after_key(salvager->findings, row.key, &row, &id, err);
		if (rc <= 0)
			break;
		/* In format 1, a damaged key may lie among the vectors of the record before. */
		if (row.key < free_key || row.key > INT64_MAX / 2)
			continue;
		rc = load_record(salvager, &row, buffer_span(&id), &draft, err);
		if (rc <= 0)
			continue;
		rc = salvager->findings->has_checksums ? 0
						       : upgrade_row(salvager, &row, &draft, err);
		if (rc == 0)
			rc = record_insert(salvager->copy, &row, &draft.record, err);
		if (rc == 0)
			rc = vectors_insert(salvager->copy, row.key, &draft.record, draft.digests,
					    err);
		if (rc == 0)
			rc = findings_mark_copied(salvager->findings, &row, buffer_span(&id), err);
		salvager->result.copied_records++;
		*pieces += record_row_vector_keys(&row);
		free_key = row.key + record_row_vector_keys(&row);
	}
	return rc;
}

static int report_lost_records(struct salvager *salvager, const struct lost_records *lost,
			       int64_t copied_pieces, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer id = {0};
	bool has_stray_vectors = lost->named == 0 && lost->vector_pieces > copied_pieces;
	bool may_lack_ids = lost->unnamed > 0 || has_stray_vectors || salvager->lacks_last_pages;
	uint64_t collection = 0;
	bool is_certain;
	int rc;

	while ((rc = findings_next_lost_record(salvager->findings, &collection, &id, &is_certain,
					       err)) > 0) {
		CLEANUP(buffer_finish) struct buffer path = {0};
		char name[NAME_SIZE];

		if (!is_certain && !may_lack_ids)
			continue;
		rc = salvager_add_path(salvager, collection, &path, err);
		if (rc < 0)
			break;
		name_from_id(buffer_span(&id), name);
		salvager_say(salvager, true, "%s" RECORDS_NAME "/%s is lost%s", path.data, name,
			     is_certain ? "" : ", unless it was deleted");
	}
	salvager->result.lost_records = (uint64_t)(lost->named + lost->unnamed);
	if (lost->unnamed)
		salvager_say(salvager, true, "records that are lost together with their ids: %lld",
			     (long long)lost->unnamed);
	else if (has_stray_vectors)
		salvager_say(
			salvager, true,
			"some vectors belong to no record, so records may be lost together with their ids");
	return rc;
}

static int fill_copy(struct salvager *salvager, const struct paths *paths, struct error *err)
{
	struct lost_records lost;
	int64_t copied_pieces = 0;

	if (disk_create(paths->findings) < 0 || disk_create(paths->partial) < 0)
		return error_errno(err, "cannot make %s", paths->partial);

	int rc = db_open(paths->findings, DB_BUILDER, NULL, &salvager->findings, err);
	if (rc == 0)
		rc = findings_create(salvager->findings, err);
	if (rc == 0)
		rc = gather_rows(salvager, paths->damaged, err);
	if (rc == 0)
		rc = findings_get_free_ino(salvager->findings, &salvager->next_ino, err);
	if (rc == 0)
		rc = db_open(paths->partial, DB_BUILDER, NULL, &salvager->copy, err);
	if (rc == 0)
		rc = schema_create(salvager->copy, err);
	if (rc == 0)
		rc = db_begin_building(salvager->copy, err);
	if (rc == 0)
		rc = salvager_copy_entries(salvager, err);
	if (rc == 0)
		rc = copy_records(salvager, &copied_pieces, err);
	if (rc == 0)
		rc = findings_settle(salvager->findings, &lost, err);
	if (rc == 0)
		rc = salvager_mend_catalogue(salvager, err);
	if (rc == 0)
		rc = report_lost_records(salvager, &lost, copied_pieces, err);
	return rc < 0 ? rc : db_end_building(salvager->copy, err);
}

static void report_snapshots(struct salvager *salvager, const char *folder)
{
	CLEANUP(disk_close_dir) DIR *dir = opendir(folder);

	for (struct dirent *entry = dir ? readdir(dir) : NULL; entry; entry = readdir(dir))
		if (entry->d_name[0] != '.')
			salvager_say(
				salvager, false,
				"the snapshot %s/%s is not copied; it is a store of its own, to mount, copy or salvage",
				folder, entry->d_name);
}

static int make_empty_folder(const char *path, struct error *err)
{
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_errno(err, "cannot make %s", path);

	CLEANUP(disk_close_dir) DIR *dir = opendir(path);
	if (!dir)
		return error_errno(err, "cannot list %s", path);
	for (struct dirent *entry = readdir(dir); entry; entry = readdir(dir))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
		    strcmp(entry->d_name, "lost+found") != 0)
			return error_set(err, ENOTEMPTY, "%s has files; name a new or empty folder",
					 path);
	return 0;
}

/* The lock that a daemon takes, but with no owner file, since nothing is written to the store. */
static int lock_folder(const char *path, int *fd, struct error *err)
{
	*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd >= 0 && flock(*fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return error_set(err, EBUSY, "the store %s is in use; unmount it first", path);
	return error_errno(err, "cannot open the store %s", path);
}

static bool join(char path[PATH_MAX], const char *dir, const char *name)
{
	return snprintf(path, PATH_MAX, "%s/%s", dir, name) < PATH_MAX;
}

int store_salvage(const char *dir, const char *new_dir, const struct salvage_options *options,
		  struct salvage_result *out, struct error *err)
{
	struct salvager salvager = {.options = options, .result.is_complete = true};
	CLEANUP(close_fd) int damaged_fd = -1;
	CLEANUP(close_fd) int new_fd = -1;
	struct paths paths;

	assert(new_dir[0] == '/');
	if (!join(paths.damaged, dir, ENGINE_FILE) ||
	    !join(paths.snapshots, dir, SNAPSHOTS_FOLDER) ||
	    !join(paths.findings, new_dir, FINDINGS_FILE) ||
	    !join(paths.partial, new_dir, PARTIAL_FILE) ||
	    !join(paths.finished, new_dir, ENGINE_FILE))
		return error_set(err, ENAMETOOLONG, "the store's path is too long");

	int rc = lock_folder(dir, &damaged_fd, err);
	bool is_new = access(new_dir, F_OK) < 0;
	if (rc == 0)
		rc = make_empty_folder(new_dir, err);
	if (rc == 0)
		rc = lock_folder(new_dir, &new_fd, err);
	if (rc < 0)
		return rc;

	rc = fill_copy(&salvager, &paths, err);
	db_close(salvager.findings);
	db_close(salvager.copy);
	unlink(paths.findings);
	if (rc == 0 && (disk_sync(paths.partial) < 0 || rename(paths.partial, paths.finished) < 0 ||
			fsync(new_fd) < 0))
		rc = error_errno(err, "cannot make %s", paths.finished);
	if (rc < 0) {
		unlink(paths.partial);
		unlink(paths.finished);
		if (is_new)
			rmdir(new_dir);
		if (rc == -ENOSPC)
			error_fill(err, ENOSPC,
				   "the disk is full; %s needs room for twice the size of %s",
				   new_dir, paths.damaged);
		return rc;
	}
	report_snapshots(&salvager, paths.snapshots);
	*out = salvager.result;
	return 0;
}
