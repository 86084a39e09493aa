#include "store/local/disk/database_file.h"

#include "store/local/disk/mapping.h"
#include "store/local/disk/page.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENT_BYTES ((int64_t)256 << 20)
/* Before 3.45.1, SQLite may read a little past the end of a mapped page that is damaged. */
#define MAPPED_BYTES (SEGMENT_BYTES + PAGE_BYTES)
#define SEGMENT_COUNT ((int64_t)PAGE_COUNT_MAX * PAGE_BYTES / SEGMENT_BYTES + 1)
#define ALLOCATION_STEP ((int64_t)256 << 10)

struct database_file {
	int fd;
	dev_t device;
	ino_t inode;
	bool writable, may_map;
	atomic_bool faulted; /* a mapped page could not be read */
	atomic_bool was_cut; /* the file was once found shorter than `size` */
	_Atomic int64_t size, allocated;
	_Atomic uint64_t truncations;
	/* SQLite's own mapping is per connection, and is torn down after every commit. */
	_Atomic(char *) segments[SEGMENT_COUNT];
};

int database_file_create(const char *path, bool writable, struct database_file **out,
			 struct error *err)
{
	struct database_file *database_file = calloc(1, sizeof(*database_file));
	struct rlimit address_space;
	struct stat st;

	if (!database_file)
		return error_nomem(err);
	database_file->fd = open(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
	if (database_file->fd < 0 || fstat(database_file->fd, &st) < 0) {
		int rc = error_errno(err, "cannot open %s", path);

		database_file_destroy(database_file);
		return rc;
	}
	database_file->device = st.st_dev;
	database_file->inode = st.st_ino;
	database_file->writable = writable;
	database_file->size = database_file->allocated = st.st_size;
	/* Under a cap on address space, leave it all to the heap. */
	database_file->may_map = getrlimit(RLIMIT_AS, &address_space) == 0 &&
				 address_space.rlim_cur == RLIM_INFINITY;
	*out = database_file;
	return 0;
}

void database_file_destroy(struct database_file *database_file)
{
	struct stat st;

	if (!database_file)
		return;
	for (int64_t i = 0; i < SEGMENT_COUNT; i++)
		mapping_destroy(database_file->segments[i], MAPPED_BYTES);
	/* Gives back the space past the end. */
	if (database_file->writable && database_file->allocated > database_file->size &&
	    fstat(database_file->fd, &st) == 0)
		(void)!ftruncate(database_file->fd, st.st_size);
	if (database_file->fd >= 0)
		close(database_file->fd);
	free(database_file);
}

void *database_file_page(struct database_file *database_file, int64_t offset, size_t size)
{
	int64_t index = offset / SEGMENT_BYTES;

	if (!database_file->may_map || database_file->faulted ||
	    offset + (int64_t)size > database_file->size || index >= SEGMENT_COUNT)
		return NULL;

	char *segment = database_file->segments[index];
	if (!segment) {
		char *mapped = mapping_create(database_file->fd, index * SEGMENT_BYTES,
					      MAPPED_BYTES, &database_file->faulted);

		if (!mapped)
			return NULL;
		if (atomic_compare_exchange_strong(&database_file->segments[index], &segment,
						   mapped))
			segment = mapped;
		else
			mapping_destroy(mapped, MAPPED_BYTES);
	}
	return segment + offset % SEGMENT_BYTES;
}

bool database_file_has_faulted(const struct database_file *database_file)
{
	return database_file->faulted;
}

enum file_state database_file_check(struct database_file *database_file, int dir_fd,
				    const char *name)
{
	uint64_t truncations = database_file->truncations;
	int64_t size = database_file->size;
	struct stat st;

	if (fstatat(dir_fd, name, &st, 0) < 0)
		return errno == ENOENT ? FILE_REMOVED : FILE_IN_PLACE;
	if (st.st_dev != database_file->device || st.st_ino != database_file->inode)
		return FILE_REPLACED;
	/* If a checkpoint shrank the file meanwhile, the sizes tell nothing. */
	if (st.st_size < size && truncations == database_file->truncations)
		database_file->was_cut = true;
	return database_file->was_cut ? FILE_CUT_SHORT : FILE_IN_PLACE;
}

bool database_file_allocate(struct database_file *database_file, int64_t size)
{
	int64_t from = database_file->allocated;

	if (size <= from)
		return true;

	int64_t to = (size + ALLOCATION_STEP - 1) / ALLOCATION_STEP * ALLOCATION_STEP;
	if (fallocate(database_file->fd, FALLOC_FL_KEEP_SIZE, from, to - from) < 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return false;
	database_file->allocated = to;
	return true;
}

int64_t database_file_size(const struct database_file *database_file)
{
	return database_file->size;
}

void database_file_note_written(struct database_file *database_file, int64_t end)
{
	if (end > database_file->size)
		database_file->size = end;
}

void database_file_note_truncated(struct database_file *database_file, int64_t size)
{
	database_file->size = database_file->allocated = size;
	database_file->truncations++;
}
