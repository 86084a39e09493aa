/* Getting records by their keys, scanning them, counting them, and browsing their metadata. */
#include "store/backend.h"

#include <assert.h>
#include <stdlib.h>

void stored_record_finish(struct stored_record *stored)
{
	record_finish(&stored->record);
	free(stored->digests);
	*stored = (struct stored_record){0};
}

void stored_record_move_to_draft(struct stored_record *stored, struct draft *draft)
{
	assert(!draft->record.id.data && !draft->digests);
	*draft = (struct draft){.record = stored->record,
				.digests = stored->digests,
				.was_embedded = stored->info.was_embedded,
				.size = stored->info.attrs.size};
	stored->record = (struct record){0};
	stored->digests = NULL;
}

int records_get_many(struct collection *collection, const struct record_key *keys, size_t count,
		     unsigned parts, struct stored_record *out, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		stored_record_finish(&out[i]);
	return collection->store->backend->get(collection, keys, count, parts, out, err);
}

int records_expect_reads(struct collection *collection, const struct span *ids, size_t count,
			 struct error *err)
{
	const struct backend *backend = collection->store->backend;

	return backend->expect_reads ? backend->expect_reads(collection, ids, count, err) : 0;
}

int records_get(struct collection *collection, struct span id, unsigned parts,
		struct stored_record *out, struct error *err)
{
	int rc = records_get_many(collection, &(struct record_key){.id = id}, 1, parts, out, err);

	return rc < 0 ? rc : out->exists;
}

void record_page_finish(struct record_page *page)
{
	while (page->count)
		stored_record_finish(&page->records[--page->count]);
	free(page->records);
	*page = (struct record_page){0};
}

int records_scan(struct collection *collection, const struct record_scan *scan,
		 struct record_page *page, struct error *err)
{
	assert(scan->limit > 0);

	CLEANUP(record_page_finish) struct record_page previous = *page;
	*page = (struct record_page){
		.records = reallocarray(NULL, scan->limit, sizeof(*page->records))};
	if (!page->records)
		return error_nomem(err);
	return collection->store->backend->scan(collection, scan, page, err);
}

int records_check_scan(struct collection *collection, uint64_t position, uint64_t records_seen,
		       struct error *err)
{
	struct collection_info info;

	/* Without a log, nothing tells whether there were writes meanwhile. */
	if (!store_can(collection->store, STORE_HAS_LOG))
		return collection_describe_settings(collection, &info, err);

	int rc = collection_describe(collection, &info, err);
	if (rc < 0 || info.log_last != position || info.records == records_seen)
		return rc;
	return error_set(
		err, EIO,
		"%llu of %llu records were found, so the database is damaged; unmount and run vecfs check",
		(unsigned long long)records_seen, (unsigned long long)info.records);
}

int records_count(struct collection *collection, struct record_scope scope, uint64_t *out,
		  const struct cancel *cancel, struct error *err)
{
	double started = time_elapsed();
	int rc = collection->store->backend->count(collection, scope, out, cancel, err);

	return activity_count_call(collection->store, collection, ACTIVITY_QUERY, 1, started, rc);
}

void browse_page_finish(struct browse_page *page)
{
	free(page->items);
	arena_finish(&page->memory);
	*page = (struct browse_page){0};
}

int records_browse(struct collection *collection, const struct browse *browse,
		   struct browse_page *page, const struct cancel *cancel, struct error *err)
{
	assert(browse->order == BROWSE_ASCENDING || (browse->key.data && !browse->from.data));

	CLEANUP(browse_page_finish) struct browse_page previous = *page;
	*page = (struct browse_page){0};

	double started = time_elapsed();
	int rc = collection->store->backend->browse(collection, browse, page, cancel, err);
	return activity_count_call(collection->store, collection, ACTIVITY_QUERY, 1, started, rc);
}
