/*
 * Preloaded into the daemon, this delays threads inside SQLite's file and shared-memory calls, as a
 * preemption or a slow disk would. It changes no data. It is built without sanitizers.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* SQLite's number for that lock of the WAL index. */
#define SECOND_READ_LOCK 4

/* Mapped from the file that $VECFS_DELAY_PLAN names, for a test to change. */
struct delay_plan {
	_Atomic uint64_t random;  /* the state of the generator */
	_Atomic uint64_t one_in;  /* this share of all calls is delayed; 0 for none */
	_Atomic uint64_t longest; /* delay, in microseconds */
	_Atomic uint64_t delays;  /* so far */
	_Atomic uint64_t hold;	  /* stop each passive checkpoint once it has read the header */
	_Atomic uint64_t held;	  /* set while one is stopped; clear it to let that one go on */
	_Atomic uint64_t fail_restart; /* fail each checkpoint just before it would empty the log */
};

static struct delay_plan *plan;
static int (*real_open)(sqlite3_vfs *, const char *, sqlite3_file *, int, int *);
static sqlite3_io_methods real, delaying;
static _Thread_local int checkpoint_mode __attribute__((tls_model("initial-exec"))) = -1;

__attribute__((constructor)) static void share_plan(void)
{
	const char *path = getenv("VECFS_DELAY_PLAN");
	int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

	plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (plan == MAP_FAILED)
		abort();
	close(fd);
}

static uint64_t draw(uint64_t bound)
{
	const uint64_t step = 0x9e3779b97f4a7c15U;
	uint64_t bits = atomic_fetch_add(&plan->random, step) + step;

	bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
	return (bits ^ bits >> 32) % bound;
}

/* Checkpoints make few of all the calls, and have the narrowest races, so they get far more. */
static void maybe_delay(void)
{
	uint64_t one_in = plan->one_in;

	if (one_in && draw(checkpoint_mode < 0 ? one_in : one_in / 32 + 2) == 0) {
		plan->delays++;
		usleep((useconds_t)(plan->longest >> draw(8)));
	}
}

#define DELAYED(method, parameters, arguments)                                                     \
	static int delayed_##method parameters                                                     \
	{                                                                                          \
		maybe_delay();                                                                     \
		int result = real.method arguments;                                                \
		maybe_delay();                                                                     \
		return result;                                                                     \
	}

/* clang-format off */
DELAYED(xRead, (sqlite3_file *f, void *data, int size, sqlite3_int64 at), (f, data, size, at))
DELAYED(xWrite, (sqlite3_file *f, const void *data, int size, sqlite3_int64 at), (f, data, size, at))
DELAYED(xTruncate, (sqlite3_file *f, sqlite3_int64 size), (f, size))
DELAYED(xSync, (sqlite3_file *f, int flags), (f, flags))
DELAYED(xFileSize, (sqlite3_file *f, sqlite3_int64 *size), (f, size))
DELAYED(xLock, (sqlite3_file *f, int level), (f, level))
DELAYED(xUnlock, (sqlite3_file *f, int level), (f, level))
DELAYED(xFetch, (sqlite3_file *f, sqlite3_int64 at, int size, void **out), (f, at, size, out))
DELAYED(xUnfetch, (sqlite3_file *f, sqlite3_int64 at, void *page), (f, at, page))
DELAYED(xShmLock, (sqlite3_file *f, int first, int count, int flags), (f, first, count, flags))
DELAYED(xShmMap, (sqlite3_file *f, int region, int size, int extend, void volatile **out),
	(f, region, size, extend, out))
/* clang-format on */

static void delayed_barrier(sqlite3_file *file)
{
	maybe_delay();
	real.xShmBarrier(file);
	maybe_delay();
}

/* A checkpoint drops its mapping just after it has read the header of the WAL index. */
static int unfetch_or_hold(sqlite3_file *file, sqlite3_int64 offset, void *page)
{
	if (!page && checkpoint_mode == SQLITE_CHECKPOINT_PASSIVE && plan->hold)
		for (plan->held = 1; plan->held && plan->hold;)
			usleep(100);
	return delayed_xUnfetch(file, offset, page);
}

/* To empty the log, a checkpoint takes all the read locks but the first at once. */
static int lock_or_fail(sqlite3_file *file, int first, int count, int flags)
{
	if (plan->fail_restart && checkpoint_mode == SQLITE_CHECKPOINT_TRUNCATE &&
	    first == SECOND_READ_LOCK && count > 1 && flags & SQLITE_SHM_LOCK)
		return SQLITE_IOERR_SHMLOCK;
	return delayed_xShmLock(file, first, count, flags);
}

static int open_delaying(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
			 int *out_flags)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int result = real_open(vfs, name, file, flags, out_flags);

	if (!file->pMethods)
		return result;
	pthread_mutex_lock(&lock);
	if (!real.iVersion) {
		delaying = real = *file->pMethods;
		delaying.xRead = delayed_xRead;
		delaying.xWrite = delayed_xWrite;
		delaying.xTruncate = delayed_xTruncate;
		delaying.xSync = delayed_xSync;
		delaying.xFileSize = delayed_xFileSize;
		delaying.xLock = delayed_xLock;
		delaying.xUnlock = delayed_xUnlock;
		delaying.xFetch = delayed_xFetch;
		delaying.xUnfetch = unfetch_or_hold;
		delaying.xShmMap = delayed_xShmMap;
		delaying.xShmLock = lock_or_fail;
		delaying.xShmBarrier = delayed_barrier;
	}
	pthread_mutex_unlock(&lock);
	file->pMethods = &delaying;
	return result;
}

/* The daemon registers one VFS, whose files all have the same methods. */
int sqlite3_vfs_register(sqlite3_vfs *vfs, int is_default)
{
	__typeof__(sqlite3_vfs_register) *next = dlsym(RTLD_NEXT, "sqlite3_vfs_register");

	if (sqlite3_stricmp(vfs->zName, "vecfs") == 0) {
		real_open = vfs->xOpen;
		vfs->xOpen = open_delaying;
	}
	return next(vfs, is_default);
}

int sqlite3_wal_checkpoint_v2(sqlite3 *db, const char *name, int mode, int *frames, int *copied)
{
	__typeof__(sqlite3_wal_checkpoint_v2) *next = dlsym(RTLD_NEXT, "sqlite3_wal_checkpoint_v2");

	checkpoint_mode = mode;
	int result = next(db, name, mode, frames, copied);
	checkpoint_mode = -1;
	return result;
}
