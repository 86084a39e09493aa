/* Spreading one piece of work over the processors. */
#pragma once

#include <stddef.h>

/*
 * The stack of a daemon's thread, of which the index may take a third. ThreadSanitizer keeps most
 * of a megabyte of its own there.
 */
#ifdef __SANITIZE_THREAD__
#define THREAD_STACK_BYTES ((size_t)2 << 20)
#else
#define THREAD_STACK_BYTES ((size_t)1 << 20)
#endif

/* The processors that this process may run on, unless VECFS_THREADS gives another number. */
size_t parallel_processor_count(void);

/*
 * Calls work(context) on this thread and on up to max_threads - 1 others, and waits for them all.
 * The calls must divide the work among themselves, so that it is done even if no thread can be
 * started.
 */
void parallel_run(size_t max_threads, void (*work)(void *context), void *context);
