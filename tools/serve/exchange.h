/* One HTTP request and its reply, as the listener and the API pass them to each other. */
#pragma once

#include "tools/serve/budget.h"

#define BODY_BYTES_MAX ((size_t)40 << 20) /* Chroma's */

struct exchange {
	const char *method;
	const char *path; /* with its escapes, and without the query */
	/* Headers, and then parameters of the query. Each is NULL if it is not given. */
	const char *host, *origin, *content_type, *authorization, *chroma_token;
	const char *limit, *offset;
	bool has_body;
	struct buffer body;
	struct cancel cancel; /* asked for once the client has gone, or the server is stopping */

	/* For the body and what is made from it, and for the reply. */
	struct charge request_memory, reply_memory;

	unsigned status;
	struct buffer reply; /* JSON */
};
