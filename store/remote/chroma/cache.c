/*
 * One file takes several calls, and a program such as tar reads the files in the order of their
 * listing. So a few recent pages are kept, and a reader who goes in that order is served from
 * windows: whole pages, fetched ahead.
 */
#include "store/remote/chroma/cache.h"

/* A reader who has come this far into a window is taken to want the next. */
#define READ_AHEAD_INDEX 16
#define CANCEL_POLL_NANOSECONDS 50000000

static void forget_among(struct page **pages, size_t count, uint64_t collection)
{
	for (size_t i = 0; i < count; i++)
		if (pages[i] && (!collection || pages[i]->collection == collection))
			page_release(&pages[i]);
}

void pages_forget(struct chroma_store *store, uint64_t collection)
{
	forget_among(store->windows, WINDOWS_KEPT, collection);
	forget_among(store->lookups, LOOKUPS_KEPT, collection);
}

uint64_t cache_changes_of(struct chroma_collection *collection)
{
	STORE_LOCKED(store_of(collection));

	return collection->changes;
}

void cache_keep_page(struct chroma_collection *collection, uint64_t changes, struct page *page,
		     bool is_window)
{
	struct chroma_store *store = store_of(collection);
	struct page **pages = is_window ? store->windows : store->lookups;
	size_t last = (is_window ? WINDOWS_KEPT : LOOKUPS_KEPT) - 1;
	STORE_LOCKED(store);

	if (is_window && page->position == 0 && page->count)
		collection->first_hash = page->rows[0].hash;
	if (changes != collection->changes)
		return;
	page_release(&pages[last]);
	memmove((void *)(pages + 1), (void *)pages, last * sizeof(struct page *));
	pages[0] = page_retain(page);
}

static int fetch_window(struct chroma_collection *collection, const struct bookmark *after,
			const struct cancel *cancel, struct error *err)
{
	struct selection selection = {collection, PART_ALL, .cancel = cancel};
	CLEANUP(page_release) struct page *page = NULL;
	uint64_t changes = cache_changes_of(collection);
	size_t next;

	if (page_fetch_after(&selection, after, &page, &next, err) < 0)
		return error_result(err);
	/* If the window is too old by now, it is not kept, and so none is fetched after it. */
	if (is_fresh(store_of(collection), page->asked_at))
		cache_keep_page(collection, changes, page, true);
	return 0;
}

static bool must_stop(void *ahead)
{
	return ((struct read_ahead *)ahead)->must_stop;
}

/* A failure is left for the reader to meet. */
static void *read_ahead(void *context)
{
	struct chroma_store *store = context;
	struct read_ahead *ahead = &store->ahead;
	struct error ignored;

	fetch_window(ahead->collection, &ahead->after, &(struct cancel){must_stop, ahead},
		     &ignored);
	collection_release(&ahead->collection->base);

	STORE_LOCKED(store);
	ahead->is_running = false;
	pthread_cond_broadcast(&ahead->ended);
	return NULL;
}

/* Hold the lock. */
static void start_reading_ahead(struct chroma_collection *collection, const struct page *window)
{
	struct read_ahead *ahead = &store_of(collection)->ahead;

	if (ahead->is_running || window->is_last || ahead->after.page == window->serial)
		return;
	if (ahead->was_started)
		pthread_join(ahead->thread, NULL);
	ahead->collection = chroma_collection_of(collection_retain(&collection->base));
	ahead->after = page_bookmark(window, page_walk_end(window) - 1);
	ahead->was_started = ahead->is_running =
		pthread_create(&ahead->thread, NULL, read_ahead, store_of(collection)) == 0;
	if (!ahead->was_started)
		collection_release(&collection->base);
}

static int wait_for_read_ahead(struct chroma_collection *collection, struct error *err)
{
	struct chroma_store *store = store_of(collection);
	STORE_LOCKED(store);

	while (store->ahead.is_running && store->ahead.collection == collection) {
		struct timespec until = time_from_nanoseconds(clock_nanoseconds(CLOCK_MONOTONIC) +
							      CANCEL_POLL_NANOSECONDS);

		if (cancel_check(cancel_of_thread(), err) < 0)
			return error_result(err);
		pthread_cond_clockwait(&store->ahead.ended, &store->lock, CLOCK_MONOTONIC, &until);
	}
	return 0;
}

void cache_stop(struct chroma_store *store)
{
	store->ahead.must_stop = true;
	if (store->ahead.was_started)
		pthread_join(store->ahead.thread, NULL);
}

static bool is_noted_absent(const struct page *page, uint64_t hash)
{
	const uint64_t *hashes = (const uint64_t *)page->absent.data;

	for (size_t i = 0; i < page->absent.size / sizeof(hash); i++)
		if (hashes[i] == hash)
			return true;
	return false;
}

int cache_get(struct chroma_collection *collection, struct span id, unsigned parts,
	      struct stored_record *out, struct error *err)
{
	struct chroma_store *store = store_of(collection);
	STORE_LOCKED(store);

	for (size_t i = 0; i < WINDOWS_KEPT + LOOKUPS_KEPT; i++) {
		bool is_window = i < WINDOWS_KEPT;
		const struct page *page =
			is_window ? store->windows[i] : store->lookups[i - WINDOWS_KEPT];

		if (!page || page->collection != collection->base.ino || page->parts != PART_ALL ||
		    !is_fresh(store, page->asked_at))
			continue;

		size_t index = page_find(page, id);
		if (index < (is_window ? page_walk_end(page) : page->count)) {
			if (is_window)
				collection->last_read = page_bookmark(page, index);
			if (is_window && index == READ_AHEAD_INDEX)
				start_reading_ahead(collection, page);
			return page_copy_record(&page->rows[index], parts, out, err) < 0
				       ? error_result(err)
				       : 1;
		}
		if (is_noted_absent(page, hash_of_id(id)))
			return 1;
	}
	return 0;
}

/* Whether the id is the first of a listing or follows the last one read, and where that was. */
static bool is_read_in_order(struct chroma_collection *collection, struct span id,
			     struct bookmark *after)
{
	uint64_t hash = hash_of_id(id);
	STORE_LOCKED(store_of(collection));

	*after = collection->last_read;
	for (size_t i = 0; i < after->anchor_count; i++)
		if (after->anchors[i] == hash) {
			collection->last_read = (struct bookmark){0};
			return true;
		}
	*after = (struct bookmark){0};
	if (collection->first_hash != hash)
		return false;
	collection->first_hash = 0;
	return true;
}

int cache_get_in_order(struct chroma_collection *collection, struct span id, unsigned parts,
		       struct stored_record *out, struct error *err)
{
	struct bookmark after;

	if (store_of(collection)->cache_seconds == 0 || !is_read_in_order(collection, id, &after))
		return 0;

	int rc = wait_for_read_ahead(collection, err);
	if (rc == 0)
		rc = cache_get(collection, id, parts, out, err);
	if (rc != 0)
		return rc;
	/* The record can still be got by its id where the walk has lost its place. */
	if (fetch_window(collection, &after, NULL, err) < 0)
		return err->code == EIO ? 0 : error_result(err);
	return cache_get(collection, id, parts, out, err);
}

int cache_find_window(const struct selection *selection, const struct bookmark *after,
		      struct page **out, size_t *next, struct error *err)
{
	struct chroma_store *store = store_of(selection->collection);
	uint64_t changes = cache_changes_of(selection->collection);

	page_release(out);
	pthread_mutex_lock(&store->lock);
	for (size_t i = 0; i < WINDOWS_KEPT; i++) {
		struct page *page = store->windows[i];

		if (!page || page->serial != after->page || selection->parts & ~page->parts)
			continue;
		*next = after->position + 1 - page->position;
		if (page->is_last || *next < page_walk_end(page))
			*out = page_retain(page);
	}
	pthread_mutex_unlock(&store->lock);
	if (*out)
		return 0;
	if (page_fetch_after(selection, after, out, next, err) < 0)
		return error_result(err);
	cache_keep_page(selection->collection, changes, *out, true);
	return 0;
}
