/* The table of routes, and how a failure becomes one of Chroma's errors. */
#include "tools/serve/routes.h"

#include "store/activity.h"
#include "store/format/json/json.h"
#include "store/format/json/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <uuid/uuid.h>

#define API_ROOT "/api/v2"
#define OLD_API_ROOT "/api/v1"
#define NO_SUCH_METHOD EBADRQC
#define API_IS_GONE EPROTONOSUPPORT

/* In a pattern, T, D and N stand for the names of a tenant, a database and a collection. */
#define DATABASE "/tenants/T/databases/D"
/* U is a UUID, which alone finds the collection, as in Chroma. */
#define COLLECTION DATABASE "/collections/U"

static int route_heartbeat(struct api_call *call)
{
	buffer_printf(call->reply, "{\"nanosecond heartbeat\":%" PRId64 "}",
		      clock_nanoseconds(CLOCK_REALTIME));
	return 0;
}

static int route_not_served(struct api_call *call)
{
	return error_set(call->err, ENOTSUP,
			 "this call is not implemented here, nor by a single Chroma server");
}

static const struct route {
	const char *method, *pattern;
	int (*run)(struct api_call *call);
	const char *fixed_reply; /* in place of `run` */
	bool writes;
} routes[] = {
	{"POST", COLLECTION "/query", .run = route_query},
	{"POST", COLLECTION "/get", .run = route_get},
	{"POST", COLLECTION "/add", route_add, .writes = true},
	{"POST", COLLECTION "/upsert", route_upsert, .writes = true},
	{"POST", COLLECTION "/update", route_update, .writes = true},
	{"POST", COLLECTION "/delete", route_delete, .writes = true},
	{"GET", DATABASE "/collections/by-id/U", .run = route_get_collection_by_id},
	{"GET", COLLECTION "/count", .run = route_count},
	{"PUT", COLLECTION, route_modify_collection, .writes = true},
	{"GET", DATABASE "/collections/N", .run = route_get_collection},
	{"DELETE", DATABASE "/collections/N", route_delete_collection, .writes = true},
	{"POST", DATABASE "/collections", .run = route_create_collection},
	{"GET", DATABASE "/collections", .run = route_list_collections},
	{"GET", DATABASE "/collections_count", .run = route_count_collections},
	{"GET", DATABASE, .run = route_get_database},
	{"DELETE", DATABASE, route_delete_database, .writes = true},
	{"GET", "/tenants/T/databases", .run = route_list_databases},
	{"POST", "/tenants/T/databases", route_create_database, .writes = true},
	{"GET", "/tenants/T", .run = route_get_tenant},
	{"POST", "/tenants", route_create_tenant, .writes = true},
	{"POST", "/reset", route_reset, .writes = true},
	{"GET", "", .run = route_heartbeat},
	{"GET", "/heartbeat", .run = route_heartbeat},
	{"GET", "/healthcheck",
	 .fixed_reply = "{\"is_executor_ready\":true,\"is_log_client_ready\":true}"},
	{"GET", "/version", .fixed_reply = "\"1.0.0\""},
	{"GET", "/pre-flight-checks",
	 .fixed_reply = "{\"max_batch_size\":5461,\"supports_base64_encoding\":true}"},
	{"GET", "/auth/identity",
	 .fixed_reply = "{\"user_id\":\"\",\"tenant\":\"" DEFAULT_TENANT
			"\",\"databases\":[\"" DEFAULT_DATABASE "\"]}"},
	{"POST", COLLECTION "/search", .run = route_not_served},
	{"POST", COLLECTION "/fork", .run = route_not_served},
	{"GET", COLLECTION "/fork_count", .run = route_not_served},
	{"GET", COLLECTION "/indexing_status", .run = route_not_served},
};

/* A client chooses its exception by the kind. The last row is for any other code. */
static const struct failure_kind {
	int code;
	unsigned status;
	const char *kind;
} failure_kinds[] = {
	{EINVAL, 400, "InvalidArgumentError"},
	{EILSEQ, 400, "InvalidArgumentError"},
	{ENODATA, 400, "InvalidArgumentError"},
	{ENAMETOOLONG, 400, "InvalidArgumentError"},
	{EACCES, 401, "AuthError"},
	{EPERM, 403, "ChromaError"},
	{EROFS, 403, "ChromaError"},
	{ENOENT, 404, "NotFoundError"},
	{NO_SUCH_METHOD, 405, "ChromaError"},
	{EEXIST, 409, "ChromaError"},
	{API_IS_GONE, 410, "Unimplemented"},
	{EFBIG, 413, "ChromaError"},
	{EMEDIUMTYPE, 415, "ChromaError"},
	{WRONG_SHAPE, 422, "ChromaError"},
	{ENOTSUP, 501, "ChromaError"},
	{EBUSY, 503, "RateLimitError"},
	{EINTR, 503, "ChromaError"},
	{ESHUTDOWN, 503, "ChromaError"},
	{ENOMEM, 503, "InternalError"},
	{ENOSPC, 507, "InternalError"},
	{0, 500, "InternalError"},
};

void api_init(struct api *api, bool allow_reset)
{
	*api = (struct api){.allow_reset = allow_reset, .umask = umask(0)};
	umask(api->umask);
	for (size_t i = 0; i < API_COLLECTION_LOCKS; i++)
		pthread_mutex_init(&api->collection_locks[i], NULL);
}

void api_attach(struct api *api, struct store *store, struct error_log *log)
{
	struct error err;

	api->store = store;
	api->log = log;
	/* A store on a full disk is still worth serving, if only to delete from it. */
	if (!store_is_read_only(store) && api_make_defaults(api, &err) < 0 && log)
		error_log_add(log, (struct subtree_id){0}, span_of(DEFAULT_TENANT), &err);
}

/* Sets the call's names, which still have their escapes. */
static bool matches(const char *pattern, const char *path, struct api_call *call)
{
	call->tenant = call->database = call->name = (struct span){0};
	for (; *pattern; pattern++) {
		if (!isupper((unsigned char)*pattern)) {
			if (*path++ != *pattern)
				return false;
			continue;
		}

		struct span *name = *pattern == 'T'   ? &call->tenant
				    : *pattern == 'D' ? &call->database
						      : &call->name;
		*name = (struct span){path, strcspn(path, "/")};
		path += name->size;
		if (name->size == 0)
			return false;
	}
	return !*path;
}

static int find_route(struct api_call *call, const struct route **out)
{
	const struct exchange *exchange = call->exchange;
	const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method;
	bool is_in_api = strncmp(exchange->path, API_ROOT, strlen(API_ROOT)) == 0;
	bool has_other_method = false;

	if (strncmp(exchange->path, OLD_API_ROOT, strlen(OLD_API_ROOT)) == 0)
		return error_set(call->err, API_IS_GONE,
				 "the v1 API is not served; use a client that speaks " API_ROOT);
	for (*out = routes; is_in_api && *out < routes + COUNT_OF(routes); ++*out) {
		if (!matches((*out)->pattern, exchange->path + strlen(API_ROOT), call))
			continue;
		if (strcmp((*out)->method, method) == 0)
			return 0;
		has_other_method = true;
	}
	if (has_other_method)
		return error_set(call->err, NO_SUCH_METHOD, "this path does not take the method %s",
				 label_of(span_of(method)).text);
	return error_set(call->err, ENOENT, "the path %s is not served; the API is under " API_ROOT,
			 label_of(span_of(exchange->path)).text);
}

/* The name is followed by a slash or a NUL, at which any look ahead stops. */
static int unescape(struct span *name, struct arena *memory, struct error *err)
{
	if (!name->data)
		return 0;

	char *text = arena_allocate(memory, name->size + 1);
	size_t size = 0;
	if (!text)
		return error_nomem(err);
	for (const char *at = name->data; at < name->data + name->size; at++) {
		if (*at == '%' && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			text[size++] = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
			at += 2;
		} else {
			text[size++] = *at;
		}
	}
	text[size] = '\0';
	*name = (struct span){text, size};
	return utf8_valid_prefix(*name) == size
		       ? 0
		       : error_set(err, EINVAL, "a name in the path is not UTF-8");
}

static int open_collection(struct api_call *call)
{
	char lower[UUID_SIZE];
	uuid_t uuid;

	if (call->name.size != UUID_SIZE - 1 || uuid_parse(call->name.data, uuid) < 0)
		return error_set(call->err, EINVAL, "the collection's id \"%s\" is not a UUID",
				 label_of(call->name).text);
	uuid_unparse_lower(uuid, lower);
	return collection_open_by_uuid(call->store, lower, &call->collection, call->err);
}

static int run(struct api_call *call, struct arena *names)
{
	const struct route *route = NULL;

	if (find_route(call, &route) < 0 || unescape(&call->tenant, names, call->err) < 0 ||
	    unescape(&call->database, names, call->err) < 0 ||
	    unescape(&call->name, names, call->err) < 0 ||
	    (route->writes && store_check_writable(call->store, call->err) < 0))
		return error_result(call->err);
	if (!route->run) {
		buffer_add_text(call->reply, route->fixed_reply);
		return 0;
	}
	if (!strchr(route->pattern, 'U'))
		return route->run(call);

	int rc = open_collection(call);
	if (rc == 0)
		rc = route->run(call);
	return rc == -ENOENT ? api_no_such_collection(call, call->name) : rc;
}

static void fail(struct api *api, struct collection *collection, struct exchange *exchange,
		 const struct error *cause)
{
	const struct failure_kind *kind = failure_kinds;
	struct span message = span_of(cause->message);

	while (kind->code && kind->code != cause->code)
		kind++;
	/* A long message may have been cut inside a character. */
	message.size = utf8_valid_prefix(message);
	exchange->status = kind->status;
	buffer_finish(&exchange->reply);
	charge_release(&exchange->reply_memory);
	buffer_printf(&exchange->reply, "{\"error\":\"%s\",\"message\":", kind->kind);
	json_add_string(&exchange->reply, message);
	buffer_add_text(&exchange->reply, "}");

	activity_count_error(api->store, collection);
	if (!api->log || strcmp(kind->kind, "InternalError") != 0)
		return;

	/* A client's own mistakes are in its replies. The log is for what the owner must mend. */
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct subtree_id subtree = {.collection = collection ? collection_ino(collection) : 0};
	struct error ignored;
	if (collection && directory_path(api->store, subtree.collection, &path, &ignored) < 0)
		subtree.collection = 0;
	error_log_add(api->log, subtree, buffer_span(&path), cause);
}

void api_refuse(struct api *api, struct exchange *exchange, const struct error *cause)
{
	fail(api, NULL, exchange, cause);
}

void api_answer(struct api *api, struct exchange *exchange)
{
	CLEANUP(arena_finish) struct arena names = {0};
	struct error err;
	struct api_call call = {api, api->store, exchange, &exchange->reply, .err = &err};

	exchange->status = 200;
	if (run(&call, &names) < 0 || buffer_check(&exchange->reply, &err) < 0)
		fail(api, call.collection, exchange, &err);
	collection_release(call.collection);
}
