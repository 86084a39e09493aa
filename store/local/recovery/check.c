/* vecfs check: SQLite's own structures, then the tables against each other, then every graph. */
#include "store/format/json/text.h"
#include "store/format/name.h"
#include "store/local.h"
#include "store/local/cache/index_file.h"
#include "store/local/cache/indexer.h"
#include "store/local/cache/loading.h"
#include "store/local/recovery/record_check.h"
#include "store/local/sql/consistency.h"
#include "store/local/sql/entries.h"
#include "store/local/sql/log.h"
#include "store/local/sql/records.h"
#include "store/local/sql/schema.h"
#include "store/local/sql/totals.h"
#include "store/local/state/folder_lock.h"
#include "store/local/upkeep/snapshot.h"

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
	CLEANUP(sql_finish) struct sql sql = consistency_check_pages(db);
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
	for (const struct consistency_rule *rule = consistency_rules; rule->count; rule++) {
		bool mends = writer && rule->repair;
		int64_t count;
		int rc = sql_number_values(db, rule->count, VALUES(), &count, err);

		if (rc >= 0 && count && mends)
			rc = mend(engine, writer, rule->repair, err);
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
	CLEANUP(sql_finish)
	struct sql sql = log_select(db, collection->ino, collection->purged + 1);
	struct log_row entry;
	uint64_t last_version = 0;
	bool whole = true;
	int rc;

	*last = collection->purged;
	while ((rc = sql_step(&sql, err)) > 0) {
		whole &= log_row_read(&sql, &entry, err) == 0 && entry.seq == *last + 1;
		*last = MAX(*last, entry.seq);
	}
	if (rc == 0)
		rc = totals_last_version(db, collection->ino, &last_version, err);
	if (rc < 0)
		return rc;
	whole &= last_version <= *last;
	*last = MAX(*last, last_version);
	return whole;
}

static int empty_log(struct engine *engine, struct db *writer, const struct collection_row *row,
		     struct error *err)
{
	int rc = engine_begin(engine, false, err);

	if (rc == 0)
		rc = collection_row_put(writer, row, err);
	if (rc == 0)
		rc = log_delete_through(writer, row->ino, INT64_MAX, err);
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

static int check_record(const struct local_collection *collection, struct db *db,
			const struct record_row *stored, struct error *err)
{
	CLEANUP(draft_finish) struct draft draft = {0};

	if (stored->is_damaged)
		return error_set(err, EINVAL, "its row fails its checksum");
	if (stored->vector_count && stored->dimension != collection->settings.dimension)
		return error_set(err, EINVAL, "its dimension is not the collection's");
	if (record_load_draft(&draft, db, stored, err) < 0)
		return err->code == EIO
			       ? error_set(err, EINVAL,
					   "its content fails its checksum, or a vector is missing")
			       : error_result(err);
	return record_check_content(&draft.record, stored->attrs.size, err);
}

static int check_records(struct checker *checker, struct local_collection *collection,
			 const char *path, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	size_t bad = 0;
	int rc = collection_read(collection, &reader, err);

	if (rc < 0)
		return rc;

	CLEANUP(sql_finish) struct sql sql = record_select_by_ino(reader.db, collection->base.ino);
	while ((rc = sql_step(&sql, err)) > 0) {
		struct record_row stored = record_row_read(&sql);
		struct span id = record_row_id(&sql);
		char name[NAME_SIZE] = "";

		rc = check_record(collection, reader.db, &stored, err);
		if (rc == -ENOMEM)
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
static int check_index(struct checker *checker, struct local_collection *collection,
		       const char *path, struct error *err)
{
	struct error *failure = &checker->index_failure;
	bool repair = !collection->store->base.options.read_only;

	failure->code = 0;

	/* With its facets, as a search would load it, so as to meet whatever a search meets. */
	int rc = cache_load(collection, CACHE_INDEX | CACHE_FACETS, NULL, err);
	if (rc == -EIO) {
		fault(checker, false, "%s cannot be searched: %.*s", path,
		      (int)strcspn(err->message, ";"), err->message);
		return 0;
	}
	if (rc < 0)
		return rc;
	if (collection->cache->from_file && hnsw_validate(collection->cache->index, failure) < 0)
		error_prepend(failure, "the graph is broken: ");
	cache_unload(collection);
	if (!failure->code)
		return 0;
	if (repair) {
		index_file_remove(collection);
		rc = indexer_drain(collection, NULL, err);
		if (rc == 0)
			rc = index_file_save(collection, err);
		cache_unload(collection);
	}
	fault(checker, repair && rc == 0, "%s: %s", path, failure->message);
	return rc;
}

/* Sets `path` to "TENANT/DATABASE/COLLECTION", unless damage hides one of the three. */
static bool find_path(struct local_collection *collection, struct buffer *path)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	struct buffer names[3] = {0};
	struct entry entry = {.parent = collection->base.ino};
	struct error ignored;
	bool found = collection_read(collection, &reader, &ignored) == 0;

	for (size_t i = 0; found && i < COUNT_OF(names); i++)
		found = entry_get(reader.db, entry.parent, &entry, &names[i], &ignored) > 0;
	if (found)
		buffer_printf(path, "%s/%s/%s", names[2].data, names[1].data, names[0].data);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		buffer_finish(&names[i]);
	return found;
}

static int check_collections(struct checker *checker, struct local_store *store, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	int orphans = index_files_sweep(store, store->base.options.read_only, err);
	int rc = orphans < 0 ? orphans : collection_set_add(&set, store, NULL, err);

	/* A crash can leave these, and the next mount sweeps them. */
	if (orphans > 0 && !store->base.options.read_only)
		fault(checker, true, "%d index folders belong to no collection", orphans);
	for (size_t i = 0; rc == 0 && i < set.count; i++) {
		CLEANUP(buffer_finish) struct buffer path = {0};

		if (!find_path(set.items[i], &path))
			buffer_set(&path, span_of(set.items[i]->base.uuid));
		rc = buffer_check(&path, err);
		if (rc == 0)
			rc = check_records(checker, set.items[i], path.data, err);
		if (rc > 0)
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
	struct local_store *store;
	struct error closing;
	int rc = check_tables(checker, dir, err);

	options.read_only = !checker->repair || !checker->pages_are_sound;
	if (rc == 0)
		rc = local_store_create(&local_backend, dir, &options, NULL, &store, err);
	if (rc == 0) {
		rc = check_collections(checker, store, err);
		if (rc == 0 && snapshots)
			rc = local_snapshots.list(&store->base, 0, collect_name, snapshots, err);
		local_store_destroy(store, &closing);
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

	if (rc >= 0)
		rc = folder_lock_acquire(dir, false, &(struct store_options){0}, &folder_lock, err);
	if (rc < 0)
		return rc;
	rc = check_store(&checker, folder_lock_path(folder_lock), &snapshots, err);
	if (rc == 0)
		rc = buffer_check(&snapshots, err);
	for (size_t at = 0; rc == 0 && at < snapshots.size; at += strlen(checker.snapshot) + 1) {
		CLEANUP(buffer_finish) struct buffer path = {0};

		checker.snapshot = snapshots.data + at;
		buffer_printf(&path, "%s/" SNAPSHOTS_FOLDER "/%s", folder_lock_path(folder_lock),
			      checker.snapshot);
		rc = buffer_check(&path, err);
		if (rc == 0)
			rc = check_store(&checker, path.data, NULL, err);
	}
	folder_lock_release(folder_lock);
	return rc < 0 ? rc : checker.faults;
}
