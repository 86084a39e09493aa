/* Tenants and databases, and the names of all directories. */
#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "store/format/name.h"
#include "tools/serve/arguments.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define NAME_BYTES_MIN 3
#define NAME_BYTES_MAX 512

int api_find_directory(struct api_call *call, uint64_t parent, struct span name, uint64_t *ino)
{
	char directory_name[NAME_SIZE];
	struct attrs attrs = {0};

	name_for_directory(name, directory_name);

	int rc = directory_lookup(call->store, parent, directory_name, &attrs, call->err);
	*ino = attrs.ino;
	return rc;
}

void api_add_name(struct buffer *out, const char *directory_name)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct error ignored;

	if (name_is_shortened(directory_name) || name_to_id(directory_name, &name, &ignored) < 0)
		buffer_add_text(out, directory_name);
	else
		buffer_add_span(out, buffer_span(&name));
	out->failed |= name.failed;
}

static bool is_valid_name(struct span name)
{
	if (name.size < NAME_BYTES_MIN || name.size > NAME_BYTES_MAX ||
	    !isalnum((unsigned char)name.data[0]) ||
	    !isalnum((unsigned char)name.data[name.size - 1]) ||
	    memmem(name.data, name.size, "..", 2))
		return false;
	for (size_t i = 0; i < name.size; i++)
		if (!isalnum((unsigned char)name.data[i]) &&
		    (!name.data[i] || !strchr("._-", name.data[i])))
			return false;
	return true;
}

int api_check_name(struct api_call *call, struct span name)
{
	struct in_addr address;

	if (!is_valid_name(name))
		return error_set(
			call->err, EINVAL,
			"name: \"%s\" must be 3-512 characters from [a-zA-Z0-9._-], with a "
			"letter or digit at each end, and no two dots in a row",
			label_of(name).text);
	if (inet_pton(AF_INET, name.data, &address) == 1)
		return error_set(call->err, EINVAL, "name: \"%s\" must not be an IP address",
				 name.data);
	return 0;
}

/* `what` is "Tenant" or "Database". */
static int make(struct api *api, uint64_t parent, const char *what, struct span name,
		struct error *err)
{
	struct attrs attrs = api_new_attrs(api, ACCESSPERMS);
	char directory_name[NAME_SIZE];

	name_for_directory(name, directory_name);

	int rc = directory_make(api->store, parent, directory_name, api->umask,
				(const char *const[]){NULL}, &attrs, err);
	return rc == -EEXIST
		       ? error_set(err, EEXIST, "%s [%s] already exists", what, label_of(name).text)
		       : rc;
}

int api_make_defaults(struct api *api, struct error *err)
{
	struct attrs tenant;
	int rc = make(api, STORE_ROOT, "Tenant", span_of(DEFAULT_TENANT), err);

	if (rc == 0 || rc == -EEXIST)
		rc = directory_lookup(api->store, STORE_ROOT, DEFAULT_TENANT, &tenant, err);
	if (rc == 0)
		rc = make(api, tenant.ino, "Database", span_of(DEFAULT_DATABASE), err);
	return rc == -EEXIST ? 0 : rc;
}

static bool is_default_database(struct span tenant, struct span database)
{
	return span_equal(tenant, span_of(DEFAULT_TENANT)) &&
	       span_equal(database, span_of(DEFAULT_DATABASE));
}

static int find_tenant(struct api_call *call, uint64_t *ino)
{
	int rc = api_find_directory(call, STORE_ROOT, call->tenant, ino);

	return rc == -ENOENT ? error_set(call->err, ENOENT, "Tenant [%s] not found",
					 label_of(call->tenant).text)
			     : rc;
}

int api_find_database(struct api_call *call, uint64_t *ino)
{
	int rc = find_tenant(call, ino);

	if (rc == 0)
		rc = api_find_directory(call, *ino, call->database, ino);
	return rc == -ENOENT
		       ? error_set(call->err, ENOENT, "Database [%s] not found in tenant [%s]",
				   label_of(call->database).text, label_of(call->tenant).text)
		       : rc;
}

static int read_parameter(struct api_call *call, const char *name, const char *text, size_t *out)
{
	if (text && (!*text || text[strspn(text, "0123456789")]))
		return error_set(call->err, EINVAL, "%s: expected a whole number", name);
	if (text)
		*out = strtoull(text, NULL, 10);
	return 0;
}

int api_list(struct api_call *call, uint64_t parent,
	     int (*print)(struct api_call *call, const char *directory_name, uint64_t ino))
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	size_t limit = SIZE_MAX, offset = 0, printed = 0;
	struct entry entry;

	if (read_parameter(call, "limit", call->exchange->limit, &limit) < 0 ||
	    read_parameter(call, "offset", call->exchange->offset, &offset) < 0)
		return error_result(call->err);
	buffer_add_text(call->reply, "[");
	for (size_t seen = 0; parent && printed < limit; seen++) {
		size_t size = call->reply->size;
		int rc = entries_next(call->store, parent, &entry, &name, call->err);

		if (rc == 0)
			break;
		if (rc > 0 && seen < offset)
			continue;
		buffer_add_text(call->reply, printed ? "," : "");
		if (rc > 0)
			rc = print(call, name.data, entry.attrs.ino);
		if (rc == -ENOENT)
			buffer_truncate(call->reply, size);
		else if (rc < 0 || charge_add(&call->exchange->reply_memory,
					      call->reply->size - size, call->err) < 0)
			return error_result(call->err);
		printed += rc == 0;
	}
	buffer_add_text(call->reply, "]");
	return 0;
}

int route_reset(struct api_call *call)
{
	if (!call->api->allow_reset)
		return error_set(call->err, EPERM,
				 "reset is disabled; it deletes the whole store, and needs the "
				 "server's option allow_reset");
	if (directory_remove_all(call->store, STORE_ROOT, call->err) < 0)
		return error_result(call->err);
	buffer_add_text(call->reply, "true");
	return api_make_defaults(call->api, call->err);
}

static int read_name(struct api_call *call, struct buffer *name)
{
	struct span json = {0};

	if (arguments_find(call, &(struct argument){"name", &json, true}, 1) < 0)
		return error_result(call->err);
	return argument_read_string(call, "name", json, name);
}

int route_create_tenant(struct api_call *call)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	size_t characters = 0;

	if (read_name(call, &name) < 0)
		return error_result(call->err);
	for (size_t i = 0; i < name.size; i++)
		characters += !utf8_is_continuation(name.data[i]);
	if (characters < NAME_BYTES_MIN)
		return error_set(call->err, EINVAL, "name: a tenant's needs at least 3 characters");
	buffer_add_text(call->reply, "{}");
	return make(call->api, STORE_ROOT, "Tenant", buffer_span(&name), call->err);
}

int route_get_tenant(struct api_call *call)
{
	uint64_t ino;
	int rc = find_tenant(call, &ino);

	/* Where the defaults could not be made, they are shown all the same, for clients to start.
	 */
	if (rc == -ENOENT && store_is_read_only(call->store) &&
	    span_equal(call->tenant, span_of(DEFAULT_TENANT)))
		rc = 0;
	buffer_add_text(call->reply, "{\"name\":");
	json_add_string(call->reply, call->tenant);
	buffer_add_text(call->reply, ",\"resource_name\":null}");
	return rc;
}

int route_create_database(struct api_call *call)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	uint64_t tenant;

	if (read_name(call, &name) < 0)
		return error_result(call->err);

	/* Chroma takes what comes before a plus sign for the name of a topology. */
	const char *plus = memchr(name.data, '+', name.size);
	struct span own = buffer_span(&name);
	if (plus && is_valid_name((struct span){own.data, (size_t)(plus - own.data)}))
		own = (struct span){plus + 1, own.size - (size_t)(plus + 1 - own.data)};
	if (api_check_name(call, own) < 0 || find_tenant(call, &tenant) < 0)
		return error_result(call->err);
	buffer_add_text(call->reply, "{}");
	return make(call->api, tenant, "Database", buffer_span(&name), call->err);
}

/* A database has no UUID of its own, so one is made of its inode number. */
static void print_database(struct api_call *call, struct span name, uint64_t ino)
{
	if (is_default_database(call->tenant, name))
		buffer_add_text(call->reply, "{\"id\":\"00000000-0000-0000-0000-000000000000\"");
	else
		buffer_printf(call->reply, "{\"id\":\"00000000-0000-4000-8000-%012" PRIx64 "\"",
			      ino);
	buffer_add_text(call->reply, ",\"name\":");
	json_add_string(call->reply, name);
	buffer_add_text(call->reply, ",\"tenant\":");
	json_add_string(call->reply, call->tenant);
	buffer_add_text(call->reply, "}");
}

int route_get_database(struct api_call *call)
{
	uint64_t ino;
	int rc = api_find_database(call, &ino);

	if (rc == -ENOENT && store_is_read_only(call->store) &&
	    is_default_database(call->tenant, call->database))
		rc = 0;
	print_database(call, call->database, ino);
	return rc;
}

static int print_listed_database(struct api_call *call, const char *directory_name, uint64_t ino)
{
	CLEANUP(buffer_finish) struct buffer name = {0};

	api_add_name(&name, directory_name);
	print_database(call, buffer_span(&name), ino);
	return buffer_check(&name, call->err);
}

int route_list_databases(struct api_call *call)
{
	uint64_t tenant;
	int rc = find_tenant(call, &tenant);

	return rc < 0 && rc != -ENOENT ? rc : api_list(call, tenant, print_listed_database);
}

int route_delete_database(struct api_call *call)
{
	uint64_t ino;

	if (api_find_database(call, &ino) < 0)
		return error_result(call->err);
	buffer_add_text(call->reply, "{}");
	return directory_remove_all(call->store, ino, call->err);
}

int route_count_collections(struct api_call *call)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	uint64_t database, count = 0;
	struct entry entry;
	int rc = api_find_database(call, &database);

	while (rc >= 0 && (rc = entries_next(call->store, database, &entry, &name, call->err)) > 0)
		count++;
	json_add_count(call->reply, count);
	return rc == -ENOENT ? 0 : rc;
}
