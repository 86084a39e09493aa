/*
 * Any request of Chroma's API gets JSON, and no 500. One that fails changes no record. The input is
 * a method, a space, a path, a line break and a body. A path that starts with @ is in a collection
 * of three records, and one that starts with ~ is in its database.
 */
#include "tests/fuzz/forms.h"

#include "store/format/json/grammar.h"
#include "tools/serve/api.h"
#include "tools/serve/guard.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define DATABASE "/api/v2/tenants/default_tenant/databases/default_database"

static char folder[] = "/tmp/vecfs-fuzz-XXXXXX";
static struct api api;
static struct collection *fresh; /* NULL after a request that may have changed the store */
static struct budget budget = {.limit = (size_t)64 << 20, .cure = "send less"};

static int remove_file(const char *path, const struct stat *st, int type, struct FTW *place)
{
	return remove(path);
}

static void close_store(void)
{
	struct error err;

	collection_release(fresh);
	store_close(api.store, &err);
	nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS);
}

static void open_store(void)
{
	struct store *store;
	struct error err;

	api_init(&api, true);
	if (!mkdtemp(folder) || store_open(folder, &(struct store_options){0}, &store, &err) < 0 ||
	    atexit(close_store))
		abort();
	api_attach(&api, store, NULL);
}

static bool never(void *context)
{
	return false;
}

/* Returns the status. */
static unsigned ask(const char *method, const char *path, struct span body)
{
	struct exchange exchange = {
		.method = method,
		.path = path,
		.cancel.requested = never,
		.request_memory.budget = &budget,
		.reply_memory.budget = &budget,
	};
	struct error err;

	buffer_set(&exchange.body, body);
	api_answer(&api, &exchange);
	assert(grammar_check(buffer_span(&exchange.reply), &err) == 0 && exchange.status != 500);
	buffer_finish(&exchange.body);
	buffer_finish(&exchange.reply);
	charge_release(&exchange.request_memory);
	charge_release(&exchange.reply_memory);
	assert(budget.used == 0);
	return exchange.status;
}

static struct collection *make_collection(void)
{
	static const char records[] =
		"{\"ids\":[\"a\",\"b\",\"c\"],\"embeddings\":[[1,0],[0,1],[0,0]],"
		"\"documents\":[\"a cat\",\"\",null],\"metadatas\":[{\"n\":1,\"l\":[\"x\"]},{\"n\":2.5},null]}";
	static const char *const names[] = {"default_tenant", "default_database", "things"};
	struct attrs attrs = {.ino = STORE_ROOT};
	struct collection *collection = NULL;
	struct error err;
	char path[200];

	assert(ask("POST", "/api/v2/reset", (struct span){0}) == 200);
	assert(ask("POST", DATABASE "/collections", span_of("{\"name\":\"things\"}")) == 200);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		assert(directory_lookup(api.store, attrs.ino, names[i], &attrs, &err) == 0);
	assert(collection_open(api.store, attrs.ino, &collection, &err) == 0);
	snprintf(path, sizeof(path), DATABASE "/collections/%s/add", collection_uuid(collection));
	assert(ask("POST", path, span_of(records)) == 201);
	return collection;
}

static void try_as_headers(const char *text)
{
	struct guard guard = {.loopback_host = "localhost"};
	struct exchange exchange = {.method = "POST", .host = text, .content_type = text};
	struct error err;

	guard_check(&guard, &exchange, &err);
	guard.loopback_host = NULL;
	guard_check(&guard, &exchange, &err);
	exchange = (struct exchange){.method = "POST", .authorization = text};
	if (guard_set_token(&guard, span_of(text), &err) == 0)
		assert(guard_check(&guard, &exchange, &err) == -EACCES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer line = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	const char *line_break = memchr(data, '\n', size);
	struct span input = span_of_input(data, size);

	if (!line_break)
		return 0;
	buffer_add(&line, data, (size_t)(line_break - input.data));

	char *target = strchr(line.data, ' ');
	if (!target)
		return 0;
	*target++ = '\0';
	try_as_headers(target);
	if (!api.store)
		open_store();
	if (!fresh)
		fresh = make_collection();

	uint64_t position = log_position(fresh);
	if (*target == '@')
		buffer_printf(&path, DATABASE "/collections/%s%s", collection_uuid(fresh),
			      target + 1);
	else
		buffer_printf(&path, "%s%s", *target == '~' ? DATABASE : "",
			      target + (*target == '~'));

	unsigned status =
		ask(line.data, path.data, (struct span){line_break + 1, size - line.size - 1});
	if (status >= 400 || strcmp(line.data, "GET") == 0 || strcmp(target, "@/get") == 0 ||
	    strcmp(target, "@/query") == 0) {
		assert(log_position(fresh) == position);
		return 0;
	}
	/* Whatever was stored can be shown again. */
	assert(ask("GET", DATABASE "/collections", (struct span){0}) == 200);
	collection_release(fresh);
	fresh = NULL;
	return 0;
}
