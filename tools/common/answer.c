#include "tools/common/answer.h"

#include "index/base/json_tree.h"
#include "tools/common/client.h"
#include "tools/common/decode.h"
#include "tools/common/wait_watch.h"

#include <fcntl.h>

int answer_parse(struct span lines, json_t **hits, struct error *err)
{
	json_auto_t *array = json_array();

	while (array && lines.size > 0) {
		json_t *hit = NULL;
		int rc = json_tree_parse(take_line(&lines), JSON_ALLOW_NUL, JSON_TREE_UNLIMITED,
					 &hit, NULL);

		if (rc == -EINVAL)
			return error_set(err, EIO, "the collection's answer is not JSON");
		if (json_array_append_new(array, hit) < 0)
			return error_nomem(err);
	}
	*hits = json_incref(array);
	return array ? 0 : error_nomem(err);
}

int answer_ask(int collection, const json_t *request, json_t **hits, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(close_fd) int fd = client_open_live(collection, "query", O_RDWR, err);

	if (fd < 0 || client_check_uncached(fd, err) < 0 ||
	    json_tree_print(request, &text, err) < 0)
		return error_result(err);
	buffer_add_text(&text, "\n");

	CLEANUP(wait_watch_finish) struct wait_watch watch = {.stop = -1};
	if (json_object_get(request, "text"))
		wait_watch_init(&watch, collection);
	if (buffer_check(&text, err) < 0 || client_write(fd, buffer_span(&text), err) < 0 ||
	    client_confirm_writes(fd, err) < 0)
		return error_result(err);
	buffer_truncate(&text, 0);
	if (client_read(fd, &text, err) < 0)
		return error_result(err);
	return answer_parse(buffer_span(&text), hits, err);
}

struct span answer_string(const json_t *object, const char *member)
{
	const json_t *value = json_object_get(object, member);

	return (struct span){json_string_value(value), json_string_length(value)};
}
