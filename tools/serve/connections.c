#include "tools/serve/connections.h"

#include "index/base/clock.h"
#include "index/base/lock.h"

#include <math.h>
#include <stdlib.h>
#include <sys/socket.h>

#define PATIENCE_SECONDS 10
#define STALL_SECONDS 30 /* in a body, however much of it has come */
/* Longer than the 40 s for which Chroma's client reuses a connection, so that it closes first. */
#define IDLE_SECONDS 60
/* A client that has only just been answered is likely to be sending its next request. */
#define EVICTABLE_SECONDS 1
#define BYTES_PER_SECOND_MIN 32768.0

static void cut_off(struct connections *connections, struct connection *connection)
{
	assert(lock_is_held(&connections->lock));
	shutdown(connection->socket, SHUT_RDWR);
	connections->counted -= connection->is_counted;
	connection->is_counted = false;
}

static void *watch(void *argument)
{
	struct connections *connections = argument;

	lock_acquire(&connections->lock);
	while (!connections->is_stopping) {
		struct timespec wake = clock_read(CLOCK_MONOTONIC);
		double now = time_elapsed();

		for (struct connection *each = connections->first; each; each = each->next)
			if (each->deadline < now)
				cut_off(connections, each);
		wake.tv_sec++;
		pthread_cond_clockwait(&connections->stop_wanted, &connections->lock,
				       CLOCK_MONOTONIC, &wake);
	}
	lock_release(&connections->lock);
	return NULL;
}

int connections_init(struct connections *connections, struct error *err)
{
	*connections = (struct connections){.lock = PTHREAD_MUTEX_INITIALIZER,
					    .stop_wanted = PTHREAD_COND_INITIALIZER};
	if (pthread_create(&connections->watchdog, NULL, watch, connections) != 0)
		return error_set(err, EAGAIN, "cannot start a thread");
	return 0;
}

void connections_finish(struct connections *connections)
{
	lock_acquire(&connections->lock);
	connections->is_stopping = true;
	pthread_cond_signal(&connections->stop_wanted);
	lock_release(&connections->lock);
	pthread_join(connections->watchdog, NULL);
}

static void evict_longest_waiting(struct connections *connections)
{
	struct connection *chosen = NULL;
	double earliest = time_elapsed() - EVICTABLE_SECONDS;

	for (struct connection *each = connections->first; each; each = each->next) {
		double since = each->waiting_since;

		if (each->is_counted && since < earliest) {
			chosen = each;
			earliest = since;
		}
	}
	if (chosen)
		cut_off(connections, chosen);
}

struct connection *connections_add(struct connections *connections, int socket)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	double now = time_elapsed();

	if (!connection)
		return NULL;
	lock_acquire(&connections->lock);
	if (connections->counted == CONNECTIONS_MAX)
		evict_longest_waiting(connections);
	connection->socket = socket;
	connection->is_surplus = connections->counted == CONNECTIONS_MAX;
	connection->is_counted = !connection->is_surplus;
	connection->waiting_since = now;
	connection->deadline = now + (connection->is_surplus ? 1 : PATIENCE_SECONDS);
	connection->next = connections->first;
	connections->first = connection;
	connections->counted += connection->is_counted;
	lock_release(&connections->lock);
	return connection;
}

void connections_remove(struct connections *connections, struct connection *connection)
{
	struct connection **link = &connections->first;

	if (!connection)
		return;
	lock_acquire(&connections->lock);
	while (*link != connection)
		link = &(*link)->next;
	*link = connection->next;
	connections->counted -= connection->is_counted;
	lock_release(&connections->lock);
	free(connection);
}

void connection_await_request(struct connection *connection)
{
	double now = time_elapsed();

	connection->waiting_since = now;
	connection->deadline = now + IDLE_SECONDS;
}

void connection_await_body(struct connection *connection, double started, size_t bytes)
{
	double earned = started + (double)bytes / BYTES_PER_SECOND_MIN;

	connection->waiting_since = INFINITY;
	connection->deadline = fmin(earned + PATIENCE_SECONDS, time_elapsed() + STALL_SECONDS);
}

void connection_await_server(struct connection *connection)
{
	connection->waiting_since = connection->deadline = INFINITY;
}

void connection_await_reader(struct connection *connection, size_t bytes)
{
	connection->waiting_since = INFINITY;
	connection->deadline =
		time_elapsed() + PATIENCE_SECONDS + (double)bytes / BYTES_PER_SECOND_MIN;
}
