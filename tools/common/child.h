/* Running other programs. For a caller that has one thread. */
#pragma once

#include "index/base/bytes.h"

#include <sys/types.h>

struct child {
	const char *const *argv; /* the first is looked up in PATH */
	int streams[3];		 /* its standard descriptors; -1 for /dev/null */
	const char *folder;	 /* where it starts, or NULL */
	bool is_shielded;	 /* from the terminal's signals; it then dies with the caller */

	/* Limits, or 0 for none. Time ends it with SIGALRM, and output to a file with SIGXFSZ. */
	unsigned seconds;
	size_t memory, output;
};

/* Returns the process id. ENOENT if the program is not installed. */
pid_t child_start(const struct child *child, struct error *err);
/* Returns the status as waitpid(2) gives it. A signal ends the child, and gives EINTR. */
int child_run(const struct child *child, struct error *err);
/* Runs another vecfs command, which says its own failures. Fails unless that exits with 0. */
int child_run_vecfs(const char *const *arguments, struct error *err);

/* Returns the descriptor of a file in memory that holds `content`. */
int memory_file_create(struct span content, struct error *err);
/* Appends all of such a file, wherever its offset stands. */
int memory_file_read(int fd, struct buffer *out, struct error *err);
