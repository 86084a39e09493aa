#include "store/files/edits.h"

#include "store/files/paths.h"
#include "store/format/name.h"
#include "store/records/past_vectors.h"

#include <sys/param.h>

#define TWINS_COMPARED_MAX 32
#define PAGE_SIZE_MAX 256

int edits_get_backup(struct collection *collection, struct span id, unsigned parts,
		     struct stored_record *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer backup = {0};
	CLEANUP(buffer_finish) struct buffer its_id = {0};
	char name[NAME_SIZE];

	buffer_add_span(&backup, id);
	buffer_add_text(&backup, "~");
	if (backup.failed)
		return error_nomem(err);

	int rc = records_get(collection, buffer_span(&backup), parts, out, err);
	if (rc != 0 || !name_from_id(id, name))
		return rc;
	buffer_truncate(&backup, 0);
	buffer_printf(&backup, "%s~", name);
	return backup.failed
		       ? error_nomem(err)
		       : record_get_by_name(collection, backup.data, parts, out, &its_id, err);
}

int edits_recall_id(const struct place *place, struct resolved_file *file, struct error *err)
{
	CLEANUP(log_page_finish) struct log_page page = {0};
	char name[NAME_SIZE];

	if (file->id.data || !store_can(place_store(place), STORE_HAS_LOG))
		return 0;
	/* From the newest page back, until one starts later than it should: the rest is purged. */
	for (uint64_t end = log_position(place->collection); end > 0;) {
		uint64_t count = MIN(end, PAGE_SIZE_MAX);
		int rc = records_read_log(place->collection, end - count + 1, count, &page, err);

		if (rc < 0)
			return rc;
		for (size_t i = 0; i < page.count; i++) {
			if (name_from_id(page.rows[i].id, name) && strcmp(name, place->path) == 0) {
				buffer_set(&file->id, page.rows[i].id);
				return buffer_check(&file->id, err);
			}
		}
		end -= count;
		if (page.count == 0 || page.rows[0].seq != end + 1)
			break;
	}
	return 0;
}

int edits_remember(struct collection *collection, struct span id, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record stored = {0};
	struct collection_info info;
	int rc = collection_describe_settings(collection, &info, err);

	if (rc == 0 && info.embedder[0])
		rc = records_get(collection, id, PART_DOCUMENT | PART_VECTORS, &stored, err);
	if (rc > 0)
		past_vectors_add(collection, &stored);
	/* A damaged record tells nothing, and can still be removed. */
	return rc == -EIO ? 0 : MIN(rc, 0);
}

/*
 * `sed -i` writes its edit under a name of its own, where only the vectors tell that it is one.
 * Returns 1 if some record has them. It also finds restored records, which have no fingerprint.
 */
static int has_twin(struct collection *collection, const struct record *record, struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	CLEANUP(stored_record_finish) struct stored_record other = {0};
	struct record_scan scan = {.limit = PAGE_SIZE_MAX};
	int rc = 0;

	while (rc == 0 && !page.is_last) {
		rc = records_scan(collection, &scan, &page, err);
		for (size_t i = 0; rc == 0 && i < page.count; i++) {
			const struct stored_record *stored = &page.records[i];

			scan.after = stored->cursor;
			if (stored->info.has_passages &&
			    stored->info.vector_count == record->vector_count)
				rc = records_get(collection, buffer_span(&stored->record.id),
						 PART_VECTORS, &other, err);
			if (rc > 0)
				rc = record_has_same_vectors(record, &other.record);
		}
	}
	return rc;
}

/* What the records that vecfs embedded, and that are there now, tell of a record's vectors. */
static int find_origin(struct collection *collection, const struct record *record,
		       struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	CLEANUP(stored_record_finish) struct stored_record twin = {0};
	struct record_scan scan = {.fingerprint = record_fingerprint(record),
				   .limit = TWINS_COMPARED_MAX};
	enum vector_origin origin = ORIGIN_UNKNOWN;
	int rc = records_scan(collection, &scan, &page, err);

	for (size_t i = 0; rc >= 0 && i < page.count && origin != ORIGIN_THIS_TEXT; i++) {
		rc = records_get(collection, buffer_span(&page.records[i].record.id), PART_DOCUMENT,
				 &twin, err);
		if (rc == -EIO)
			rc = 0;
		if (rc <= 0 || twin.info.version != page.records[i].info.version)
			continue;
		origin = span_equal(buffer_span(&twin.record.document),
				    buffer_span(&record->document))
				 ? ORIGIN_THIS_TEXT
				 : ORIGIN_OTHER_TEXT;
	}
	return rc < 0 ? rc : (int)origin;
}

/* 1 if the draft's vectors are left over from another text, and 0 if they are its own. */
static int has_stale_vectors(struct collection *collection, struct draft *draft,
			     const struct record *before, struct error *err)
{
	const struct record *record = &draft->record;
	struct error ignored;
	bool keeps_vectors = record_has_same_vectors(record, before);

	if (keeps_vectors &&
	    !span_equal(buffer_span(&record->document), buffer_span(&before->document)))
		return 1;

	int present = find_origin(collection, record, err);
	if (present < 0)
		return present;

	/* Texts that differ only in what the model ignores rightly have the same vector. */
	int removed = (int)past_vectors_find(collection, (struct span){0}, record);
	int of_this_id = (int)past_vectors_find(collection, buffer_span(&record->id), record);
	if (present == ORIGIN_THIS_TEXT || removed == ORIGIN_THIS_TEXT)
		draft->was_embedded = true;
	else if (!keeps_vectors && of_this_id != ORIGIN_THIS_TEXT &&
		 (present == ORIGIN_OTHER_TEXT || removed == ORIGIN_OTHER_TEXT ||
		  of_this_id == ORIGIN_OTHER_TEXT))
		return 1;
	return record_check_passages(record, &ignored) < 0 &&
	       has_twin(collection, record, &ignored) > 0;
}

int edits_review(struct collection *collection, struct draft *draft, struct record *previous,
		 struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record before = {0};
	const unsigned parts = PART_DOCUMENT | PART_VECTORS;
	const struct record *record = &draft->record;
	int rc = records_get(collection, buffer_span(&record->id), parts, &before, err);
	bool replaces = rc > 0;

	if (rc == 0 && record->document.data)
		rc = edits_get_backup(collection, buffer_span(&record->id), parts, &before, err);
	if (rc == -EIO)
		stored_record_finish(&before);
	else if (rc < 0)
		return rc;

	rc = record->document.data && record->vector_count
		     ? has_stale_vectors(collection, draft, &before.record, err)
		     : 0;
	if (rc < 0)
		return rc;
	if (rc > 0)
		draft_drop_vectors(draft);
	if (replaces)
		past_vectors_add(collection, &before);
	*previous = before.record;
	before.record = (struct record){0};
	return 0;
}

int edits_expect_reviews(struct collection *collection, const struct draft *drafts, size_t count,
			 struct error *err)
{
	CLEANUP(arena_finish) struct arena memory = {0};
	struct collection_info info;

	if (!store_can(collection_store(collection), STORE_IS_REMOTE))
		return 0;

	int rc = collection_describe_settings(collection, &info, err);
	if (rc < 0 || !info.embedder[0])
		return rc;

	struct span *ids = arena_allocate(&memory, 2 * count * sizeof(*ids));
	for (size_t i = 0; !memory.failed && i < count; i++) {
		struct span id = buffer_span(&drafts[i].record.id);
		char *backup = arena_allocate(&memory, id.size + 1);

		if (backup)
			*(char *)mempcpy(backup, id.data, id.size) = '~';
		ids[2 * i] = id;
		ids[2 * i + 1] = (struct span){backup, id.size + 1};
	}
	return memory.failed ? error_nomem(err)
			     : records_expect_reads(collection, ids, 2 * count, err);
}
