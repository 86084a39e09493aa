/* libmicrohttpd, with a thread for each connection, since the store's calls block. */
#include "tools/serve/listener.h"

#include "index/base/clock.h"
#include "index/embed/module.h"
#include "tools/serve/connections.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

/* So many connections past the limit are told why. Any more are closed as they come. */
#define SURPLUS_MAX 32
#define STACK_BYTES ((size_t)512 << 10)
#define BUFFER_BYTES ((size_t)64 << 10) /* of a connection; the headers must fit in it */
#define SILENCE_SECONDS 60U
#define LINGER_SECONDS 2
#define STOP_SECONDS 5
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

struct listener {
	struct listener_options options;
	struct MHD_Daemon *daemon;
	struct connections connections;
	atomic_bool is_stopping;
	atomic_int unsent; /* replies that are being made or sent */
	atomic_bool has_started;
	char complaint[256]; /* the library's first, while it starts */
};

/* An exchange, with what only the listener needs. */
struct transaction {
	struct exchange exchange;
	struct listener *listener;
	struct connection *connection;
	double started;
	size_t received;
	struct error failure; /* once this is set, the rest of the body is dropped */
	bool is_answered, leaves_body_unread;
};

/* A client may close its half at once and still want the reply, so quick requests never look. */
static bool is_abandoned(void *context)
{
	const struct transaction *transaction = context;
	struct pollfd peer = {transaction->connection->socket, POLLRDHUP, 0};

	return time_elapsed() - transaction->started > 1 && poll(&peer, 1, 0) > 0;
}

static const char *header(struct MHD_Connection *client, const char *name)
{
	return MHD_lookup_connection_value(client, MHD_HEADER_KIND, name);
}

static struct transaction *transaction_create(struct listener *listener,
					      struct MHD_Connection *client)
{
	struct connection *connection =
		MHD_get_connection_info(client, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
	struct transaction *transaction = connection ? calloc(1, sizeof(*transaction)) : NULL;

	if (!transaction)
		return NULL;
	transaction->listener = listener;
	transaction->connection = connection;
	transaction->started = time_elapsed();
	transaction->exchange = (struct exchange){
		.host = header(client, MHD_HTTP_HEADER_HOST),
		.origin = header(client, MHD_HTTP_HEADER_ORIGIN),
		.content_type = header(client, MHD_HTTP_HEADER_CONTENT_TYPE),
		.authorization = header(client, MHD_HTTP_HEADER_AUTHORIZATION),
		.chroma_token = header(client, "X-Chroma-Token"),
		.limit = MHD_lookup_connection_value(client, MHD_GET_ARGUMENT_KIND, "limit"),
		.offset = MHD_lookup_connection_value(client, MHD_GET_ARGUMENT_KIND, "offset"),
		.cancel = {is_abandoned, transaction},
		.request_memory.budget = listener->options.requests,
		.reply_memory.budget = listener->options.replies,
	};
	return transaction;
}

static int refuse_size(struct error *err)
{
	return error_set(err, EFBIG, "the body is over %zu MiB; send fewer records in a request",
			 BODY_BYTES_MAX >> 20);
}

static int check_head(struct transaction *transaction, struct MHD_Connection *client,
		      struct error *err)
{
	const struct listener_options *options = &transaction->listener->options;
	const char *length = header(client, MHD_HTTP_HEADER_CONTENT_LENGTH);
	unsigned long long size = length ? strtoull(length, NULL, 10) : 0;

	transaction->exchange.has_body = size || header(client, MHD_HTTP_HEADER_TRANSFER_ENCODING);
	if (transaction->connection->is_surplus)
		return error_set(err, EBUSY,
				 "the server has its limit of %d connections; try again",
				 CONNECTIONS_MAX);
	if (transaction->listener->is_stopping)
		return error_set(err, ESHUTDOWN, "the server is stopping");
	if (options->admit(options->context, &transaction->exchange, err) < 0)
		return error_result(err);
	return size > BODY_BYTES_MAX ? refuse_size(err) : 0;
}

/* Memory is charged as the bytes come, so that announcing a large body holds none. */
static void take_piece(struct transaction *transaction, const char *piece, size_t size)
{
	struct exchange *exchange = &transaction->exchange;
	struct error *failure = &transaction->failure;

	transaction->received += size;
	connection_await_body(transaction->connection, transaction->started, transaction->received);
	if (transaction->received > BODY_BYTES_MAX) {
		(void)refuse_size(failure);
	} else if (!failure->code &&
		   charge_add_or_release(&exchange->request_memory, size, failure) == 0) {
		buffer_add(&exchange->body, piece, size);
		buffer_check(&exchange->body, failure);
	}
	if (failure->code) {
		buffer_finish(&exchange->body);
		charge_release(&exchange->request_memory);
	}
}

static enum MHD_Result respond(struct transaction *transaction, struct MHD_Connection *client)
{
	const struct listener_options *options = &transaction->listener->options;
	struct exchange *exchange = &transaction->exchange;

	transaction->is_answered = true;
	transaction->listener->unsent++;
	connection_await_server(transaction->connection);
	if (transaction->failure.code)
		options->refuse(options->context, exchange, &transaction->failure);
	else
		options->answer(options->context, exchange);
	buffer_finish(&exchange->body);
	charge_release(&exchange->request_memory);
	connection_await_reader(transaction->connection, exchange->reply.size);
	if (exchange->reply.failed)
		return MHD_NO;

	struct MHD_Response *response = MHD_create_response_from_buffer(
		exchange->reply.size, exchange->reply.data, MHD_RESPMEM_PERSISTENT);
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
	/* What Chroma sends when it is not tracing. Its client puts this in each exception. */
	if (exchange->status >= MHD_HTTP_BAD_REQUEST)
		MHD_add_response_header(response, "chroma-trace-id",
					"00000000000000000000000000000000");
	if (exchange->status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");

	enum MHD_Result result = MHD_queue_response(client, exchange->status, response);
	MHD_destroy_response(response);
	return result;
}

/* It is called once with the headers, once for each piece of the body, and once at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *client, const char *path,
				  const char *method, const char *version, const char *piece,
				  size_t *piece_size, void **state)
{
	struct transaction *transaction = *state;

	if (transaction && *piece_size == 0)
		return respond(transaction, client);
	if (transaction) {
		take_piece(transaction, piece, *piece_size);
		*piece_size = 0;
		/* The library cannot reply in the middle of a body, and this one may never end. */
		return transaction->received > 2 * BODY_BYTES_MAX ? MHD_NO : MHD_YES;
	}

	*state = transaction = transaction_create(context, client);
	if (!transaction)
		return MHD_NO;
	transaction->exchange.method = method;
	transaction->exchange.path = path;
	connection_await_body(transaction->connection, transaction->started, 0);
	if (check_head(transaction, client, &transaction->failure) == 0)
		return MHD_YES;
	transaction->leaves_body_unread = transaction->exchange.has_body;
	return respond(transaction, client);
}

/*
 * Closing a socket that has unread bytes resets it, and a client that is still sending its body
 * would see that in place of the reason for the refusal.
 */
static void linger(int socket)
{
	struct pollfd peer = {socket, POLLIN, 0};
	double until = time_elapsed() + LINGER_SECONDS;
	char dropped[16384];

	while (time_elapsed() < until)
		if (poll(&peer, 1, 100) > 0 && recv(socket, dropped, sizeof(dropped), 0) <= 0)
			return;
}

static void on_completed(void *context, struct MHD_Connection *client, void **state,
			 enum MHD_RequestTerminationCode how)
{
	struct transaction *transaction = *state;

	if (!transaction)
		return;
	buffer_finish(&transaction->exchange.body);
	buffer_finish(&transaction->exchange.reply);
	charge_release(&transaction->exchange.request_memory);
	charge_release(&transaction->exchange.reply_memory);
	transaction->listener->unsent -= transaction->is_answered;
	if (transaction->leaves_body_unread)
		linger(transaction->connection->socket);
	connection_await_request(transaction->connection);
	free(transaction);
	*state = NULL;
}

static void on_connection(void *context, struct MHD_Connection *client, void **state,
			  enum MHD_ConnectionNotificationCode what)
{
	struct connections *connections = &((struct listener *)context)->connections;

	if (what == MHD_CONNECTION_NOTIFY_STARTED)
		*state = connections_add(
			connections,
			MHD_get_connection_info(client, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd);
	else
		connections_remove(connections, *state);
}

/* A %2F in a name must last until the path has been split. */
static size_t keep_escapes(void *context, struct MHD_Connection *client, char *text)
{
	return strlen(text);
}

/* Once it runs, the library complains only of clients, who could fill the log that way. */
PRINTF(2, 0) static void on_complaint(void *context, const char *format, va_list arguments)
{
	struct listener *listener = context;
	static atomic_flag has_complained = ATOMIC_FLAG_INIT;

	if (listener->has_started || atomic_flag_test_and_set(&has_complained))
		return;
	vsnprintf(listener->complaint, sizeof(listener->complaint), format, arguments);
	listener->complaint[strcspn(listener->complaint, "\n")] = '\0';
}

static struct MHD_Daemon *start_daemon(struct listener *listener)
{
	const struct listener_options *options = &listener->options;
	struct MHD_OptionItem tls[] = {
		{options->cert ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0,
		 (void *)options->cert},
		{MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)options->key},
		{MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
		{MHD_OPTION_END, 0, NULL},
	};
	struct MHD_OptionItem limits[] = {
		{MHD_OPTION_LISTEN_SOCKET, options->socket, NULL},
		{MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX + SURPLUS_MAX, NULL},
		{MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_SECONDS, NULL},
		{MHD_OPTION_CONNECTION_MEMORY_LIMIT, BUFFER_BYTES, NULL},
		{MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, NULL},
		{MHD_OPTION_END, 0, NULL},
	};
	unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
			 MHD_USE_ITC | MHD_USE_ERROR_LOG | (options->cert ? MHD_USE_TLS : 0);

	return MHD_start_daemon(flags, 0, NULL, NULL, on_request, listener,
				MHD_OPTION_EXTERNAL_LOGGER, on_complaint, listener,
				MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
				MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener,
				MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL, MHD_OPTION_ARRAY,
				limits, MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
}

static int start(const struct listener_options *options, struct listener **out, struct error *err)
{
	CLEANUP(free_pointer) struct listener *listener = calloc(1, sizeof(*listener));

	if (!listener)
		return error_nomem(err);
	listener->options = *options;
	if (connections_init(&listener->connections, err) < 0)
		return error_result(err);
	listener->daemon = start_daemon(listener);
	listener->has_started = true;
	if (!listener->daemon) {
		connections_finish(&listener->connections);
		return error_set(err, EINVAL, "cannot serve%s: %s",
				 options->cert
					 ? " with cert= and key=, which must be a certificate "
					   "and its private key, as PEM with no password"
					 : "",
				 listener->complaint);
	}
	*out = listener;
	listener = NULL;
	return 0;
}

static void stop(struct listener *listener)
{
	double until = time_elapsed() + STOP_SECONDS;

	listener->is_stopping = true;
	while (listener->unsent && time_elapsed() < until)
		poll(NULL, 0, 5);
	/* This shuts the sockets down, which cancels what is still running, and waits for it. */
	MHD_stop_daemon(listener->daemon);
	connections_finish(&listener->connections);
	free(listener);
}

const struct listener_module MODULE_TABLE = {start, stop};
