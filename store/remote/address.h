/* The address of a remote store: ENGINE+SCHEME://HOST:PORT,HOST:PORT/NAME. */
#pragma once

#include "index/base/bytes.h"

#define REMOTE_NODES_MAX 16
#define REMOTE_NODE_SIZE 272 /* a host's name, a port and a NUL */
#define REMOTE_NAME_SIZE 65

enum remote_engine {
	ENGINE_CHROMA,
	ENGINE_OPENSEARCH,
};

struct remote_address {
	enum remote_engine engine;
	bool uses_tls;
	size_t node_count;
	char nodes[REMOTE_NODES_MAX][REMOTE_NODE_SIZE]; /* each HOST or HOST:PORT, fit for a URL */
	/* OpenSearch's: lower-case letters, digits and underscores, or hyphens after the first. */
	char name[REMOTE_NAME_SIZE];
};

/* EINVAL with a message that quotes none of the text, which may hold a password. */
int remote_address_parse(const char *text, struct remote_address *out, struct error *err);
