/*
 * A request goes to the node that last answered, and after a failure to the next. The lock guards
 * the idle connections and what is known of the nodes, and is never held across a request.
 */
#include "store/remote/client.h"

#include "index/embed/module.h"
#include "index/embed/retry.h"
#include "store/format/json/text.h"
#include "store/remote/credential.h"

#include <ctype.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#define REPLY_BYTES_MAX ((size_t)1 << 30)
#define REASON_BYTES_MAX 240
#define FIRST_WAIT_MS 50L
#define LONGEST_WAIT_MS 2000L
/* Rounds of all the nodes while none is there. A busy one is tried until the deadline. */
#define ROUNDS_WITHOUT_ANSWER 3
/* One command makes many calls, so after a time-out those that follow at once fail at once. */
#define SILENCE_REMEMBERED_SECONDS 1.0
#define CANCEL_POLL_NANOSECONDS 50000000

struct remote_client {
	struct remote_address address;
	struct remote_dialect dialect;
	struct credential credential;
	double timeout_seconds;
	const struct http_module *http;

	pthread_mutex_t lock;
	pthread_cond_t connection_returned;
	size_t preferred_node;
	double last_answer_time, silent_until;
	struct error silence;
	size_t busy_count, idle_count;
	struct http_client *idle[];
};

/* One request, through all its tries. */
struct attempt {
	struct remote_client *client;
	const struct remote_request *request;
	struct remote_reply *reply;
	const struct cancel *cancel;
	struct http_client *connection;
	double started, deadline;
	size_t node, tries;
	size_t silent_tries; /* the latest, that got no answer */
	struct http_reply last;
};

void remote_reply_finish(struct remote_reply *reply)
{
	buffer_finish(&reply->body);
	*reply = (struct remote_reply){0};
}

int remote_client_create(const struct remote_address *address, const struct remote_dialect *dialect,
			 const struct store_options *options, struct remote_client **out,
			 struct error *err)
{
	struct remote_client *client =
		calloc(1, sizeof(*client) + dialect->requests_max * sizeof(struct http_client *));

	if (!client)
		return error_nomem(err);
	client->address = *address;
	client->dialect = *dialect;
	client->timeout_seconds =
		options->timeout_seconds > 0 ? options->timeout_seconds : TIMEOUT_SECONDS_DEFAULT;
	pthread_mutex_init(&client->lock, NULL);
	pthread_cond_init(&client->connection_returned, NULL);

	int rc = module_load(HTTP_MODULE, (const void **)&client->http, err);
	if (rc == 0 && options->token_file)
		rc = credential_read(options->token_file, dialect->token_header,
				     dialect->takes_password, &client->credential, err);
	if (rc < 0)
		remote_client_destroy(client);
	else
		*out = client;
	return rc;
}

void remote_client_destroy(struct remote_client *client)
{
	if (!client)
		return;
	while (client->idle_count)
		client->http->destroy(client->idle[--client->idle_count]);
	credential_finish(&client->credential);
	free(client);
}

static int take_connection(struct attempt *attempt, struct error *err)
{
	struct remote_client *client = attempt->client;
	int rc = 0;

	pthread_mutex_lock(&client->lock);
	while (rc == 0 && client->busy_count == client->dialect.requests_max) {
		struct timespec until = time_from_nanoseconds(clock_nanoseconds(CLOCK_MONOTONIC) +
							      CANCEL_POLL_NANOSECONDS);

		pthread_cond_clockwait(&client->connection_returned, &client->lock, CLOCK_MONOTONIC,
				       &until);
		rc = cancel_check(attempt->cancel, err);
		if (rc == 0 && time_elapsed() >= attempt->deadline)
			rc = error_set(err, EIO, "%s at %s is too slow: %zu requests wait for it",
				       client->dialect.engine,
				       client->address.nodes[client->preferred_node],
				       client->busy_count);
	}
	if (rc == 0 && time_elapsed() < client->silent_until) {
		*err = client->silence;
		rc = error_result(err);
	}
	if (rc == 0) {
		attempt->node = client->preferred_node;
		attempt->connection = client->idle_count ? client->idle[--client->idle_count]
							 : client->http->create();
		client->busy_count += attempt->connection != NULL;
		rc = attempt->connection ? 0 : error_nomem(err);
	}
	pthread_mutex_unlock(&client->lock);
	return rc;
}

/* Also notes what the request has shown of the nodes. */
static void return_connection(struct attempt *attempt, int rc, const struct error *err)
{
	struct remote_client *client = attempt->client;
	double now = time_elapsed();

	pthread_mutex_lock(&client->lock);
	client->idle[client->idle_count++] = attempt->connection;
	client->busy_count--;
	client->preferred_node = attempt->node;
	if (attempt->last.status)
		client->last_answer_time = now;
	if (rc == -EIO && now >= attempt->deadline && client->last_answer_time < attempt->started) {
		client->silence = *err;
		client->silent_until = now + SILENCE_REMEMBERED_SECONDS;
	}
	pthread_cond_signal(&client->connection_returned);
	pthread_mutex_unlock(&client->lock);
}

static int receive(void *context, struct span piece, struct error *err)
{
	struct buffer *body = context;

	if (piece.size > REPLY_BYTES_MAX - body->size)
		return error_set(err, EIO, "its answer is over 1 GiB");
	buffer_add_span(body, piece);
	return buffer_check(body, err);
}

/* Whether the server has turned the request away, and so has not acted on it. */
static bool was_turned_away(const struct attempt *attempt)
{
	const char *const *text = attempt->client->dialect.busy_texts;

	for (; attempt->last.status == 500 && text && *text; text++)
		if (strstr(attempt->reply->body.data, *text))
			return true;
	return attempt->last.status == 429;
}

/* EAGAIN if another try may do better. */
static int try_node(struct attempt *attempt, struct error *err)
{
	const struct remote_client *client = attempt->client;
	const struct remote_request *request = attempt->request;
	struct remote_reply *reply = attempt->reply;
	CLEANUP(buffer_finish) struct buffer url = {0};
	double seconds = attempt->deadline - time_elapsed();
	/* A node that hangs must leave time for the next. */
	bool has_next = attempt->tries + 1 < client->address.node_count;

	reply->node = client->address.nodes[attempt->node];
	buffer_set(&reply->body, span_of(""));
	buffer_printf(&url, "%s://%s%s", client->address.uses_tls ? "https" : "http", reply->node,
		      request->path);
	if (url.failed)
		return error_nomem(err);

	struct http_request http = {
		.url = url.data,
		.method = request->method,
		.json = request->body,
		.content_type = request->content_type,
		.headers = client->credential.headers,
		.takes_any_body = true,
		.is_sent_once = !request->is_repeatable,
		.timeout_ms = 1 + (long)ceil(fmax(seconds, 0) *
					     (has_next && request->is_repeatable &&
							      !request->must_not_overtake
						      ? 500
						      : 1000)),
		.connect_timeout_ms = has_next ? (long)(seconds * 250) : 0,
		.cancel = attempt->cancel,
		.receive = receive,
		.context = &reply->body,
	};
	attempt->last = (struct http_reply){0};

	int rc = client->http->send(attempt->connection, &http, &attempt->last, err);
	reply->was_repeated |= attempt->last.sendings > 1;
	if (rc < 0) {
		attempt->last.status = 0;
		return rc == -EINTR || rc == -ENOMEM
			       ? rc
			       : error_prefix(err,
					      "no answer from %s at %s: ", client->dialect.engine,
					      reply->node);
	}
	reply->status = attempt->last.status;
	if (reply->status == 401 || reply->status == 403)
		return remote_fail(client, reply, EACCES,
				   span_of(client->credential.headers[0]
						   ? "the credential in token_file may not do this"
						   : "give a credential with -o token_file=FILE"),
				   err);
	if (reply->status == 408 || was_turned_away(attempt) ||
	    (reply->status >= 502 && reply->status <= 504))
		return remote_fail(client, reply, EAGAIN, buffer_span(&reply->body), err);
	return 0;
}

/* After a try that failed with EAGAIN, moves on to the next node, and waits after each round. */
static int prepare_next_try(struct attempt *attempt, struct error *err)
{
	size_t nodes = attempt->client->address.node_count;
	size_t rounds = ++attempt->tries / nodes;
	bool may_have_acted = attempt->last.was_sent && !was_turned_away(attempt);
	long wait_ms = 0;

	attempt->node = (attempt->node + 1) % nodes;
	attempt->reply->was_repeated |= may_have_acted;
	err->code = EIO;
	if (may_have_acted &&
	    (!attempt->request->is_repeatable ||
	     (attempt->request->must_not_overtake && attempt->last.status == 504)))
		return error_prefix(err, "the change may or may not have been made: ");
	if (attempt->tries % nodes == 0)
		wait_ms = MAX(attempt->last.retry_after_ms,
			      MIN(FIRST_WAIT_MS << MIN(rounds - 1, 8), LONGEST_WAIT_MS));
	if (time_elapsed() + (double)wait_ms / 1000 >= attempt->deadline ||
	    attempt->silent_tries >= nodes * ROUNDS_WITHOUT_ANSWER)
		return error_result(err);
	return retry_sleep(wait_ms, attempt->cancel, err);
}

int remote_send(struct remote_client *client, const struct remote_request *request,
		struct remote_reply *reply, struct error *err)
{
	struct attempt attempt = {client, request, reply,
				  .cancel = request->cancel ? request->cancel : cancel_of_thread(),
				  .started = time_elapsed()};

	attempt.deadline = attempt.started + client->timeout_seconds;
	reply->status = 0;
	reply->was_repeated = false;

	int rc = take_connection(&attempt, err);
	if (rc < 0)
		return rc;
	while ((rc = try_node(&attempt, err)) == -EAGAIN) {
		attempt.silent_tries = attempt.last.status ? 0 : attempt.silent_tries + 1;
		rc = prepare_next_try(&attempt, err);
		if (rc < 0)
			break;
	}
	return_connection(&attempt, rc, err);
	return rc;
}

int remote_fail(const struct remote_client *client, const struct remote_reply *reply, int code,
		struct span reason, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer shown = {0};

	if (credential_is_in(&client->credential, reason))
		reason = span_of("its reason quotes the credential");
	reason.size = utf8_valid_prefix(
		(struct span){reason.data, MIN(reason.size, (size_t)REASON_BYTES_MAX)});
	if (reason.size) {
		buffer_add_text(&shown, ": ");
		text_escape(&shown, reason);
	}
	return error_set(err, code, "%s at %s answered %ld%s", client->dialect.engine, reply->node,
			 reply->status, shown.data ? shown.data : "");
}

void url_add_segment(struct buffer *url, struct span text)
{
	/* Dots alone would be taken for a step in the path. */
	bool is_dots = span_equal(text, span_of(".")) || span_equal(text, span_of(".."));

	for (size_t i = 0; i < text.size; i++) {
		unsigned char byte = (unsigned char)text.data[i];

		if (!is_dots && byte < 0x80 && (isalnum(byte) || (byte && strchr("-._~", byte))))
			buffer_add(url, &byte, 1);
		else
			buffer_printf(url, "%%%02X", byte);
	}
}
