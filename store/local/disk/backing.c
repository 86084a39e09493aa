#include "store/local/disk/backing.h"

#include "store/local/disk/mapping.h"
#include "store/local/disk/page.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENT_BYTES ((int64_t)256 << 20)
#define SEGMENT_COUNT ((int64_t)PAGE_COUNT_MAX * PAGE_BYTES / SEGMENT_BYTES + 1)
#define ALLOCATION_STEP ((int64_t)256 << 10)

struct backing {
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

int backing_create(const char *path, bool writable, struct backing **out, struct error *err)
{
	struct backing *backing = calloc(1, sizeof(*backing));
	struct rlimit address_space;
	struct stat st;

	if (!backing)
		return error_nomem(err);
	backing->fd = open(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
	if (backing->fd < 0 || fstat(backing->fd, &st) < 0) {
		int rc = error_errno(err, "cannot open %s", path);

		backing_destroy(backing);
		return rc;
	}
	backing->device = st.st_dev;
	backing->inode = st.st_ino;
	backing->writable = writable;
	backing->size = backing->allocated = st.st_size;
	/* Under a cap on address space, leave it all to the heap. */
	backing->may_map = getrlimit(RLIMIT_AS, &address_space) == 0 &&
			   address_space.rlim_cur == RLIM_INFINITY;
	*out = backing;
	return 0;
}

void backing_destroy(struct backing *backing)
{
	struct stat st;

	if (!backing)
		return;
	for (int64_t i = 0; i < SEGMENT_COUNT; i++)
		mapping_destroy(backing->segments[i], SEGMENT_BYTES);
	/* Gives back the space past the end. */
	if (backing->writable && backing->allocated > backing->size && fstat(backing->fd, &st) == 0)
		(void)!ftruncate(backing->fd, st.st_size);
	if (backing->fd >= 0)
		close(backing->fd);
	free(backing);
}

void *backing_page(struct backing *backing, int64_t offset, size_t size)
{
	int64_t index = offset / SEGMENT_BYTES;

	if (!backing->may_map || backing->faulted || offset + (int64_t)size > backing->size ||
	    index >= SEGMENT_COUNT)
		return NULL;

	char *segment = backing->segments[index];
	if (!segment) {
		char *mapped = mapping_create(backing->fd, index * SEGMENT_BYTES, SEGMENT_BYTES,
					      &backing->faulted);

		if (!mapped)
			return NULL;
		if (atomic_compare_exchange_strong(&backing->segments[index], &segment, mapped))
			segment = mapped;
		else
			mapping_destroy(mapped, SEGMENT_BYTES);
	}
	return segment + offset % SEGMENT_BYTES;
}

bool backing_has_faulted(const struct backing *backing)
{
	return backing->faulted;
}

enum file_state backing_check(struct backing *backing, int dir_fd, const char *name)
{
	uint64_t truncations = backing->truncations;
	int64_t size = backing->size;
	struct stat st;

	if (fstatat(dir_fd, name, &st, 0) < 0)
		return errno == ENOENT ? FILE_REMOVED : FILE_IN_PLACE;
	if (st.st_dev != backing->device || st.st_ino != backing->inode)
		return FILE_REPLACED;
	/* If a checkpoint shrank the file meanwhile, the sizes tell nothing. */
	if (st.st_size < size && truncations == backing->truncations)
		backing->was_cut = true;
	return backing->was_cut ? FILE_CUT_SHORT : FILE_IN_PLACE;
}

bool backing_allocate(struct backing *backing, int64_t size)
{
	int64_t from = backing->allocated;

	if (size <= from)
		return true;

	int64_t to = (size + ALLOCATION_STEP - 1) / ALLOCATION_STEP * ALLOCATION_STEP;
	if (fallocate(backing->fd, FALLOC_FL_KEEP_SIZE, from, to - from) < 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return false;
	backing->allocated = to;
	return true;
}

int64_t backing_size(const struct backing *backing)
{
	return backing->size;
}

void backing_note_written(struct backing *backing, int64_t end)
{
	if (end > backing->size)
		backing->size = end;
}

void backing_note_truncated(struct backing *backing, int64_t size)
{
	backing->size = backing->allocated = size;
	backing->truncations++;
}
