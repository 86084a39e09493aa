/* HTTP and HTTPS, as the module vecfs-http.so. Messages quote no address, key or body. */
#pragma once

#include "index/base/bytes.h"

#define HTTP_MODULE "vecfs-http.so"

struct http_client; /* keeps its connection open; for one thread at a time */

struct http_request {
	const char *url;
	struct span json; /* to POST; if absent, a GET that follows redirects */
	const char *key;  /* a bearer token, or NULL */
	long timeout_ms;  /* for the whole exchange; 0 fails only one that has stalled */
	const struct cancel *cancel;
	/* Takes the body of a 2xx reply, piece by piece. Its failure is the request's. */
	int (*receive)(void *context, struct span piece, struct error *err);
	void *context;
};

struct http_reply {
	long status;
	long retry_after; /* seconds, or 0 */
};

struct http_module {
	/* NULL if out of memory. */
	struct http_client *(*create)(void);
	void (*destroy)(struct http_client *client);
	/*
	 * Succeeds with any HTTP status. Fails with EAGAIN if that may be transient, EINTR if
	 * cancelled, and otherwise EIO.
	 */
	int (*send)(struct http_client *client, const struct http_request *request,
		    struct http_reply *reply, struct error *err);
};
