/* What the subcommands tell a person, on standard error. */
#pragma once

#include "index/base/bytes.h"

/* Prints "vecfs: MESSAGE", with control characters escaped. */
PRINTF(1, 2) void say(const char *format, ...);
/* Says the error and returns EXIT_FAILURE. */
int say_failure(const struct error *err);
/* Says what is wrong, points to `vecfs [COMMAND] --help`, and returns EXIT_USAGE. */
PRINTF(2, 3) int say_usage(const char *command, const char *format, ...);
/* The same, when getopt_long, with options that start with ':', has returned ':' or '?'. */
int say_bad_option(const char *command, int result, char **argv);
/* For a command whose only option is --help: true, with the exit status, if any was given. */
bool answer_options(const char *command, const char *help, int argc, char **argv, int *status);
/* Reads an argument that is all digits, and fits in 63 bits. */
bool parse_count(const char *text, uint64_t *count);

/* The length in bytes of the control character that starts `text`, or 0 if none does. */
size_t control_size(struct span text);
/* Appends text with each byte of a control character as \xNN. A tab is left as it is. */
void add_escaped(struct buffer *out, struct span text);
/* The columns of the terminal on `fd`; 80 if it does not say. */
unsigned terminal_width(int fd);

/* A bar with the rate and the time left. It draws only on a terminal. Starts as {.label, .unit}. */
struct progress {
	const char *label;
	const char *unit; /* what `items` counts, such as "records"; NULL for bytes */
	double started, drawn;
};

/* `done` of `total` gives the bar and the time left; a total of 0 is unknown. */
void progress_update(struct progress *progress, uint64_t done, uint64_t total, uint64_t items);
/* Has the next update drawn, however soon it comes. */
void progress_hurry(struct progress *progress);
/* Shows why the work waits: on a terminal, in place of the bar until the wait is ended. */
void progress_show_wait(const char *reason);
void progress_end_wait(void);
/* Clears the bar. */
void progress_finish(struct progress *progress);
