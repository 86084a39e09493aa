/* The only file that knows libcurl. A struct http_client is an easy handle. */
#include "index/embed/http.h"

#include "index/embed/module.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>

#define CONNECT_SECONDS 20L
#define STALL_SECONDS 60L
#define MAX_REDIRECTS 10L

struct exchange {
	CURL *curl;
	const struct http_request *request;
	struct error *err;
	int rc;	      /* why a callback stopped the transfer */
	bool refused; /* the status was not 2xx, so the body was left unread */
};

static void start_library(void)
{
	/* If this fails, so does curl_easy_init. */
	(void)curl_global_init(CURL_GLOBAL_DEFAULT);
}

static struct http_client *client_create(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_library);
	return curl_easy_init();
}

static void client_destroy(struct http_client *client)
{
	curl_easy_cleanup(client);
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
	struct exchange *exchange = context;
	const struct http_request *request = exchange->request;
	long status = 0;

	curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &status);
	exchange->refused = status / 100 != 2;
	if (exchange->refused)
		return 0;
	exchange->rc = request->receive(request->context, (struct span){data, size * count},
					exchange->err);
	return exchange->rc < 0 ? 0 : size * count;
}

static int on_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		       curl_off_t sent)
{
	struct exchange *exchange = context;

	if (exchange->rc == 0)
		exchange->rc = cancel_check(exchange->request->cancel, exchange->err);
	return exchange->rc < 0;
}

/*
 * The file of certificates that the environment names, or NULL. The curl command and most other
 * clients honour these variables; the library by itself does not.
 */
static const char *trusted_certificates(void)
{
	const char *file = getenv("CURL_CA_BUNDLE");

	if (!file || !*file)
		file = getenv("SSL_CERT_FILE");
	return file && *file ? file : NULL;
}

/* Sets the options that copy a string, and so can fail. */
static bool set_strings(CURL *curl, const struct http_request *request)
{
	const char *certificates = trusted_certificates();

	return !curl_easy_setopt(curl, CURLOPT_URL, request->url) &&
	       !curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") &&
	       !curl_easy_setopt(curl, CURLOPT_USERAGENT, "vecfs/" VECFS_VERSION) &&
	       !curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request->key) &&
	       !(certificates && curl_easy_setopt(curl, CURLOPT_CAINFO, certificates));
}

static void set_behaviour(struct exchange *exchange, struct curl_slist *headers)
{
	const struct http_request *request = exchange->request;
	CURL *curl = exchange->curl;

	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, request->timeout_ms);
	if (!request->timeout_ms) {
		curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
		curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	}
	if (request->key)
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
	if (request->json.data) {
		curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->json.size);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->json.data);
	} else {
		curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
		curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
	}
}

/* EAGAIN for a failure that may be transient, and otherwise EIO. */
static int errno_of(CURLcode code)
{
	switch (code) {
	case CURLE_COULDNT_CONNECT:
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_GOT_NOTHING:
	case CURLE_HTTP2:
	case CURLE_HTTP2_STREAM:
	case CURLE_OPERATION_TIMEDOUT:
	case CURLE_PARTIAL_FILE:
	case CURLE_RECV_ERROR:
	case CURLE_SEND_ERROR:
		return EAGAIN;
	default:
		return EIO;
	}
}

static int client_send(struct http_client *client, const struct http_request *request,
		       struct http_reply *reply, struct error *err)
{
	struct exchange exchange = {.curl = client, .request = request, .err = err};
	struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
	CURLcode code = CURLE_OUT_OF_MEMORY;
	curl_off_t retry_after = 0;

	if (headers && set_strings(client, request)) {
		set_behaviour(&exchange, headers);
		code = curl_easy_perform(client);
	}
	curl_easy_getinfo(client, CURLINFO_RESPONSE_CODE, &reply->status);
	curl_easy_getinfo(client, CURLINFO_RETRY_AFTER, &retry_after);
	reply->retry_after = retry_after > 0 ? (long)retry_after : 0;
	curl_easy_reset(client);
	curl_slist_free_all(headers);

	if (exchange.rc < 0)
		return exchange.rc;
	if (code != CURLE_OK && !exchange.refused)
		return error_set(err, errno_of(code), "%s", curl_easy_strerror(code));
	return 0;
}

const struct http_module MODULE_TABLE = {client_create, client_destroy, client_send};
