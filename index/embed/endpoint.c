/*
 * An embedder that calls a server with OpenAI's /v1/embeddings. Each run has a connection to
 * itself, so no run waits for another.
 */
#include "index/base/json_tree.h"
#include "index/embed/api_key.h"
#include "index/embed/embedder_ops.h"
#include "index/embed/http.h"
#include "index/embed/module.h"
#include "index/embed/reply.h"
#include "index/text/token_estimate.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_MAX_TOKENS 384 /* an estimate, so it leaves room in a model that takes 512 */
#define MAX_TRIES 4
#define FIRST_WAIT_MS 250L
#define LONGEST_WAIT_SECONDS 60
#define CANCEL_POLL_MS 50
#define REPLY_BYTES (2 << 20)
#define REPLY_BYTES_PER_TEXT (256 << 10)

struct endpoint {
	const struct embedder_config *config;
	const struct http_module *http;
	struct token_counter counter;
	_Atomic(struct http_client *) idle; /* the last run's connection, kept for the next */
};

struct endpoint_call {
	struct endpoint *endpoint;
	struct http_client *client;
	struct http_request request;
	struct buffer body;
	size_t body_limit;
};

static int receive(void *context, struct span piece, struct error *err)
{
	struct endpoint_call *call = context;

	if (piece.size > call->body_limit - call->body.size)
		return error_set(err, EIO, "the reply is longer than %zu bytes", call->body_limit);
	buffer_add_span(&call->body, piece);
	return buffer_check(&call->body, err);
}

static int format_request(const struct endpoint *endpoint, const struct span *texts, size_t count,
			  struct buffer *out, struct error *err)
{
	json_auto_t *input = json_array();

	for (size_t i = 0; i < count; i++) {
		/* Servers refuse both an empty text and one beyond their window. */
		struct span text =
			texts[i].size ? passages_clip(&endpoint->counter, texts[i]) : span_of(" ");

		if (json_array_append_new(input, json_stringn(text.data, text.size)) < 0)
			return error_nomem(err);
	}
	json_auto_t *request =
		json_pack("{sssO}", "model", endpoint->config->model, "input", input);
	return json_tree_print(request, out, err);
}

static const char *advice_for(long status)
{
	if (status == 401 || status == 403)
		return "; check its key";
	if (status == 400 || status == 413 || status == 422 || status == 500)
		return "; see the server's log, and check \"model\", \"max_tokens\" and \"batch_size\"";
	if (status == 429)
		return "; its rate limit or quota is used up";
	return status < 500 ? "; check \"url\" and \"model\"" : "";
}

/* Sends the request once. EAGAIN if the failure may be transient. */
static int try_once(struct endpoint_call *call, struct http_reply *reply, struct error *err)
{
	buffer_truncate(&call->body, 0);
	if (call->endpoint->http->send(call->client, &call->request, reply, err) < 0)
		return error_prefix(err, "the request to its server failed: ");

	long status = reply->status;
	if (status / 100 == 2)
		return 0;
	bool transient = status == 408 || status == 429 || (status >= 500 && status != 501);
	return error_set(err, transient ? EAGAIN : EIO, "its server answered HTTP %ld%s", status,
			 advice_for(status));
}

/* Sleeps, but ends with EINTR soon after a cancellation. */
static int pause_for(long milliseconds, const struct cancel *cancel, struct error *err)
{
	for (; milliseconds > 0; milliseconds -= CANCEL_POLL_MS) {
		if (cancel_check(cancel, err) < 0)
			return error_result(err);
		usleep(CANCEL_POLL_MS * 1000);
	}
	return 0;
}

static int send_with_retries(struct endpoint_call *call, struct error *err)
{
	for (int tries = 1;; tries++) {
		struct http_reply reply = {0};
		int rc = try_once(call, &reply, err);

		if (rc != -EAGAIN)
			return rc;
		if (tries == MAX_TRIES)
			return error_prefix(err, "after %d tries, ", tries);
		if (reply.retry_after > LONGEST_WAIT_SECONDS)
			return error_prefix(err, "try again in %ld seconds: ", reply.retry_after);
		rc = pause_for(reply.retry_after ? reply.retry_after * 1000
						 : FIRST_WAIT_MS << (tries - 1),
			       call->request.cancel, err);
		if (rc < 0)
			return rc;
	}
}

static int run_batches(struct endpoint_call *call, const struct span *texts,
		       struct embeddings *vectors, struct error *err)
{
	size_t most = call->endpoint->config->batch_size;

	for (size_t first = 0; first < vectors->count; first += most) {
		size_t count = vectors->count - first < most ? vectors->count - first : most;
		CLEANUP(buffer_finish) struct buffer json = {0};

		if (format_request(call->endpoint, texts + first, count, &json, err) < 0)
			return error_result(err);
		call->request.json = buffer_span(&json);
		call->body_limit = REPLY_BYTES + count * REPLY_BYTES_PER_TEXT;
		if (cancel_check(call->request.cancel, err) < 0 ||
		    send_with_retries(call, err) < 0 ||
		    embeddings_parse_reply(buffer_span(&call->body), first, count, vectors, err) <
			    0)
			return error_result(err);
	}
	return 0;
}

static int endpoint_run(void *state, const struct span *texts, const struct cancel *cancel,
			struct embeddings *vectors, struct error *err)
{
	struct endpoint *endpoint = state;
	CLEANUP(api_key_finish) struct api_key key;
	int rc = api_key_read(endpoint->config, &key, err);

	if (rc < 0)
		return rc;
	struct endpoint_call call = {.endpoint = endpoint,
				     .client = atomic_exchange(&endpoint->idle, NULL)};
	if (!call.client)
		call.client = endpoint->http->create();
	if (!call.client)
		return error_nomem(err);
	call.request = (struct http_request){
		.url = endpoint->config->url,
		.key = key.text[0] ? key.text : NULL,
		.timeout_ms = endpoint->config->timeout_ms,
		.cancel = cancel,
		.receive = receive,
		.context = &call,
	};
	rc = run_batches(&call, texts, vectors, err);
	buffer_finish(&call.body);
	endpoint->http->destroy(atomic_exchange(&endpoint->idle, call.client));
	return rc;
}

static int endpoint_open(const struct embedder_config *config, void **state,
			 struct token_counter *counter, struct error *err)
{
	CLEANUP(api_key_finish) struct api_key key;
	const void *table = NULL;

	if (api_key_read(config, &key, err) < 0 || module_load(HTTP_MODULE, &table, err) < 0)
		return error_result(err);
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));
	if (!endpoint)
		return error_nomem(err);
	endpoint->config = config;
	endpoint->http = table;
	endpoint->counter = token_estimate_counter(config->max_tokens ? config->max_tokens
								      : DEFAULT_MAX_TOKENS);
	*counter = endpoint->counter;
	*state = endpoint;
	return 0;
}

static void endpoint_close(void *state)
{
	struct endpoint *endpoint = state;

	endpoint->http->destroy(endpoint->idle);
	free(endpoint);
}

const struct embedder_ops endpoint_embedder_ops = {endpoint_open, endpoint_close, endpoint_run};
