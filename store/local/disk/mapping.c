#include "store/local/disk/mapping.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAPPINGS_MAX 8192

/* The handler can take no lock. It reads a slot's other fields only once `start` is set. */
static struct {
	_Atomic(atomic_bool *) faulted; /* NULL in a free slot */
	_Atomic size_t size;
	_Atomic(char *) start;
} mappings[MAPPINGS_MAX];

static struct sigaction earlier_action;
static size_t system_page_size;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	for (size_t i = 0; i < MAPPINGS_MAX && info->si_code > 0; i++) {
		char *start = mappings[i].start;
		size_t offset = (uintptr_t)info->si_addr - (uintptr_t)start;

		if (!start || offset >= mappings[i].size)
			continue;
		*mappings[i].faulted = true;
		if (mmap(start + offset / system_page_size * system_page_size, system_page_size,
			 PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
			break;
		errno = saved_errno;
		return;
	}
	/* It has some other cause, and gets the treatment that it would have had. */
	sigaction(SIGBUS, &earlier_action, NULL);
	raise(SIGBUS);
}

static void install_handler(void)
{
	struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};

	system_page_size = (size_t)getpagesize();
	sigaction(SIGBUS, &action, &earlier_action);
}

char *mapping_create(int fd, int64_t offset, size_t size, atomic_bool *faulted)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install_handler);

	char *start = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, offset);
	if (start == MAP_FAILED)
		return NULL;
	for (size_t i = 0; i < MAPPINGS_MAX; i++) {
		atomic_bool *unused = NULL;

		if (atomic_compare_exchange_strong(&mappings[i].faulted, &unused, faulted)) {
			mappings[i].size = size;
			mappings[i].start = start;
			return start;
		}
	}
	munmap(start, size);
	errno = ENOMEM;
	return NULL;
}

void mapping_destroy(char *start, size_t size)
{
	for (size_t i = 0; start && i < MAPPINGS_MAX; i++) {
		if (mappings[i].start == start) {
			mappings[i].start = NULL;
			mappings[i].faulted = NULL;
			munmap(start, size);
			return;
		}
	}
}
