/*
 * The file is a header, then each entry followed by its id and its reason, each with a NUL, and
 * last a hash of all that. It never leaves this machine, so numbers are in the machine's order.
 */
#include "tools/sync/manifest.h"

#include "index/base/clock.h"

#include <stdlib.h>
#include <xxhash.h>

#define MAGIC "vecfs-1"

struct saved_header {
	char magic[8];
	uint64_t settings, version;
};

struct saved_entry {
	struct stamp stamp;
	uint64_t digest, owner;
};

/* Unsigned, so that a time beyond the year 2262 wraps round. */
static int64_t nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)time.tv_nsec);
}

struct stamp stamp_of(const struct stat *st)
{
	return (struct stamp){st->st_ino, (uint64_t)st->st_size, nanoseconds(st->st_mtim),
			      nanoseconds(st->st_ctim)};
}

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *id)
{
	struct manifest_entry *entry;

	HASH_FIND_STR(manifest->entries, id, entry);
	return entry;
}

struct manifest_entry *manifest_add(struct manifest *manifest, const char *id)
{
	struct manifest_entry *entry = manifest_find(manifest, id);
	size_t size = strlen(id);

	if (entry)
		return entry;
	entry = calloc(1, sizeof(*entry) + size + 1);
	if (!entry)
		return NULL;
	memcpy(entry->id, id, size + 1);
	HASH_ADD_KEYPTR(hh, manifest->entries, entry->id, size, entry);
	if (entry->hh.tbl)
		return entry;
	free(entry);
	return NULL;
}

void manifest_remove(struct manifest *manifest, struct manifest_entry *entry)
{
	HASH_DEL(manifest->entries, entry);
	free(entry->skip_reason);
	free(entry);
}

static bool take(struct span *bytes, void *out, size_t size)
{
	if (bytes->size < size)
		return false;
	memcpy(out, bytes->data, size);
	*bytes = (struct span){bytes->data + size, bytes->size - size};
	return true;
}

/* NULL if the bytes end first. */
static const char *take_string(struct span *bytes)
{
	const char *start = bytes->data;
	size_t size = strnlen(start, bytes->size) + 1;

	if (size > bytes->size)
		return NULL;
	*bytes = (struct span){start + size, bytes->size - size};
	return start;
}

/* Returns 1, or 0 if the bytes are not an entry. */
static int decode_entry(struct manifest *manifest, struct span *bytes, struct error *err)
{
	struct saved_entry saved;
	const char *id = take(bytes, &saved, sizeof(saved)) ? take_string(bytes) : NULL;
	const char *reason = id ? take_string(bytes) : NULL;

	if (!reason || !*id || saved.owner > OWNER_OTHER)
		return 0;
	struct manifest_entry *entry = manifest_add(manifest, id);

	if (!entry)
		return error_nomem(err);
	entry->stamp = saved.stamp;
	entry->digest = saved.digest;
	entry->owner = (enum owner)saved.owner;
	free(entry->skip_reason);
	entry->skip_reason = *reason ? strdup(reason) : NULL;
	return *reason && !entry->skip_reason ? error_nomem(err) : 1;
}

int manifest_decode(struct manifest *manifest, struct span bytes, struct error *err)
{
	struct saved_header header;
	uint64_t hash;

	if (bytes.size < sizeof(hash))
		return 0;
	bytes.size -= sizeof(hash);
	memcpy(&hash, bytes.data + bytes.size, sizeof(hash));
	if (hash != XXH3_64bits(bytes.data, bytes.size) || !take(&bytes, &header, sizeof(header)) ||
	    memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0)
		return 0;
	while (bytes.size > 0) {
		int rc = decode_entry(manifest, &bytes, err);

		if (rc <= 0) {
			manifest_finish(manifest);
			return rc;
		}
	}
	manifest->settings = header.settings;
	manifest->version = header.version;
	return 0;
}

void manifest_encode(const struct manifest *manifest, struct buffer *out)
{
	struct saved_header header = {MAGIC, manifest->settings, manifest->version};
	size_t start = out->size;

	buffer_add(out, &header, sizeof(header));
	for (const struct manifest_entry *entry = manifest->entries; entry;
	     entry = entry->hh.next) {
		struct saved_entry saved = {entry->stamp, entry->digest, entry->owner};
		const char *reason = entry->skip_reason ? entry->skip_reason : "";

		buffer_add(out, &saved, sizeof(saved));
		buffer_add(out, entry->id, strlen(entry->id) + 1);
		buffer_add(out, reason, strlen(reason) + 1);
	}
	if (out->failed)
		return;
	uint64_t hash = XXH3_64bits(out->data + start, out->size - start);

	buffer_add(out, &hash, sizeof(hash));
}

void manifest_finish(struct manifest *manifest)
{
	struct manifest_entry *entry = manifest->entries;

	HASH_CLEAR(hh, manifest->entries);
	while (entry) {
		struct manifest_entry *next = entry->hh.next;

		free(entry->skip_reason);
		free(entry);
		entry = next;
	}
	*manifest = (struct manifest){0};
}
