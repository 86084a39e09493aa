/* Who may send requests: whoever has the token, if there is one, and never a web page. */
#pragma once

#include "index/base/sha256.h"
#include "tools/serve/exchange.h"

/* Starts as {0}, which lets in any client that is not a browser. */
struct guard {
	/* The name that a loopback server listens on. If it is set, Host must name this machine. */
	const char *loopback_host;
	bool has_token;
	uint8_t token_digest[SHA256_DIGEST_SIZE];
};

/* Takes the text of a token file. White space around the token is no part of it. */
int guard_set_token(struct guard *guard, struct span text, struct error *err);

/* EPERM for what a web page may have sent, EACCES for a wrong token, or EMEDIUMTYPE. */
int guard_check(const struct guard *guard, const struct exchange *exchange, struct error *err);
