/* Serving a store by Chroma's HTTP API. This is all that other folders see of it. */
#pragma once

#include "fs/error_log.h"
#include "store/store.h"

#define LISTEN_DEFAULT "127.0.0.1:8000"

struct server_options {
	const char *listen;		     /* HOST:PORT; NULL for no server */
	const char *token_file, *cert, *key; /* paths, or NULL */
	bool no_token, allow_reset;
};

struct server;

/* EINVAL if the options contradict each other. It reads nothing. */
int server_options_check(const struct server_options *options, struct error *err);

/*
 * Reads the token and the certificate, and takes the port, so that a mistake in any of them shows
 * before a store is touched. Call it before any thread starts.
 */
int server_create(const struct server_options *options, struct server **out, struct error *err);
/* Such as "http://127.0.0.1:8000". */
const char *server_url(const struct server *server);
/* Answers requests, on threads of its own, until it is destroyed. Its own failures go to `log`. */
int server_start(struct server *server, struct store *store, struct error_log *log,
		 struct error *err);
/* Waits for the requests in progress. Afterwards it holds nothing of the store. */
void server_destroy(struct server *server);
