/*
 * An embedder that calls a server with OpenAI's /v1/embeddings. Each run has a connection to
 * itself, so no run waits for another.
 *
 * Texts are sent in order. A batch that the server refuses is halved until it is accepted, or until
 * one text is left to blame. Every vector goes into `paid` as it arrives, and leaves when its run
 * succeeds, so neither a repeated text nor a repeated run is paid for twice.
 */
#include "index/base/json_tree.h"
#include "index/embed/api_key.h"
#include "index/embed/embedder_ops.h"
#include "index/embed/module.h"
#include "index/embed/paid_vectors.h"
#include "index/embed/reply.h"
#include "index/embed/retry.h"
#include "index/text/token_estimate.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_MAX_TOKENS 384 /* an estimate, so it leaves room in a model that takes 512 */
#define BATCH_TOKENS 250000    /* likewise, for OpenAI's limit of 300,000 in a request */
#define LONG_WAIT_MS 2000
/* A batch that is still over the quota after this many tries may be larger than the whole quota. */
#define TRIES_BEFORE_HALVING 6
#define REPLY_BYTES (2 << 20)
#define REPLY_BYTES_PER_TEXT (256 << 10)

struct endpoint {
	const struct embedder_config *config;
	const struct http_module *http;
	struct token_counter counter;
	struct paid_vectors *paid;
	_Atomic(struct http_client *) idle; /* the last run's connection, kept for the next */
};

struct endpoint_run {
	struct endpoint *endpoint;
	const struct embed_request *request;
	struct embeddings *vectors;
	struct paid_key *keys; /* of each text */
	struct http_client *client;
	const char *api_key;
	size_t batch_size;
};

/* One request: the texts from vectors->done to `end` that are not yet paid for, each once. */
struct text_batch {
	size_t rows[MAX_BATCH_SIZE];
	struct span texts[MAX_BATCH_SIZE];
	size_t count, end;
	struct buffer body; /* of the reply */
};

static void text_batch_finish(struct text_batch *batch)
{
	buffer_finish(&batch->body);
}

static bool batch_has(const struct endpoint_run *run, const struct text_batch *batch, size_t row)
{
	for (size_t i = 0; i < batch->count; i++)
		if (memcmp(&run->keys[batch->rows[i]], &run->keys[row], sizeof(*run->keys)) == 0)
			return true;
	return false;
}

static int gather_batch(struct endpoint_run *run, struct text_batch *batch, struct error *err)
{
	struct embeddings *vectors = run->vectors;
	size_t tokens = 0;

	for (batch->end = vectors->done;
	     batch->end < vectors->count && batch->count < run->batch_size; batch->end++) {
		size_t row = batch->end;
		int paid =
			paid_vectors_get(run->endpoint->paid, &run->keys[row], vectors, row, err);

		if (paid < 0)
			return paid;
		if (paid && !batch->count)
			vectors->done++;
		if (paid || batch_has(run, batch, row))
			continue;

		/* Servers refuse both an empty text and one beyond their window. */
		struct span text = run->request->texts[row];
		text = text.size ? passages_clip(&run->endpoint->counter, text) : span_of(" ");
		tokens += passages_count_tokens(&run->endpoint->counter, text);
		if (tokens > BATCH_TOKENS)
			break;
		batch->rows[batch->count] = row;
		batch->texts[batch->count++] = text;
	}
	return 0;
}

static int format_request(const struct embedder_config *config, const struct text_batch *batch,
			  struct buffer *out, struct error *err)
{
	json_auto_t *input = json_array();

	for (size_t i = 0; i < batch->count; i++)
		if (json_array_append_new(
			    input, json_stringn(batch->texts[i].data, batch->texts[i].size)) < 0)
			return error_nomem(err);
	json_auto_t *request = json_pack("{sssO}", "model", config->model, "input", input);
	if (config->dimensions && json_object_set_new(request, "dimensions",
						      json_integer((json_int_t)config->dimensions)))
		return error_nomem(err);
	return json_tree_print(request, out, err);
}

static int receive(void *context, struct span piece, struct error *err)
{
	struct text_batch *batch = context;
	size_t limit = REPLY_BYTES + batch->count * REPLY_BYTES_PER_TEXT;

	if (piece.size > limit - batch->body.size)
		return error_set(err, EIO, "the reply is longer than %zu bytes", limit);
	buffer_add_span(&batch->body, piece);
	return buffer_check(&batch->body, err);
}

/* Whether the status may be due to one text, or to the size of the batch. */
static bool is_refusal(long status)
{
	return status == 400 || status == 413 || status == 422 || status == 500;
}

static const char *advice_for(long status)
{
	if (status == 401 || status == 403)
		return "; check its key";
	if (is_refusal(status))
		return " to this text; see the server's log, and check \"model\" and \"max_tokens\"";
	if (status == 429)
		return "; its rate limit or quota is used up";
	return status < 500 ? "; check \"url\" and \"model\"" : "";
}

/* Sends the batch once. EAGAIN if the failure may be transient. */
static int send_batch(struct endpoint_run *run, struct text_batch *batch, struct http_reply *reply,
		      struct error *err)
{
	const struct embedder_config *config = run->endpoint->config;
	CLEANUP(buffer_finish) struct buffer json = {0};

	if (cancel_check(run->request->cancel, err) < 0 ||
	    format_request(config, batch, &json, err) < 0)
		return error_result(err);
	struct http_request request = {
		.url = config->url,
		.json = buffer_span(&json),
		.key = run->api_key,
		.timeout_ms = config->timeout_ms,
		.cancel = run->request->cancel,
		.receive = receive,
		.context = batch,
	};
	if (run->endpoint->http->send(run->client, &request, reply, err) < 0)
		return error_prefix(err, "the request to its server failed: ");
	if (reply->status / 100 == 2)
		return 0;
	return error_set(err, retry_is_transient(reply->status) ? EAGAIN : EIO,
			 "its server answered HTTP %ld%s", reply->status,
			 advice_for(reply->status));
}

/* Checks the reply, and gives its vectors to the rows that asked for them and to `paid`. */
static int take_reply(struct endpoint_run *run, const struct text_batch *batch, struct error *err)
{
	struct embeddings *vectors = run->vectors;
	struct embeddings got = {.count = batch->count};
	int rc = embeddings_parse_reply(buffer_span(&batch->body), 0, got.count, &got, err);
	CLEANUP(free_pointer) float *values = got.values;
	size_t wanted = run->endpoint->config->dimensions;

	if (rc < 0 || embeddings_check_finite(&got, got.count, err) < 0)
		return error_result(err);
	if (wanted && got.dimension != wanted)
		return error_set(err, EIO,
				 "its server gave %zu values, and so ignores \"dimensions\": %zu",
				 got.dimension, wanted);
	for (size_t i = 0; i < got.count; i++)
		paid_vectors_put(run->endpoint->paid, &run->keys[batch->rows[i]],
				 values + i * got.dimension, got.dimension);
	if (embeddings_prepare(vectors, got.dimension, err) < 0)
		return error_result(err);
	for (size_t row = vectors->done; row < batch->end; row++)
		for (size_t i = 0; i < got.count; i++)
			if (memcmp(&run->keys[batch->rows[i]], &run->keys[row],
				   sizeof(*run->keys)) == 0)
				memcpy(vectors->values + row * got.dimension,
				       values + i * got.dimension, got.dimension * sizeof(float));
	vectors->done = batch->end;
	return 0;
}

/* Waits before the next try, for the reason in `err`, or fails if there is to be none. */
static int wait_to_retry(const struct endpoint_run *run, struct retry *retry,
			 const struct http_reply *reply, struct error *err)
{
	const struct embed_request *request = run->request;
	long wait = retry_next_wait(retry, reply, err);

	if (wait < 0)
		return error_result(err);
	if (wait >= LONG_WAIT_MS && request->on_wait) {
		char message[sizeof(err->message)];

		snprintf(message, sizeof(message),
			 EMBEDDER_WAIT_START "%ld s for the embedder: %.400s", (wait + 999) / 1000,
			 err->message);
		request->on_wait(request->context, message);
	}
	return retry_sleep(wait, request->cancel, err);
}

static int run_batches(struct endpoint_run *run, struct error *err)
{
	const struct retry fresh = {.patience_ms = run->endpoint->config->patience_ms};
	struct retry retry = fresh;

	while (run->vectors->done < run->vectors->count) {
		CLEANUP(text_batch_finish) struct text_batch batch = {0};
		struct http_reply reply = {0};
		int rc = gather_batch(run, &batch, err);

		if (rc < 0 || batch.count == 0)
			return rc;
		rc = send_batch(run, &batch, &reply, err);
		if (rc == 0) {
			if (take_reply(run, &batch, err) < 0)
				return error_result(err);
			retry = fresh;
			continue;
		}
		if (rc == -EAGAIN)
			rc = wait_to_retry(run, &retry, &reply, err);

		bool refused = rc < 0 && rc != -EINTR && is_refusal(reply.status);
		bool over_quota =
			rc == 0 && reply.status == 429 && retry.tries >= TRIES_BEFORE_HALVING;
		if (batch.count > 1 && (refused || over_quota))
			run->batch_size = batch.count / 2;
		else if (rc < 0)
			return rc;
	}
	return 0;
}

static int endpoint_run(void *state, const struct embed_request *request, struct span prefix,
			struct embeddings *vectors, struct error *err)
{
	struct endpoint *endpoint = state;
	CLEANUP(api_key_finish) struct api_key key;
	int rc = api_key_read(endpoint->config, &key, err);

	if (rc < 0)
		return rc;
	CLEANUP(free_pointer) struct paid_key *keys = calloc(request->count, sizeof(*keys));
	if (!keys)
		return error_nomem(err);
	for (size_t i = 0; i < request->count; i++)
		keys[i] = paid_key_of(request->owner, request->texts[i]);

	struct endpoint_run run = {
		.endpoint = endpoint,
		.request = request,
		.vectors = vectors,
		.keys = keys,
		.client = atomic_exchange(&endpoint->idle, NULL),
		.api_key = key.text[0] ? key.text : NULL,
		.batch_size = endpoint->config->batch_size,
	};
	if (!run.client)
		run.client = endpoint->http->create();
	if (!run.client)
		return error_nomem(err);
	rc = run_batches(&run, err);
	if (rc == 0 && !request->is_preview)
		paid_vectors_remove(endpoint->paid, keys, request->count);
	endpoint->http->destroy(atomic_exchange(&endpoint->idle, run.client));
	return rc;
}

static int endpoint_open(const struct embedder_config *config, void **state,
			 struct embedder_traits *traits, struct error *err)
{
	CLEANUP(api_key_finish) struct api_key key;
	const void *table = NULL;

	if (api_key_read(config, &key, err) < 0 || module_load(HTTP_MODULE, &table, err) < 0)
		return error_result(err);
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));
	if (!endpoint)
		return error_nomem(err);
	endpoint->paid = paid_vectors_create();
	if (!endpoint->paid) {
		free(endpoint);
		return error_nomem(err);
	}
	endpoint->config = config;
	endpoint->http = table;
	endpoint->counter = token_estimate_counter(config->max_tokens ? config->max_tokens
								      : DEFAULT_MAX_TOKENS);
	*traits = (struct embedder_traits){.counter = endpoint->counter};
	*state = endpoint;
	return 0;
}

static void endpoint_close(void *state)
{
	struct endpoint *endpoint = state;

	endpoint->http->destroy(endpoint->idle);
	paid_vectors_destroy(endpoint->paid);
	free(endpoint);
}

const struct embedder_ops endpoint_embedder_ops = {endpoint_open, endpoint_close, endpoint_run};
