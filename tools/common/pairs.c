#include "tools/common/pairs.h"

#include "index/base/json_tree.h"
#include "tools/common/own_store.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAIRS_FILE "folders.json"

static const struct {
	const char *name;
	size_t offset;
	bool is_required;
} members[] = {
	{"folder", offsetof(struct pair, folder), true},
	{"former_folder", offsetof(struct pair, former_folder), false},
	{"collection", offsetof(struct pair, collection), true},
	{"key", offsetof(struct pair, key), true},
	{"identity", offsetof(struct pair, identity), true},
	{"encoding", offsetof(struct pair, encoding), false},
};

static char **member_of(struct pair *pair, size_t member)
{
	return (char **)((char *)pair + members[member].offset);
}

int state_path(const char *name, struct buffer *out, struct error *err)
{
	if (user_path("XDG_STATE_HOME", ".local/state", out, err) < 0)
		return error_result(err);
	buffer_printf(out, "/vecfs/%s", name);
	return buffer_check(out, err);
}

int state_lock(const char *name, const char *waiting, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};

	if (state_path(name, &path, err) < 0 || path_make_parents(path.data, S_IRWXU, err) < 0)
		return error_result(err);
	int fd = open(path.data, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);

	if (fd >= 0 && waiting && flock(fd, LOCK_EX | LOCK_NB) < 0)
		say("%s", waiting);
	if (fd >= 0 && flock(fd, LOCK_EX) == 0)
		return fd;
	error_fill_errno(err, "cannot lock %s", path.data);
	close_fd(&fd);
	return error_result(err);
}

int state_write(const char *name, struct span content, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	CLEANUP(buffer_finish) struct buffer draft = {0};

	if (state_path(name, &path, err) < 0)
		return error_result(err);
	buffer_printf(&draft, "%s.new", path.data);
	if (draft.failed)
		return error_nomem(err);

	CLEANUP(close_fd)
	int fd = open(draft.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd < 0 || write_fully(fd, content) < 0 || fsync(fd) < 0 ||
	    rename(draft.data, path.data) < 0)
		return error_errno(err, "cannot write %s", path.data);
	return 0;
}

int state_read(const char *name, struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};

	if (state_path(name, &path, err) < 0)
		return error_result(err);
	CLEANUP(close_fd) int fd = open(path.data, O_RDONLY | O_CLOEXEC);

	if (fd < 0 ? errno != ENOENT : read_to_end(fd, SIZE_MAX, out) < 0)
		return error_errno(err, "cannot read %s", path.data);
	return 0;
}

/* A path need not be UTF-8, which JSON must be. Such a one is kept as an array of its bytes. */
static json_t *encode_bytes(const char *text)
{
	json_t *value = json_string(text);

	if (value)
		return value;
	json_auto_t *bytes = json_array();

	for (; *text; text++)
		if (json_array_append_new(bytes, json_integer((unsigned char)*text)) < 0)
			return NULL;
	return json_incref(bytes);
}

static char *decode_bytes(const json_t *value)
{
	if (json_is_string(value))
		return strdup(json_string_value(value));
	char *text = json_is_array(value) ? calloc(json_array_size(value) + 1, 1) : NULL;

	for (size_t i = 0; text && i < json_array_size(value); i++)
		text[i] = (char)json_integer_value(json_array_get(value, i));
	return text;
}

static bool add_loaded(struct pairs *pairs, const json_t *object)
{
	struct pair *pair = pairs_add(pairs);

	for (size_t member = 0; pair && member < COUNT_OF(members); member++) {
		char *text = decode_bytes(json_object_get(object, members[member].name));

		*member_of(pair, member) = text;
		if (members[member].is_required && (!text || !*text))
			return false;
	}
	return pair && pair->folder[0] == '/';
}

int pairs_load(struct pairs *pairs, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_auto_t *list = NULL;

	if (state_read(PAIRS_FILE, &text, err) < 0)
		return error_result(err);
	if (text.size == 0)
		return 0;
	if (json_tree_parse(buffer_span(&text), 0, JSON_TREE_UNLIMITED, &list, NULL) == -ENOMEM)
		return error_nomem(err);
	bool is_sound = json_is_array(list);

	for (size_t i = 0; is_sound && i < json_array_size(list); i++)
		is_sound = add_loaded(pairs, json_array_get(list, i));
	if (is_sound)
		return 0;
	if (state_path(PAIRS_FILE, &text, err) < 0)
		return error_result(err);
	return error_set(err, EIO, "%s is damaged: remove it, and sync each folder again",
			 text.data);
}

int pairs_save(const struct pairs *pairs, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer saved = {0};
	CLEANUP(buffer_finish) struct buffer text = {0};

	buffer_add_text(&text, "[");
	for (size_t i = 0; i < pairs->count; i++) {
		json_auto_t *object = json_object();

		for (size_t member = 0; member < COUNT_OF(members); member++) {
			const char *value = *member_of(&pairs->items[i], member);

			if (value && json_object_set_new(object, members[member].name,
							 encode_bytes(value)) < 0)
				return error_nomem(err);
		}
		buffer_add_text(&text, i ? ",\n" : "\n");
		if (json_tree_print(object, &text, err) < 0)
			return error_result(err);
	}
	buffer_add_text(&text, "\n]\n");
	if (buffer_check(&text, err) < 0 || state_read(PAIRS_FILE, &saved, err) < 0)
		return error_result(err);
	if (span_equal(buffer_span(&saved), buffer_span(&text)))
		return 0;
	return state_write(PAIRS_FILE, buffer_span(&text), err);
}

struct pair *pairs_add(struct pairs *pairs)
{
	struct pair *items = reallocarray(pairs->items, pairs->count + 1, sizeof(*items));

	if (!items)
		return NULL;
	pairs->items = items;
	items[pairs->count] = (struct pair){0};
	return &items[pairs->count++];
}

struct pair *pairs_find_enclosing(const struct pairs *pairs, const char *path)
{
	struct pair *best = NULL;

	for (size_t i = 0; i < pairs->count; i++) {
		struct pair *pair = &pairs->items[i];

		if (path_is_within(path, pair->folder) &&
		    (!best || strlen(pair->folder) > strlen(best->folder)))
			best = pair;
	}
	return best;
}

void pairs_finish(struct pairs *pairs)
{
	for (size_t i = 0; i < pairs->count; i++)
		for (size_t member = 0; member < COUNT_OF(members); member++)
			free(*member_of(&pairs->items[i], member));
	free(pairs->items);
	*pairs = (struct pairs){0};
}

int pair_collection_path(const struct pair *pair, struct buffer *out, struct error *err)
{
	buffer_truncate(out, 0);
	if (pair->collection[0] != '/') {
		if (own_store_mount(out, err) < 0)
			return error_result(err);
		buffer_add_text(out, "/");
	}
	buffer_add_text(out, pair->collection);
	return buffer_check(out, err);
}
