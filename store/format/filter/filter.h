/* `where` and `where_document`. A filter does not change once made, and threads may share it. */
#pragma once

#include "index/base/bytes.h"

struct filter;

/*
 * Each argument is JSON, or absent. *out is NULL if everything matches. `for_delete` refuses {}
 * and [] anywhere, and a missing filter.
 */
int filter_parse(struct span where, struct span where_document, bool for_delete,
		 struct filter **out, struct error *err);
/*
 * Narrows *filter, which may be NULL, to the records whose key has this value or an array with it.
 * The value is one scalar in canonical JSON. After a failure, the filter is only good to destroy.
 */
int filter_require_value(struct filter **filter, struct span key, struct span value,
			 struct error *err);
/* Sets *out to a filter that can be narrowed apart from `filter`, which must outlast it, or to
 * NULL. */
int filter_borrow(const struct filter *filter, struct filter **out, struct error *err);
void filter_destroy(struct filter *filter);

/* 1 or 0 for a record's id, canonical metadata and document. EINVAL if a pattern runs away. */
int filter_match(const struct filter *filter, struct span id, struct span metadata,
		 struct span document, struct error *err);
/* If not, filter_match can do without the document. */
bool filter_reads_documents(const struct filter *filter);
/* Whether trying it on this many bytes of documents, or rows of facets, is sure to be quick. */
bool filter_is_quick(const struct filter *filter, size_t size);
/* Filters with the same digest match the same records. It is empty for NULL. */
struct span filter_digest(const struct filter *filter);
/* About how many bytes it holds. */
size_t filter_memory(const struct filter *filter);
