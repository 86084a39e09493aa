/* Printing one hit of an answer. */
#pragma once

#include "store/format/request.h"
#include "store/local/cache/view.h"

struct hit {
	uint32_t row, part;
	double distance; /* NAN in a listing */
	size_t query;	 /* its request's place in the batch */
};

/* Appends one line, in the request's format. */
int hit_print(struct view *view, const struct request *request, const struct hit *hit,
	      struct buffer *out, struct error *err);
