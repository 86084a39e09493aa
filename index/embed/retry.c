/*
 * A server that says it is busy is waited for, since quotas are commonly counted by the minute. One
 * that is down or broken gets only a few quick tries, so that its user soon hears of it.
 */
#include "index/embed/retry.h"

#include <sys/param.h>
#include <unistd.h>

#define QUICK_TRIES 4
#define FIRST_WAIT_MS 250L
#define MOST_DOUBLINGS 5
#define LONGEST_ASKED_WAIT_MS 300000L
#define CANCEL_POLL_MS 50L

static bool is_busy(long status)
{
	return status == 408 || status == 429 || status > 501;
}

bool retry_is_transient(long status)
{
	return is_busy(status) || status == 500;
}

long retry_next_wait(struct retry *retry, const struct http_reply *reply, struct error *err)
{
	long asked = reply->retry_after_ms;
	long backoff = FIRST_WAIT_MS << MIN(retry->tries, MOST_DOUBLINGS);

	retry->tries++;
	if (retry->tries >= QUICK_TRIES &&
	    (!is_busy(reply->status) || retry->waited_ms >= retry->patience_ms))
		return error_prefix(err, "after %d tries, ", retry->tries);
	if (asked > MAX(LONGEST_ASKED_WAIT_MS, retry->patience_ms))
		return error_prefix(err, "try again in %ld seconds: ", asked / 1000);

	/* A server whose short waits have not helped is given the usual ones. */
	long wait = asked && retry->tries < QUICK_TRIES ? asked : MAX(asked, backoff);
	retry->waited_ms += wait;
	return wait;
}

int retry_sleep(long milliseconds, const struct cancel *cancel, struct error *err)
{
	for (; milliseconds > 0; milliseconds -= CANCEL_POLL_MS) {
		if (cancel_check(cancel, err) < 0)
			return error_result(err);
		usleep((useconds_t)MIN(milliseconds, CANCEL_POLL_MS) * 1000);
	}
	return 0;
}
