/*
 * HTTP for the remote back ends: kept-alive connections to the nodes of an address, a deadline,
 * retries and failover. It is thread-safe. No message holds the credential.
 */
#pragma once

#include "store/remote/address.h"
#include "store/store.h"

struct remote_client;

/* How an engine wants to be spoken to. */
struct remote_dialect {
	const char *engine;	  /* for messages, such as "the Chroma server" */
	const char *token_header; /* a header that takes the token, beside Authorization; or NULL */
	bool takes_password;	  /* a credential USER:PASSWORD goes by Basic authentication */
	size_t requests_max;	  /* under way at once; the others wait */
	/* Texts by which a 500 says, as 429 does, to try again. It ends with NULL, or is NULL. */
	const char *const *busy_texts;
};

struct remote_request {
	const char *method;	  /* "GET", "POST", "PUT" or "DELETE" */
	const char *path;	  /* from its first slash, and escaped: see url_add_segment */
	struct span body;	  /* may be absent */
	const char *content_type; /* NULL for JSON */
	/*
	 * Whether it is safe to send twice. Any other is sent again only if it cannot have been
	 * acted on: there was no connection, or the status was 429.
	 */
	bool is_repeatable;
	/* A try that timed out may yet arrive, and would undo a later write. So none follows it. */
	bool must_not_overtake;
	const struct cancel *cancel; /* NULL for the thread's; see cancel_of_thread */
};

/* Starts as {0}. */
struct remote_reply {
	long status;
	struct buffer body; /* never absent */
	bool was_repeated;  /* an earlier try may have been acted on too */
	const char *node;   /* that answered; it lasts as long as the client */
};

void remote_reply_finish(struct remote_reply *reply);

/* Takes `token_file` and `timeout_seconds` from the options. It sends nothing. */
int remote_client_create(const struct remote_address *address, const struct remote_dialect *dialect,
			 const struct store_options *options, struct remote_client **out,
			 struct error *err);
void remote_client_destroy(struct remote_client *client);

/*
 * Replaces what the reply held with a whole answer, of any status but these: 401 and 403 are
 * EACCES, and 408, 429, 502, 503 and 504 are tried again. Fails with EINTR if cancelled, and with
 * EIO, naming the server, once the tries or the time are used up. It never gives EAGAIN.
 */
int remote_send(struct remote_client *client, const struct remote_request *request,
		struct remote_reply *reply, struct error *err);
/*
 * Fails with `code`, and a message that names the server, the status and `reason`, which is the
 * server's own text and may be absent. That is cut short, escaped, and rid of the credential.
 */
int remote_fail(const struct remote_client *client, const struct remote_reply *reply, int code,
		struct span reason, struct error *err);

/* Appends text as one segment of a path, or as a value in a query, with all else escaped. */
void url_add_segment(struct buffer *url, struct span text);
