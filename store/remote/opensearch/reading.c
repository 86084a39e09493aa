/*
 * A window is all the records in a range of ids. Scans are served from windows, and so are gets
 * that come in the order of ids, as tar's and rsync's do: one request then serves many files.
 */
#include "store/remote/opensearch/reading.h"

#include "store/format/json/json.h"
#include "store/remote/opensearch/index.h"
#include "store/remote/opensearch/terms.h"

#include <stdlib.h>
#include <sys/param.h>

#define FIRST_ROWS 32
/* A reader who has earned a window of this many rows is likely to want the next. */
#define ROWS_BEFORE_PREFETCH 128
#define CANCEL_POLL_NANOSECONDS 50000000
#define MISSES_BEFORE_READING_AHEAD 3
#define LAST_CHARACTER "\xf4\x8f\xbf\xbf"

/* Its rows do not change once it is shared. */
struct window {
	atomic_int references;
	const struct cluster_collection *collection;
	struct freshness freshness;
	unsigned fields;
	struct span after; /* the range starts past this; absent if it has the lookups of one get */
	bool reaches_end;  /* or else the range ends with the last row */
	struct row_page page;
	struct lookup *lookups;
	size_t lookup_count;
	/* How many of its rows gets have gone past, and when the first came. */
	_Atomic size_t rows_got;
	_Atomic double first_got;
	atomic_bool has_next; /* which has been asked for */
};

static void window_release(struct window **pointer)
{
	struct window *window = *pointer;

	*pointer = NULL;
	if (window && --window->references == 0) {
		row_page_finish(&window->page);
		free(window);
	}
}

void windows_finish(struct cluster_store *store)
{
	store->prefetch.must_stop = true;
	if (store->prefetch.is_joinable)
		pthread_join(store->prefetch.thread, NULL);
	for (size_t i = 0; i < WINDOWS; i++)
		window_release(&store->windows[i]);
}

static struct span last_id(const struct window *window)
{
	return window->page.count ? row_id(&window->page.rows[window->page.count - 1].row)
				  : window->after;
}

/* The index of the first row whose id is not before `id`. */
static size_t first_row_from(const struct window *window, struct span id)
{
	size_t low = 0;

	for (size_t high = window->page.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (span_compare(row_id(&window->page.rows[middle].row), id) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The lookup that was made for an id, or NULL. */
static const struct lookup *find_lookup(const struct window *window, struct span id)
{
	for (size_t i = 0; i < window->lookup_count; i++)
		if (span_equal(window->lookups[i].key.id, id))
			return &window->lookups[i];
	return NULL;
}

/* The row of an id that the window covers, or NULL if there is no such record. */
static const struct row *find_row(const struct window *window, struct span id)
{
	const struct lookup *lookup = find_lookup(window, id);
	size_t index = first_row_from(window, id);

	if (lookup)
		return lookup->revision.term ? &lookup->row : NULL;
	return index < window->page.count && span_equal(row_id(&window->page.rows[index].row), id)
		       ? &window->page.rows[index].row
		       : NULL;
}

/* Whether it tells of that id or, with `is_next`, of the record that follows it. */
static bool covers(const struct window *window, struct span id, bool is_next)
{
	if (!window->after.data)
		return !is_next && find_lookup(window, id);
	return span_compare(id, window->after) > -(int)is_next &&
	       (window->reaches_end || span_compare(id, last_id(window)) < !is_next);
}

static void move_to_front(struct cluster_store *store, size_t index)
{
	struct window *window = store->windows[index];

	memmove((void *)(store->windows + 1), (void *)store->windows, index * sizeof(void *));
	store->windows[0] = window;
}

/* Gives a reference, or NULL. */
static struct window *find_window(struct cluster_collection *collection, struct span id,
				  bool is_next, unsigned fields)
{
	struct cluster_store *store = store_of(collection);
	struct window *found = NULL;

	pthread_mutex_lock(&store->lock);
	for (size_t i = 0; !found && i < WINDOWS && store->windows[i]; i++) {
		struct window *window = store->windows[i];

		if (window->collection != collection || fields & ~window->fields ||
		    !is_fresh(collection, window->freshness) || !covers(window, id, is_next))
			continue;
		found = window;
		found->references++;
		move_to_front(store, i);
	}
	pthread_mutex_unlock(&store->lock);
	return found;
}

/* Whether one window is the last but one before another, so that their reader is done with it. */
static bool is_passed(const struct window *old, const struct window *new)
{
	if (old->collection != new->collection || old->fields != new->fields || !old->after.data ||
	    !new->after.data)
		return false;
	return span_compare(last_id(old), new->after) < 0 && old->has_next;
}

/* It takes the place of a window that is passed, or else of the oldest. */
static void share_window(struct cluster_collection *collection, struct window *window)
{
	struct cluster_store *store = store_of(collection);
	size_t index = 0;

	window->references++;
	pthread_mutex_lock(&store->lock);
	while (index + 1 < WINDOWS && store->windows[index] &&
	       !is_passed(store->windows[index], window))
		index++;

	struct window *old = store->windows[index];
	store->windows[index] = window;
	move_to_front(store, index);
	pthread_mutex_unlock(&store->lock);
	window_release(&old);
}

/* The size of the next window. For gets, it is what their pace will use well before it expires. */
static size_t size_after(const struct window *window)
{
	size_t most = next_page_size(&window->page);
	double seconds = store_of(window->collection)->cache_seconds / 4;

	if (window->rows_got == 0)
		return most;

	double pace = (double)window->rows_got / (time_elapsed() - window->first_got + 1e-6);
	return (size_t)MIN(MAX(pace * seconds, FIRST_ROWS), (double)most);
}

/* How many rows to read after an id, if its reader has been going through a window; or else 0. */
static size_t size_to_go_on(struct cluster_collection *collection, struct span id, unsigned fields,
			    bool is_for_gets)
{
	struct cluster_store *store = store_of(collection);
	size_t size = 0;

	pthread_mutex_lock(&store->lock);
	for (size_t i = 0; size == 0 && i < WINDOWS && store->windows[i]; i++) {
		const struct window *window = store->windows[i];

		if (window->collection != collection || window->fields != fields ||
		    !window->after.data || span_compare(id, window->after) <= 0)
			continue;
		if (is_for_gets
			    ? window->freshness.writes == collection->writes && window->rows_got > 1
			    : span_compare(id, last_id(window)) <= 0)
			size = size_after(window);
	}
	pthread_mutex_unlock(&store->lock);
	return size;
}

static struct window *window_create(struct cluster_collection *collection, unsigned fields)
{
	struct window *window = malloc(sizeof(*window));

	if (window)
		*window = (struct window){
			1, collection, {time_elapsed(), collection->writes}, .fields = fields};
	return window;
}

/* Reads the rows after an id. Only a window of all records, with no `query`, is shared. */
static int read_window(struct cluster_collection *collection, struct span after, struct span query,
		       unsigned fields, size_t size, struct window **out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer place = {0};
	struct window *window = *out = window_create(collection, fields);

	if (after.size) {
		buffer_add_text(&place, "[");
		json_add_string(&place, after);
		buffer_add_text(&place, "]");
	}
	if (!window || place.failed)
		return error_nomem(err);

	/* A window is of no use unless it has some time left to live. */
	struct row_search search = {query.data ? query : span_of(MATCH_ALL_QUERY),
				    .after = buffer_span(&place), .fields = fields, .size = size};
	int rc = index_refresh(collection, store_of(collection)->cache_seconds / 4,
			       &window->freshness, err);
	if (rc > 0)
		rc = index_read_page(collection, &search, &window->page, err);
	if (rc < 0)
		return rc;
	window->reaches_end = window->page.count < size;
	window->after = after.size ? arena_copy(&window->page.memory, after) : span_of("");
	if (window->page.memory.failed)
		return error_nomem(err);
	for (size_t i = 0; i < window->page.count; i++)
		if (span_compare(row_id(&window->page.rows[i].row),
				 i ? row_id(&window->page.rows[i - 1].row) : after) <= 0)
			return fail_reply(err, "a page");
	if (!query.data)
		share_window(collection, window);
	return 0;
}

static bool must_stop(void *prefetch)
{
	return ((struct prefetch *)prefetch)->must_stop;
}

/* A failure is left for the reader who needs those rows to meet. */
static void *run_prefetch(void *context)
{
	struct cluster_store *store = context;
	struct prefetch *prefetch = &store->prefetch;
	CLEANUP(window_release) struct window *previous = prefetch->previous;
	CLEANUP(window_release) struct window *next = NULL;
	struct cancel cancel = {must_stop, prefetch};
	struct error ignored;

	cancel_set_for_thread(&cancel);
	read_window(prefetch->collection, last_id(previous), (struct span){0}, previous->fields,
		    prefetch->size, &next, &ignored);
	cancel_set_for_thread(NULL);
	pthread_mutex_lock(&store->lock);
	prefetch->is_running = false;
	pthread_cond_broadcast(&prefetch->ended);
	pthread_mutex_unlock(&store->lock);
	return NULL;
}

/* Starts on the window after this one, unless that has been done or the thread is busy. */
static void prefetch_next(struct cluster_collection *collection, struct window *window)
{
	struct cluster_store *store = store_of(collection);
	struct prefetch *prefetch = &store->prefetch;

	if (window->has_next || window->reaches_end || window->page.count < ROWS_BEFORE_PREFETCH ||
	    !is_fresh(collection, window->freshness))
		return;
	pthread_mutex_lock(&store->lock);
	if (!prefetch->is_running) {
		if (prefetch->is_joinable)
			pthread_join(prefetch->thread, NULL);
		prefetch->collection = collection;
		prefetch->previous = window;
		prefetch->size = size_after(window);
		window->references++;
		window->has_next = prefetch->is_running = prefetch->is_joinable =
			pthread_create(&prefetch->thread, NULL, run_prefetch, store) == 0;
		window->references -= !prefetch->is_running;
	}
	pthread_mutex_unlock(&store->lock);
}

/* As find_window, but it waits for a prefetch that may bring the id, unless the caller gives up. */
static struct window *await_window(struct cluster_collection *collection, struct span id,
				   bool is_next, unsigned fields)
{
	struct cluster_store *store = store_of(collection);
	struct prefetch *prefetch = &store->prefetch;
	struct window *window = find_window(collection, id, is_next, fields);
	struct error ignored;

	if (window)
		return window;
	pthread_mutex_lock(&store->lock);
	while (prefetch->is_running && prefetch->collection == collection &&
	       span_compare(id, last_id(prefetch->previous)) >= 0 &&
	       cancel_check(cancel_of_thread(), &ignored) == 0) {
		struct timespec until = time_from_nanoseconds(clock_nanoseconds(CLOCK_MONOTONIC) +
							      CANCEL_POLL_NANOSECONDS);

		pthread_cond_clockwait(&prefetch->ended, &store->lock, CLOCK_MONOTONIC, &until);
	}
	pthread_mutex_unlock(&store->lock);
	return find_window(collection, id, is_next, fields);
}

static void note_get(struct cluster_collection *collection, struct window *window, struct span id)
{
	size_t rows = first_row_from(window, id) + 1;

	if (window->rows_got == 0)
		window->first_got = time_elapsed();
	/* One that leaps ahead is no sign that the rows before it were wanted. */
	if (rows > window->rows_got)
		window->rows_got++;
	if (window->rows_got > window->page.count / 4)
		prefetch_next(collection, window);
}

/* Notes a get that no window served. Returns whether those come in order, with no write between. */
static bool note_miss(struct cluster_collection *collection, struct span id)
{
	struct cluster_store *store = store_of(collection);

	pthread_mutex_lock(&store->lock);
	bool is_in_order = collection->last_missed_writes == collection->writes &&
			   span_compare(id, buffer_span(&collection->last_missed)) > 0;
	size_t misses = is_in_order ? collection->misses_in_order + 1 : 0;

	collection->misses_in_order = misses;
	collection->last_missed_writes = collection->writes;
	buffer_set(&collection->last_missed, id);
	pthread_mutex_unlock(&store->lock);
	return misses >= MISSES_BEFORE_READING_AHEAD;
}

/* A failure is left for the get that needs those rows to meet. */
static void read_ahead(struct cluster_collection *collection, struct span id)
{
	CLEANUP(window_release) struct window *window = NULL;
	struct error ignored;

	if (!note_miss(collection, id) || store_of(collection)->cache_seconds == 0)
		return;

	size_t size = size_to_go_on(collection, id, FIELD_ALL, true);
	read_window(collection, id, (struct span){0}, FIELD_ALL, size ? size : FIRST_ROWS, &window,
		    &ignored);
}

static int get_from_server(struct cluster_collection *collection, const struct record_key *keys,
			   size_t count, unsigned parts, struct stored_record *out,
			   struct error *err)
{
	CLEANUP(window_release) struct window *window = window_create(collection, FIELD_ALL);
	struct arena *memory = window ? &window->page.memory : NULL;
	struct lookup *lookups = memory ? arena_allocate(memory, count * sizeof(*lookups)) : NULL;
	struct lookup **all = lookups ? arena_allocate(memory, count * sizeof(void *)) : NULL;

	if (!all)
		return error_nomem(err);
	for (size_t i = 0; i < count; i++) {
		lookups[i].key =
			(struct record_key){arena_copy(memory, keys[i].id), keys[i].short_form};
		all[i] = &lookups[i];
	}

	int rc = memory->failed ? error_nomem(err) : index_get(collection, all, count, memory, err);
	for (size_t i = 0; rc == 0 && i < count; i++)
		if (lookups[i].revision.term)
			rc = row_copy(&lookups[i].row, parts, &out[i], err);
	if (rc < 0)
		return rc;
	window->lookups = lookups;
	window->lookup_count = count;
	if (count == 1 && out->exists)
		read_ahead(collection, buffer_span(&out->record.id));
	share_window(collection, window);
	return 0;
}

int cluster_get(struct collection *base, const struct record_key *keys, size_t count,
		unsigned parts, struct stored_record *out, struct error *err)
{
	struct cluster_collection *collection = cluster_collection_of(base);
	CLEANUP(catalogue_release) struct catalogue *catalogue = NULL;
	CLEANUP(window_release) struct window *window = NULL;

	if (count == 1 && keys->id.size)
		window = await_window(collection, keys->id, false, fields_of_parts(parts));
	if (window) {
		const struct row *row = find_row(window, keys->id);

		if (row && window->after.data)
			note_get(collection, window, keys->id);
		return row ? row_copy(row, parts, out, err) : 0;
	}

	int rc = catalogue_get(store_of(collection), collection, true, &catalogue, err);
	if (rc < 0 || count == 0 || catalogue->index.shards == 0)
		return rc;
	return get_from_server(collection, keys, count, parts, out, err);
}

/* Leaves the query absent for a scan that windows can serve. */
static void render_scan_query(const struct record_scan *scan, struct buffer *query)
{
	if (scan->fingerprint) {
		buffer_printf(query, "{\"term\":{\"terms\":" TERM_FINGERPRINT "}}",
			      (uint64_t)scan->fingerprint);
	} else if (scan->prefix.size) {
		buffer_add_text(query, "{\"prefix\":{\"id\":");
		json_add_string(query, scan->prefix);
		buffer_add_text(query, "}}");
	}
}

static void find_start(const struct record_scan *scan, struct buffer *after)
{
	buffer_set(after, span_of(""));
	if (scan->skipped_prefix.data) {
		buffer_add_span(after, scan->skipped_prefix);
		buffer_add_text(after, LAST_CHARACTER);
	}
	if (span_compare(buffer_span(after), scan->after) < 0)
		buffer_set(after, scan->after);
}

/* A record's cursor is its id. */
int cluster_scan(struct collection *base, const struct record_scan *scan, struct record_page *page,
		 struct error *err)
{
	struct cluster_collection *collection = cluster_collection_of(base);
	CLEANUP(window_release) struct window *window = NULL;
	CLEANUP(buffer_finish) struct buffer query = {0};
	CLEANUP(buffer_finish) struct buffer start = {0};
	unsigned fields = scan->parts ? FIELD_ALL : FIELD_HEAD;

	render_scan_query(scan, &query);
	find_start(scan, &start);
	if (query.failed || start.failed)
		return error_nomem(err);

	struct span after = buffer_span(&start);
	if (!query.data)
		window = await_window(collection, after, true, fields);
	if (!window) {
		size_t size = query.data ? 0 : size_to_go_on(collection, after, fields, false);

		if (size == 0)
			size = MIN(scan->limit, scan->parts ? FIRST_ROWS : PAGE_ROWS_MAX);
		if (read_window(collection, after, buffer_span(&query), fields, size, &window,
				err) < 0)
			return error_result(err);
	}

	if (!query.data && scan->after.data)
		prefetch_next(collection, window);

	size_t index = first_row_from(window, after);
	uint64_t bytes = 0;
	for (; index < window->page.count && page->count < scan->limit &&
	       (!scan->byte_limit || bytes < scan->byte_limit);
	     index++) {
		const struct row *row = &window->page.rows[index].row;

		if (span_equal(row_id(row), after) || !span_starts_with(row_id(row), scan->prefix))
			continue;
		if (row_copy(row, scan->parts, &page->records[page->count++], err) < 0)
			return error_result(err);
		bytes += row->info.attrs.size;
	}
	page->is_last = index == window->page.count && window->reaches_end;
	return 0;
}
