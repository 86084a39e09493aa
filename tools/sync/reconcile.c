#include "tools/sync/reconcile.h"

#include "index/base/clock.h"
#include "index/base/json_tree.h"
#include "store/format/metadata.h"
#include "tools/common/answer.h"
#include "tools/common/file_record.h"
#include "tools/import/target.h"

#include <xxhash.h>

#define PAGE_RECORDS 2048

static bool lacks_log(const json_t *stats)
{
	const json_t *capabilities = json_object_get(stats, "capabilities");

	for (size_t i = 0; i < json_array_size(capabilities); i++)
		if (span_equal(span_of(json_string_value(json_array_get(capabilities, i))),
			       span_of("log")))
			return false;
	return capabilities != NULL;
}

int log_position_read(int collection, struct log_position *position, struct error *err)
{
	json_auto_t *stats = NULL;

	if (target_read_json(collection, ".live/stats.json", &stats, err) < 0)
		return error_result(err);
	struct span uuid = answer_string(stats, "uuid");

	position->uuid_hash = XXH3_64bits(uuid.data, uuid.size);
	position->last = (uint64_t)json_integer_value(json_object_get(stats, "wal_last"));
	/* Without a log nothing tells that the collection is unchanged, so it is always compared.
	 */
	if (lacks_log(stats))
		position->last = (uint64_t)time_to_nanoseconds(time_now());
	return 0;
}

uint64_t log_position_version(struct log_position position)
{
	return XXH3_64bits(&position, sizeof(position));
}

uint64_t record_digest(struct span document, struct span metadata, struct span uri)
{
	uint64_t digest = XXH3_64bits(document.data, document.size);

	digest = XXH3_64bits_withSeed(metadata.data, metadata.size, digest);
	return XXH3_64bits_withSeed(uri.data, uri.size, digest);
}

static bool is_made_by_sync(const struct pair *pair, struct span id, struct span uri)
{
	CLEANUP(buffer_finish) struct buffer path = {0};

	return file_record_path(id, uri, pair->folder, &path) ||
	       (pair->former_folder && file_record_path(id, uri, pair->former_folder, &path));
}

static int take_record(struct manifest *manifest, const struct pair *pair, const json_t *record,
		       struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	CLEANUP(buffer_finish) struct buffer metadata = {0};
	const json_t *keys = json_object_get(record, "metadata");
	struct span id = answer_string(record, "id"), uri = answer_string(record, "uri");

	/* No file can have such an id. */
	if (id.size == 0 || strlen(id.data) < id.size)
		return 0;
	if (keys && (json_tree_print(keys, &json, err) < 0 ||
		     metadata_parse(buffer_span(&json), &metadata, err) < 0))
		return error_result(err);

	struct manifest_entry *entry = manifest_add(manifest, id.data);
	enum owner owner = is_made_by_sync(pair, id, uri) ? OWNER_SYNC : OWNER_OTHER;
	uint64_t digest =
		record_digest(answer_string(record, "document"), buffer_span(&metadata), uri);

	if (!entry)
		return error_nomem(err);
	if (entry->owner != owner || entry->digest != digest)
		entry->stamp = (struct stamp){0};
	entry->owner = owner;
	entry->digest = digest;
	entry->is_seen = true;
	return 0;
}

int reconcile(struct manifest *manifest, const struct pair *pair, int collection,
	      const struct cancel *cancel, struct error *err)
{
	json_int_t page = PAGE_RECORDS, offset = 0;

	for (bool has_more = true; has_more;) {
		json_auto_t *records = NULL;
		json_auto_t *request = json_pack("{s:I,s:I,s:[sss]}", "k", page, "offset", offset,
						 "include", "document", "metadata", "uri");
		int rc = answer_ask(collection, request, &records, err);

		/* So many long documents are more than one answer may hold. */
		if ((rc == -EFBIG || rc == -ENOMEM) && page > 1) {
			page /= 2;
			continue;
		}
		if (rc < 0 || cancel_check(cancel, err) < 0)
			return error_result(err);
		for (size_t i = 0; i < json_array_size(records); i++)
			if (take_record(manifest, pair, json_array_get(records, i), err) < 0)
				return error_result(err);
		has_more = (json_int_t)json_array_size(records) == page;
		offset += page;
	}
	for (struct manifest_entry *entry = manifest->entries; entry; entry = entry->hh.next) {
		if (!entry->is_seen && entry->owner != OWNER_NONE) {
			entry->owner = OWNER_NONE;
			entry->stamp = (struct stamp){0};
		}
		entry->is_seen = false;
	}
	return 0;
}
