/*
 * Preloaded into the daemon, this counts the blocks that are allocated and not yet freed, by vecfs
 * and by every library under it. It cannot be used with a sanitizer, which has its own allocator.
 */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The C library's own allocator, which unlike dlsym() allocates nothing to be found. */
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void real_free(void *memory) __asm__("__libc_free");

struct heap {
	_Atomic int64_t blocks, bytes;
};

static struct heap before_sharing;
static struct heap *heap = &before_sharing;

/* The counts move to the file that $VECFS_HEAP_COUNTS names, where a test reads them. */
__attribute__((constructor)) static void share_counts(void)
{
	const char *path = getenv("VECFS_HEAP_COUNTS");

	if (!path)
		return;
	int fd = open(path, O_RDWR | O_CLOEXEC);
	heap = mmap(NULL, sizeof(*heap), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (heap == MAP_FAILED)
		abort();
	close(fd);
	/* Programs that the daemon starts must not add theirs. */
	unsetenv("VECFS_HEAP_COUNTS");
}

static void *add_block(void *memory, int sign)
{
	if (memory) {
		heap->blocks += sign;
		heap->bytes += sign * (int64_t)malloc_usable_size(memory);
	}
	return memory;
}

void *malloc(size_t size)
{
	return add_block(real_malloc(size), 1);
}

void *calloc(size_t count, size_t size)
{
	return add_block(real_calloc(count, size), 1);
}

void *realloc(void *memory, size_t size)
{
	void *moved = real_realloc(add_block(memory, -1), size);

	/* A failure leaves the old block in place. A size of 0 frees it. */
	add_block(moved || size == 0 ? moved : memory, 1);
	return moved;
}

void *memalign(size_t alignment, size_t size)
{
	return add_block(real_memalign(alignment, size), 1);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return memalign(alignment, size);
}

int posix_memalign(void **out, size_t alignment, size_t size)
{
	*out = memalign(alignment, size);
	return *out ? 0 : ENOMEM;
}

void free(void *memory)
{
	real_free(add_block(memory, -1));
}
