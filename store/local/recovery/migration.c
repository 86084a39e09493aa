/*
 * The rows are copied, one at a time, into a new database beside the old one, which the new one
 * then replaces by a rename. So whenever it is stopped, the store is wholly in one format or the
 * other. Keys, versions, inode numbers and times all stay, and with them the index files. Snapshots
 * are left in the format that they have.
 */
#include "store/local/recovery/migration.h"

#include "store/local.h"
#include "store/local/disk/disk.h"
#include "store/local/sql/collections.h"
#include "store/local/sql/engine.h"
#include "store/local/sql/entries.h"
#include "store/local/sql/log.h"
#include "store/local/sql/records.h"
#include "store/local/sql/schema.h"
#include "store/local/sql/totals.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORDS_BETWEEN_REPORTS 64

struct migration {
	struct db *from, *to;
	void (*progress)(void *context, uint64_t done, uint64_t total);
	void *context;
};

static int copy_entries(const struct migration *migration, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct entry entry = {0};
	int rc;

	while ((rc = entry_after_ino(migration->from, entry.attrs.ino, &entry, &name, err)) > 0) {
		CLEANUP(buffer_finish) struct buffer data = {0};
		CLEANUP(buffer_finish) struct buffer metadata = {0};
		struct address address = {entry.parent, entry.area, .name = buffer_span(&name)};

		rc = entry_read(migration->from, entry.attrs.ino, &data, &metadata, err);
		if (rc == 0)
			rc = entry_put(migration->to, address, entry.kind, &entry.attrs,
				       buffer_span(&data), buffer_span(&metadata), err);
		if (rc < 0)
			break;
	}
	return rc;
}

static int copy_collections(const struct migration *migration, struct error *err)
{
	struct collection_row row = {0};
	int rc;

	while ((rc = collection_row_next(migration->from, row.ino, &row, err)) > 0) {
		rc = collection_row_put(migration->to, &row, err);
		if (rc < 0)
			break;
	}
	return rc;
}

static int copy_logs(const struct migration *migration, struct error *err)
{
	CLEANUP(sql_finish) struct sql sql = log_select_all(migration->from);
	struct log_row row;
	int rc;

	while ((rc = sql_step(&sql, err)) > 0) {
		rc = log_row_read(&sql, &row, err);
		if (rc == 0)
			rc = log_row_insert(migration->to, &row, err);
		if (rc < 0)
			break;
	}
	return rc;
}

int64_t migration_fingerprint(const struct draft *draft)
{
	static const struct digest none;

	if (draft->record.vector_count == 0 || memcmp(draft->digests, &none, sizeof(none)) == 0)
		return 0;
	return record_fingerprint(&draft->record);
}

/* A record whose vectors are damaged comes over as it is, for `vecfs check` to name. */
static int copy_record(const struct migration *migration, struct record_row *stored,
		       struct error *err)
{
	CLEANUP(draft_finish) struct draft draft = {0};
	int rc = record_load_draft(&draft, migration->from, stored, err);

	if (rc == 0) {
		stored->fingerprint = migration_fingerprint(&draft);
		rc = vectors_insert(migration->to, stored->key, &draft.record, draft.digests, err);
	} else if (rc == -EIO && draft.record.vectors) {
		rc = vectors_copy_damaged(migration->from, migration->to, stored->key,
					  stored->key + record_row_vector_keys(stored), err);
	}
	return rc < 0 ? rc : record_insert(migration->to, stored, &draft.record, err);
}

static int copy_records(const struct migration *migration, struct error *err)
{
	struct record_row stored = {0};
	uint64_t total;
	uint64_t done = 0;
	int rc = totals_of_records(migration->from, &total, err);

	for (; rc >= 0; done++) {
		if (migration->progress && (done % RECORDS_BETWEEN_REPORTS == 0 || done == total))
			migration->progress(migration->context, done, total);
		rc = record_after_key(migration->from, stored.key, &stored, NULL, err);
		if (rc <= 0)
			break;
		rc = copy_record(migration, &stored, err);
	}
	/* SQLite counts them in an index, so this finds a table that has lost some. */
	return rc == 0 && done != total ? db_damaged(err) : rc;
}

static int copy_tables(struct migration migration, struct engine *old, const char *path,
		       struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(db_close_pointer) struct db *copy = NULL;
	int rc = reader_begin(&reader, old, err);

	if (rc == 0)
		rc = db_open(path, DB_BUILDER, NULL, &copy, err);
	if (rc == 0)
		rc = schema_create(copy, err);
	if (rc == 0)
		rc = db_begin_building(copy, err);
	migration.from = reader.db;
	migration.to = copy;
	if (rc == 0)
		rc = copy_records(&migration, err);
	if (rc == 0)
		rc = copy_entries(&migration, err);
	if (rc == 0)
		rc = copy_collections(&migration, err);
	if (rc == 0)
		rc = copy_logs(&migration, err);
	return rc < 0 ? rc : db_end_building(copy, err);
}

/* Opening the old database takes in what a crash left in its -wal file, and closing removes that.
 */
static int build_copy(struct migration migration, const char *dir, const char *path,
		      struct error *err)
{
	struct engine *old;
	struct error later;
	int rc = engine_open(dir, true, &old, err);

	if (rc < 0)
		return rc;
	if (disk_create(path) < 0)
		rc = error_errno(err, "cannot make %s", path);
	else
		rc = copy_tables(migration, old, path, err);

	int closed = engine_close(old, rc < 0 ? &later : err);
	return rc < 0 ? rc : closed;
}

static int replace_database(const char *dir, const char *path, const char *partial,
			    struct error *err)
{
	CLEANUP(buffer_finish) struct buffer wal = {0};
	struct stat st;

	buffer_printf(&wal, "%s-wal", path);
	if (wal.failed)
		return error_nomem(err);
	/* Frames of the old database would corrupt the new one. */
	if (stat(wal.data, &st) == 0 && st.st_size > 0)
		return error_set(err, EIO, "%s could not be emptied", wal.data);
	if (stat(path, &st) < 0 || chmod(partial, st.st_mode & ACCESSPERMS) < 0)
		return error_errno(err, "cannot copy the mode of %s", path);
	/* Root may be mounting a user's store. Others cannot give a file away, and need not. */
	(void)!chown(partial, st.st_uid, st.st_gid);
	if (disk_sync(partial) < 0 || disk_sync(dir) < 0 || rename(partial, path) < 0)
		return error_errno(err, "cannot replace %s", path);
	return 0;
}

static int explain_failure(const char *path, struct error *err)
{
	struct stat st;

	if ((err->code == ENOSPC || err->code == EDQUOT) && stat(path, &st) == 0)
		error_fill(
			err, ENOSPC,
			"the disk is full, and a migration needs room for a second copy of the database, about %lld MiB; make room, or mount with -o ro",
			(long long)(st.st_size + st.st_size / 10) / (1 << 20) + 1);
	return error_prefix(err, "the store stays in format 1: ");
}

int migration_run(const struct folder_lock *folder_lock,
		  void (*progress)(void *context, uint64_t done, uint64_t total), void *context,
		  struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	CLEANUP(buffer_finish) struct buffer partial = {0};
	const char *dir = folder_lock_path(folder_lock);

	buffer_printf(&path, "%s/" ENGINE_FILE, dir);
	buffer_printf(&partial, "%s/" ENGINE_PARTIAL_FILE, dir);
	if (path.failed || partial.failed)
		return error_nomem(err);

	int rc = schema_check_file(path.data, err);
	if (rc < 0 || rc == SCHEMA_FORMAT)
		return rc < 0 ? rc : 0;
	unlink(partial.data);
	rc = build_copy((struct migration){.progress = progress, .context = context}, dir,
			partial.data, err);
	if (rc == 0)
		rc = replace_database(dir, path.data, partial.data, err);
	if (rc < 0) {
		unlink(partial.data);
		return explain_failure(path.data, err);
	}
	return disk_sync(dir) < 0 ? error_errno(err, "cannot sync %s", dir) : 1;
}

int store_migrate(const char *dir, void (*progress)(void *context, uint64_t done, uint64_t total),
		  void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct folder_lock *folder_lock;

	buffer_printf(&path, "%s/" ENGINE_FILE, dir);
	if (path.failed)
		return error_nomem(err);
	/* Whatever else is wrong with the folder is for store_open to say. */
	if (schema_check_file(path.data, err) != 1)
		return 0;

	int rc = folder_lock_acquire(dir, false, &(struct store_options){0}, &folder_lock, err);
	if (rc < 0)
		return rc;
	rc = migration_run(folder_lock, progress, context, err);
	folder_lock_release(folder_lock);
	return rc;
}
