/* HTTP and HTTPS, as the module vecfs-http.so. Messages quote no address, key or body. */
#pragma once

#include "index/base/bytes.h"

#define HTTP_MODULE "vecfs-http.so"

struct http_client; /* keeps its connection open; for one thread at a time */

/* A header to look for, in the reply or the redirects that lead to it. The first found counts. */
struct http_header {
	const char *name;
	char value[128]; /* left as it is if there is none */
};

struct http_request {
	const char *url;
	struct span json; /* to POST; if absent, a GET that follows redirects */
	const char *key;  /* a bearer token, or NULL */
	uint64_t offset;  /* a GET asks for the bytes from here on; status 206 if it gets them */
	long timeout_ms;  /* for the whole exchange; 0 fails only one that has stalled */
	long connect_timeout_ms;    /* 0 for the usual */
	const char *method;	    /* in place of GET or POST; then no redirect is followed */
	const char *content_type;   /* of `json`, if it is of another type after all */
	const char *const *headers; /* more lines to send, which end with NULL; may be NULL */
	bool takes_any_body;	    /* `receive` gets the body whatever the status */
	bool is_sent_once; /* on a new connection, since libcurl repeats what an old one loses */
	const struct cancel *cancel;
	/* Takes the body of a 2xx reply, piece by piece. Its failure is the request's. */
	int (*receive)(void *context, struct span piece, struct error *err);
	void *context;
	struct http_header *wanted_headers;
	size_t wanted_header_count;
};

struct http_reply {
	/* These two are set before the first piece of the body is received. */
	long status;
	uint64_t size;	     /* of the body, or 0 if it is unknown */
	long retry_after_ms; /* or 0 */
	int redirects;
	bool was_sent; /* some of the request left this machine */
	int sendings;  /* 2 or more if libcurl sent it again, as it does when an old connection dies
			*/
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
