/* The record layer, on the local back end, with no mount and no file names. */
#include "store/local/disk/disk.h"
#include "store/records.h"
#include "tests/unit/random.h"
#include "tests/unit/testing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static char dir[] = "/tmp/vecfs-records-XXXXXX";
static struct store *store;
static struct collection *collection;
static struct error err;

static void open_store(uint64_t ino)
{
	assert_int_equal(store_open(dir, &(struct store_options){0}, &store, &err), 0);
	if (ino)
		assert_int_equal(collection_open(store, ino, &collection, &err), 0);
}

static void close_store(void)
{
	collection_release(collection);
	assert_int_equal(store_close(store, &err), 0);
}

static int set_up(void **state)
{
	const char *const no_links[] = {NULL};
	struct attrs attrs = {.ino = STORE_ROOT, .mode = 0755};

	memset(dir + sizeof(dir) - 7, 'X', 6);
	assert_non_null(mkdtemp(dir));
	open_store(0);
	for (int level = 0; level < 3; level++)
		assert_int_equal(directory_make(store, attrs.ino, "x", 0, no_links, &attrs, &err),
				 0);
	return collection_open(store, attrs.ino, &collection, &err);
}

static int tear_down(void **state)
{
	close_store();
	return disk_remove_tree(dir);
}

static void make_draft(struct draft *draft, const char *json)
{
	size_t ready;

	assert_int_equal(record_parse(span_of(json), &draft->record, &err), 0);
	assert_int_equal(records_prepare(collection, draft, 1, NULL, &ready, NULL, &err), 0);
}

/* Returns the outcome, or the failure. */
static int apply_one(struct operation operation)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};

	operation.collection = collection;
	write_batch_add(&batch, operation);

	int rc = records_apply(store, &batch, &err);
	return rc < 0 ? rc : (int)batch.operations[0].outcome;
}

static int put_if(const char *json, struct precondition condition)
{
	CLEANUP(draft_finish) struct draft draft = {0};

	make_draft(&draft, json);
	return apply_one(
		(struct operation){OP_PUT_RECORD, .condition = condition, .draft = &draft});
}

static int put(const char *json)
{
	return put_if(json, (struct precondition){0});
}

/* Records "r000" and on, each at its own number on a line, and odd or not. */
static void put_numbered(int count)
{
	for (int i = 0; i < count; i++) {
		char json[128];

		snprintf(json, sizeof(json),
			 "{\"id\":\"r%03d\",\"embedding\":[%d,0],\"metadata\":{\"odd\":%d}}", i, i,
			 i % 2);
		assert_int_equal(put(json), OUTCOME_ADDED);
	}
}

static struct record_info info_of(const char *id)
{
	CLEANUP(stored_record_finish) struct stored_record stored = {0};

	assert_int_equal(records_get(collection, span_of(id), 0, &stored, &err), 1);
	return stored.info;
}

static uint64_t record_count(void)
{
	struct collection_info info;

	assert_int_equal(collection_describe(collection, &info, &err), 0);
	return info.records;
}

static void get_gives_the_parts_that_are_asked_for(void **state)
{
	const struct record_key keys[] = {{.id = span_of("missing")}, {.id = span_of(".a/b")}};
	struct stored_record stored[2] = {0};

	put("{\"id\":\".a/b\",\"embedding\":[1,2],\"document\":\"text\",\"metadata\":{\"k\":1}}");
	assert_int_equal(records_get_many(collection, keys, 2, PART_DOCUMENT, stored, &err), 0);
	assert_false(stored[0].exists);
	assert_string_equal(stored[1].record.document.data, "text");
	assert_null(stored[1].record.metadata.data);
	assert_null(stored[1].record.vectors);
	assert_int_equal(records_get_many(collection, keys, 2, PART_ALL, stored, &err), 0);
	assert_string_equal(stored[1].record.metadata.data, "{\"k\":1}");
	assert_memory_equal(stored[1].record.vectors, ((float[]){1, 2}), 2 * sizeof(float));
	stored_record_finish(&stored[1]);
}

static void an_update_keeps_the_sequence_and_the_same_content_logs_nothing(void **state)
{
	put_numbered(2);

	struct record_info before = info_of("r000");
	assert_int_equal(put("{\"id\":\"r000\",\"embedding\":[7,7]}"), OUTCOME_CHANGED);
	assert_int_equal(put("{\"id\":\"r000\",\"embedding\":[7,7]}"), OUTCOME_SAME);
	assert_int_equal(info_of("r000").sequence, before.sequence);
	assert_int_equal(info_of("r000").attrs.ino, before.attrs.ino);
	assert_int_equal(info_of("r000").version, 3);
	assert_int_equal(log_position(collection), 3);
}

static void a_precondition_fails_or_skips(void **state)
{
	const char *json = "{\"id\":\"r000\",\"embedding\":[7,7]}";

	put_numbered(1);
	assert_int_equal(put_if(json, (struct precondition){.test = IF_ABSENT}), -EAGAIN);
	assert_int_equal(put_if(json, (struct precondition){IF_ABSENT, .or_skip = true}),
			 OUTCOME_SKIPPED);
	assert_int_equal(put_if(json, (struct precondition){IF_VERSION, .version = 2}), -EAGAIN);
	assert_int_equal(log_position(collection), 1);
	assert_int_equal(put_if(json, (struct precondition){IF_VERSION, .version = 1}),
			 OUTCOME_CHANGED);
}

static void a_batch_that_fails_changes_nothing_and_names_the_operation(void **state)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	CLEANUP(draft_finish) struct draft good = {0};
	CLEANUP(draft_finish) struct draft too_long = {0};

	put_numbered(1);
	make_draft(&good, "{\"id\":\"good\",\"embedding\":[1,1]}");
	make_draft(&too_long, "{\"id\":\"bad\",\"embedding\":[1,1,1]}");
	write_batch_add(&batch,
			(struct operation){OP_DELETE_RECORD, collection, .id = span_of("r000")});
	write_batch_add(&batch, (struct operation){OP_PUT_RECORD, collection, .draft = &good});
	write_batch_add(&batch, (struct operation){OP_PUT_RECORD, collection, .draft = &too_long});
	assert_int_equal(records_apply(store, &batch, &err), -EINVAL);
	assert_mentions(err.message, "dimension");
	assert_int_equal(batch.failed_at, 2);
	assert_int_equal(info_of("r000").version, 1);
	assert_int_equal(record_count(), 1);
}

static void a_move_keeps_the_inode_number_and_is_logged(void **state)
{
	CLEANUP(log_page_finish) struct log_page log = {0};

	put_numbered(1);

	uint64_t ino = info_of("r000").attrs.ino;
	struct operation move = {OP_MOVE_RECORD, .id = span_of("new"),
				 .source = {collection, .id = span_of("r000")}};
	assert_int_equal(apply_one(move), OUTCOME_ADDED);
	assert_int_equal(apply_one(move), -EAGAIN);
	assert_int_equal(info_of("new").attrs.ino, ino);
	assert_int_equal(records_read_log(collection, 2, 10, &log, &err), 0);
	assert_int_equal(log.count, 2);
	assert_true(log.rows[0].op == LOG_DELETE && span_equal(log.rows[0].id, span_of("r000")));
	assert_true(log.rows[1].op == LOG_ADD && span_equal(log.rows[1].id, span_of("new")));
}

static void a_scan_goes_on_after_a_cursor_whose_record_is_gone(void **state)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	CLEANUP(buffer_finish) struct buffer ids = {0};
	struct record_scan scan = {.prefix = span_of("r01"), .limit = 3};

	put_numbered(25);
	while (!page.is_last) {
		assert_int_equal(records_scan(collection, &scan, &page, &err), 0);
		for (size_t i = 0; i < page.count; i++) {
			struct span id = buffer_span(&page.records[i].record.id);

			buffer_add_text(&ids, id.data + 3);
			scan.after = page.records[i].cursor;
			assert_int_equal(apply_one((struct operation){OP_DELETE_RECORD, .id = id}),
					 OUTCOME_CHANGED);
		}
	}
	assert_string_equal(ids.data, "0123456789");
	assert_int_equal(record_count(), 15);
}

struct found {
	struct buffer ids;
	int restarts;
	bool rewrites; /* record "b", once, when the first hit is taken */
};

static int take_ids(void *context, size_t query, const struct hit *hits, size_t count,
		    struct error *sink_err)
{
	struct found *found = context;

	for (size_t i = 0; i < count; i++)
		buffer_printf(&found->ids, "%.*s ", (int)hits[i].id.size, hits[i].id.data);
	if (found->rewrites)
		put("{\"id\":\"b\",\"embedding\":[9,0]}");
	found->rewrites = false;
	return 0;
}

static void restart(void *context, size_t query)
{
	struct found *found = context;

	buffer_finish(&found->ids);
	found->restarts++;
}

static void assert_finds(struct query query, struct found *found, const char *ids)
{
	struct hit_sink sink = {take_ids, restart, found};

	query.max_distance = INFINITY;
	assert_int_equal(records_search(collection, &query, 1, &sink, NULL, &err), 0);
	assert_string_equal(found->ids.data, ids);
	buffer_finish(&found->ids);
}

static const char *index_state(void)
{
	struct collection_stats stats;

	assert_int_equal(collection_get_stats(collection, &stats, &err), 0);
	return stats.index_state;
}

static void a_listing_by_filter_does_not_load_the_graph(void **state)
{
	uint64_t ino = collection_ino(collection);
	struct found found = {0};
	struct filter *odd;

	put_numbered(8);
	close_store();
	open_store(ino);
	assert_int_equal(filter_parse(span_of("{\"odd\":1}"), (struct span){0}, false, &odd, &err),
			 0);
	assert_finds((struct query){QUERY_ALL, .filter = odd, .k = 2, .offset = 1}, &found,
		     "r003 r005 ");
	assert_string_equal(index_state(), "unloaded");
	assert_finds((struct query){QUERY_VECTOR, .vector = (float[]){6.5F, 0}, .dimension = 2,
				    .filter = odd, .k = 2},
		     &found, "r007 r005 ");
	assert_string_not_equal(index_state(), "unloaded");
	assert_finds((struct query){QUERY_LIKE, .text = span_of("r000"), .k = 2}, &found,
		     "r001 r002 ");
	filter_destroy(odd);
}

/* More than a leaf of a sorted list holds, so that leaves split and join. */
#define CHURNED_IDS 3000

/* The numbers of the records, in the order of insertion. */
struct inserted {
	int numbers[CHURNED_IDS];
	size_t count;
};

static void put_or_delete(struct inserted *inserted, int number, bool puts)
{
	size_t place = 0;
	char text[128];

	while (place < inserted->count && inserted->numbers[place] != number)
		place++;
	if (puts) {
		snprintf(text, sizeof(text),
			 "{\"id\":\"%d\",\"embedding\":[%u],\"metadata\":{\"odd\":%d,\"n\":%u}}",
			 number, random_below(2), number % 2, random_below(9));
		assert_true(put(text) > 0);
		if (place == inserted->count)
			inserted->numbers[inserted->count++] = number;
	} else if (place < inserted->count) {
		snprintf(text, sizeof(text), "%d", number);
		assert_true(apply_one((struct operation){OP_DELETE_RECORD, .id = span_of(text)}) >
			    0);
		memmove(inserted->numbers + place, inserted->numbers + place + 1,
			(--inserted->count - place) * sizeof(int));
	}
}

/* `odd` is that filter, or NULL. */
static void assert_page_by_insertion(const struct inserted *inserted, const struct filter *odd)
{
	CLEANUP(buffer_finish) struct buffer ids = {0};
	struct query query = {QUERY_ALL, .filter = odd, .by_insertion = true,
			      .k = 1 + random_below(1500), .offset = random_below(20)};
	size_t matches = 0;
	uint64_t counted;

	for (size_t i = 0; i < inserted->count; i++) {
		if (odd && inserted->numbers[i] % 2 == 0)
			continue;
		if (matches >= query.offset && matches - query.offset < query.k)
			buffer_printf(&ids, "%d ", inserted->numbers[i]);
		matches++;
	}
	assert_finds(query, &(struct found){0}, ids.data);
	assert_int_equal(records_count(collection, query_scope(&query), &counted, NULL, &err), 0);
	assert_int_equal(counted, matches);
}

static void pages_in_the_order_of_insertion_follow_every_write(void **state)
{
	static struct inserted inserted;
	struct filter *odd;

	random_seed(17);
	assert_int_equal(filter_parse(span_of("{\"odd\":1}"), (struct span){0}, false, &odd, &err),
			 0);
	for (int step = 1; step <= 9000; step++) {
		put_or_delete(&inserted, (int)random_below(CHURNED_IDS),
			      random_below(10) < (step < 4000 ? 9 : 1));
		if (step % 300 == 0) {
			assert_page_by_insertion(&inserted, NULL);
			assert_page_by_insertion(&inserted, odd);
		}
	}
	filter_destroy(odd);
}

static void a_set_of_ids_narrows_a_listing_and_a_search(void **state)
{
	const struct span names[] = {span_of("r004"), span_of("none"), span_of("r001"),
				     span_of("r004"), span_of("a")};
	const struct id_set ids = {names, COUNT_OF(names)};
	struct found found = {0};

	put_numbered(8);
	put("{\"id\":\"a\",\"embedding\":[3,0]}");
	assert_finds((struct query){QUERY_ALL, .ids = &ids, .k = 9}, &found, "a r001 r004 ");
	assert_finds((struct query){QUERY_ALL, .ids = &ids, .by_insertion = true, .k = 9}, &found,
		     "r001 r004 a ");
	assert_finds((struct query){QUERY_VECTOR, .vector = (float[]){7, 0}, .dimension = 2,
				    .ids = &ids, .k = 9, .offset = 1},
		     &found, "a r001 ");
}

static void an_answer_whose_records_change_while_it_is_fetched_starts_again(void **state)
{
	CLEANUP(buffer_finish) struct buffer large = {0};
	struct found found = {.rewrites = true};

	/* More than is fetched at once, so that "b" is fetched after the first hit is taken. */
	buffer_printf(&large, "{\"id\":\"a\",\"embedding\":[0,0],\"document\":\"%*s\"}", 5 << 20,
		      "");
	put(large.data);
	put("{\"id\":\"b\",\"embedding\":[1,0]}");
	put("{\"id\":\"c\",\"embedding\":[2,0]}");
	assert_finds((struct query){QUERY_VECTOR, PART_DOCUMENT, (float[]){0, 0}, 2, .k = 2},
		     &found, "a c ");
	assert_int_equal(found.restarts, 1);
}

static void count_change(void *count, const struct change *change)
{
	*(int *)count += change->kind == CHANGE_ADDED && span_equal(change->id, span_of("a"));
}

static void every_watcher_hears_of_a_change(void **state)
{
	int counts[2] = {0};
	struct watcher watchers[] = {{count_change, .context = &counts[0]},
				     {count_change, .context = &counts[1]}};

	store_watch(store, &watchers[0]);
	store_watch(store, &watchers[1]);
	put("{\"id\":\"a\",\"embedding\":[1]}");
	store_unwatch(store, &watchers[0]);
	apply_one((struct operation){OP_DELETE_RECORD, .id = span_of("a")});
	put("{\"id\":\"a\",\"embedding\":[1]}");
	store_unwatch(store, &watchers[1]);
	assert_int_equal(counts[0], 1);
	assert_int_equal(counts[1], 2);
}

#define IN_A_COLLECTION(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_COLLECTION(get_gives_the_parts_that_are_asked_for),
		IN_A_COLLECTION(an_update_keeps_the_sequence_and_the_same_content_logs_nothing),
		IN_A_COLLECTION(a_precondition_fails_or_skips),
		IN_A_COLLECTION(a_batch_that_fails_changes_nothing_and_names_the_operation),
		IN_A_COLLECTION(a_move_keeps_the_inode_number_and_is_logged),
		IN_A_COLLECTION(a_scan_goes_on_after_a_cursor_whose_record_is_gone),
		IN_A_COLLECTION(a_listing_by_filter_does_not_load_the_graph),
		IN_A_COLLECTION(pages_in_the_order_of_insertion_follow_every_write),
		IN_A_COLLECTION(a_set_of_ids_narrows_a_listing_and_a_search),
		IN_A_COLLECTION(an_answer_whose_records_change_while_it_is_fetched_starts_again),
		IN_A_COLLECTION(every_watcher_hears_of_a_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
