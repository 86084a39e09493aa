/* The only file that knows libcurl. A struct http_client is an easy handle. */
#include "index/embed/http.h"

#include "index/embed/module.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define CONNECT_MS 20000L
#define STALL_SECONDS 60L
#define MAX_REDIRECTS 10L
#define LONGEST_RETRY_MS 2e9 /* fits any long */

struct exchange {
	CURL *curl;
	const struct http_request *request;
	struct http_reply *reply;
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
	curl_off_t length = 0;

	curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &exchange->reply->status);
	curl_easy_getinfo(exchange->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
	exchange->reply->size = length > 0 ? (uint64_t)length : 0;
	exchange->refused = exchange->reply->status / 100 != 2 && !request->takes_any_body;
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

/* Whether a host, as libcurl has normalised it, is this machine. It changes `host`. */
static bool host_is_loopback(char *host)
{
	size_t size = strlen(host);
	struct in_addr v4;
	struct in6_addr v6;

	if (size && (host[size - 1] == '.' || host[size - 1] == ']'))
		host[size - 1] = '\0';
	if (inet_pton(AF_INET, host, &v4) == 1)
		return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET || v4.s_addr == INADDR_ANY;
	if (host[0] == '[' && inet_pton(AF_INET6, host + 1, &v6) == 1)
		return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6) ||
		       (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
	const char *dot = strrchr(host, '.');
	return strcasecmp(dot ? dot + 1 : host, "localhost") == 0;
}

/* What is meant for this machine must not leave it, whatever proxy the environment names. */
static bool may_use_proxy(const char *url)
{
	CURLU *parts = curl_url();
	char *host = NULL;
	bool remote = parts && !curl_url_set(parts, CURLUPART_URL, url, CURLU_GUESS_SCHEME) &&
		      !curl_url_get(parts, CURLUPART_HOST, &host, 0) && !host_is_loopback(host);

	curl_free(host);
	curl_url_cleanup(parts);
	return remote;
}

/* Sets the options that copy a string, and so can fail. */
static bool set_strings(CURL *curl, const struct http_request *request)
{
	const char *certificates = trusted_certificates();
	char range[32];

	snprintf(range, sizeof(range), "%" PRIu64 "-", request->offset);
	return !curl_easy_setopt(curl, CURLOPT_URL, request->url) &&
	       (may_use_proxy(request->url) || !curl_easy_setopt(curl, CURLOPT_PROXY, "")) &&
	       !(request->offset && curl_easy_setopt(curl, CURLOPT_RANGE, range)) &&
	       !curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") &&
	       !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method) &&
	       !curl_easy_setopt(curl, CURLOPT_USERAGENT, "vecfs/" VECFS_VERSION) &&
	       !curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request->key) &&
	       !(certificates && curl_easy_setopt(curl, CURLOPT_CAINFO, certificates));
}

static int on_sending(void *reply, char *server, char *local, int server_port, int local_port)
{
	((struct http_reply *)reply)->sendings++;
	return CURL_PREREQFUNC_OK;
}

static void set_behaviour(struct exchange *exchange, struct curl_slist *headers)
{
	const struct http_request *request = exchange->request;
	CURL *curl = exchange->curl;

	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_sending);
	curl_easy_setopt(curl, CURLOPT_PREREQDATA, exchange->reply);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
			 request->connect_timeout_ms ? request->connect_timeout_ms : CONNECT_MS);
	curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)request->is_sent_once);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, request->timeout_ms);
	if (!request->timeout_ms) {
		curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
		curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	}
	if (request->key)
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
	if (request->json.data) {
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->json.size);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->json.data);
	} else if (!request->method) {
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
	case CURLE_SSL_CONNECT_ERROR: /* a handshake that broke off; not a bad certificate */
		return EAGAIN;
	default:
		return EIO;
	}
}

static const char *find_header(struct http_client *client, const char *name)
{
	struct curl_header *header = NULL;

	for (int request = 0; request <= MAX_REDIRECTS; request++)
		if (curl_easy_header(client, name, 0, CURLH_HEADER, request, &header) == CURLHE_OK)
			return header->value;
	return NULL;
}

/* OpenAI and Azure give `retry-after-ms`, which is finer than the standard header. */
static long retry_after_ms(struct http_client *client)
{
	const char *exact = find_header(client, "retry-after-ms");
	double milliseconds = exact ? strtod(exact, NULL) : 0;
	curl_off_t seconds = 0;

	curl_easy_getinfo(client, CURLINFO_RETRY_AFTER, &seconds);
	if (isnan(milliseconds) || milliseconds <= 0)
		milliseconds = seconds > 0 ? (double)seconds * 1000 : 0;
	return (long)ceil(fmin(milliseconds, LONGEST_RETRY_MS));
}

static bool add_header(struct curl_slist **headers, const char *line)
{
	struct curl_slist *longer = curl_slist_append(*headers, line);

	if (longer)
		*headers = longer;
	return longer;
}

static bool make_headers(const struct http_request *request, struct curl_slist **headers)
{
	char type[128];

	snprintf(type, sizeof(type), "Content-Type: %s",
		 request->content_type ? request->content_type : "application/json");
	/* An empty Expect saves the round trip that libcurl would make before a large body. */
	if (request->json.data && !(add_header(headers, type) && add_header(headers, "Expect:")))
		return false;
	for (const char *const *line = request->headers; line && *line; line++)
		if (!add_header(headers, *line))
			return false;
	return true;
}

static int client_send(struct http_client *client, const struct http_request *request,
		       struct http_reply *reply, struct error *err)
{
	struct exchange exchange = {.curl = client, .request = request, .reply = reply, .err = err};
	struct curl_slist *headers = NULL;
	CURLcode code = CURLE_OUT_OF_MEMORY;
	long redirects = 0;
	long bytes_sent = 0;

	if (make_headers(request, &headers) && set_strings(client, request)) {
		set_behaviour(&exchange, headers);
		code = curl_easy_perform(client);
	}
	curl_easy_getinfo(client, CURLINFO_RESPONSE_CODE, &reply->status);
	curl_easy_getinfo(client, CURLINFO_REDIRECT_COUNT, &redirects);
	curl_easy_getinfo(client, CURLINFO_REQUEST_SIZE, &bytes_sent);
	reply->redirects = (int)redirects;
	reply->was_sent = bytes_sent > 0;
	reply->retry_after_ms = reply->status ? retry_after_ms(client) : 0;
	for (size_t i = 0; reply->status && i < request->wanted_header_count; i++) {
		struct http_header *header = &request->wanted_headers[i];
		const char *value = find_header(client, header->name);

		if (value)
			snprintf(header->value, sizeof(header->value), "%s", value);
	}
	curl_easy_reset(client);
	curl_slist_free_all(headers);

	if (exchange.rc < 0)
		return exchange.rc;
	if (code != CURLE_OK && !exchange.refused)
		return error_set(err, errno_of(code), "%s", curl_easy_strerror(code));
	return 0;
}

const struct http_module MODULE_TABLE = {client_create, client_destroy, client_send};
