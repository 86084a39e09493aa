/* When to send an HTTP request again, and how long to wait first. */
#pragma once

#include "index/embed/http.h"

#define RETRY_DEFAULT_PATIENCE_MS 90000L

/* One request's tries. Starts with only `patience_ms` set. */
struct retry {
	long patience_ms; /* how long a busy server is waited for, in all */
	long waited_ms;
	int tries;
};

/* Whether a request that got this status may yet succeed as it is. */
bool retry_is_transient(long status);
/*
 * Counts a try that failed in a way that may be transient, for the reason in `err`. Returns the
 * milliseconds to wait before the next. If it is time to give up, it adds that to `err` and fails.
 */
long retry_next_wait(struct retry *retry, const struct http_reply *reply, struct error *err);
/* Sleeps, but ends with EINTR soon after a cancellation. */
int retry_sleep(long milliseconds, const struct cancel *cancel, struct error *err);
