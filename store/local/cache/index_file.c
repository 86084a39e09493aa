#include "store/local/cache/index_file.h"

#include "store/local/disk/disk.h"
#include "store/local/disk/mapping.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uuid/uuid.h>
#include <xxhash.h>

#define FILE_NAME "index"
#define PARTIAL_NAME "index.new"
#define MAGIC "vecfsix1"
/* Encoding this many takes a noticeable part of the second that erasure is promised in. */
#define LONG_SAVE_VECTORS 500000

/* Followed by the labels, the graph, and the XXH3 of all that. Little-endian. */
struct header {
	char magic[8];
	char uuid[UUID_SIZE - 1];
	uint16_t space, code_bits;
	uint32_t dimension, max_neighbors, ef_construction;
	uint32_t label_count;
	uint64_t position;
	uint64_t size; /* without the checksum */
};

struct __attribute__((packed)) label {
	uint32_t row;
	uint64_t version;
};

_Static_assert(sizeof(struct header) == 80, "the header has no padding");

static struct header make_header(const char *uuid, const struct hnsw_config *config)
{
	struct header header = {
		.space = (uint16_t)config->space,
		.code_bits = (uint16_t)config->code_bits,
		.dimension = (uint32_t)config->dimension,
		.max_neighbors = (uint32_t)config->max_neighbors,
		.ef_construction = (uint32_t)config->ef_construction,
	};

	memcpy(header.magic, MAGIC, sizeof(header.magic));
	memcpy(header.uuid, uuid, sizeof(header.uuid));
	return header;
}

/* `name` is "" for the folder. */
static bool make_path(char path[PATH_MAX], const char *dir, const char *uuid, const char *name)
{
	errno = ENAMETOOLONG;
	return snprintf(path, PATH_MAX, "%s/%s/%s", dir, uuid, name) < PATH_MAX;
}

/* Returns -1, with errno set, if it cannot. */
static int open_file(const struct local_collection *collection)
{
	char path[PATH_MAX];

	if (!make_path(path, collection->store->base.path, collection->base.uuid, FILE_NAME))
		return -1;
	return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static int claim_rows(struct rows *rows, const char *labels, const struct header *header,
		      struct error *err)
{
	for (uint32_t i = 0; i < header->label_count; i++) {
		struct label label;

		memcpy(&label, labels + i * sizeof(label), sizeof(label));
		/* Every row took a log entry to make, which bounds what is allocated here. */
		if (label.row < rows->count || label.row >= header->position || !label.version ||
		    label.version > header->position || rows_lookup(rows, label.version) != NO_ROW)
			return error_set(err, EINVAL, "its list of records is wrong");

		int rc = rows_claim(rows, label.row, label.version, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

int index_file_parse(struct span file, const char *uuid, uint64_t position,
		     struct search_cache *cache, struct error *err)
{
	struct header wanted = make_header(uuid, &cache->config);
	struct header header;
	uint64_t checksum;

	if (file.size < sizeof(header) + sizeof(checksum))
		return error_set(err, EINVAL, "it is cut short");
	file.size -= sizeof(checksum);
	memcpy(&checksum, file.data + file.size, sizeof(checksum));
	memcpy(&header, file.data, sizeof(header));

	if (header.size != file.size)
		return error_set(err, EINVAL, "its size is wrong");

	size_t graph = sizeof(header) + header.label_count * sizeof(struct label);
	if (checksum != XXH3_64bits(file.data, file.size) || graph > file.size)
		return error_set(err, EINVAL, "its checksum is wrong");
	if (memcmp(&header, &wanted, offsetof(struct header, space)) != 0)
		return error_set(err, EINVAL, "it belongs to another collection or version");
	if (memcmp(&header, &wanted, offsetof(struct header, label_count)) != 0)
		return 0;
	if (header.position > position)
		return error_set(err, EINVAL, "it is newer than the database");

	struct rows rows = {0};
	int rc = claim_rows(&rows, file.data + sizeof(header), &header, err);
	if (rc >= 0)
		rc = hnsw_load(&cache->config, (struct span){file.data + graph, file.size - graph},
			       rows.count, &cache->index, err);
	if (rc < 0) {
		rows_finish(&rows);
		return rc;
	}
	cache->rows = rows;
	cache->from_file = true;
	cache->saved_position = header.position;
	return 0;
}

int index_file_load(struct local_collection *collection, uint64_t position,
		    struct search_cache *cache, struct error *err)
{
	CLEANUP(close_fd) int fd = open_file(collection);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return errno == ENOENT ? 0 : error_errno(err, "cannot read the index file");

	/* Mapped, so that a file of any size costs no memory before its checksum is known. */
	size_t size = (size_t)st.st_size;
	atomic_bool faulted = false;
	char *data = size ? mapping_create(fd, 0, size, &faulted) : NULL;
	if (size && !data)
		return error_errno(err, "cannot read the index file");
	int rc = index_file_parse((struct span){data, size}, collection->base.uuid, position, cache,
				  err);
	mapping_destroy(data, size);
	if (faulted) {
		hnsw_destroy(cache->index);
		rows_finish(&cache->rows);
		*cache = (struct search_cache){.references = 1,
					       .is_indexed = true,
					       .config = cache->config,
					       .saved_at = cache->saved_at};
		rc = error_set(err, EINVAL, "the disk cannot read it");
	}
	if (rc == -EINVAL)
		error_prepend(err, "the index file is damaged and has to be rebuilt: ");
	return rc;
}

/* A new index file. A small one is made in memory, so that no lock is held while it is written. */
struct draft_file {
	struct local_collection *collection;
	char path[PATH_MAX];
	int fd; /* -1 until something is written */
	struct header header;
	struct buffer unwritten;
};

#define LABELS_PER_WRITE ((size_t)1 << 19)

static int write_out(void *context, struct buffer *bytes, struct error *err)
{
	struct draft_file *file = context;
	const char *dir = file->collection->store->base.path, *uuid = file->collection->base.uuid;
	char folder[PATH_MAX];

	if (bytes->failed)
		return error_nomem(err);
	if (file->fd < 0 && make_path(folder, dir, uuid, "") &&
	    make_path(file->path, dir, uuid, PARTIAL_NAME) &&
	    (mkdir(folder, 0700) == 0 || errno == EEXIST))
		file->fd = open(file->path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (file->fd < 0 || write_fully(file->fd, buffer_span(bytes)) < 0)
		return error_errno(err, "cannot save the index");
	file->header.size += bytes->size;
	buffer_truncate(bytes, 0);
	return 0;
}

static int encode(struct draft_file *file, struct search_cache *cache, struct error *err)
{
	const struct rows *rows = &cache->rows;
	struct buffer *out = &file->unwritten;
	int rc = 0;

	file->header = make_header(file->collection->base.uuid, &cache->config);
	file->header.label_count = rows->filled_count;
	file->header.position = file->collection->counts.log_last;
	buffer_add(out, &file->header, sizeof(file->header));
	for (uint32_t row = 0; rc == 0 && row < rows->count; row++) {
		struct label label = {row, rows->items[row].version};

		if (label.version)
			buffer_add(out, &label, sizeof(label));
		if ((row + 1) % LABELS_PER_WRITE == 0)
			rc = write_out(file, out, err);
	}
	return rc < 0 ? rc : hnsw_save(cache->index, out, &(struct spill){write_out, file}, err);
}

/* The checksum covers the header, whose size is known only now, so the file is read back for it. */
static int seal(const struct draft_file *file)
{
	size_t size = file->header.size;
	atomic_bool faulted = false;

	if (lseek(file->fd, 0, SEEK_SET) < 0 ||
	    write_fully(file->fd,
			(struct span){(const char *)&file->header, sizeof(file->header)}) < 0)
		return -1;

	char *data = mapping_create(file->fd, 0, size, &faulted);
	if (!data)
		return -1;
	uint64_t checksum = XXH3_64bits(data, size);
	mapping_destroy(data, size);
	errno = EIO;
	if (faulted || lseek(file->fd, 0, SEEK_END) < 0 ||
	    write_fully(file->fd, (struct span){(const char *)&checksum, sizeof(checksum)}) < 0)
		return -1;
	return fdatasync(file->fd);
}

static int publish(struct draft_file *file, struct error *err)
{
	struct local_collection *collection = file->collection;
	char path[PATH_MAX];
	/* The file must never cover log entries that a power cut could take back. */
	int rc = engine_flush(collection->store->engine, err);

	if (rc == 0)
		rc = write_out(file, &file->unwritten, err);
	if (rc == 0 &&
	    (!make_path(path, collection->store->base.path, collection->base.uuid, FILE_NAME) ||
	     seal(file) < 0 || rename(file->path, path) < 0))
		rc = error_errno(err, "cannot save the index");
	return rc;
}

static int save(struct local_collection *collection, struct search_cache *cache, struct error *err)
{
	struct draft_file file = {collection, .fd = -1};
	double started = time_elapsed();
	int rc = 0;

	assert(lock_is_held(&collection->saving));
	collection->is_in_long_save =
		collection_get_counts(collection).vectors >= LONG_SAVE_VECTORS;
	ticket_lock_acquire(&collection->turn);
	lock_acquire_read(&collection->lock);
	struct collection_counts counts = collection->counts;
	bool due = collection->cache == cache && cache_is_full(cache, CACHE_INDEX) &&
		   (cache->saved_position != counts.log_last || cache->graph_changed);
	if (due && counts.vectors) {
		cache->graph_changed = false;
		rc = encode(&file, cache, err);
	}
	lock_release_rwlock(&collection->lock);
	ticket_lock_release(&collection->turn);
	collection->is_in_long_save = false;
	if (!due)
		return 0;

	if (rc == 0 && counts.vectors)
		rc = publish(&file, err);
	if (rc < 0 && file.fd >= 0)
		unlink(file.path);
	close_fd(&file.fd);
	buffer_finish(&file.unwritten);
	if (!counts.vectors || collection->gone)
		index_file_remove(collection);
	cache->saved_position = rc == 0 ? counts.log_last : 0;
	cache->saved_at = time_elapsed();
	cache->save_seconds = cache->saved_at - started;
	return rc;
}

int index_file_save(struct local_collection *collection, struct error *err)
{
	if (collection->store->base.options.read_only)
		return 0;
	lock_acquire(&collection->saving);
	struct search_cache *cache = cache_acquire(collection);
	int rc = cache ? save(collection, cache, err) : 0;
	cache_release(cache);
	lock_release(&collection->saving);
	return rc;
}

void index_file_remove(struct local_collection *collection)
{
	char folder[PATH_MAX];

	if (make_path(folder, collection->store->base.path, collection->base.uuid, ""))
		disk_remove_tree(folder);
}

uint64_t index_file_size(const struct local_collection *collection)
{
	char path[PATH_MAX];
	struct stat st;

	if (!make_path(path, collection->store->base.path, collection->base.uuid, FILE_NAME) ||
	    stat(path, &st) < 0)
		return 0;
	return (uint64_t)st.st_size;
}

void index_file_link(const struct local_collection *collection, const char *dir)
{
	char folder[PATH_MAX];
	char from[PATH_MAX];
	char to[PATH_MAX];

	/* A hard link is safe, since a save replaces the file and never changes it. */
	if (make_path(folder, dir, collection->base.uuid, "") &&
	    make_path(from, collection->store->base.path, collection->base.uuid, FILE_NAME) &&
	    make_path(to, dir, collection->base.uuid, FILE_NAME) && mkdir(folder, 0700) == 0 &&
	    link(from, to) < 0)
		rmdir(folder);
}

static bool is_ahead(const struct local_collection *collection)
{
	CLEANUP(close_fd) int fd = open_file(collection);
	struct header header;

	return fd >= 0 && read(fd, &header, sizeof(header)) == (ssize_t)sizeof(header) &&
	       memcmp(header.uuid, collection->base.uuid, sizeof(header.uuid)) == 0 &&
	       header.position > collection->base.log_last;
}

int index_files_remove_ahead(struct local_store *store, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	int rc = collection_set_add(&set, store, NULL, err);

	for (size_t i = 0; i < set.count; i++) {
		if (is_ahead(set.items[i])) {
			index_file_remove(set.items[i]);
			disk_sync(store->base.path);
		}
	}
	return rc;
}

static int compare_with_uuid(const void *uuid, const void *item)
{
	return strcmp(uuid, (*(struct local_collection *const *)item)->base.uuid);
}

static int compare_by_uuid(const void *a, const void *b)
{
	return compare_with_uuid((*(struct local_collection *const *)a)->base.uuid, b);
}

int index_files_sweep(struct local_store *store, bool dry_run, struct error *err)
{
	CLEANUP(collection_set_finish) struct collection_set set = {0};
	CLEANUP(disk_close_dir) DIR *dir = opendir(store->base.path);
	char path[PATH_MAX];
	int orphans = 0;
	uuid_t uuid;

	if (!dir)
		return error_errno(err, "cannot list %s", store->base.path);

	int rc = collection_set_add(&set, store, NULL, err);
	if (rc < 0)
		return rc;
	qsort((void *)set.items, set.count, sizeof(struct local_collection *), compare_by_uuid);
	for (struct dirent *entry; (entry = readdir(dir));) {
		if (uuid_parse(entry->d_name, uuid) < 0)
			continue;

		bool orphan = !bsearch(entry->d_name, (void *)set.items, set.count,
				       sizeof(struct local_collection *), compare_with_uuid);
		orphans += orphan;
		if (!dry_run &&
		    make_path(path, store->base.path, entry->d_name, orphan ? "" : PARTIAL_NAME))
			disk_remove_tree(path);
	}
	return orphans;
}
