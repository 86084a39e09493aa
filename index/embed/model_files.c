/* Every file is read whole. */
#include "index/embed/model_files.h"

#include "index/base/json_tree.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_LIMIT (64 << 20)

bool model_file_exists(int dir, const char *name)
{
	return faccessat(dir, name, F_OK, 0) == 0;
}

int model_file_read(int dir, const char *name, struct buffer *content, struct error *err)
{
	CLEANUP(close_fd) int fd = openat(dir, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || read_to_end(fd, FILE_LIMIT, content) < 0)
		return error_errno(err, "cannot read %s", name);
	/* What `git clone` leaves of a large file, where Git LFS is not installed. */
	if (content->size && strstr(content->data, "version https://git-lfs") == content->data)
		return error_set(err, EINVAL, "%s is a Git LFS pointer; run `git lfs pull`", name);
	return 0;
}

int model_file_read_json(int dir, const char *name, json_t **out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer content = {0};
	struct stat status;
	json_error_t problem;

	/* A link to nothing, as in a copy of the Hub's cache, is not a missing file. */
	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
		return 0;
	int rc = model_file_read(dir, name, &content, err);
	if (rc < 0)
		return rc;
	/* "No limit" is commonly written as an integer of 31 digits. */
	rc = json_tree_parse(buffer_span(&content), JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
			     JSON_TREE_UNLIMITED, out, &problem);
	if (rc == -EINVAL)
		return error_set(err, EINVAL, "%s: line %d: %s", name, problem.line, problem.text);
	return rc < 0 ? error_nomem(err) : 0;
}

bool member_flag(json_t *object, const char *name, bool otherwise)
{
	json_t *member = json_object_get(object, name);

	return json_is_boolean(member) ? json_is_true(member) : otherwise;
}

const char *member_text(json_t *object, const char *name, const char *otherwise)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : otherwise;
}

size_t member_count(json_t *object, const char *name, size_t least, size_t most, size_t otherwise)
{
	json_t *member = json_object_get(object, name);
	double count = json_number_value(member);

	if (!json_is_number(member) || count != floor(count))
		return otherwise;
	return count >= (double)least && count <= (double)most ? (size_t)count : otherwise;
}

bool member_is(json_t *object, const char *name, const char *text)
{
	return strcmp(member_text(object, name, ""), text) == 0;
}

bool text_is_among(const char *text, const char *const *list)
{
	while (*list && strcmp(*list, text) != 0)
		list++;
	return *list != NULL;
}

int model_unsupported(struct error *err, const char *what, const char *name)
{
	return error_set(err, ENOTSUP, "%s \"%.80s\" is not supported", what, name);
}
