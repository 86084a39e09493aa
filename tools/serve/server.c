/* Puts the socket, the guard, the listener and the API together. */
#include "tools/serve/server.h"

#include "index/embed/module.h"
#include "tools/serve/api.h"
#include "tools/serve/guard.h"
#include "tools/serve/listener.h"
#include "tools/serve/socket.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define FILE_BYTES_MAX ((size_t)1 << 20)
#define REQUEST_BUDGET ((size_t)256 << 20)
#define CONTAINER_MEMORY_FILE "/sys/fs/cgroup/memory.max"

struct server {
	struct listen_address address;
	int socket; /* until the listener has it */
	struct buffer url, cert, key;
	struct guard guard;
	struct budget requests, replies;
	struct api api;
	const struct listener_module *module;
	struct listener *listener;
};

int server_options_check(const struct server_options *options, struct error *err)
{
	if (!options->listen && (options->token_file || options->cert || options->key ||
				 options->no_token || options->allow_reset))
		return error_set(
			err, EINVAL,
			"token_file, no_token, cert, key and allow_reset need listen=HOST:PORT");
	if (!options->cert != !options->key)
		return error_set(err, EINVAL, "give both cert=FILE and key=FILE, or neither");
	if (options->token_file && options->no_token)
		return error_set(err, EINVAL, "give token_file=FILE or no_token, not both");
	return 0;
}

static int read_file(const char *path, struct buffer *out, struct error *err)
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	buffer_add_text(out, "");
	if (fd < 0 || read_to_end(fd, FILE_BYTES_MAX, out) < 0)
		return error_errno(err, "cannot read %s", path);
	return buffer_check(out, err);
}

/* The least of the machine's memory, the container's, and the process's own limit. */
static size_t usable_memory(void)
{
	CLEANUP(buffer_finish) struct buffer container = {0};
	size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
	struct rlimit space;
	struct error ignored;

	if (getrlimit(RLIMIT_AS, &space) == 0)
		bytes = MIN(bytes, space.rlim_cur);
	if (read_file(CONTAINER_MEMORY_FILE, &container, &ignored) == 0 &&
	    strtoull(container.data, NULL, 10))
		bytes = MIN(bytes, strtoull(container.data, NULL, 10));
	return bytes;
}

static int set_up_guard(struct server *server, const struct server_options *options,
			struct error *err)
{
	CLEANUP(buffer_finish) struct buffer token = {0};

	if (server->address.is_loopback)
		server->guard.loopback_host = server->address.host;
	else if (!options->token_file && !options->no_token)
		return error_set(
			err, EINVAL,
			"other machines can reach %s, and file modes do not guard a port: "
			"give token_file=FILE, or no_token to let anyone read and change the store",
			options->listen);
	if (!options->token_file)
		return 0;
	if (read_file(options->token_file, &token, err) < 0)
		return error_result(err);
	if (guard_set_token(&server->guard, buffer_span(&token), err) < 0)
		return error_prefix(err, "token_file=%s: ", options->token_file);
	return 0;
}

static int set_up(struct server *server, const struct server_options *options, struct error *err)
{
	unsigned port = 0;

	if (listen_address_resolve(options->listen, &server->address, err) < 0 ||
	    set_up_guard(server, options, err) < 0 ||
	    (options->cert && (read_file(options->cert, &server->cert, err) < 0 ||
			       read_file(options->key, &server->key, err) < 0)))
		return error_result(err);
	if (module_load(LISTENER_MODULE, (const void **)&server->module, err) < 0)
		return error_prefix(err, "cannot serve HTTP: ");
	server->socket = listen_address_open(&server->address, &port, err);
	if (server->socket < 0)
		return error_prefix(err, "cannot listen on %s: ", options->listen);
	buffer_printf(&server->url, "%s://%.*s:%u", options->cert ? "https" : "http",
		      (int)(strrchr(options->listen, ':') - options->listen), options->listen,
		      port);
	return buffer_check(&server->url, err);
}

int server_create(const struct server_options *options, struct server **out, struct error *err)
{
	struct server *server = calloc(1, sizeof(*server));

	if (!server)
		return error_nomem(err);
	server->socket = -1;
	server->requests.limit = REQUEST_BUDGET;
	server->requests.cure = "split it into smaller ones";
	server->replies.limit = usable_memory() / 4;
	server->replies.cure = "ask for fewer records or parts, or page with limit and offset";
	api_init(&server->api, options->allow_reset);
	if (set_up(server, options, err) < 0) {
		server_destroy(server);
		return error_result(err);
	}
	*out = server;
	return 0;
}

const char *server_url(const struct server *server)
{
	return server->url.data;
}

static int admit(void *server, const struct exchange *exchange, struct error *err)
{
	return guard_check(&((struct server *)server)->guard, exchange, err);
}

static void answer(void *server, struct exchange *exchange)
{
	api_answer(&((struct server *)server)->api, exchange);
}

static void refuse(void *server, struct exchange *exchange, const struct error *cause)
{
	api_refuse(&((struct server *)server)->api, exchange, cause);
}

int server_start(struct server *server, struct store *store, struct error_log *log,
		 struct error *err)
{
	struct listener_options options = {
		.socket = server->socket,
		.cert = server->cert.data,
		.key = server->key.data,
		.requests = &server->requests,
		.replies = &server->replies,
		.admit = admit,
		.answer = answer,
		.refuse = refuse,
		.context = server,
	};

	api_attach(&server->api, store, log);
	/* The library may close the socket even when it fails, so that is left to it. */
	server->socket = -1;
	return server->module->start(&options, &server->listener, err);
}

void server_destroy(struct server *server)
{
	if (!server)
		return;
	if (server->listener)
		server->module->stop(server->listener);
	close_fd(&server->socket);
	buffer_finish(&server->url);
	buffer_finish(&server->cert);
	buffer_finish(&server->key);
	free(server);
}
