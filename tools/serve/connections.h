/*
 * A listener's open connections: how many there may be, and by when each client must take its next
 * step. libmicrohttpd only times silence, which a client that sends a byte now and then outlasts.
 */
#pragma once

#include "index/base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

#define CONNECTIONS_MAX 256

struct connection {
	int socket;
	bool is_surplus; /* past the limit, so it is only told so */
	/* As time_elapsed(), and INFINITY for none. The connection's own thread sets them. */
	_Atomic double deadline, waiting_since;
	bool is_counted;
	struct connection *next;
};

struct connections {
	pthread_mutex_t lock;
	pthread_cond_t stop_wanted;
	pthread_t watchdog;
	bool is_stopping;
	size_t counted;
	struct connection *first;
};

/* Starts a thread, which shuts down each socket whose deadline has passed. */
int connections_init(struct connections *connections, struct error *err);
void connections_finish(struct connections *connections);

/*
 * Adds one that is waiting for its first request. At the limit, it takes the place of the one that
 * has waited longest for a request. NULL if memory is short.
 */
struct connection *connections_add(struct connections *connections, int socket);
/* Frees it. Call it before the socket is closed. */
void connections_remove(struct connections *connections, struct connection *connection);

/* What the connection waits for from now on. */
void connection_await_request(struct connection *connection);
/* `bytes` of a body have come since `started`. */
void connection_await_body(struct connection *connection, double started, size_t bytes);
void connection_await_server(struct connection *connection);
void connection_await_reader(struct connection *connection, size_t bytes);
