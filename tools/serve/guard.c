/*
 * A page can reach a loopback port in two ways. It can send a request to another origin, which the
 * browser marks with Origin, and which can be JSON only if the server agrees first, as this one
 * never does. Or it can point a name of its own at 127.0.0.1, and then Host has that name.
 */
#include "tools/serve/guard.h"

#include "store/format/json/text.h"
#include "store/format/json/words.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <nettle/memops.h>
#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static struct span trimmed(struct span text)
{
	while (text.size && is_blank(text.data[0]))
		text = (struct span){text.data + 1, text.size - 1};
	while (text.size && is_blank(text.data[text.size - 1]))
		text.size--;
	return text;
}

static void digest_token(struct span token, uint8_t digest[SHA256_DIGEST_SIZE])
{
	struct sha256_ctx hash;

	sha256_init(&hash);
	sha256_update(&hash, token.size, (const uint8_t *)token.data);
	sha256_finish(&hash, digest, SHA256_DIGEST_SIZE);
}

int guard_set_token(struct guard *guard, struct span text, struct error *err)
{
	size_t mark = strlen(BYTE_ORDER_MARK);

	if (text.size >= mark && memcmp(text.data, BYTE_ORDER_MARK, mark) == 0)
		text = (struct span){text.data + mark, text.size - mark};
	text = trimmed(text);
	if (text.size == 0)
		return error_set(err, EINVAL, "it is empty; put the token in it");
	for (size_t i = 0; i < text.size; i++)
		if (!isprint((unsigned char)text.data[i]))
			return error_set(err, EINVAL,
					 "a token is one line of ASCII, saved as ASCII or UTF-8");
	digest_token(text, guard->token_digest);
	guard->has_token = true;
	return 0;
}

/* Digests are compared, so that the time does not tell the token's length either. */
static bool is_token(const struct guard *guard, const char *given)
{
	uint8_t digest[SHA256_DIGEST_SIZE];

	if (!given)
		return false;
	digest_token(trimmed(span_of(given)), digest);
	return memeql_sec(digest, guard->token_digest, sizeof(digest));
}

static int check_token(const struct guard *guard, const struct exchange *exchange,
		       struct error *err)
{
	static const char scheme[] = "Bearer ";
	const char *header = exchange->authorization;
	const char *bearer = header && strncasecmp(header, scheme, strlen(scheme)) == 0
				     ? header + strlen(scheme)
				     : NULL;

	if (is_token(guard, bearer) || is_token(guard, exchange->chroma_token))
		return 0;
	if (bearer || exchange->chroma_token)
		return error_set(err, EACCES, "the token is wrong");
	return error_set(err, EACCES,
			 "this server needs a token; send it as \"Authorization: Bearer TOKEN\" "
			 "or as \"X-Chroma-Token: TOKEN\"");
}

static bool names_this_machine(const struct guard *guard, const char *host)
{
	char name[NI_MAXHOST];
	bool has_brackets = host[0] == '[';
	size_t size = strcspn(host + has_brackets, has_brackets ? "]" : ":");
	const char *rest = host + has_brackets + size;
	struct in6_addr v6;
	struct in_addr v4;

	rest += *rest == ']';
	if (size >= sizeof(name) ||
	    (*rest && (*rest != ':' || rest[1 + strspn(rest + 1, "0123456789")])))
		return false;
	snprintf(name, sizeof(name), "%.*s", (int)size, host + has_brackets);
	if (inet_pton(AF_INET, name, &v4) == 1)
		return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET || v4.s_addr == INADDR_ANY;
	if (inet_pton(AF_INET6, name, &v6) == 1)
		return IN6_IS_ADDR_LOOPBACK(&v6);
	return strcasecmp(name, "localhost") == 0 || strcasecmp(name, guard->loopback_host) == 0;
}

/* A request with no body needs no type. Chroma's JavaScript client sends /reset so. */
static bool has_json_type(const struct exchange *exchange)
{
	static const char json[] = "application/json";
	const char *type = exchange->content_type;

	if (!type)
		return !exchange->has_body;
	if (!exchange->has_body && strcmp(exchange->method, "POST") != 0)
		return true;
	return strcspn(type, "; \t") == strlen(json) && strncasecmp(type, json, strlen(json)) == 0;
}

int guard_check(const struct guard *guard, const struct exchange *exchange, struct error *err)
{
	const char *host = exchange->host ? exchange->host : "";

	if (guard->loopback_host && !names_this_machine(guard, host))
		return error_set(err, EPERM,
				 "the Host header \"%s\" does not name this loopback server; "
				 "connect to localhost or 127.0.0.1",
				 label_of(span_of(host)).text);
	if (exchange->origin)
		return error_set(err, EPERM,
				 "the request has an Origin header, and web pages are not served");
	if (guard->has_token && check_token(guard, exchange, err) < 0)
		return error_result(err);
	if (!has_json_type(exchange))
		return error_set(err, EMEDIUMTYPE, "the Content-Type must be application/json");
	return 0;
}
