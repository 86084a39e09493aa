/* vecfs check: SQLite's own structures, then the tables against each other, then every graph. */
#include "store/format/json/text.h"
#include "store/format/name.h"
#include "store/local/cache/index_file.h"
#include "store/local/cache/indexer.h"
#include "store/local/sql/entries.h"
#include "store/local/sql/schema.h"
#include "store/local/state/folder_lock.h"
#include "store/local/upkeep/snapshot.h"
#include "store/local/write/record_changes.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#define REPORTS_PER_KIND 20
#define DAMAGED_FILE "the database file is damaged, so restore a backup or use --salvage: "

struct checker {
	bool repair;
	void (*report)(void *context, const char *sentence);
	void *context;
	const char *snapshot; /* the name of the one being checked, or NULL */
	int faults;
	bool pages_are_sound; /* of the database being checked; if not, nothing is written to it */
	struct error index_failure;
};

PRINTF(3, 4) static void fault(struct checker *checker, bool repaired, const char *format, ...)
{
	CLEANUP(buffer_finish) struct buffer sentence = {0};
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (checker->snapshot)
		buffer_printf(&sentence, "snapshot %s: ", checker->snapshot);
	buffer_printf(&sentence, "%s%s", text, repaired ? " (repaired)" : "");
	checker->report(checker->context, sentence.failed ? text : sentence.data);
	checker->faults += !repaired;
}

/* Returns 1 if SQLite finds the file sound. */
static int check_pages(struct checker *checker, struct db *db, struct error *err)
{
	SQL(sql, db, "PRAGMA integrity_check(20)");
	int rc;

	while ((rc = sql_step(&sql, err)) > 0) {
		struct span line = sql_span(&sql, 0);

		if (span_equal(line, span_of("ok")))
			break;
		fault(checker, false, DAMAGED_FILE "%.*s", (int)line.size, line.data);
	}
	if (rc <= 0)
		return rc;
	rc = schema_is_intact(db, err);
	if (rc == 0)
		fault(checker, false, DAMAGED_FILE "its tables are not declared as they should be");
	return rc;
}

#define VECTOR_KEYS "vectors * ((dimension - 1) / " SQL_NUMBER(PIECE_VALUES_MAX) " + 1)"
#define HOMELESS_RECORDS "records WHERE collection NOT IN (SELECT ino FROM collections)"
#define HOMELESS_LOG "log WHERE collection NOT IN (SELECT ino FROM collections)"
#define PURGED_LOG "log WHERE seq <= (SELECT purged FROM collections WHERE ino = collection)"
#define OWNERLESS_VECTORS                                                                          \
	"vectors WHERE key >= ifnull((SELECT r.key + " VECTOR_KEYS " FROM records AS r"            \
	" WHERE r.key <= vectors.key ORDER BY r.key DESC LIMIT 1), 0)"

/* A repair never removes a record that could still be read. */
static const struct rule {
	const char *count, *mend, *sentence;
} rules[] = {
	{"SELECT count(*) FROM entries AS e WHERE ino != 1 AND NOT EXISTS (SELECT 1 FROM entries"
	 " WHERE ino = e.parent AND kind = min(e.kind - 1, 3))",
	 NULL, "entries have no directory to be in"},
	{"SELECT count(*) FROM (SELECT ino FROM (SELECT ino FROM entries WHERE kind = 3 UNION ALL"
	 " SELECT ino FROM collections) GROUP BY ino HAVING count(*) != 2)",
	 NULL, "collections have a directory or a UUID, but not both"},
	{"SELECT count(*) FROM collections AS c WHERE 2 != (SELECT count(*) FROM entries"
	 " WHERE parent = c.ino AND kind IN (4, 5))",
	 NULL, "collections lack config.json or records/"},
	{"SELECT count(*) FROM " HOMELESS_RECORDS, NULL, "records belong to no collection"},
	{"SELECT count(*) - count(DISTINCT ino) FROM (SELECT ino FROM records UNION ALL"
	 " SELECT ino FROM entries)",
	 NULL, "files share an inode number"},
	{"SELECT ifnull(sum(n), 0) FROM (SELECT count(*) AS n FROM records GROUP BY collection, version"
	 " HAVING n > 1)",
	 NULL,
	 "records share a version, so searches fail until the one that they name is written again"},
	{"SELECT count(*) FROM " OWNERLESS_VECTORS, "DELETE FROM " OWNERLESS_VECTORS,
	 "pieces of vectors belong to no record"},
	{"SELECT count(*) FROM " HOMELESS_LOG, "DELETE FROM " HOMELESS_LOG,
	 "log entries belong to no collection"},
	{"SELECT count(*) FROM " PURGED_LOG, "DELETE FROM " PURGED_LOG,
	 "log entries are still there after their purge"},
};

static int mend(struct engine *engine, struct db *db, const char *script, struct error *err)
{
	int rc = engine_begin(engine, false, err);

	if (rc == 0)
		rc = db_script(db, script, err);
	return rc < 0 ? rc : engine_commit(engine, err);
}

/* `db` reads, and `writer` is NULL unless faults are to be mended. */
static int check_rules(struct checker *checker, struct engine *engine, struct db *db,
		       struct db *writer, struct error *err)
{
	for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
		bool mends = writer && rule->mend;
		int64_t count;
		int rc = sql_number_values(db, rule->count, VALUES(), &count, err);

		if (rc >= 0 && count && mends)
			rc = mend(engine, writer, rule->mend, err);
		if (rc < 0)
			return rc;
		if (count)
			fault(checker, mends, "%lld %s", (long long)count, rule->sentence);
	}
	return 0;
}

/* Returns 1 if the log has no damaged entry and no gap, and covers every record's version. */
static int log_is_whole(struct db *db, const struct collection_row *collection, uint64_t *last,
			struct error *err)
{
	SQL(sql, db, SELECT_LOG "WHERE collection = ? AND seq > ? ORDER BY seq",
	    INT(collection->ino), INT(collection->purged));
	struct log_row entry;
	int64_t last_version;
	bool whole = true;
	int rc;

	*last = collection->purged;
	while ((rc = sql_step(&sql, err)) > 0) {
		whole &= log_row_read(&sql, &entry, err) == 0 && entry.seq == *last + 1;
		*last = MAX(*last, entry.seq);
	}
	if (rc == 0)
		rc = sql_number(db, &last_version, err,
				"SELECT max(version) FROM records WHERE collection = ?",
				INT(collection->ino));
	if (rc < 0)
		return rc;
	whole &= (uint64_t)last_version <= *last;
	*last = MAX(*last, (uint64_t)last_version);
	return whole;
}

static int empty_log(struct engine *engine, struct db *writer, const struct collection_row *row,
		     struct error *err)
{
	int rc = engine_begin(engine, false, err);

	if (rc == 0)
		rc = collection_row_put(writer, row, err);
	if (rc == 0)
		rc = sql_run(writer, err, "DELETE FROM log WHERE collection = ?", INT(row->ino));
	return rc < 0 ? rc : engine_commit(engine, err);
}

/* A log holds no data, and a UUID only names a cache, so either can be made anew. */
static int check_logs(struct checker *checker, struct engine *engine, struct db *db,
		      struct db *writer, struct error *err)
{
	struct collection_row row = {0};
	int rc;

	while ((rc = collection_row_next(db, row.ino, &row, err)) > 0) {
		uint64_t last;

		rc = log_is_whole(db, &row, &last, err);
		if (rc > 0 && !row.is_damaged)
			continue;
		row.purged = last;
		if (rc >= 0 && writer)
			rc = empty_log(engine, writer, &row, err);
		if (rc < 0)
			break;
		fault(checker, writer,
		      row.is_damaged
			      ? "the row of collection %s is damaged"
			      : "the log of collection %s is damaged, has a gap, or ends too soon",
		      row.uuid);
	}
	return rc;
}

static int check_entries(struct checker *checker, struct db *db, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct entry entry = {0};
	size_t bad = 0;

	for (uint64_t after = 0; bad < REPORTS_PER_KIND; after = entry.attrs.ino) {
		CLEANUP(buffer_finish) struct buffer data = {0};
		CLEANUP(buffer_finish) struct buffer metadata = {0};
		int rc = entry_after_ino(db, after, &entry, &name, err);
		bool row_is_sound = rc > 0;

		if (rc == 0 || entry.attrs.ino <= after)
			return rc;
		if (row_is_sound)
			rc = entry_read(db, entry.attrs.ino, &data, &metadata, err);
		if (rc < 0 && rc != -EIO)
			return rc;
		if (rc < 0)
			fault(checker, false, "%s (inode %llu) is damaged, so %s",
			      label_of(buffer_span(&name)).text,
			      (unsigned long long)entry.attrs.ino,
			      row_is_sound && entry.kind == KIND_SCRATCH
				      ? "remove it or write it again"
				      : "restore a backup or use --salvage");
		bad += rc < 0;
	}
	return 0;
}

/* What can be checked before the collections are loaded. */
static int check_tables(struct checker *checker, const char *dir, struct error *err)
{
	struct reader reader = {0};
	struct engine *engine;
	struct error closing;
	int rc = engine_open(dir, !checker->repair, &engine, err);

	if (rc < 0)
		return rc;

	struct db *writer = checker->repair ? engine_lock_writer(engine) : NULL;
	rc = reader_begin(&reader, engine, err);
	if (rc == 0)
		rc = check_pages(checker, reader.db, err);
	checker->pages_are_sound = rc > 0;
	if (checker->pages_are_sound) {
		rc = check_rules(checker, engine, reader.db, writer, err);
		if (rc == 0)
			rc = check_logs(checker, engine, reader.db, writer, err);
		if (rc == 0)
			rc = check_entries(checker, reader.db, err);
	}
	reader_finish(&reader);
	if (writer) {
		engine_rollback(engine);
		engine_unlock_writer(engine);
	}
	engine_close(engine, &closing);
	return rc;
}

static int check_record(const struct collection *collection, struct db *db,
			const struct record_row *stored, struct error *err)
{
	CLEANUP(draft_finish) struct draft draft = {0};
	CLEANUP(record_finish) struct record again = {0};
	CLEANUP(buffer_finish) struct buffer json = {0};

	if (stored->is_damaged)
		return error_set(err, EINVAL, "its row fails its checksum");
	if (stored->vector_count && stored->dimension != collection->settings.dimension)
		return error_set(err, EINVAL, "its dimension is not the collection's");
	if (draft_load(&draft, db, stored, err) < 0)
		return err->code == EIO
			       ? error_set(err, EINVAL,
					   "its content fails its checksum, or a vector is missing")
			       : error_result(err);
	for (size_t i = 0; i < stored->vector_count * stored->dimension; i++)
		if (!isfinite(draft.record.vectors[i]))
			return error_set(err, EINVAL, "a vector has a value that is not finite");
	record_render(&draft.record, &json);

	int rc = buffer_check(&json, err);
	if (rc < 0 || (rc = record_parse(buffer_span(&json), &again, err)) < 0 ||
	    (rc = record_check_passages(&again, err)) < 0)
		return rc;
	if (json.size + 1 != stored->attrs.size)
		return error_set(err, EINVAL, "its content is not of the size that was stored");
	return 0;
}

static int check_records(struct checker *checker, struct collection *collection, const char *path,
			 struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	size_t bad = 0;
	int rc = collection_read(collection, &reader, err);

	if (rc < 0)
		return rc;

	SQL(sql, reader.db, SELECT_RECORD_ROW "WHERE collection = ? ORDER BY ino",
	    INT(collection->ino));
	while ((rc = sql_step(&sql, err)) > 0) {
		struct record_row stored = record_row_read(&sql);
		struct span id = sql_span(&sql, RECORD_ROW_ID);
		char name[NAME_SIZE] = "";

		if ((rc = check_record(collection, reader.db, &stored, err)) == -ENOMEM)
			return rc;
		if (rc == 0 || bad++ >= REPORTS_PER_KIND)
			continue;
		if (id.size)
			name_from_id(id, name);
		fault(checker, false,
		      "%s/records/%s is damaged, so remove it or write it again: %s", path, name,
		      err->message);
	}
	if (bad > REPORTS_PER_KIND)
		fault(checker, false, "%s has %zu more damaged records", path,
		      bad - REPORTS_PER_KIND);
	return rc < 0 ? rc : bad == 0;
}

static void note_index_failure(void *context, const struct error *err)
{
	((struct checker *)context)->index_failure = *err;
}

/* An index that is missing or behind is no fault: it is a cache, and the next mount catches up. */
static int check_index(struct checker *checker, struct collection *collection, const char *path,
		       struct error *err)
{
	struct error *failure = &checker->index_failure;
	bool repair = !store_is_read_only(collection->store);

	failure->code = 0;

	/* With its facets, as a search would load it, so as to meet whatever a search meets. */
	int rc = cache_load(collection, true, NULL, err);
	if (rc == -EIO) {
		fault(checker, false, "%s cannot be searched: %.*s", path,
		      (int)strcspn(err->message, ";"), err->message);
		return 0;
	}
	if (rc < 0)
		return rc;
	if (collection->cache->from_file && hnsw_validate(collection->cache->index, failure) < 0)
		error_prepend(failure, "the graph is broken: ");
	cache_drop(collection);
	if (!failure->code)
		return 0;
	if (repair) {
		index_file_remove(collection);
		if ((rc = indexer_drain(collection, NULL, err)) == 0)
			rc = index_file_save(collection, err);
		cache_drop(collection);
	}
	fault(checker, repair && rc == 0, "%s: %s", path, failure->message);
	return rc;
}

static int check_collections(struct checker *checker, struct store *store, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	int orphans = index_files_sweep(store, store_is_read_only(store), err);
	int rc = orphans < 0 ? orphans : collection_set_add(&set, store, NULL, err);

	/* A crash can leave these, and the next mount sweeps them. */
	if (orphans > 0 && !store_is_read_only(store))
		fault(checker, true, "%d index folders belong to no collection", orphans);
	for (size_t i = 0; rc == 0 && i < set.count; i++) {
		CLEANUP(buffer_finish) struct buffer path = {0};

		if (directory_path(store, set.items[i]->ino, &path, err) < 0)
			buffer_set(&path, span_of(set.items[i]->uuid));
		if ((rc = buffer_check(&path, err)) == 0 &&
		    (rc = check_records(checker, set.items[i], path.data, err)) > 0)
			rc = check_index(checker, set.items[i], path.data, err);
	}
	return rc;
}

static bool collect_name(void *names, const struct item *item)
{
	buffer_add(names, item->name, strlen(item->name) + 1);
	return true;
}

/* Appends the names of its snapshots, each with a NUL. */
static int check_store(struct checker *checker, const char *dir, struct buffer *snapshots,
		       struct error *err)
{
	struct store_options options = {.failed = note_index_failure, .context = checker};
	struct store *store;
	struct error closing;
	int rc = check_tables(checker, dir, err);

	options.read_only = !checker->repair || !checker->pages_are_sound;
	if (rc == 0 && (rc = store_create(dir, &options, NULL, &store, err)) == 0) {
		if ((rc = check_collections(checker, store, err)) == 0 && snapshots)
			rc = snapshot_list(store, 0, collect_name, snapshots, err);
		store_destroy(store, &closing);
	}
	if (rc == -EIO || (rc < 0 && checker->snapshot && rc != -ENOMEM)) {
		fault(checker, false, "%.*s", (int)strcspn(err->message, ";"), err->message);
		return 0;
	}
	return rc;
}

int store_check(const char *dir, bool repair, void (*report)(void *context, const char *sentence),
		void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer snapshots = {0};
	struct checker checker = {.repair = repair, .report = report, .context = context};
	struct folder_lock *folder_lock;
	int rc = simd_init(err);

	if (rc < 0 || (rc = folder_lock_acquire(dir, false, &(struct store_options){0},
						&folder_lock, err)) < 0)
		return rc;
	if ((rc = check_store(&checker, folder_lock_path(folder_lock), &snapshots, err)) == 0)
		rc = buffer_check(&snapshots, err);
	for (size_t at = 0; rc == 0 && at < snapshots.size; at += strlen(checker.snapshot) + 1) {
		CLEANUP(buffer_finish) struct buffer path = {0};

		checker.snapshot = snapshots.data + at;
		buffer_printf(&path, "%s/" SNAPSHOTS_FOLDER "/%s", folder_lock_path(folder_lock),
			      checker.snapshot);
		if ((rc = buffer_check(&path, err)) == 0)
			rc = check_store(&checker, path.data, NULL, err);
	}
	folder_lock_release(folder_lock);
	return rc < 0 ? rc : checker.faults;
}
