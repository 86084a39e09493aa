/* What the clients of a mount share: a collection's files in, standard output out. */
#pragma once

#include "index/base/bytes.h"

/* Opens the directory of a collection in a mount, and returns its descriptor. */
int client_open_collection(const char *path, struct error *err);
/* Opens `name` under the collection's .live/, and returns its descriptor. */
int client_open_live(int collection, const char *name, int flags, struct error *err);
/* Whether calls on `fd` go straight to the daemon, and not through sshfs or the like. */
bool client_is_direct(int fd);
/*
 * Fails if a file system between `fd` and the daemon would answer reads from its page cache. That
 * cuts a generated file at the size that it last had, and a stream at 0. `fd` must be readable.
 */
int client_check_uncached(int fd, struct error *err);
/*
 * sshfs writes in the background. This waits for those writes, and fails if one did. It does
 * nothing where calls go straight to the daemon.
 */
int client_confirm_writes(int fd, struct error *err);
/*
 * After a call on `fd`, a file in a mount, failed: fills err with the daemon's reason, or with
 * errno's if it gives none, and returns -code.
 */
int mount_failure(int fd, struct error *err);
/* Appends all that a file in a mount has left. A failure carries the daemon's reason. */
int client_read(int fd, struct buffer *out, struct error *err);
/* Writes all of `data` to a file in a mount. A failure carries the daemon's reason. */
int client_write(int fd, struct span data, struct error *err);

/*
 * Writes lines to standard output at once. On a terminal, control characters that JSON and file
 * names may hold are escaped. EPIPE, in place of the signal, when the reader has left.
 */
int client_print(struct span lines, struct error *err);
/* The same for text that the caller has made safe, and may have coloured. */
int client_print_as_is(struct span text, struct error *err);
/* The exit status for a result. It says any failure but EPIPE, which is a quiet success. */
int client_exit_status(int result, const struct error *err);
