/*
 * by/: turning a path into a filter, and keys, values and records into names. A name has the
 * escapes of an id, so one that is too long is shortened, and is then found among those that start
 * alike.
 */
#include "store/browse.h"
#include "store/browse/value_name.h"
#include "store/files/paths.h"
#include "store/format/json/cursor.h"
#include "store/format/json/grammar.h"
#include "store/format/json/json.h"
#include "store/format/name.h"
#include "store/records.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define PAGE_ITEMS 256
#define PAGE_ITEMS_FOR_LOOKUP 8
/* No key holds a NUL, so its escape is free to name the empty key. */
#define EMPTY_KEY_NAME "%00"
#define JSON_ESCAPE_SIZE_MAX 6

struct directory {
	struct collection *collection;
	const struct cancel *cancel;
	struct filter *filter; /* NULL at the top */
	enum {
		HOLDS_KEYS,
		HOLDS_VALUES,
		HOLDS_RECORDS,
	} holds;
	struct buffer key; /* with HOLDS_VALUES */
};

/* Keys or values in ascending order, a page at a time. */
struct walk {
	struct directory *directory;
	struct browse browse;
	struct browse_page page;
	size_t next;
	struct buffer last; /* of the page before */
};

static void directory_finish(struct directory *directory)
{
	filter_destroy(directory->filter);
	buffer_finish(&directory->key);
}

static int fail_missing(struct error *err)
{
	return error_set(err, ENOENT, "no record has it");
}

static struct walk walk_from(struct directory *directory, struct span from, size_t page_items)
{
	struct browse browse = {
		.scope.filter = directory->filter, .from = from, .limit = page_items};

	if (directory->holds == HOLDS_VALUES)
		browse.key = buffer_span(&directory->key);
	return (struct walk){directory, .browse = browse};
}

static void walk_finish(struct walk *walk)
{
	browse_page_finish(&walk->page);
	buffer_finish(&walk->last);
}

/* Returns 1 with the next item, which lasts until the next call, and 0 at the end. */
static int walk_next(struct walk *walk, struct span *item, struct error *err)
{
	const struct directory *directory = walk->directory;
	struct browse_page *page = &walk->page;

	if (walk->next == walk->browse.limit) {
		buffer_set(&walk->last, page->items[walk->next - 1].text);
		walk->browse.from = buffer_span(&walk->last);
		walk->next = 0;
	}
	if (walk->next == 0) {
		if (buffer_check(&walk->last, err) < 0 ||
		    cancel_check(directory->cancel, err) < 0 ||
		    records_browse(directory->collection, &walk->browse, page, directory->cancel,
				   err) < 0)
			return error_result(err);
		if (page->count && span_equal(page->items[0].text, buffer_span(&walk->last)))
			walk->next++;
	}
	if (walk->next == page->count)
		return 0;
	*item = page->items[walk->next++].text;
	return 1;
}

static int name_item(const struct directory *directory, struct span item, char name[NAME_SIZE],
		     struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};

	if (directory->holds == HOLDS_VALUES) {
		value_add_text(&text, item);
		item = buffer_span(&text);
	}
	if (item.size)
		name_from_id(item, name);
	else
		snprintf(name, NAME_SIZE, "%s", EMPTY_KEY_NAME);
	return buffer_check(&text, err);
}

/* Looks among the keys or strings that start with `prefix`. Returns 1 if it sets `out`, or 0. */
static int find_by_prefix(struct directory *directory, const char *name, struct span prefix,
			  struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer from = {0};
	bool is_key = directory->holds == HOLDS_KEYS;
	char candidate[NAME_SIZE];
	struct span item;

	(is_key ? buffer_add_span : json_add_string)(&from, prefix);
	if (from.failed)
		return error_nomem(err);

	CLEANUP(walk_finish)
	struct walk walk = walk_from(directory, buffer_span(&from), PAGE_ITEMS_FOR_LOOKUP);
	size_t shared = is_key ? from.size : from.size - 1; /* all but the closing quote */
	int rc;
	while ((rc = walk_next(&walk, &item, err)) > 0) {
		if (!span_starts_with(item, (struct span){from.data, shared}))
			return 0;
		if (name_item(directory, item, candidate, err) < 0)
			return error_result(err);
		if (strcmp(candidate, name) == 0) {
			buffer_set(out, item);
			return out->failed ? error_nomem(err) : 1;
		}
	}
	return rc;
}

/* Sets `out` to the start of what a shortened name stands for. */
static int decode_start(const char *name, struct buffer *out, struct error *err)
{
	char start[NAME_SIZE];

	snprintf(start, sizeof(start), "%.*s", (int)(strrchr(name, '%') - name), name);

	/* Whether a % near the end is an escape can depend on what was cut off. */
	char *percent = strrchr(start, '%');
	if (percent && percent[1 + strspn(percent + 1, "0123456789ABCDEFabcdef~")] == '\0')
		*percent = '\0';
	buffer_set(out, span_of(""));
	return start[0] ? name_to_id(start, out, err) : buffer_check(out, err);
}

/* Turns the start of a JSON string, which may end inside an escape, into that of its content. */
static int unquote_start(struct buffer *start, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};

	for (size_t cut = 0; cut < JSON_ESCAPE_SIZE_MAX && cut < start->size; cut++) {
		buffer_set(&json, (struct span){start->data, start->size - cut});
		buffer_add_text(&json, "\"");
		if (json.failed)
			return error_nomem(err);
		if (!parses_as_json(buffer_span(&json)))
			continue;

		struct cursor cursor = cursor_of(buffer_span(&json));
		return cursor_read_string(&cursor, start, err) < 0 ? error_result(err) : 1;
	}
	return 0;
}

static int find_shortened(struct directory *directory, const char *name, struct buffer *out,
			  struct error *err)
{
	CLEANUP(buffer_finish) struct buffer start = {0};
	int rc = decode_start(name, &start, err);

	if (rc == 0)
		rc = find_by_prefix(directory, name, buffer_span(&start), out, err);
	if (rc != 0 || directory->holds == HOLDS_KEYS || name[0] != '"')
		return rc;
	rc = unquote_start(&start, err);
	return rc <= 0 ? rc : find_by_prefix(directory, name, buffer_span(&start), out, err);
}

/* Sets `out` to the key, or the value as JSON, that a name stands for. No record need have it. */
static int decode_name(struct directory *directory, const char *name, struct buffer *out,
		       struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	int rc;

	if (name_is_shortened(name)) {
		rc = find_shortened(directory, name, out, err);
	} else if (directory->holds == HOLDS_KEYS) {
		buffer_set(out, span_of(""));
		rc = strcmp(name, EMPTY_KEY_NAME) == 0 ? buffer_check(out, err)
						       : name_to_id(name, out, err);
		rc = rc < 0 ? rc : 1;
	} else {
		rc = name_to_id(name, &text, err);
		rc = rc < 0 ? rc : value_from_text(buffer_span(&text), out, err);
	}
	return rc == 0 || rc == -EINVAL ? fail_missing(err) : MIN(rc, 0);
}

static int enter(struct directory *directory, const char *name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer value = {0};

	if (directory->holds == HOLDS_RECORDS) {
		assert(strcmp(name, BY_AND) == 0);
		directory->holds = HOLDS_KEYS;
		return 0;
	}
	if (decode_name(directory, name, directory->holds == HOLDS_KEYS ? &directory->key : &value,
			err) < 0)
		return error_result(err);
	directory->holds++;
	return value.data ? filter_require_value(&directory->filter, buffer_span(&directory->key),
						 buffer_span(&value), err)
			  : 0;
}

static int directory_open(struct directory *directory, const char *path, struct error *err)
{
	CLEANUP(free_pointer) char *names = strdup(path);
	char *rest = NULL;

	if (!names)
		return error_nomem(err);
	for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest))
		if (enter(directory, name, err) < 0)
			return error_result(err);
	return 0;
}

static int add_record_names(void *names, size_t query, const struct hit *hits, size_t count,
			    struct error *err)
{
	char name[NAME_SIZE];

	for (size_t i = 0; i < count; i++) {
		name_from_id(hits[i].id, name);
		buffer_add(names, name, strlen(name) + 1);
	}
	return buffer_check(names, err);
}

static void forget_names(void *names, size_t query)
{
	buffer_truncate(names, 0);
}

int by_list(struct collection *collection, const char *path, const struct cancel *cancel,
	    struct buffer *names, struct error *err)
{
	CLEANUP(directory_finish) struct directory directory = {collection, .cancel = cancel};
	int rc = directory_open(&directory, path, err);
	char name[NAME_SIZE];
	struct span item;

	buffer_set(names, span_of(""));
	if (rc < 0)
		return rc;
	if (directory.holds == HOLDS_RECORDS) {
		struct query query = {QUERY_ALL, .filter = directory.filter, .k = SIZE_MAX,
				      .max_distance = INFINITY};

		return records_search(collection, &query, 1,
				      &(struct hit_sink){add_record_names, forget_names, names},
				      cancel, err);
	}

	CLEANUP(walk_finish) struct walk walk = walk_from(&directory, (struct span){0}, PAGE_ITEMS);
	while ((rc = walk_next(&walk, &item, err)) > 0) {
		if (name_item(&directory, item, name, err) < 0)
			return error_result(err);
		buffer_add(names, name, strlen(name) + 1);
	}
	return rc < 0 ? rc : buffer_check(names, err);
}

/* These two return 1 if the directory has the name, and 0 if not. */

static int has_record(struct directory *directory, const char *name, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record stored = {0};
	CLEANUP(buffer_finish) struct buffer id = {0};
	int rc = record_get_by_name(directory->collection, name, PART_METADATA, &stored, &id, err);

	if (rc <= 0)
		return rc == -EINVAL ? 0 : rc;
	return filter_match(directory->filter, buffer_span(&id),
			    buffer_span(&stored.record.metadata), (struct span){0}, err);
}

static int has_key_or_value(struct directory *directory, const char *name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer wanted = {0};
	struct span item;

	if (decode_name(directory, name, &wanted, err) < 0)
		return error_result(err);

	CLEANUP(walk_finish) struct walk walk = walk_from(directory, buffer_span(&wanted), 1);
	int rc = walk_next(&walk, &item, err);
	if (rc <= 0 || directory->holds == HOLDS_KEYS)
		return rc <= 0 ? rc : span_equal(item, buffer_span(&wanted));

	struct scalar found = scalar_of_json(item), sought = scalar_of_json(buffer_span(&wanted));
	return scalar_compare(&found, &sought) == 0;
}

int by_lookup(struct collection *collection, const char *path, const char *name,
	      const struct cancel *cancel, struct error *err)
{
	CLEANUP(directory_finish) struct directory directory = {collection, .cancel = cancel};
	int rc = name[0] == '.' ? fail_missing(err) : directory_open(&directory, path, err);

	if (rc == 0)
		rc = (directory.holds == HOLDS_RECORDS ? has_record : has_key_or_value)(&directory,
											name, err);
	return rc == 0 ? fail_missing(err) : MIN(rc, 0);
}

int by_make_filter(struct collection *collection, const char *path, const struct cancel *cancel,
		   struct filter **out, struct error *err)
{
	CLEANUP(directory_finish) struct directory directory = {collection, .cancel = cancel};

	if (directory_open(&directory, path, err) < 0)
		return error_result(err);
	*out = directory.filter;
	directory.filter = NULL;
	return 0;
}
