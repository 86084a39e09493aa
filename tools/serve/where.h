/* `where` and `where_document` with Chroma's meaning, where the mount's filters take more. */
#pragma once

#include "tools/serve/routes.h"

/* Either may be absent. *out is NULL if everything matches. */
int where_parse(struct api_call *call, struct span where, struct span where_document,
		struct filter **out);
/* For `CLEANUP(where_destroy) struct filter *filter`. */
void where_destroy(struct filter **filter);
