/* Answering requests: their queries are searched together, and printed in their order. */
#pragma once

#include "store/format/request.h"
#include "store/records.h"

/* What each query of a request takes beside the request itself, while it is being answered. */
size_t answer_memory_per_query(void);

/* The query for one of a request's subjects. It points into the request. */
struct query request_query(const struct request *request, size_t subject);

/* Appends the answers. `query_count` is the number of all the requests' subjects. */
int answer_requests(struct collection *collection, const struct request *requests,
		    size_t query_count, const struct cancel *cancel, struct buffer *out,
		    struct error *err);
