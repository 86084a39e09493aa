/* Built without sanitizers, since it runs before they have started and hands on to them. */
#include "tests/fault_injection/faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct fault_plan own_plan;
struct fault_plan *fault_plan = &own_plan;
static _Thread_local bool spared __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void share_plan(void)
{
	const char *path = getenv("VECFS_FAULT_PLAN");

	if (!path)
		return;
	int fd = open(path, O_RDWR | O_CLOEXEC);
	fault_plan = mmap(NULL, sizeof(*fault_plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (fault_plan == MAP_FAILED)
		abort();
	close(fd);
}

static bool fails(bool allocation)
{
	int code = (int)fault_plan->code;

	if (!code || spared || allocation != (code == ENOMEM))
		return false;
	int64_t left = --fault_plan->countdown;
	if (left > 0 || (left < 0 && !fault_plan->lasting))
		return false;
	fault_plan->failures++;
	if (code < 0)
		raise(-code);
	errno = code;
	return true;
}

static bool disk_fails(int fd)
{
	struct stat st;

	return fd > STDERR_FILENO && fstat(fd, &st) == 0 &&
	       (S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)) && fails(false);
}

/* A sanitizer calls this as each thread starts, and dies if its allocation fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
	spared = true;
	__typeof__(pthread_getattr_np) *real = dlsym(RTLD_NEXT, "pthread_getattr_np");
	int rc = real(thread, attributes);

	spared = false;
	return rc;
}

#define REPLACE(type, name, parameters, arguments, failing, failure)                               \
	type name parameters                                                                       \
	{                                                                                          \
		static __typeof__(name) *_Atomic real;                                             \
                                                                                                   \
		if (!real)                                                                         \
			real = dlsym(RTLD_NEXT, #name);                                            \
		return (failing) ? (failure) : real arguments;                                     \
	}
#define ALLOCATION(type, ...) REPLACE(type, __VA_ARGS__, fails(true), NULL)
#define ON_FILE(type, ...) REPLACE(type, __VA_ARGS__, disk_fails(fd), -1)
#define ON_NAME(...) REPLACE(int, __VA_ARGS__, fails(false), -1)

ALLOCATION(void *, malloc, (size_t size), (size))
ALLOCATION(void *, calloc, (size_t count, size_t size), (count, size))
ALLOCATION(void *, realloc, (void *memory, size_t size), (memory, size))
ALLOCATION(void *, reallocarray, (void *memory, size_t count, size_t size), (memory, count, size))
ALLOCATION(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATION(char *, strdup, (const char *text), (text))
ALLOCATION(char *, strndup, (const char *text, size_t size), (text, size))

ON_FILE(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size))
ON_FILE(ssize_t, pwrite64, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at))
ON_FILE(int, ftruncate64, (int fd, off_t size), (fd, size))
ON_FILE(int, fallocate64, (int fd, int mode, off_t at, off_t size), (fd, mode, at, size))
ON_FILE(int, fsync, (int fd), (fd))
ON_FILE(int, fdatasync, (int fd), (fd))
REPLACE(int, posix_fallocate64, (int fd, off_t at, off_t size), (fd, at, size), disk_fails(fd),
	errno)
ON_NAME(mkdir, (const char *path, mode_t mode), (path, mode))
ON_NAME(rename, (const char *from, const char *to), (from, to))
ON_NAME(link, (const char *from, const char *to), (from, to))
