/*
 * The input as a path below by/, walked as a mount walks it, and as a key and a value, whose names
 * must then lead to their record.
 */
#include "tests/fuzz/forms.h"

#include "store/browse.h"
#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "store/special.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static char folder[] = "/tmp/vecfs-fuzz-XXXXXX";
static struct store *store;
static struct collection *collection;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static void close_store(void)
{
	struct error err;

	collection_release(collection);
	store_close(store, &err);
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void open_store(void)
{
	struct attrs attrs = {.ino = STORE_ROOT};
	struct error err;
	int rc =
		mkdtemp(folder) ? store_open(folder, &(struct store_options){0}, &store, &err) : -1;

	for (int level = 0; rc == 0 && level < 3; level++)
		rc = directory_make(store, attrs.ino, "a", 0, (const char *[]){NULL}, &attrs, &err);
	if (rc < 0 || collection_open(store, attrs.ino, &collection, &err) < 0)
		abort();
	atexit(close_store);
}

/* Replaces the one record. Returns false if the text cannot be a key. */
static bool put_record(struct span text)
{
	CLEANUP(buffer_finish) struct buffer line = {0};
	struct import *import;
	struct error err;

	buffer_add_text(&line, "{\"id\":\"r\",\"embedding\":[1],\"metadata\":{");
	json_add_string(&line, text);
	buffer_add_text(&line, ":");
	json_add_string(&line, text);
	buffer_add_text(&line, "}}\n");
	if (import_create(collection, &(struct attrs){0}, &import, &err) < 0)
		abort();

	int rc = import_write(import, buffer_span(&line), NULL, NULL, &err);
	import_destroy(import);
	return rc == 0;
}

static void follow_first_names(void)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	CLEANUP(buffer_finish) struct buffer names = {0};
	struct error err;

	buffer_add_text(&path, "");
	for (int level = 0; level < 3; level++) {
		assert(by_list(collection, path.data, NULL, &names, &err) == 0 && names.size > 1);
		assert(by_lookup(collection, path.data, names.data, NULL, &err) == 0);
		buffer_printf(&path, "/%s", names.data);
	}
	assert(strcmp(names.data, "r") == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct span input = span_of_input(data, size);
	struct error err;
	char *rest = NULL;

	if (!store)
		open_store();
	if (utf8_valid_prefix(input) == size && put_record(input))
		follow_first_names();
	buffer_add_span(&text, input);
	buffer_add_text(&path, "");
	if (!put_record(span_of("k")))
		abort();
	for (char *name = strtok_r(text.data, "/", &rest); name;
	     name = strtok_r(NULL, "/", &rest)) {
		if (strlen(name) > NAME_MAX)
			break;

		int rc = by_lookup(collection, path.data, name, NULL, &err);
		assert(rc == 0 || rc == -ENOENT);
		if (rc < 0 || strcmp(name, "r") == 0)
			break;
		buffer_printf(&path, "/%s", name);
	}
	return 0;
}
