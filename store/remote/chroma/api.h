/* Calls of Chroma's HTTP API, and what its errors mean. */
#pragma once

#include "store/format/json/tree.h"
#include "store/remote/chroma/state.h"

#define API_ROOT "/api/v2"

/*
 * Leaves valid JSON in the reply. Fails as remote_send does; or with ENOENT, EEXIST or EINVAL for
 * Chroma's errors of those kinds, and EIO for any other answer.
 */
int api_send(struct chroma_store *store, const struct remote_request *request,
	     struct remote_reply *reply, struct error *err);
/* The same with trees. `body` and `out` may be NULL. Only a GET or a PUT is sent twice. */
int api_call(struct chroma_store *store, const char *method, const struct buffer *path,
	     const json_t *body, struct json_tree *out, struct error *err);

/* Sets `path` to that of a collection by its UUID. ENOENT if it was removed. */
int api_collection_path(struct chroma_collection *collection, struct buffer *path,
			struct error *err);
/* Posts to one of a collection's routes, such as "get". With no body it is a GET. */
int api_send_to(struct chroma_collection *collection, const char *route, const struct buffer *body,
		const struct cancel *cancel, struct remote_reply *reply, struct error *err);

/* EIO for an answer that is JSON, but not what the API describes. */
int api_fail_shape(const struct chroma_store *store, struct error *err);
