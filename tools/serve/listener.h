/*
 * Speaking HTTP and TLS, as the module vecfs-listener.so. It bounds connections, bodies and the
 * time that a client may take, and knows nothing of what requests mean.
 */
#pragma once

#include "tools/serve/exchange.h"

#define LISTENER_MODULE "vecfs-listener.so"

struct listener;

/* What it points to must outlast the listener. The functions run on each connection's thread. */
struct listener_options {
	int socket;		/* listening; once it has started, the listener closes it */
	const char *cert, *key; /* PEM text; NULL for plain HTTP */
	struct budget *requests, *replies;

	/* Looks at a request before its body is read. A failure refuses it. */
	int (*admit)(void *context, const struct exchange *exchange, struct error *err);
	/* Each sets the status and the reply: for a whole request, or for one that is refused. */
	void (*answer)(void *context, struct exchange *exchange);
	void (*refuse)(void *context, struct exchange *exchange, const struct error *cause);
	void *context;
};

struct listener_module {
	int (*start)(const struct listener_options *options, struct listener **out,
		     struct error *err);
	/* Lets requests in progress send their replies, closes every connection, and frees it. */
	void (*stop)(struct listener *listener);
};
