#include "store/sql/backing.h"

#include "store/sql/page.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENT_BYTES ((int64_t)256 << 20)
#define SEGMENT_COUNT ((int64_t)PAGE_COUNT_MAX * PAGE_BYTES / SEGMENT_BYTES + 1)
#define ALLOCATION_STEP ((int64_t)256 << 10)

struct backing {
	int fd;
	bool writable, may_map;
	_Atomic int64_t size, allocated;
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
		if (backing->segments[i])
			munmap(backing->segments[i], SEGMENT_BYTES);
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

	if (!backing->may_map || offset + (int64_t)size > backing->size || index >= SEGMENT_COUNT)
		return NULL;

	char *segment = backing->segments[index];
	if (!segment) {
		char *mapped = mmap(NULL, SEGMENT_BYTES, PROT_READ, MAP_SHARED, backing->fd,
				    index * SEGMENT_BYTES);

		if (mapped == MAP_FAILED)
			return NULL;
		if (atomic_compare_exchange_strong(&backing->segments[index], &segment, mapped))
			segment = mapped;
		else
			munmap(mapped, SEGMENT_BYTES);
	}
	return segment + offset % SEGMENT_BYTES;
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
}
