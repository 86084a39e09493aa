/*
 * A failure is an errno and a sentence that names the cause and, where there is one, the cure.
 * A function that takes a struct error returns 0 (or a count) on success and -code on failure.
 * Messages reach logs, so they never quote a document, a metadata value or a vector.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

#define PRINTF(string, first) __attribute__((format(printf, string, first)))
#define CLEANUP(function) __attribute__((cleanup(function)))

struct error {
	int code;
	char message[512];
};

PRINTF(3, 4) void error_fill(struct error *err, int code, const char *format, ...);
PRINTF(2, 3) void error_fill_errno(struct error *err, const char *format, ...);
PRINTF(2, 3) void error_prepend(struct error *err, const char *format, ...);

/* Inline, like the macros below, so that analysers can see that the result is negative. */
static inline int error_result(const struct error *err)
{
	int result = -err->code;

	return result < 0 ? result : -EIO;
}

/* Each fills err and gives -code. */
#define error_set(err, code, ...) (error_fill(err, code, __VA_ARGS__), error_result(err))
/* Takes the code from errno, and adds ": " and its description. */
#define error_errno(err, ...) (error_fill_errno(err, __VA_ARGS__), error_result(err))
/* Puts context in front of the message that err holds. */
#define error_prefix(err, ...) (error_prepend(err, __VA_ARGS__), error_result(err))
#define error_nomem(err) error_set(err, ENOMEM, "out of memory")

/* Long work asks now and then, from any thread, whether its caller has given up. */
struct cancel {
	bool (*requested)(void *context);
	void *context;
};

/* For steps that must not be left half done. */
extern const struct cancel cancel_never;

/* Fails with EINTR once the caller has given up. cancel may be NULL. */
int cancel_check(const struct cancel *cancel, struct error *err);
/*
 * A thread that serves a request names that request's cancel, or NULL once it is done. So a call
 * that is quick on one machine, and takes no cancel, can still be given up when a server hangs.
 */
void cancel_set_for_thread(const struct cancel *cancel);
const struct cancel *cancel_of_thread(void);
