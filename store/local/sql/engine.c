/* Lock order: erasing, the write lock, the checkpointer's file_lock, then the pool's. */
#include "store/local/sql/engine.h"

#include "index/base/lock.h"
#include "store/local/disk/page.h"
#include "store/local/disk/reserve.h"
#include "store/local/sql/checkpoint.h"
#include "store/local/sql/reader_pool.h"
#include "store/local/sql/schema.h"
#include "store/local/sql/ticket_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define CROWDING_WAL_BYTES (512 << 10)
#define CROWDED_DISK_BYTES (8 << 20)
#define COPIED_PAGES_PER_STEP 256
#define EXTRA_CHECKPOINTS_MAX 2

struct engine {
	struct buffer path;
	int dir_fd;
	struct database_file *database_file;
	enum db_role reader_role;
	int format;

	struct ticket_lock write_lock;
	struct db *writer; /* NULL if the engine is frozen */
	struct reserve reserve;

	int wal_fd;
	ino_t wal_inode;
	atomic_bool dirty;
	atomic_bool wal_is_kept; /* the latest checkpoint left its old frames in it */
	uint64_t to_erase;	 /* transactions since it was last cut that may need that */
	pthread_mutex_t erasing;
	struct checkpointer checkpointer;

	struct reader_pool readers;
};

/* For the largest record or scratch file that there is now. If that is unknown, it stays. */
static void size_reserve(struct engine *engine)
{
	struct error ignored;
	int64_t largest;

	if (sql_number(engine->writer, &largest, &ignored,
		       "SELECT max((SELECT ifnull(max(size), 0) FROM records),"
		       " (SELECT ifnull(max(length(data)), 0) FROM entries))") < 0)
		return;
	reserve_reset(&engine->reserve);
	reserve_cover(&engine->reserve, (uint64_t)largest);
}

/*
 * Fails if another program has removed, replaced or cut short the database's files. Writes would
 * then go to a file that the next mount does not find, and a new connection would mix two
 * databases.
 */
static int check_files(struct engine *engine, struct error *err)
{
	enum file_state state =
		database_file_check(engine->database_file, engine->dir_fd, ENGINE_FILE);
	struct stat wal;

	if (state == FILE_CUT_SHORT)
		return error_set(
			err, EIO,
			"%s was cut short while it was mounted; unmount and run vecfs check",
			engine->path.data);
	if (state != FILE_IN_PLACE)
		return error_set(
			err, EIO,
			"%s was %s while it was mounted, so nothing can be saved; copy what you need out of the mount before you unmount it",
			engine->path.data, state == FILE_REMOVED ? "removed" : "replaced");
	if (engine->wal_fd < 0)
		return 0;
	if (fstatat(engine->dir_fd, ENGINE_FILE "-wal", &wal, 0) < 0
		    ? errno == ENOENT
		    : wal.st_ino != engine->wal_inode)
		return error_set(
			err, EIO,
			"%s-wal was removed or replaced while the store was mounted; unmount and mount again",
			engine->path.data);
	return 0;
}

static int open_for_writing(struct engine *engine, const char *dir, const char *wal_path,
			    struct error *err)
{
	const char *path = engine->path.data;
	int rc = db_open(path, DB_WRITER, engine->database_file, &engine->writer, err);

	if (rc >= 0)
		rc = schema_check(engine->writer, err);
	if (rc >= 0)
		rc = db_script(engine->writer,
			       "PRAGMA journal_mode = WAL; SELECT 1 FROM entries LIMIT 1", err);
	if (rc >= 0)
		rc = db_open(path, DB_READER, engine->database_file, &engine->checkpointer.db, err);
	if (rc < 0)
		return rc;

	engine->writer->has_checksums = engine->format > 1;
	checkpointer_watch(&engine->checkpointer, engine->writer);

	struct stat wal;
	engine->wal_fd = open(wal_path, O_RDONLY | O_CLOEXEC);
	if (engine->wal_fd < 0 || fstat(engine->wal_fd, &wal) < 0 || fsync(engine->dir_fd) < 0)
		return error_errno(err, "cannot open %s", wal_path);
	engine->wal_inode = wal.st_ino;
	rc = reserve_init(&engine->reserve, dir, err);
	if (rc < 0)
		return rc;

	/* What a crash left deleted but not erased. On a full disk, mount all the same. */
	engine->dirty = true;
	rc = engine_erase(engine, err);
	size_reserve(engine);
	reserve_acquire(&engine->reserve);
	return rc == -ENOSPC ? 0 : rc;
}

static int map_vectors(struct engine *engine, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	int rc = reader_begin(&reader, engine, err);

	return rc < 0 ? rc : direct_reading_start(&engine->checkpointer, reader.db, err);
}

static int start(struct engine *engine, const char *dir, bool read_only, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer wal_path = {0};
	struct stat wal;

	buffer_printf(&engine->path, "%s/" ENGINE_FILE, dir);
	buffer_printf(&wal_path, "%s/" ENGINE_FILE "-wal", dir);
	if (engine->path.failed || wal_path.failed)
		return error_nomem(err);
	engine->dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (engine->dir_fd < 0)
		return error_errno(err, "cannot open %s", dir);

	bool frozen = read_only && (stat(wal_path.data, &wal) < 0 || wal.st_size == 0);
	int rc = schema_check_file(engine->path.data, err);
	engine->format = rc;
	if (rc >= 0)
		rc = database_file_create(engine->path.data, !frozen, &engine->database_file, err);
	if (rc < 0)
		return rc;
	engine->reader_role = frozen ? DB_FROZEN : DB_READER;
	if (!frozen)
		rc = open_for_writing(engine, dir, wal_path.data, err);
	return rc < 0 ? rc : map_vectors(engine, err);
}

int engine_open(const char *dir, bool read_only, struct engine **out, struct error *err)
{
	struct engine *engine = malloc(sizeof(*engine));
	struct error ignored;

	if (!engine)
		return error_nomem(err);
	*engine = (struct engine){
		.write_lock = TICKET_LOCK_INITIALIZER,
		.dir_fd = -1,
		.wal_fd = -1,
		.erasing = PTHREAD_MUTEX_INITIALIZER,
		.checkpointer = CHECKPOINTER_INITIALIZER,
		.readers = READER_POOL_INITIALIZER,
	};
	int rc = start(engine, dir, read_only, err);
	if (rc < 0) {
		engine_close(engine, &ignored);
		return rc;
	}
	*out = engine;
	return 0;
}

void engine_abandon(struct engine *engine)
{
	reader_pool_close(&engine->readers);
	direct_reading_stop(&engine->checkpointer);
	database_file_destroy(engine->database_file);
	engine->database_file = NULL;
}

int engine_close(struct engine *engine, struct error *err)
{
	if (!engine)
		return 0;
	reserve_finish(&engine->reserve);

	int rc = engine_erase(engine, err);
	reader_pool_close(&engine->readers);
	checkpointer_finish(&engine->checkpointer);
	db_close(engine->writer);
	close_fd(&engine->wal_fd);
	close_fd(&engine->dir_fd);
	database_file_destroy(engine->database_file);
	buffer_finish(&engine->path);
	free(engine);
	return rc;
}

/* A connection opens its files by name, so they are checked both before and after. */
static int open_reader(struct engine *engine, struct db **out, struct error *err)
{
	struct db *db = NULL;
	int rc = check_files(engine, err);

	if (rc == 0)
		rc = db_open(engine->path.data, engine->reader_role, engine->database_file, &db,
			     err);
	if (rc == 0)
		rc = schema_adapt_reader(db, engine->format, err);
	if (rc == 0)
		rc = check_files(engine, err);
	if (rc == 0)
		*out = db;
	else
		db_close(db);
	return rc;
}

int reader_begin(struct reader *reader, struct engine *engine, struct error *err)
{
	struct db *db;
	int rc = reader_pool_take(&engine->readers, true, &db, err);

	if (rc < 0)
		return rc;
	/* If the files have gone, the connections that are open can still read them. */
	if (!db && open_reader(engine, &db, err) < 0) {
		reader_pool_return(&engine->readers, NULL);
		rc = reader_pool_take(&engine->readers, false, &db, err);
		if (rc < 0)
			return rc;
		rc = db ? 0 : error_result(err);
	}
	if (rc == 0)
		rc = sql_run(db, err, "BEGIN");
	if (rc < 0) {
		reader_pool_return(&engine->readers, db);
		return rc;
	}
	db_limit_values(db);
	*reader = (struct reader){.engine = engine, .db = db};
	return 0;
}

static void roll_back(struct db *writer)
{
	struct error ignored;

	if (db_is_in_transaction(writer))
		sql_run(writer, &ignored, "ROLLBACK");
}

int reader_begin_brief(struct reader *reader, struct engine *engine, struct error *err)
{
	if (!engine->dirty || engine->format != SCHEMA_FORMAT ||
	    !ticket_lock_try_acquire(&engine->write_lock))
		return reader_begin(reader, engine, err);
	roll_back(engine->writer);

	int rc = sql_run(engine->writer, err, "BEGIN");
	if (rc < 0)
		engine_unlock_writer(engine);
	else
		*reader = (struct reader){.engine = engine, .db = engine->writer};
	return rc;
}

void reader_go_direct(struct reader *reader)
{
	reader->vectors = direct_reading_begin(&reader->engine->checkpointer);
	if (reader->vectors)
		reader->records = direct_reading_records(&reader->engine->checkpointer);
}

void reader_finish(struct reader *reader)
{
	struct db *db = reader->db;
	struct error ignored;

	if (!db)
		return;
	if (db == reader->engine->writer) {
		roll_back(db);
		engine_unlock_writer(reader->engine);
		*reader = (struct reader){0};
		return;
	}
	if (reader->vectors)
		direct_reading_end(&reader->engine->checkpointer);
	db_limit_values(db);
	/* A connection that stayed in its transaction would hold up erasure for good. */
	if (sql_run(db, &ignored, "COMMIT") < 0) {
		db_close(db);
		db = NULL;
	}
	reader_pool_return(&reader->engine->readers, db);
	*reader = (struct reader){0};
}

struct db *engine_lock_writer(struct engine *engine)
{
	ticket_lock_acquire(&engine->write_lock);
	/* The last writer's rollback may have failed for want of memory. */
	if (engine->writer)
		roll_back(engine->writer);
	return engine->writer;
}

void engine_unlock_writer(struct engine *engine)
{
	ticket_lock_release(&engine->write_lock);
}

void engine_yield_to_writers(struct engine *engine)
{
	engine_lock_writer(engine);
	engine_unlock_writer(engine);
}

bool engine_holds_writer(struct engine *engine)
{
	return ticket_lock_is_held(&engine->write_lock);
}

static int empty_wal(struct engine *engine, bool keeps_bytes, struct error *err)
{
	assert(engine_holds_writer(engine));

	int rc = checkpoint_and_empty(&engine->checkpointer, engine->writer, keeps_bytes, err);

	if (rc == -ENOSPC) {
		reserve_release(&engine->reserve);
		rc = checkpoint_and_empty(&engine->checkpointer, engine->writer, keeps_bytes, err);
	}
	if (rc < 0)
		return rc;
	/* The writer's cached pages were never scrubbed, and would go into the next -wal file. */
	sqlite3_db_release_memory(engine->writer->handle);
	engine->wal_is_kept = keeps_bytes;
	engine->to_erase = 0;
	engine->dirty = false;
	return 0;
}

/* Until its checkpoint a page takes room twice, which must not be what fills the disk. */
static bool wal_crowds_disk(const struct engine *engine)
{
	struct statvfs disk;
	struct stat wal;

	return fstat(engine->wal_fd, &wal) == 0 && wal.st_size > CROWDING_WAL_BYTES &&
	       fstatvfs(engine->wal_fd, &disk) == 0 && disk.f_blocks &&
	       (uint64_t)disk.f_bavail * disk.f_frsize < CROWDED_DISK_BYTES;
}

static bool hold_reserve(struct engine *engine)
{
	if (reserve_acquire(&engine->reserve))
		return true;
	if (engine->reserve.wanted == RESERVE_BASE)
		return false;
	/* What it was sized for may have been deleted since, or never committed. */
	size_reserve(engine);
	return reserve_acquire(&engine->reserve);
}

int engine_begin(struct engine *engine, bool grows, struct error *err)
{
	assert(engine_holds_writer(engine));
	if (wal_crowds_disk(engine))
		empty_wal(engine, false, err);
	if (grows && !hold_reserve(engine))
		return db_failure(engine->writer, SQLITE_FULL, err);
	/* Even if it is undone: a large transaction spills into the -wal file as it goes. */
	engine->dirty = true;
	engine->to_erase++;
	return sql_run(engine->writer, err, "BEGIN IMMEDIATE");
}

int engine_commit(struct engine *engine, struct error *err)
{
	assert(engine_holds_writer(engine));

	int rc = check_files(engine, err);
	if (rc == 0)
		rc = sql_run(engine->writer, err, "COMMIT");
	/*
	 * The room to delete a large record is taken with it, before something else fills the disk.
	 */
	if (rc == 0 && engine->reserve.held)
		reserve_acquire(&engine->reserve);
	return rc;
}

void engine_note_nothing_to_erase(struct engine *engine)
{
	assert(engine_holds_writer(engine) && engine->to_erase > 0);
	engine->to_erase--;
}

void engine_rollback(struct engine *engine)
{
	struct db *db = engine->writer;
	struct error err;

	roll_back(db);
	if (db->disk_was_full) {
		db->disk_was_full = false;
		reserve_release(&engine->reserve);
		empty_wal(engine, false, &err);
	}
}

void engine_keep_room_for(struct engine *engine, uint64_t record_size)
{
	assert(engine_holds_writer(engine));
	reserve_cover(&engine->reserve, record_size);
}

void engine_fit_reserve(struct engine *engine)
{
	engine_lock_writer(engine);
	size_reserve(engine);
	if (engine->reserve.held)
		reserve_acquire(&engine->reserve);
	engine_unlock_writer(engine);
}

int engine_flush(struct engine *engine, struct error *err)
{
	if (!engine->dirty || fdatasync(engine->wal_fd) == 0)
		return engine->writer ? check_files(engine, err) : 0;
	/* Never ENOSPC, which callers take to mean that nothing was committed. */
	error_fill_errno(err, "cannot sync the store");
	err->code = EIO;
	return -EIO;
}

/* Each leaves less for the checkpoint that writers wait for. Erasure is not put off for them. */
static void repeat_beside_writers(struct engine *engine)
{
	for (int i = 0; i < EXTRA_CHECKPOINTS_MAX; i++) {
		engine_lock_writer(engine);
		bool again = !engine->to_erase && checkpoint_allow_another(&engine->checkpointer);
		engine_unlock_writer(engine);
		if (!again)
			return;
		checkpoint_beside_writers(&engine->checkpointer);
	}
}

static int checkpoint(struct engine *engine, bool spares_writers, struct error *err)
{
	struct checkpointer *checkpointer = &engine->checkpointer;
	int rc = 0;

	if (!engine->writer)
		return 0;
	lock_acquire(&engine->erasing);
	/* A checkpoint may grow the file again, and hide that it was cut short. */
	database_file_check(engine->database_file, engine->dir_fd, ENGINE_FILE);
	if (engine->dirty || engine->wal_is_kept) {
		checkpoint_beside_writers(checkpointer);
		if (spares_writers)
			repeat_beside_writers(engine);
		checkpoint_sync_late_frames(checkpointer);
		engine_lock_writer(engine);
		rc = empty_wal(engine,
			       spares_writers && !engine->to_erase &&
				       checkpoint_was_overtaken(checkpointer),
			       err);
		engine_unlock_writer(engine);
	}
	lock_release(&engine->erasing);
	return check_files(engine, err) < 0 ? error_result(err) : rc;
}

int engine_erase(struct engine *engine, struct error *err)
{
	return checkpoint(engine, false, err);
}

int engine_checkpoint(struct engine *engine, struct error *err)
{
	return checkpoint(engine, true, err);
}

int engine_format(const struct engine *engine)
{
	return engine->format;
}

bool engine_is_dirty(const struct engine *engine)
{
	return engine->dirty;
}

int engine_space(struct engine *engine, int64_t *total, int64_t *unused, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	int rc = reader_begin(&reader, engine, err);

	if (rc >= 0)
		rc = sql_number(reader.db, total, err, "PRAGMA page_count");
	if (rc >= 0)
		rc = sql_number(reader.db, unused, err, "PRAGMA freelist_count");
	if (rc < 0)
		return rc;
	*total *= PAGE_BYTES;
	*unused *= PAGE_BYTES;
	return 0;
}

int engine_copy(struct engine *engine, const char *path, const struct cancel *cancel,
		struct error *err)
{
	CLEANUP(db_close_pointer) struct db *copy = NULL;
	int result = SQLITE_OK;
	int rc = db_open(path, DB_BUILDER, NULL, &copy, err);

	if (rc < 0)
		return rc;

	struct db *writer = engine_lock_writer(engine);
	sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", writer->handle, "main");
	engine_unlock_writer(engine);
	if (!backup)
		return db_failure(copy, sqlite3_errcode(copy->handle), err);
	while (result == SQLITE_OK) {
		rc = cancel_check(cancel, err);
		if (rc < 0)
			break;
		engine_lock_writer(engine);
		result = sqlite3_backup_step(backup, COPIED_PAGES_PER_STEP);
		engine_unlock_writer(engine);
	}
	if (rc == 0 && result != SQLITE_DONE)
		rc = db_failure(copy, result, err);
	engine_lock_writer(engine);
	sqlite3_backup_finish(backup);
	engine_unlock_writer(engine);
	return rc;
}
