/* vecfs check: SQLite's own structures, then the tables against each other, then every graph. */
#include "store/core/draft.h"
#include "store/core/ownership.h"
#include "store/forms/name.h"
#include "store/search/index_file.h"
#include "store/search/indexer.h"
#include "store/upkeep/snapshot.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define REPORTS_PER_KIND 20

struct checker {
	bool repair;
	void (*report)(void *context, const char *sentence);
	void *context;
	const char *snapshot; /* the name of the one being checked, or NULL */
	int faults;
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
			return 1;
		fault(checker, false, "the database file is damaged, so restore a backup: %.*s",
		      (int)line.size, line.data);
	}
	return rc;
}

#define VECTOR_KEYS "vectors * ((dimension - 1) / " SQL_NUMBER(PIECE_VALUES_MAX) " + 1)"
#define HOMELESS_RECORDS "records WHERE collection NOT IN (SELECT ino FROM collections)"
#define HOMELESS_LOG "log WHERE collection NOT IN (SELECT ino FROM collections)"
#define PURGED_LOG "log WHERE seq <= (SELECT purged FROM collections WHERE ino = collection)"
#define OWNERLESS_VECTORS                                                                          \
	"vectors WHERE key >= ifnull((SELECT r.key + " VECTOR_KEYS " FROM records AS r"            \
	" WHERE r.key <= vectors.key ORDER BY r.key DESC LIMIT 1), 0)"
#define LAST_SEQ "max(purged, ifnull((SELECT max(seq) FROM log WHERE collection = c.ino), 0))"
#define LAST_VERSION "ifnull((SELECT max(version) FROM records WHERE collection = c.ino), 0)"
#define BROKEN_LOGS                                                                                \
	"collections AS c WHERE " LAST_VERSION " > " LAST_SEQ " OR " LAST_SEQ " - purged !="       \
	" (SELECT count(*) FROM log WHERE collection = c.ino AND seq > purged)"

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
	{"SELECT count(*) FROM " OWNERLESS_VECTORS, "DELETE FROM " OWNERLESS_VECTORS,
	 "pieces of vectors belong to no record"},
	{"SELECT count(*) FROM " HOMELESS_LOG, "DELETE FROM " HOMELESS_LOG,
	 "log entries belong to no collection"},
	{"SELECT count(*) FROM " BROKEN_LOGS,
	 "UPDATE collections SET purged = (SELECT max(" LAST_VERSION ", " LAST_SEQ ")"
	 " FROM collections AS c WHERE c.ino = collections.ino)"
	 " WHERE ino IN (SELECT ino FROM " BROKEN_LOGS "); DELETE FROM " PURGED_LOG,
	 "logs have gaps, or end before their records' versions"},
	{"SELECT count(*) FROM " PURGED_LOG, "DELETE FROM " PURGED_LOG,
	 "log entries are still there after their purge"},
};

static int check_rules(struct checker *checker, struct engine *engine, struct db *db,
		       struct error *err)
{
	for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
		bool mends = checker->repair && rule->mend;
		int64_t count;
		int rc = sql_number_values(db, rule->count, VALUES(), &count, err);

		if (rc >= 0 && count && mends && (rc = engine_begin(engine, false, err)) == 0 &&
		    (rc = db_script(db, rule->mend, err)) == 0)
			rc = engine_commit(engine, err);
		if (rc < 0)
			return rc;
		if (count)
			fault(checker, mends, "%lld %s", (long long)count, rule->sentence);
	}
	return 0;
}

/* What can be checked before the collections are loaded. Returns 1 if they are worth loading. */
static int check_tables(struct checker *checker, const char *dir, struct error *err)
{
	struct reader reader = {0};
	struct engine *engine;
	struct error closing;
	int rc = engine_open(dir, !checker->repair, &engine, err);

	if (rc < 0)
		return rc;

	struct db *db = checker->repair ? engine_lock(engine) : NULL;
	if (!db && (rc = reader_begin(&reader, engine, err)) == 0)
		db = reader.db;
	if (db && (rc = check_pages(checker, db, err)) > 0 &&
	    check_rules(checker, engine, db, err) < 0)
		rc = error_result(err);
	reader_finish(&reader);
	if (checker->repair) {
		engine_rollback(engine);
		engine_unlock(engine);
	}
	engine_close(engine, &closing);
	return rc;
}

static int check_record(const struct collection *collection, struct db *db,
			const struct stored *stored, struct error *err)
{
	CLEANUP(draft_finish) struct draft draft = {0};
	CLEANUP(record_finish) struct record again = {0};
	CLEANUP(buffer_finish) struct buffer json = {0};

	if (stored->vector_count > stored->attrs.size ||
	    (stored->vector_count && stored->dimension != collection->settings.dimension))
		return error_set(err, EINVAL, "its dimension is not the collection's");
	if (draft_load(&draft, db, stored, err) < 0)
		return err->code == EIO ? error_set(err, EINVAL, "a vector is missing or damaged")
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

	SQL(sql, reader.db, SELECT_STORED "WHERE collection = ? ORDER BY ino",
	    INT(collection->ino));
	while ((rc = sql_step(&sql, err)) > 0) {
		struct stored stored = stored_from_row(&sql);
		char name[NAME_SIZE];

		if ((rc = check_record(collection, reader.db, &stored, err)) == -ENOMEM)
			return rc;
		if (rc == 0 || bad++ >= REPORTS_PER_KIND)
			continue;
		name_from_id(sql_span(&sql, STORED_ID), name);
		fault(checker, false,
		      "%s/records/%s is damaged, so remove it or write it again: %s", path, name,
		      err->message);
	}
	if (bad > REPORTS_PER_KIND)
		fault(checker, false, "%s has %zu more damaged records", path,
		      bad - REPORTS_PER_KIND);
	return rc < 0 ? rc : bad == 0;
}

static void note_index_failure(void *context, uint64_t collection, const struct error *err)
{
	((struct checker *)context)->index_failure = *err;
}

/* An index that is missing or behind is no fault: it is a cache, and the next mount catches up. */
static int check_index(struct checker *checker, struct collection *collection, const char *path,
		       struct error *err)
{
	struct error *failure = &checker->index_failure;

	failure->code = 0;
	if (index_file_size(collection) == 0)
		return 0;

	int rc = cache_load(collection, false, NULL, err);
	if (rc < 0)
		return rc;
	if (collection->cache->from_file && hnsw_validate(collection->cache->index, failure) < 0)
		error_prepend(failure, "the graph is broken: ");
	cache_drop(collection);
	if (!failure->code)
		return 0;
	if (checker->repair) {
		index_file_remove(collection);
		if ((rc = indexer_drain(collection, NULL, err)) == 0)
			rc = index_file_save(collection, err);
		cache_drop(collection);
	}
	fault(checker, checker->repair && rc == 0, "%s: %s", path, failure->message);
	return rc;
}

static int check_collections(struct checker *checker, struct store *store, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	int orphans = index_files_sweep(store, !checker->repair, err);
	int rc = orphans < 0 ? orphans : collection_set_add(&set, store, NULL, err);

	/* A crash can leave these, and the next mount sweeps them. */
	if (orphans > 0 && checker->repair)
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
	struct store_options options = {
		.read_only = !checker->repair, .failed = note_index_failure, .context = checker};
	struct store *store;
	struct error closing;
	int rc = check_tables(checker, dir, err);

	if (rc > 0 && (rc = store_create(dir, &options, NULL, &store, err)) == 0) {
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
	struct ownership *ownership;
	int rc = simd_init(err);

	if (rc < 0 ||
	    (rc = ownership_take(dir, false, &(struct store_options){0}, &ownership, err)) < 0)
		return rc;
	if ((rc = check_store(&checker, ownership_path(ownership), &snapshots, err)) == 0)
		rc = buffer_check(&snapshots, err);
	for (size_t at = 0; rc == 0 && at < snapshots.size; at += strlen(checker.snapshot) + 1) {
		CLEANUP(buffer_finish) struct buffer path = {0};

		checker.snapshot = snapshots.data + at;
		buffer_printf(&path, "%s/" SNAPSHOTS_FOLDER "/%s", ownership_path(ownership),
			      checker.snapshot);
		if ((rc = buffer_check(&path, err)) == 0)
			rc = check_store(&checker, path.data, NULL, err);
	}
	ownership_release(ownership);
	return rc < 0 ? rc : checker.faults;
}
