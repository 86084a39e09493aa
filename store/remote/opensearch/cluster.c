#include "store/remote/opensearch/cluster.h"

#include "index/embed/retry.h"

#include <stdarg.h>
#include <stdio.h>
#include <uuid/uuid.h>

#define RETRIES 7
#define FIRST_WAIT_MS 50L
#define INO_BLOCK_BITS 24

int cluster_send(struct cluster_store *store, const char *method, const struct buffer *body,
		 struct remote_reply *reply, struct error *err, const char *path_format, ...)
{
	char path[512];
	va_list arguments;

	if (body && body->failed)
		return error_nomem(err);
	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);

	bool has_lines = strstr(path, "/_bulk") || strstr(path, "/_msearch");
	struct remote_request request = {
		.method = method,
		.path = path,
		.body = body ? buffer_span(body) : (struct span){0},
		.content_type = has_lines ? "application/x-ndjson" : NULL,
		.is_repeatable = true,
	};
	return remote_send(store->client, &request, reply, err);
}

/* Only the types are shown, since a reason may quote a record. */
int cluster_fail(const struct cluster_store *store, const struct remote_reply *reply,
		 struct span json, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer types = {0};
	struct cursor roots = reply_items(json, "error.root_cause");
	struct span cause = reply_at(json, "error");

	for (int depth = 0; depth < 4 && cause.size; depth++) {
		struct span type = reply_at(cause, "type");

		if (type.size > 2)
			buffer_printf(&types, "%s%.*s", types.size ? ", " : "", (int)type.size - 2,
				      type.data + 1);
		cause = reply_at(cause, "caused_by");
		if (depth == 0 && !cause.size && cursor_next(&roots))
			cause = cursor_take(&roots);
	}
	if (reply->status == 413)
		return remote_fail(store->client, reply, EFBIG,
				   span_of("the request is over its http.max_content_length"), err);
	return remote_fail(store->client, reply, EIO, buffer_span(&types), err);
}

bool cluster_lacks_index(struct span json)
{
	return reply_is(json, "error.type", "\"index_not_found_exception\"");
}

int cluster_wait_to_retry(unsigned *tries, struct error *err)
{
	if (*tries >= RETRIES)
		return error_result(err);
	return retry_sleep(FIRST_WAIT_MS << (*tries)++, cancel_of_thread(), err);
}

int cluster_create_index(struct cluster_store *store, const char *alias, const char *settings,
			 const char *mappings, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};

	/* A template of the cluster's must not weaken what an acknowledged write means. */
	buffer_printf(&body,
		      "{\"aliases\":{\"%s\":{}},\"settings\":{\"translog.durability\":\"request\","
		      "\"replication.type\":\"DOCUMENT\",\"refresh_interval\":\"30s\",%s},"
		      "\"mappings\":{%s}}",
		      alias, settings, mappings);

	int rc = cluster_send(store, "PUT", &body, &reply, err,
			      "/%s" INDEX_SUFFIX "?wait_for_active_shards=all&timeout=5s", alias);
	struct span json = buffer_span(&reply.body);
	if (rc < 0 || reply.status == 200)
		return rc < 0 ? rc : 1;
	if (reply_is(json, "error.type", "\"resource_already_exists_exception\""))
		return 0;
	return remote_fail(store->client, &reply, EIO, reply_at(json, "error.reason"), err);
}

uint64_t stamp_create(void)
{
	static _Thread_local uint64_t next;
	uuid_t random;

	/* Each thread counts up from a random place. */
	if (!next) {
		uuid_generate_random(random);
		memcpy(&next, random, sizeof(next));
		next = next >> 3 | 1;
	}
	return next++;
}

/* Each write of a document gives it the next version, which numbers a block. */
int cluster_reserve_inos(struct cluster_store *store, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	struct buffer body = {.data = "{}", .size = 2};

	if (store->base.next_ino < store->ino_limit)
		return 0;

	int rc = cluster_send(store, "PUT", &body, &reply, err,
			      "/%s/_doc/inodes?require_alias=true", store->catalogue_alias);
	if (rc < 0)
		return rc;

	int64_t block = reply_count(buffer_span(&reply.body), "_version");
	if (block <= 0)
		return cluster_fail(store, &reply, buffer_span(&reply.body), err);
	if ((uint64_t)block >= INO_DERIVED >> INO_BLOCK_BITS)
		return error_set(err, ENOSPC,
				 "the store has used up its inode numbers; mirror it to a new one");

	uint64_t first = (uint64_t)block << INO_BLOCK_BITS;
	pthread_mutex_lock(&store->lock);
	if (first > store->base.next_ino) {
		store->base.next_ino = first;
		store->ino_limit = first + ((uint64_t)3 << (INO_BLOCK_BITS - 2));
	}
	pthread_mutex_unlock(&store->lock);
	return 0;
}

int revision_parse(struct span json, struct revision *out, struct error *err)
{
	*out = (struct revision){reply_count(json, "_primary_term"), reply_count(json, "_seq_no")};
	return out->term > 0 && out->number >= 0 ? 0 : fail_reply(err, "a document");
}

struct history history_extend(const struct history *history)
{
	struct history longer = {{stamp_create()}};

	memcpy(longer.stamps + 1, history->stamps, sizeof(longer.stamps) - sizeof(uint64_t));
	return longer;
}

bool history_has(const struct history *history, uint64_t stamp)
{
	for (size_t i = 0; i < HISTORY_STAMPS; i++)
		if (history->stamps[i] == stamp)
			return true;
	return false;
}
