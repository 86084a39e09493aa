/*
 * Read-only mappings of files that survive a failed read.
 *
 * Touching a mapped page that the disk cannot deliver, or that lies past the end of a file that was
 * cut short, raises SIGBUS. For these mappings the handler sets a flag and puts zeros in the page's
 * place. So check the flag after reading, and throw the result away if it is set. Threads that read
 * a mapping must not block SIGBUS.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* NULL, with errno set, if it fails. `faulted` must outlast the mapping. */
char *mapping_create(int fd, int64_t offset, size_t size, atomic_bool *faulted);
/* Takes NULL. No thread may still be reading it. */
void mapping_destroy(char *start, size_t size);
