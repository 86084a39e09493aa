/*
 * A listing goes through a directory in the order of keys, and resumes after the key that it gave
 * last. A key depends on the name alone, so replacing a file neither repeats nor skips its name.
 *
 * A cursor is the hash of a key. The listing remembers the latest keys that it gave, so it can
 * resume after one whose file is gone. It finds an older one by reading the directory again.
 *
 * So that a reader who keeps making names comes to an end, a listing stops at the entry that was
 * the last when it started, and leaves out the records that were added since.
 *
 * The names in a folder of documents are not in the order of any index, so they are collected and
 * sorted when the listing starts.
 */
#include "store/files/places.h"
#include "store/files/shallow_walk.h"
#include "store/format/name.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

/* A listing remembers between this many bytes of keys and twice as many, and its latest read. */
#define REMEMBERED_KEY_BYTES ((size_t)512 << 10)

/* The kernel takes anything from some twenty to a few thousand names in one read. */
#define FIRST_PAGE_RECORDS 32
#define PAGE_RECORDS_MAX 128
/* Enough to span the steps in which an editor or tar replaces a file, beside other writers. */
#define LOG_ENTRIES_SEARCHED 64
#define LOG_PAGE_ENTRIES (4 * LOG_ENTRIES_SEARCHED)

/* The first byte of a key. A name, or a record's cursor from records_scan, follows. */
enum key_kind {
	KEY_NAME = 'n',
	KEY_RECORD = 'r',
};

struct listing {
	bool started;
	uint64_t log_position;	 /* at the start */
	struct buffer last_name; /* of an entry, at the start; absent if there was none */
	/* Keys that were given, oldest first. Each is followed by its size, as a uint32_t. */
	struct buffer older_keys, newer_keys;
	/* How many records it has met, for records_check_scan, and the highest of their cursors. */
	uint64_t records_seen;
	struct buffer highest_cursor;

	/* For a folder of documents. */
	struct buffer names; /* each ends in a NUL */
	const char **sorted;
	size_t name_count;
};

/* One call's reading of a listing. */
struct scan {
	struct listing *listing;
	struct store *store;
	uint64_t parent;	   /* the collection, or a directory above collections */
	const struct place *place; /* NULL above collections */
	struct buffer key;	   /* of the latest item; empty before the first */
	uint64_t sought_cursor;	   /* if not 0, items are skipped up to the one that has it */
	item_visitor visit;
	void *context;
};

int listing_create(struct listing **out, struct error *err)
{
	struct listing *listing = calloc(1, sizeof(*listing));

	if (!listing)
		return error_nomem(err);
	*out = listing;
	return 0;
}

static void forget_names(struct listing *listing)
{
	buffer_finish(&listing->names);
	free((void *)listing->sorted);
	listing->sorted = NULL;
	listing->name_count = 0;
}

void listing_destroy(struct listing *listing)
{
	if (!listing)
		return;
	forget_names(listing);
	buffer_finish(&listing->last_name);
	buffer_finish(&listing->highest_cursor);
	buffer_finish(&listing->older_keys);
	buffer_finish(&listing->newer_keys);
	free(listing);
}

size_t listing_memory(const struct listing *listing)
{
	return sizeof(*listing) + listing->older_keys.capacity + listing->newer_keys.capacity +
	       listing->names.capacity + listing->name_count * sizeof(char *);
}

static uint64_t cursor_of_key(struct span key)
{
	return (XXH3_64bits(key.data, key.size) >> 3) + 1;
}

static void remember_key(struct listing *listing, struct span key)
{
	uint32_t size = (uint32_t)key.size;

	buffer_add_span(&listing->newer_keys, key);
	buffer_add(&listing->newer_keys, &size, sizeof(size));
}

/* The key that has the cursor, or an absent span. */
static struct span find_key(const struct buffer *keys, uint64_t cursor)
{
	for (size_t end = keys->failed ? 0 : keys->size; end > 0;) {
		uint32_t size;

		memcpy(&size, keys->data + end - sizeof(size), sizeof(size));
		assert(end >= sizeof(size) + size);
		end -= sizeof(size) + size;

		struct span key = {keys->data + end, size};
		if (cursor_of_key(key) == cursor)
			return key;
	}
	return (struct span){0};
}

/* Sets the scan to go on after a cursor that is not 0. */
static int resume(struct scan *scan, uint64_t after, struct error *err)
{
	struct listing *listing = scan->listing;
	struct span key = find_key(&listing->newer_keys, after);

	if (!key.data)
		key = find_key(&listing->older_keys, after);
	if (!key.data) {
		scan->sought_cursor = after;
		return 0;
	}
	buffer_set(&scan->key, key);
	if (listing->newer_keys.size > REMEMBERED_KEY_BYTES) {
		buffer_finish(&listing->older_keys);
		listing->older_keys = listing->newer_keys;
		listing->newer_keys = (struct buffer){0};
	}
	return buffer_check(&scan->key, err);
}

/* The name or id in the scan's key if that is of this kind, and otherwise an empty one. */
static struct span key_text(const struct scan *scan, enum key_kind kind)
{
	if (scan->key.size == 0 || scan->key.data[0] != (char)kind)
		return span_of("");
	return (struct span){scan->key.data + 1, scan->key.size - 1};
}

/* Passes an item to the visitor. Returns 1 if the visitor wants no more, and 0 to go on. */
static int offer(struct scan *scan, enum key_kind kind, struct span text, struct item *item,
		 struct error *err)
{
	char first_byte = (char)kind;

	buffer_truncate(&scan->key, 0);
	buffer_add(&scan->key, &first_byte, 1);
	buffer_add_span(&scan->key, text);
	if (scan->key.failed)
		return error_nomem(err);
	item->cursor = cursor_of_key(buffer_span(&scan->key));
	if (scan->sought_cursor) {
		if (scan->sought_cursor == item->cursor)
			scan->sought_cursor = 0;
		return 0;
	}
	remember_key(scan->listing, buffer_span(&scan->key));
	if (scan->listing->newer_keys.failed) {
		buffer_finish(&scan->listing->newer_keys);
		return error_nomem(err);
	}
	return scan->visit(scan->context, item) ? 0 : 1;
}

static enum area area_of(const struct scan *scan)
{
	return scan->place ? scan->place->area : AREA_HOME;
}

static const char *folder_of(const struct scan *scan)
{
	return scan->place ? scan->place->path : "";
}

/* Sets `path` to that of a name in the scan's folder. */
static void set_path(const struct scan *scan, struct span name, struct buffer *path)
{
	buffer_set(path, span_of(folder_of(scan)));
	if (path->size)
		buffer_add_text(path, "/");
	buffer_add_span(path, name);
}

static bool has_records(const struct scan *scan)
{
	return area_of(scan) == AREA_RECORDS && !folder_of(scan)[0];
}

/* Like the two functions after it, this returns as offer() does. */
static int scan_entries(struct scan *scan, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer after = {0};
	CLEANUP(buffer_finish) struct buffer last = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};

	if (!scan->listing->last_name.data || key_text(scan, KEY_RECORD).size)
		return 0;
	set_path(scan, key_text(scan, KEY_NAME), &after);
	set_path(scan, buffer_span(&scan->listing->last_name), &last);

	size_t prefix_size = last.size - scan->listing->last_name.size;
	while (!after.failed && !last.failed) {
		struct entry_range range = {
			.after = {scan->parent, area_of(scan), .name = buffer_span(&after)}};
		struct entry entry;
		int rc = entries_first(scan->store, range, false, &entry, &path, err);

		if (rc <= 0)
			return rc;
		if (span_compare(buffer_span(&path), buffer_span(&last)) > 0)
			return 0;
		buffer_set(&after, buffer_span(&path));

		const char *name = path.data + prefix_size;
		const char *slash = strchr(name, '/');
		if (slash) {
			/* Skip all that is inside this folder. */
			buffer_truncate(&after, (size_t)(slash + 1 - path.data));
			buffer_add_text(&after, "\xff");
			continue;
		}
		rc = offer(scan, KEY_NAME, span_of(name),
			   &(struct item){name, entry.kind, entry.attrs, 0}, err);
		if (rc != 0)
			return rc;
	}
	return error_nomem(err);
}

/*
 * Returns 1 if a record was added since the listing started. One that was deleted and at once added
 * again, as editors and tar do, counts as the same file. `log` keeps entries between calls.
 */
static int is_new_record(const struct scan *scan, const struct stored_record *stored,
			 struct log_page *log, struct error *err)
{
	int64_t start = (int64_t)scan->listing->log_position;
	int64_t added = stored->info.sequence;

	if (added <= start || stored->info.is_damaged || !store_can(scan->store, STORE_HAS_LOG))
		return 0;

	uint64_t first = (uint64_t)MAX(start, added - LOG_ENTRIES_SEARCHED) + 1;
	if (log->count == 0 || log->rows[0].seq > first ||
	    log->rows[log->count - 1].seq < (uint64_t)added) {
		int rc = records_read_log(scan->place->collection, first, LOG_PAGE_ENTRIES, log,
					  err);

		if (rc < 0)
			return rc;
	}
	for (size_t i = 0; i < log->count && log->rows[i].seq < (uint64_t)added; i++)
		if (log->rows[i].seq >= first &&
		    span_equal(log->rows[i].id, buffer_span(&stored->record.id)))
			return log->rows[i].op == LOG_ADD;
	return 1;
}

static int offer_record(struct scan *scan, const struct stored_record *stored, struct log_page *log,
			struct error *err)
{
	struct listing *listing = scan->listing;
	char name[NAME_SIZE];

	if (span_compare(stored->cursor, buffer_span(&listing->highest_cursor)) > 0) {
		buffer_set(&listing->highest_cursor, stored->cursor);
		listing->records_seen++;
	}
	if (listing->highest_cursor.failed)
		return error_nomem(err);

	int is_new = scan->sought_cursor ? 0 : is_new_record(scan, stored, log, err);
	if (is_new != 0)
		return MIN(is_new, 0);
	name_from_id(buffer_span(&stored->record.id), name);
	return offer(scan, KEY_RECORD, stored->cursor,
		     &(struct item){name, KIND_RECORD, stored->info.attrs, 0}, err);
}

static int scan_records(struct scan *scan, struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	CLEANUP(log_page_finish) struct log_page log = {0};
	struct record_scan wanted = {.names_only = true, .limit = FIRST_PAGE_RECORDS};
	int rc = 0;

	if (key_text(scan, KEY_RECORD).size)
		wanted.after = key_text(scan, KEY_RECORD);
	while (rc == 0 && !page.is_last) {
		rc = records_scan(scan->place->collection, &wanted, &page, err);
		for (size_t i = 0; rc == 0 && i < page.count; i++) {
			wanted.after = page.records[i].cursor;
			rc = offer_record(scan, &page.records[i], &log, err);
		}
		wanted.limit = MIN(2 * wanted.limit, PAGE_RECORDS_MAX);
	}
	return rc;
}

/* The index of the first collected name that sorts after `name`. */
static size_t first_name_after(const struct listing *listing, struct span name)
{
	size_t low = 0;
	size_t high = listing->name_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (span_compare(span_of(listing->sorted[middle]), name) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Most names are ids as they are, so a server can be asked for the next page of them at once. */
static int expect_names(const struct scan *scan, size_t first, struct error *err)
{
	CLEANUP(arena_finish) struct arena memory = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	size_t count = MIN(scan->listing->name_count - first, PAGE_RECORDS_MAX);
	struct span ids[PAGE_RECORDS_MAX];

	if (count == 0 || !store_can(scan->store, STORE_IS_REMOTE))
		return 0;
	for (size_t i = 0; i < count; i++) {
		set_path(scan, span_of(scan->listing->sorted[first + i]), &path);
		ids[i] = arena_copy(&memory, buffer_span(&path));
	}
	return path.failed || memory.failed
		       ? error_nomem(err)
		       : records_expect_reads(scan->place->collection, ids, count, err);
}

static int scan_collected_names(struct scan *scan, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	const struct listing *listing = scan->listing;
	size_t first = first_name_after(listing, key_text(scan, KEY_NAME));
	int rc = 0;

	for (size_t i = first; rc == 0 && i < listing->name_count; i++) {
		CLEANUP(resolved_file_finish) struct resolved_file file = {0};
		const char *name = listing->sorted[i];

		if ((i - first) % PAGE_RECORDS_MAX == 0 && expect_names(scan, i, err) < 0)
			return error_result(err);
		if (i > 0 && strcmp(name, listing->sorted[i - 1]) == 0)
			continue;
		set_path(scan, span_of(name), &path);
		if (path.failed)
			return error_nomem(err);

		struct place place = {scan->place->collection, AREA_DOCUMENTS, path.data};
		/* A name that is only being skipped counts even if its file is gone. */
		if (!scan->sought_cursor)
			rc = place_resolve(&place, 0, &file, err);
		if (rc == 0 && (file.exists || scan->sought_cursor))
			rc = offer(scan, KEY_NAME, span_of(name),
				   &(struct item){name, file.kind, file.attrs, 0}, err);
	}
	return rc;
}

struct name_collector {
	struct listing *listing;
	size_t prefix_size; /* of the folder's path and its slash */
	size_t latest_name; /* where it starts in the listing's names */
};

/* Keeps the name that a path has in the folder, unless it is the one kept last. */
static int collect_name(void *context, const char *path, uint64_t ino, struct error *err)
{
	struct name_collector *collector = context;
	struct buffer *names = &collector->listing->names;
	const char *name = path + collector->prefix_size;
	size_t size = strcspn(name, "/");

	if (names->size - collector->latest_name == size + 1 &&
	    memcmp(names->data + collector->latest_name, name, size) == 0)
		return 0;
	collector->latest_name = names->size;
	collector->listing->name_count++;
	buffer_add(names, name, size);
	buffer_add(names, "", 1);
	return buffer_check(names, err);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int collect_names(struct listing *listing, const struct place *folder, struct error *err)
{
	struct name_collector collector = {listing, strlen(folder->path) + !!folder->path[0], 0};

	forget_names(listing);

	int rc = folder_walk_shallow(folder, collect_name, &collector, err);
	if (rc < 0)
		return rc;
	listing->sorted = calloc(listing->name_count + 1, sizeof(char *));
	if (!listing->sorted)
		return error_nomem(err);

	const char *name = listing->names.data;
	for (size_t i = 0; i < listing->name_count; i++, name += strlen(name) + 1)
		listing->sorted[i] = name;
	qsort((void *)listing->sorted, listing->name_count, sizeof(char *), compare_names);
	return 0;
}

/* Notes where the directory ends now. */
static int find_last_entry(struct scan *scan, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer prefix = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct listing *listing = scan->listing;

	buffer_finish(&listing->last_name);
	buffer_finish(&listing->highest_cursor);
	listing->records_seen = 0;
	set_path(scan, span_of(""), &prefix);
	if (prefix.failed)
		return error_nomem(err);

	struct entry_range range = {{scan->parent, area_of(scan), .name = buffer_span(&prefix)},
				    buffer_span(&prefix)};
	struct entry entry;
	int rc = entries_first(scan->store, range, true, &entry, &path, err);
	if (rc > 0)
		buffer_add_text(&listing->last_name, path.data + prefix.size);
	return rc < 0 ? rc : buffer_check(&listing->last_name, err);
}

/* Returns 1 if the visitor wanted no more, and 0 at the end of the directory. */
static int read_listing(struct scan *scan, uint64_t after, struct error *err)
{
	bool is_collected = area_of(scan) == AREA_DOCUMENTS;
	int rc = after ? resume(scan, after, err) : 0;

	if (rc == 0 && !scan->listing->started && !is_collected)
		rc = find_last_entry(scan, err);
	if (rc == 0) {
		scan->listing->started = true;
		rc = is_collected ? scan_collected_names(scan, err) : scan_entries(scan, err);
	}
	if (rc == 0 && has_records(scan))
		rc = scan_records(scan, err);
	buffer_finish(&scan->key);
	if (rc == 0 && scan->sought_cursor)
		return error_set(
			err, EINVAL,
			"the name at this position of the listing is gone; read the directory from its start");
	return rc;
}

int listing_read(struct listing *listing, const struct place *place, uint64_t after,
		 item_visitor visit, void *context, struct error *err)
{
	struct scan scan = {.listing = listing,
			    .store = place_store(place),
			    .parent = collection_ino(place->collection),
			    .place = place,
			    .visit = visit,
			    .context = context};
	int rc = 0;

	if (after == 0 || !listing->started) {
		listing->started = false;
		listing->log_position = log_position(place->collection);
		if (place->area == AREA_DOCUMENTS)
			rc = collect_names(listing, place, err);
	}
	if (rc == 0)
		rc = read_listing(&scan, after, err);
	if (rc == 0 && has_records(&scan))
		rc = records_check_scan(place->collection, listing->log_position,
					listing->records_seen, err);
	return MIN(rc, 0);
}

int directory_list(struct store *store, struct listing *listing, uint64_t parent, uint64_t after,
		   item_visitor visit, void *context, struct error *err)
{
	struct scan scan = {listing, store, parent, .visit = visit, .context = context};

	if (after == 0)
		listing->started = false;

	int rc = read_listing(&scan, after, err);
	return MIN(rc, 0);
}
