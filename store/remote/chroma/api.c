#include "store/remote/chroma/api.h"

#include "store/format/json/grammar.h"

static int errno_of(long status, struct span kind)
{
	/* A proxy's 404 says nothing about what the server has. */
	if (!kind.data)
		return status == 413 ? EFBIG : EIO;
	if (span_equal(kind, span_of("NotFoundError")))
		return ENOENT;
	if (status == 409)
		return EEXIST;
	if (status == 413)
		return EFBIG;
	return status == 400 || status == 422 ? EINVAL : EIO;
}

int api_send(struct chroma_store *store, const struct remote_request *request,
	     struct remote_reply *reply, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree failure = {0};

	if (remote_send(store->client, request, reply, err) < 0)
		return error_result(err);

	struct span body = buffer_span(&reply->body);
	if (reply->status / 100 == 2)
		return parses_as_json(body)
			       ? 0
			       : remote_fail(store->client, reply, EIO,
					     span_of("its answer is cut short, or is not JSON"),
					     err);
	if (json_tree_load(body, &failure, err) == -ENOMEM)
		return -ENOMEM;
	return remote_fail(
		store->client, reply,
		errno_of(reply->status, json_tree_string(JSON_PATH(failure.root, "error"))),
		json_tree_string(JSON_PATH(failure.root, "message")), err);
}

int api_call(struct chroma_store *store, const char *method, const struct buffer *path,
	     const json_t *body, struct json_tree *out, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer text = {0};

	if (buffer_check(path, err) < 0 || (body && json_tree_print(body, &text, err) < 0))
		return error_result(err);

	struct remote_request request = {method, path->data, buffer_span(&text),
					 .is_repeatable = strcmp(method, "GET") == 0 ||
							  strcmp(method, "PUT") == 0};
	int rc = api_send(store, &request, &reply, err);
	if (rc < 0 || !out)
		return rc;
	json_tree_finish(out);
	rc = json_tree_load(buffer_span(&reply.body), out, err);
	return rc < 0 && rc != -ENOMEM ? api_fail_shape(store, err) : rc;
}

int api_collection_path(struct chroma_collection *collection, struct buffer *path,
			struct error *err)
{
	STORE_LOCKED(store_of(collection));

	if (collection->is_removed)
		return error_set(err, ENOENT, "the collection was removed");
	buffer_set(path, buffer_span(&collection->path));
	buffer_add_text(path, "/");
	url_add_segment(path, span_of(collection->uuid));
	return buffer_check(path, err);
}

int api_send_to(struct chroma_collection *collection, const char *route, const struct buffer *body,
		const struct cancel *cancel, struct remote_reply *reply, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};

	if (api_collection_path(collection, &path, err) < 0)
		return error_result(err);
	buffer_printf(&path, "/%s", route);
	if (path.failed || (body && body->failed))
		return error_nomem(err);

	bool is_read = !body || strcmp(route, "get") == 0 || strcmp(route, "query") == 0;
	/* Each write names its records and gives their new state, so it may be sent twice. */
	struct remote_request request = {body ? "POST" : "GET",
					 path.data,
					 body ? buffer_span(body) : (struct span){0},
					 .is_repeatable = true,
					 .must_not_overtake = !is_read,
					 .cancel = cancel};
	return api_send(store_of(collection), &request, reply, err);
}

int api_fail_shape(const struct chroma_store *store, struct error *err)
{
	return error_set(err, EIO, "%s gave an answer that Chroma's API does not have",
			 store->base.path);
}
