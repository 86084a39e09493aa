/* The socket that a server listens on. */
#pragma once

#include "index/base/error.h"

#include <netdb.h>
#include <sys/socket.h>

struct listen_address {
	char host[NI_MAXHOST]; /* as it was given, without brackets */
	struct sockaddr_storage resolved;
	socklen_t size;
	bool is_loopback;
};

/* Reads HOST:PORT, or [HOST]:PORT for IPv6. A name with both kinds of address gets its IPv4 one. */
int listen_address_resolve(const char *text, struct listen_address *out, struct error *err);
/* Returns a listening socket, and gives its port, which the kernel chooses if that was 0. */
int listen_address_open(const struct listen_address *address, unsigned *port, struct error *err);
