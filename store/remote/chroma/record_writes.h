/* Putting, deleting and changing records on the server. */
#pragma once

#include "store/remote/chroma/state.h"

bool is_record_operation(const struct operation *operation);
/* Fails now if Chroma cannot hold what an operation on a record asks for. It sends nothing. */
int record_operation_check(const struct operation *operation, struct error *err);
/*
 * Applies checked operations from the first on, as many as go together in a request, and sets *done
 * to how many that was. After a failure, *done is the index of the one at fault, or else `count`.
 */
int server_write_records(struct operation *operations, size_t count, size_t *done,
			 struct error *err);
