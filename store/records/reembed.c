/*
 * Changing a collection's embedder. The new vectors wait in a file that has no name, so a crash
 * leaves nothing of them. One operation then gives every record its new ones.
 *
 * Writers go on while the documents are embedded, and further passes catch up with them. The few
 * records that the last pass missed are embedded within the operation, so a steady writer cannot
 * keep it from ending.
 */
#include "store/backend.h"
#include "store/format/name.h"
#include "store/records/embedding.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE_RECORDS 256
#define PAGE_BYTES ((uint64_t)4 << 20)
#define PASSES_MAX 8
/* After a pass that embedded no more records than this, few can have been written behind it. */
#define FEW_RECORDS 16

/* In the file are its vectors, their digests and, if it has them, its passages. */
struct staged_record {
	uint64_t version; /* first, for compare_versions */
	uint64_t offset;
	uint32_t vector_count;
	bool has_passages;
};

struct staging {
	struct collection *collection;
	const struct cancel *cancel;
	struct embedder_choice embedder;
	int fd;
	uint64_t file_size;
	struct buffer records; /* struct staged_record */
	size_t sorted_count;   /* those of the earlier passes, which are in the order of versions */
	uint64_t provided;
};

static void staging_finish(struct staging *staging)
{
	close_fd(&staging->fd);
	buffer_finish(&staging->records);
}

static int open_unnamed_file(const char *folder, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};

	buffer_printf(&path, "%s/reembed-XXXXXX", folder);
	if (path.failed)
		return error_nomem(err);

	int fd = mkostemp(path.data, O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot make a file for the new vectors");
	unlink(path.data);
	return fd;
}

static int compare_versions(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

static const struct staged_record *find_staged(const struct staging *staging, uint64_t version)
{
	if (staging->sorted_count == 0)
		return NULL;
	return bsearch(&version, staging->records.data, staging->sorted_count,
		       sizeof(struct staged_record), compare_versions);
}

/* The arrays that are staged for a draft. Returns their size in all. */
static size_t arrays_of(const struct draft *draft, struct iovec arrays[3])
{
	const struct record *record = &draft->record;
	size_t count = record->vector_count;

	arrays[0] = (struct iovec){record->vectors, count * record->dimension * sizeof(float)};
	arrays[1] = (struct iovec){draft->digests, count * sizeof(struct digest)};
	arrays[2] = (struct iovec){record->passages,
				   record->has_passages ? count * sizeof(struct range) : 0};
	return arrays[0].iov_len + arrays[1].iov_len + arrays[2].iov_len;
}

static int stage_draft(struct staging *staging, uint64_t version, const struct draft *draft,
		       struct error *err)
{
	struct staged_record staged = {version, staging->file_size,
				       (uint32_t)draft->record.vector_count,
				       draft->record.has_passages};
	struct iovec arrays[3];

	staging->file_size += arrays_of(draft, arrays);
	for (size_t i = 0; i < COUNT_OF(arrays); i++)
		if (write_fully(staging->fd, (struct span){arrays[i].iov_base, arrays[i].iov_len}) <
		    0)
			return error_errno(err, "cannot keep the new vectors");
	buffer_add(&staging->records, &staged, sizeof(staged));
	return buffer_check(&staging->records, err);
}

static int check_has_document(struct span id, bool has_document, struct error *err)
{
	char name[NAME_SIZE];

	if (has_document)
		return 0;
	name_from_id(id, name);
	return error_set(err, EINVAL,
			 "reembed: record %s has no document to embed; give it one, or remove it",
			 name);
}

/* Embeds and stages those records of a page that are not staged yet. */
static int stage_page(struct staging *staging, const struct record_page *page, struct error *err)
{
	CLEANUP(free_pointer) struct draft *drafts = calloc(PAGE_RECORDS, sizeof(*drafts));
	uint64_t versions[PAGE_RECORDS];
	size_t count = 0;
	int rc = 0;

	if (!drafts)
		return error_nomem(err);
	for (size_t i = 0; rc >= 0 && i < page->count; i++) {
		CLEANUP(stored_record_finish) struct stored_record stored = {0};
		struct span id = buffer_span(&page->records[i].record.id);

		if (find_staged(staging, page->records[i].info.version))
			continue;
		rc = records_get(staging->collection, id, PART_DOCUMENT, &stored, err);
		if (rc <= 0)
			continue;
		rc = check_has_document(id, stored.record.document.data, err);
		versions[count] = stored.info.version;
		stored_record_move_to_draft(&stored, &drafts[count++]);
	}
	if (rc >= 0)
		rc = drafts_embed_with(staging->collection, &staging->embedder, drafts, count,
				       staging->cancel, err);
	for (size_t i = 0; i < count; i++) {
		if (rc == 0)
			rc = stage_draft(staging, versions[i], &drafts[i], err);
		draft_finish(&drafts[i]);
	}
	return rc;
}

/* So that it fails before anything is paid for. */
static int check_page(struct staging *staging, const struct record_page *page, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < page->count; i++)
		rc = check_has_document(buffer_span(&page->records[i].record.id),
					page->records[i].info.document_size >= 0, err);
	return rc;
}

static int visit_pages(struct staging *staging, typeof(stage_page) *visit, struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	struct record_scan scan = {.limit = PAGE_RECORDS, .byte_limit = PAGE_BYTES};
	int rc = 0;

	while (rc == 0 && !page.is_last) {
		rc = cancel_check(staging->cancel, err);
		if (rc == 0)
			rc = records_scan(staging->collection, &scan, &page, err);
		if (rc < 0 || page.count == 0)
			break;
		scan.after = page.records[page.count - 1].cursor;
		rc = visit(staging, &page, err);
	}
	return rc;
}

static int stage_all(struct staging *staging, struct error *err)
{
	for (int pass = 0; pass < PASSES_MAX; pass++) {
		uint64_t position = log_position(staging->collection);
		int rc = visit_pages(staging, stage_page, err);
		size_t count = staging->records.size / sizeof(struct staged_record);
		size_t added = count - staging->sorted_count;

		if (rc < 0 || added == 0)
			return rc;
		qsort(staging->records.data, count, sizeof(struct staged_record), compare_versions);
		staging->sorted_count = count;
		if (position == log_position(staging->collection) || (pass && added <= FEW_RECORDS))
			break;
	}
	return 0;
}

static int load_staged(const struct staging *staging, const struct staged_record *staged,
		       struct draft *draft, struct error *err)
{
	struct record *record = &draft->record;
	struct iovec arrays[3];

	record->has_passages = staged->has_passages;
	record->vector_count = staged->vector_count;
	draft->was_embedded = true;
	if (record->vector_count == 0)
		return draft_measure(draft, err);
	memcpy(draft->embedder, staging->embedder.name, sizeof(draft->embedder));
	record->dimension = staging->embedder.dimension;
	record->vectors = calloc(record->vector_count, record->dimension * sizeof(float));
	draft->digests = calloc(record->vector_count, sizeof(struct digest));
	if (record->has_passages)
		record->passages = calloc(record->vector_count, sizeof(struct range));
	if (!record->vectors || !draft->digests || (record->has_passages && !record->passages))
		return error_nomem(err);

	size_t size = arrays_of(draft, arrays);
	if (preadv(staging->fd, arrays, COUNT_OF(arrays), (off_t)staged->offset) != (ssize_t)size)
		return error_set(err, EIO, "cannot read the new vectors back; check the disk");
	return draft_measure(draft, err);
}

static int provide_vectors(void *context, uint64_t version, struct draft *draft, struct error *err)
{
	struct staging *staging = context;
	const struct staged_record *staged = find_staged(staging, version);
	int rc = staging->provided++ % PAGE_RECORDS ? 0 : cancel_check(staging->cancel, err);

	if (rc == 0)
		rc = check_has_document(buffer_span(&draft->record.id), draft->record.document.data,
					err);
	if (rc < 0)
		return rc;
	return staged ? load_staged(staging, staged, draft, err)
		      : drafts_embed_with(staging->collection, &staging->embedder, draft, 1,
					  staging->cancel, err);
}

int records_reembed(struct collection *collection, const char *embedder, uint64_t *count,
		    const struct cancel *cancel, struct error *err)
{
	CLEANUP(staging_finish) struct staging staging = {collection, cancel, .fd = -1};
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	struct store *store = collection->store;
	struct new_vectors vectors = {embedder, provide_vectors, &staging};

	if (!store_can(store, STORE_HAS_ATOMIC_BATCHES))
		return error_set(
			err, ENOTSUP,
			"this kind of store cannot change all its vectors at once; copy documents/ to a new collection");
	if (embedder_choose(collection, embedder, &staging.embedder, err) < 0)
		return error_prefix(err, "reembed: ");
	staging.fd = open_unnamed_file(store->path, err);

	int rc = staging.fd < 0 ? staging.fd : visit_pages(&staging, check_page, err);
	if (rc == 0)
		rc = stage_all(&staging, err);
	if (rc < 0)
		return rc;
	write_batch_add(&batch,
			(struct operation){OP_REEMBED, collection, .new_vectors = &vectors});
	rc = records_apply(store, &batch, err);
	if (rc < 0)
		return rc;
	*count = staging.provided;
	/* Hours of work may be in that commit. */
	rc = store_upkeep(store, collection, UPKEEP_FLUSH, cancel, err);
	/* The records are safe; if the index cannot be had, queries will say why. */
	if (rc == 0)
		store_upkeep(store, collection, UPKEEP_REINDEX, cancel, &(struct error){0});
	return rc;
}
