/*
 * What the engine does to SQLite's pages, scrubbing them and reading them, tried on the real thing.
 */
#include "store/local/disk/disk.h"
#include "store/local/disk/scrub.h"
#include "store/local/sql/checkpoint.h"
#include "store/local/sql/engine.h"
#include "store/local/sql/vectors.h"
#include "store/local/state/folder_lock.h"
#include "tests/unit/random.h"
#include "tests/unit/testing.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROWS 30000 /* enough for several pointer-map pages */

static char dir[] = "/tmp/vecfs-engine-XXXXXX";
static struct error err;

static int make_store(void **state)
{
	struct folder_lock *folder_lock;

	memset(dir + sizeof(dir) - 7, 'X', 6);
	if (!mkdtemp(dir) ||
	    folder_lock_acquire(dir, true, &(struct store_options){0}, &folder_lock, &err) < 0)
		return -1;
	folder_lock_release(folder_lock);
	return 0;
}

static int remove_store(void **state)
{
	return disk_remove_tree(dir);
}

static struct engine *open_engine(void)
{
	struct engine *engine = NULL;

	assert_int_equal(engine_open(dir, false, &engine, &err), 0);
	return engine;
}

static void commit(struct engine *engine, const char *script)
{
	struct db *db = engine_lock_writer(engine);

	assert_int_equal(engine_begin(engine, true, &err), 0);
	assert_int_equal(db_script(db, script, &err), 0);
	assert_int_equal(engine_commit(engine, &err), 0);
	engine_unlock_writer(engine);
}

static int64_t number(struct engine *engine, const char *query)
{
	struct db *db = engine_lock_writer(engine);
	int64_t result;

	assert_int_equal(sql_number_values(db, query, VALUES(), &result, &err), 1);
	engine_unlock_writer(engine);
	return result;
}

static void expect_sound(struct engine *engine)
{
	assert_int_equal(
		number(engine, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
}

static void a_checkpoint_with_free_pages_leaves_the_pointer_maps_whole(void **state)
{
	struct engine *engine = open_engine();

	commit(engine,
	       "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 30000)"
	       " INSERT INTO vectors (key, piece) SELECT i, zeroblob(i % 50 * 20 + (i % 97 = 0) * 20000) FROM n");
	commit(engine, "DELETE FROM vectors WHERE key / 500 % 2 = 0");
	assert_int_equal(engine_erase(engine, &err), 0);
	assert_true(number(engine, "PRAGMA freelist_count") > 0);
	assert_true(number(engine, "PRAGMA page_count") > PAGE_BYTES / 5 + 3);
	expect_sound(engine);
	commit(engine, "PRAGMA incremental_vacuum");
	assert_int_equal(engine_erase(engine, &err), 0);
	expect_sound(engine);
	assert_int_equal(number(engine, "SELECT count(*) FROM vectors"), ROWS / 2);
	assert_int_equal(engine_close(engine, &err), 0);
}

static void commits_that_are_only_in_the_wal_survive_a_kill(void **state)
{
	pid_t child = fork();

	if (child == 0) {
		struct engine *engine = open_engine();

		for (int i = 0; i < 300; i++)
			commit(engine,
			       "INSERT INTO vectors (piece) VALUES (x'01'), (zeroblob(300));"
			       "DELETE FROM vectors WHERE piece = x'01'");
		raise(SIGKILL);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);

	struct engine *engine = open_engine();
	assert_int_equal(number(engine, "SELECT count(*) FROM vectors"), 300);
	expect_sound(engine);
	assert_int_equal(engine_close(engine, &err), 0);
}

static void the_file_cannot_grow_to_where_pages_are_mistaken(void **state)
{
	struct engine *engine = open_engine();

	assert_true(number(engine, "PRAGMA max_page_count") < 1 << 25);
	assert_int_equal(number(engine, "PRAGMA page_size"), PAGE_BYTES);
	assert_int_equal(engine_close(engine, &err), 0);
}

static void insert_vectors(struct engine *engine, size_t dimension, int64_t count)
{
	struct db *db = engine_lock_writer(engine);
	float values[784];
	struct range passage = {1, 70000};
	struct record record = {
		.dimension = dimension, .vector_count = 1, .vectors = values, .passages = &passage};

	assert_int_equal(engine_begin(engine, true, &err), 0);
	assert_int_equal(db_script(db, "DELETE FROM vectors", &err), 0);
	for (int64_t i = 0; i < count; i++) {
		for (size_t j = 0; j < dimension; j++)
			values[j] = (float)random_below(INT32_MAX);
		record.has_passages = i % 2;
		assert_int_equal(
			vectors_insert(db, 1 + i * vector_keys(dimension), &record, NULL, &err), 0);
	}
	for (int64_t i = 0; i < count; i += 1 + random_below(5))
		assert_int_equal(vectors_delete(db, 1 + i * vector_keys(dimension),
						vector_keys(dimension), &err),
				 0);
	assert_int_equal(engine_commit(engine, &err), 0);
	engine_unlock_writer(engine);
}

static void expect_direct_reads_to_agree(struct engine *engine, size_t dimension, int64_t count)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	float direct[784];
	float wanted[784];

	insert_vectors(engine, dimension, count);
	assert_int_equal(engine_erase(engine, &err), 0);
	assert_int_equal(reader_begin(&reader, engine, &err), 0);
	reader_go_direct(&reader);

	CLEANUP(free_pointer) struct prefetched *prefetched = prefetched_create();
	const struct mapped_vectors *table = reader.vectors;
	assert_non_null(table);
	for (int64_t i = 0; i < count + 2; i++) {
		int64_t key = 1 + i * vector_keys(dimension);
		bool exists =
			vectors_load(reader.db, key, dimension, 1, wanted, NULL, NULL, &err) == 0;

		vectors_prefetch(table, (int64_t[]){1, key}, 2, dimension, prefetched);
		assert_int_equal(vector_load_prefetched(prefetched, key, dimension, direct),
				 exists);
		if (exists)
			assert_memory_equal(direct, wanted, dimension * sizeof(float));
		assert_false(vector_load_prefetched(prefetched, key + 1000, dimension, direct));
		memset(direct, 0, sizeof(direct));
		assert_int_equal(vector_load_directly(table, key, dimension, direct), exists);
		if (exists)
			assert_memory_equal(direct, wanted, dimension * sizeof(float));
	}
}

static void vectors_read_directly_are_those_that_sql_reads(void **state)
{
	struct engine *engine = open_engine();

	expect_direct_reads_to_agree(engine, 3, 20);
	expect_direct_reads_to_agree(engine, 1, 20000);
	expect_direct_reads_to_agree(engine, 251, 2000);
	expect_direct_reads_to_agree(engine, 784, 6000);
	assert_int_equal(engine_close(engine, &err), 0);
}

/* Each vector holds its own key. */
static void commit_vectors(struct engine *engine, int64_t first, int64_t end)
{
	struct db *db = engine_lock_writer(engine);

	assert_int_equal(engine_begin(engine, true, &err), 0);
	for (int64_t key = first; key < end; key++) {
		float values[PIECE_VALUES_MAX] = {(float)key};
		struct record record = {
			.dimension = COUNT_OF(values), .vector_count = 1, .vectors = values};

		assert_int_equal(vectors_insert(db, key, &record, NULL, &err), 0);
	}
	assert_int_equal(engine_commit(engine, &err), 0);
	engine_unlock_writer(engine);
}

static void commits_leave_the_older_vectors_to_be_read_directly(void **state)
{
	struct engine *engine = open_engine();
	struct reader reader = {0};
	float values[PIECE_VALUES_MAX];

	commit_vectors(engine, 1, 1000);
	assert_int_equal(engine_erase(engine, &err), 0);
	commit(engine, "DELETE FROM vectors WHERE key % 2 = 0; PRAGMA incremental_vacuum");
	commit_vectors(engine, 1000, 2000);

	assert_int_equal(reader_begin(&reader, engine, &err), 0);
	reader_go_direct(&reader);
	assert_non_null(reader.vectors);
	for (int64_t key = 1; key < 2000; key += 2) {
		assert_int_equal(
			vector_load_directly(reader.vectors, key, COUNT_OF(values), values),
			key < 1000);
		assert_int_equal(vectors_fetch(reader.db, reader.vectors, key, COUNT_OF(values), 1,
					       values, &err),
				 0);
		assert_int_equal((int64_t)values[0], key);
	}
	reader_finish(&reader);
	assert_int_equal(engine_close(engine, &err), 0);
}

static void a_rows_text_is_read_directly_only_at_its_version_and_undamaged(void **state)
{
	CLEANUP(record_finish) struct record record = {0};
	CLEANUP(arena_finish) struct arena arena = {0};
	struct engine *engine = open_engine();
	struct db *db = engine_lock_writer(engine);
	struct reader reader = {0};

	buffer_add_text(&record.metadata, "{\"a\":1}");
	assert_int_equal(engine_begin(engine, true, &err), 0);
	for (int64_t key = 4; key <= 4000; key += 4) {
		struct record_row row = {.key = key, .version = (uint64_t)key + 1};

		buffer_finish(&record.id);
		buffer_printf(&record.id, "%d", (int)key);
		buffer_finish(&record.document);
		buffer_printf(&record.document, "%-*d", key == 12 ? PAGE_BYTES : 0, (int)key);
		assert_int_equal(record_insert(db, &row, &record, &err), 0);
	}
	assert_int_equal(db_script(db, "UPDATE records SET document = x'39' WHERE key = 8", &err),
			 0);
	assert_int_equal(engine_commit(engine, &err), 0);
	engine_unlock_writer(engine);
	assert_int_equal(engine_erase(engine, &err), 0);
	assert_int_equal(reader_begin(&reader, engine, &err), 0);
	reader_go_direct(&reader);
	assert_non_null(reader.records);

	/* Sound; another version; damaged; too long for a page; missing. */
	struct mapped_text texts[] = {{.key = 2000, .version = 2001},
				      {.key = 4, .version = 6},
				      {.key = 8, .version = 9},
				      {.key = 12, .version = 13},
				      {.key = 4004, .version = 4005}};
	mapped_records_read(reader.records, texts, COUNT_OF(texts), 4, PART_ALL, &arena);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_int_equal(texts[i].is_found, i == 0);
	assert_true(span_equal(texts[0].document, span_of("2000")));
	assert_true(span_equal(texts[0].metadata, buffer_span(&record.metadata)));
	assert_null(texts[0].uri.data);
	reader_finish(&reader);
	assert_int_equal(engine_close(engine, &err), 0);
}

/* A reader of the first commit keeps the checkpoint from copying the second. */
static void a_file_that_is_half_checkpointed_is_not_read_directly(void **state)
{
	struct engine *engine = open_engine();
	struct checkpointer checkpointer = CHECKPOINTER_INITIALIZER;
	struct reader early = {0}, copier = {0};
	int64_t count;

	commit_vectors(engine, 1, 100);
	assert_int_equal(reader_begin(&early, engine, &err), 0);
	assert_int_equal(sql_number(early.db, &count, &err, "SELECT count(*) FROM vectors"), 1);
	commit_vectors(engine, 100, 200);

	assert_int_equal(reader_begin(&copier, engine, &err), 0);
	checkpointer.db = copier.db;
	assert_int_equal(direct_reading_start(&checkpointer, copier.db, &err), 0);
	assert_int_equal(db_script(copier.db, "COMMIT", &err), 0);
	checkpointer.may_go_beside_writers = true;
	checkpoint_beside_writers(&checkpointer);
	assert_null(direct_reading_begin(&checkpointer));

	reader_finish(&early);
	checkpointer.may_go_beside_writers = true;
	checkpoint_beside_writers(&checkpointer);
	assert_non_null(direct_reading_begin(&checkpointer));
	direct_reading_end(&checkpointer);
	direct_reading_stop(&checkpointer);
	reader_finish(&copier);
	assert_int_equal(engine_close(engine, &err), 0);
}

#define INSERT_MANY                                                                                \
	"WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"         \
	" INSERT INTO vectors (piece) SELECT zeroblob(1000) FROM n;"

/* They outgrow the writer's cache, so frames are read back, written over and checksummed again. */
static void large_commits_survive_a_kill_and_what_was_rolled_back_does_not(void **state)
{
	pid_t child = fork();

	if (child == 0) {
		struct engine *engine = open_engine();

		commit(engine, INSERT_MANY "UPDATE vectors SET checksum = x'01'");
		struct db *db = engine_lock_writer(engine);
		assert_int_equal(engine_begin(engine, true, &err), 0);
		assert_int_equal(db_script(db, INSERT_MANY, &err), 0);
		engine_rollback(engine);
		engine_unlock_writer(engine);
		commit(engine, "INSERT INTO vectors (checksum, piece) VALUES (x'01', x'01')");
		commit(engine,
		       INSERT_MANY "UPDATE vectors SET checksum = x'01' WHERE checksum IS NULL");
		raise(SIGKILL);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);

	struct engine *engine = open_engine();
	assert_int_equal(number(engine, "SELECT count(*) FROM vectors"), 10001);
	assert_int_equal(number(engine, "SELECT count(*) FROM vectors WHERE checksum = x'01'"),
			 10001);
	expect_sound(engine);
	assert_int_equal(engine_close(engine, &err), 0);
}

#define IN_A_STORE(test) cmocka_unit_test_setup_teardown(test, make_store, remove_store)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_STORE(a_checkpoint_with_free_pages_leaves_the_pointer_maps_whole),
		IN_A_STORE(commits_leave_the_older_vectors_to_be_read_directly),
		IN_A_STORE(a_rows_text_is_read_directly_only_at_its_version_and_undamaged),
		IN_A_STORE(a_file_that_is_half_checkpointed_is_not_read_directly),
		IN_A_STORE(large_commits_survive_a_kill_and_what_was_rolled_back_does_not),
		IN_A_STORE(commits_that_are_only_in_the_wal_survive_a_kill),
		IN_A_STORE(vectors_read_directly_are_those_that_sql_reads),
		IN_A_STORE(the_file_cannot_grow_to_where_pages_are_mistaken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
