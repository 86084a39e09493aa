/* Writing an error's message, which is cut short if it does not fit. Nothing here allocates. */
#include "index/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *text)
{
	size_t used = strlen(err->message);
	size_t size = strnlen(text, sizeof(err->message) - used - 1);

	memcpy(err->message + used, text, size);
	err->message[used + size] = '\0';
}

void error_fill(struct error *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	err->code = code;
}

void error_fill_errno(struct error *err, const char *format, ...)
{
	char scratch[128];
	va_list args;

	err->code = errno ? errno : EIO;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	append(err, ": ");
	append(err, strerror_r(err->code, scratch, sizeof(scratch)));
}

void error_prepend(struct error *err, const char *format, ...)
{
	struct error cause = *err;
	va_list args;

	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	append(err, cause.message);
}

int cancel_check(const struct cancel *cancel, struct error *err)
{
	if (cancel && cancel->requested(cancel->context))
		return error_set(err, EINTR, "interrupted");
	return 0;
}

static bool is_never_requested(void *context)
{
	return false;
}

const struct cancel cancel_never = {is_never_requested, NULL};

static _Thread_local const struct cancel *thread_cancel;

void cancel_set_for_thread(const struct cancel *cancel)
{
	thread_cancel = cancel;
}

const struct cancel *cancel_of_thread(void)
{
	return thread_cancel;
}
