#include "store/format/settings.h"

#include "index/keywords/language.h"
#include "store/format/json/cursor.h"
#include "store/format/json/grammar.h"
#include "store/format/json/json.h"
#include "store/format/json/tree.h"
#include "store/format/metadata.h"
#include "store/format/name.h"

#include <inttypes.h>

static const char *const space_names[] = {
	[SPACE_L2] = "l2",
	[SPACE_IP] = "ip",
	[SPACE_COSINE] = "cosine",
};

void settings_init(struct settings *settings)
{
	*settings = (struct settings){
		.space = SPACE_L2,
		.max_neighbors = 16,
		.ef_construction = 100,
		.ef_search = 100,
		.keep_entries = 1000,
		.keep_seconds = 86400,
	};
}

void settings_finish(struct settings *settings)
{
	buffer_finish(&settings->metadata);
	buffer_finish(&settings->chroma);
}

bool settings_copy(struct settings *copy, const struct settings *settings)
{
	*copy = *settings;
	copy->metadata = copy->chroma = (struct buffer){0};
	buffer_set(&copy->metadata, buffer_span(&settings->metadata));
	buffer_set(&copy->chroma, buffer_span(&settings->chroma));
	return !copy->metadata.failed && !copy->chroma.failed;
}

const char *settings_language(const struct settings *settings)
{
	return settings->language ? settings->language : DEFAULT_LANGUAGE;
}

const char *settings_space_name(enum space space)
{
	return space_names[space];
}

static int read_space(struct cursor *cursor, void *target, struct error *err)
{
	int index = cursor_read_choice(cursor, space_names, COUNT_OF(space_names), err);

	if (index >= 0)
		((struct settings *)target)->space = (enum space)index;
	return index;
}

static int read_size(struct cursor *cursor, size_t least, size_t most, size_t *out,
		     struct error *err)
{
	if (cursor_read_count(cursor, most + 1, out, err) < 0 || *out < least || *out > most)
		return error_set(err, EINVAL, "expected a whole number from %zu to %zu", least,
				 most);
	return 0;
}

static int read_dimension(struct cursor *cursor, void *target, struct error *err)
{
	struct settings *settings = target;

	settings->dimension = 0;
	if (cursor_accept_null(cursor) ||
	    read_size(cursor, 1, LIMIT_DIMENSION, &settings->dimension, err) == 0)
		return 0;
	if (settings->dimension > LIMIT_DIMENSION)
		err->code = EFBIG;
	return error_result(err);
}

static int read_embedder(struct cursor *cursor, void *target, struct error *err)
{
	struct settings *settings = target;
	CLEANUP(buffer_finish) struct buffer name = {0};

	settings->embedder[0] = '\0';
	if (cursor_accept_null(cursor))
		return 0;

	int rc = cursor_read_string(cursor, &name, err);
	if (rc < 0)
		return rc;
	if (name.size == 0 || name.size >= sizeof(settings->embedder) ||
	    name_check(buffer_span(&name), err) < 0)
		return error_set(err, EINVAL,
				 "expected null, or a name of 1 to %zu bytes with no control bytes",
				 sizeof(settings->embedder) - 1);
	memcpy(settings->embedder, name.data, name.size + 1);
	return 0;
}

static int read_metadata(struct cursor *cursor, void *target, struct error *err)
{
	struct settings *settings = target;

	buffer_finish(&settings->metadata);
	return cursor_accept_null(cursor)
		       ? 0
		       : metadata_parse(cursor_take(cursor), &settings->metadata, err);
}

static int read_max_neighbors(struct cursor *cursor, void *target, struct error *err)
{
	return read_size(cursor, 2, MAX_NEIGHBORS_MAX, &((struct settings *)target)->max_neighbors,
			 err);
}

static int read_ef_construction(struct cursor *cursor, void *target, struct error *err)
{
	return read_size(cursor, 1, EF_CONSTRUCTION_MAX,
			 &((struct settings *)target)->ef_construction, err);
}

static int read_ef_search(struct cursor *cursor, void *target, struct error *err)
{
	return read_size(cursor, 1, INT32_MAX, &((struct settings *)target)->ef_search, err);
}

static int read_code_bits(struct cursor *cursor, void *target, struct error *err)
{
	size_t *bits = &((struct settings *)target)->code_bits;

	*bits = 0;
	if (cursor_accept_null(cursor) ||
	    (read_size(cursor, 1, CODE_BITS_DEFAULT, bits, err) == 0 &&
	     CODE_BITS_DEFAULT % *bits == 0))
		return 0;
	return error_set(err, EINVAL, "expected 1, 2, 4 or 8");
}

static int read_hnsw(struct cursor *cursor, void *target, struct error *err)
{
	static const struct member members[] = {
		{.name = "max_neighbors", .read = read_max_neighbors},
		{.name = "ef_construction", .read = read_ef_construction},
		{.name = "ef_search", .read = read_ef_search},
		{.name = "code_bits", .read = read_code_bits, .takes_null = true},
	};

	return cursor_read_object(cursor, members, COUNT_OF(members), target, err);
}

/* Through Jansson, since a double would not keep all 64 bits. */
static int read_bound(struct cursor *cursor, int64_t *out, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	int rc = json_tree_load(cursor_take(cursor), &tree, err);

	if (rc < 0)
		return rc;
	if (!json_is_integer(tree.root) || json_integer_value(tree.root) < 0)
		return error_set(err, EINVAL, "expected an integer that is not negative");
	*out = json_integer_value(tree.root);
	return 0;
}

static int read_keep_entries(struct cursor *cursor, void *target, struct error *err)
{
	return read_bound(cursor, &((struct settings *)target)->keep_entries, err);
}

static int read_keep_seconds(struct cursor *cursor, void *target, struct error *err)
{
	return read_bound(cursor, &((struct settings *)target)->keep_seconds, err);
}

static int read_wal(struct cursor *cursor, void *target, struct error *err)
{
	static const struct member members[] = {
		{.name = "keep_entries", .read = read_keep_entries},
		{.name = "keep_seconds", .read = read_keep_seconds},
	};

	return cursor_read_object(cursor, members, COUNT_OF(members), target, err);
}

static int read_language(struct cursor *cursor, void *target, struct error *err)
{
	struct settings *settings = target;
	CLEANUP(buffer_finish) struct buffer text = {0};

	settings->language = NULL;
	if (cursor_accept_null(cursor))
		return 0;

	int rc = cursor_read_string(cursor, &text, err);
	if (rc < 0)
		return rc;
	settings->language = language_find(buffer_span(&text));
	if (settings->language)
		return 0;
	buffer_truncate(&text, 0);
	language_list(&text);
	return text.failed ? error_nomem(err)
			   : error_set(err, EINVAL, "expected one of %s", text.data);
}

static int read_keywords(struct cursor *cursor, void *target, struct error *err)
{
	static const struct member members[] = {
		{.name = "language", .read = read_language, .takes_null = true},
	};

	return cursor_read_object(cursor, members, COUNT_OF(members), target, err);
}

enum client_function client_function_of(const json_t *function)
{
	struct span name = json_tree_string(json_object_get(function, "name"));

	if (!function)
		return CLIENT_FUNCTION_UNSET;
	return span_equal(name, span_of("default")) ||
			       span_equal(name, span_of("onnx_mini_lm_l6_v2"))
		       ? CLIENT_FUNCTION_DEFAULT
		       : CLIENT_FUNCTION_OTHER;
}

static int read_chroma(struct cursor *cursor, void *target, struct error *err)
{
	CLEANUP(json_tree_finish) struct json_tree tree = {0};
	struct settings *settings = target;

	buffer_finish(&settings->chroma);
	settings->client_function = CLIENT_FUNCTION_UNSET;
	if (cursor_accept_null(cursor))
		return 0;

	struct span json = cursor_take(cursor);
	int rc = json_tree_load(json, &tree, err);
	if (rc < 0)
		return rc;
	if (!json_is_object(tree.root))
		return error_set(err, EINVAL, "expected an object, or null");
	settings->client_function =
		client_function_of(json_object_get(tree.root, "embedding_function"));
	rc = json_tree_print(tree.root, &settings->chroma, err);
	if (rc == 0 && settings->chroma.size > LIMIT_METADATA)
		return error_set(err, EFBIG, "it takes more than %zu MiB", LIMIT_METADATA >> 20);
	return rc;
}

int settings_apply(struct settings *settings, struct span json, struct error *err)
{
	static const struct member members[] = {
		{.name = "space", .read = read_space},
		{.name = "dimension", .read = read_dimension, .takes_null = true},
		{.name = "embedder", .read = read_embedder, .takes_null = true},
		{.name = "metadata", .read = read_metadata, .takes_null = true},
		{.name = "hnsw", .read = read_hnsw},
		{.name = "wal", .read = read_wal},
		{.name = "chroma", .read = read_chroma, .takes_null = true},
		{.name = "keywords", .read = read_keywords},
	};
	struct cursor cursor = cursor_of(json);
	int rc = grammar_check(json, err);

	return rc < 0 ? rc : cursor_read_object(&cursor, members, COUNT_OF(members), settings, err);
}

int settings_check_change(struct settings *settings, const struct settings *old, uint64_t records,
			  uint64_t vectors, bool may_change_embedder, struct error *err)
{
	if (records && !settings->dimension)
		settings->dimension = old->dimension;
	if (vectors && settings->dimension != old->dimension)
		return error_set(
			err, EINVAL,
			"\"dimension\" is %zu and cannot change while there are records; use a new collection",
			old->dimension);
	if (records && old->embedder[0] && !may_change_embedder &&
	    strcmp(old->embedder, settings->embedder) != 0)
		return error_set(
			err, EINVAL,
			"\"embedder\" is %s and cannot change while there are records; use a new collection",
			old->embedder);
	return 0;
}

void settings_render(const struct settings *settings, struct buffer *out)
{
	buffer_printf(out, "{\"space\":\"%s\",\"dimension\":", space_names[settings->space]);
	if (settings->dimension)
		buffer_printf(out, "%zu", settings->dimension);
	else
		buffer_add_text(out, "null");
	buffer_add_text(out, ",\"embedder\":");
	if (settings->embedder[0])
		json_add_string(out, span_of(settings->embedder));
	else
		buffer_add_text(out, "null");
	buffer_add_text(out, ",\"metadata\":");
	buffer_add_span(out,
			settings->metadata.size ? buffer_span(&settings->metadata) : span_of("{}"));
	buffer_printf(out,
		      ",\"hnsw\":{\"max_neighbors\":%zu,\"ef_construction\":%zu,\"ef_search\":%zu",
		      settings->max_neighbors, settings->ef_construction, settings->ef_search);
	if (settings->code_bits)
		buffer_printf(out, ",\"code_bits\":%zu", settings->code_bits);
	buffer_add_text(out, "}");
	if (settings->language)
		buffer_printf(out, ",\"keywords\":{\"language\":\"%s\"}", settings->language);
	if (settings->chroma.size)
		buffer_printf(out, ",\"chroma\":%s", settings->chroma.data);
	buffer_printf(out,
		      ",\"wal\":{\"keep_entries\":%" PRId64 ",\"keep_seconds\":%" PRId64 "}}\n",
		      settings->keep_entries, settings->keep_seconds);
}
