#include "tools/serve/socket.h"

#include "index/base/bytes.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_loopback(const struct sockaddr_storage *address)
{
	if (address->ss_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
	return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
	       IN_LOOPBACKNET;
}

int listen_address_resolve(const char *text, struct listen_address *out, struct error *err)
{
	const char *colon = strrchr(text, ':');
	const char *port = colon ? colon + 1 : "";
	struct span host = {text, colon ? (size_t)(colon - text) : 0};
	bool has_brackets = host.size >= 2 && text[0] == '[' && colon[-1] == ']';

	if (has_brackets)
		host = (struct span){text + 1, host.size - 2};
	if (host.size == 0 || host.size >= sizeof(out->host) || !*port ||
	    (!has_brackets && memchr(host.data, ':', host.size)) ||
	    port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
		return error_set(err, EINVAL,
				 "listen=%s is not HOST:PORT, such as 127.0.0.1:8000 or [::1]:8000",
				 text);
	snprintf(out->host, sizeof(out->host), "%.*s", (int)host.size, host.data);

	struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
	struct addrinfo *found;
	int failure = getaddrinfo(out->host, port, &hints, &found);
	if (failure)
		return error_set(err, EINVAL, "cannot listen on %s: %s", text,
				 gai_strerror(failure));

	const struct addrinfo *chosen = found;
	while (chosen->ai_family != AF_INET && chosen->ai_next)
		chosen = chosen->ai_next;
	memcpy(&out->resolved, chosen->ai_addr, chosen->ai_addrlen);
	out->size = chosen->ai_addrlen;
	out->is_loopback = is_loopback(&out->resolved);
	freeaddrinfo(found);
	return 0;
}

int listen_address_open(const struct listen_address *address, unsigned *port, struct error *err)
{
	int fd = socket(address->resolved.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} bound = {0};
	socklen_t size = sizeof(bound);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    bind(fd, (const struct sockaddr *)&address->resolved, address->size) < 0 ||
	    listen(fd, SOMAXCONN) < 0 || getsockname(fd, &bound.any, &size) < 0) {
		int code = errno;

		close_fd(&fd);
		return error_set(err, code, "%s",
				 code == EADDRINUSE
					 ? "the port is in use; stop what has it, such as Chroma, "
					   "or choose another with -o listen=HOST:PORT"
					 : strerror(code));
	}
	*port = ntohs(bound.any.sa_family == AF_INET6 ? bound.v6.sin6_port : bound.v4.sin_port);
	return fd;
}
