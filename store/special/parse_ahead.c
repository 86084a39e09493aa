#include "store/special/parse_ahead.h"

#include "index/base/parallel.h"

#define BYTES_PER_THREAD ((size_t)128 << 10)

static void parse_values(void *context)
{
	struct read_ahead *ahead = context;
	struct error ignored;

	for (size_t i; (i = ahead->next++) < ahead->count;) {
		struct framed *value = &ahead->values[i];

		value->parsed = request_parse(value->text, &value->request, &ignored) == 0;
		if (!value->parsed)
			request_finish(&value->request);
	}
}

int read_ahead_fill(struct read_ahead *ahead, struct framer *framer, struct span piece,
		    struct error *err)
{
	struct span text;
	size_t bytes = 0;
	int rc;

	ahead->count = 0;
	ahead->next = 0;
	while ((rc = framer_next(framer, &text, err)) > 0) {
		bool is_copy = (uintptr_t)text.data - (uintptr_t)piece.data >= piece.size;

		ahead->values[ahead->count++] =
			(struct framed){.text = text, .line = framer_line(framer)};
		bytes += text.size;
		/* The framer keeps a copy only until its next value. */
		if (ahead->count == READ_AHEAD_MAX || is_copy)
			break;
	}
	if (bytes / BYTES_PER_THREAD > 1 && ahead->count > 1)
		parallel_run(bytes / BYTES_PER_THREAD, parse_values, ahead);
	return rc;
}
