#include "store/format/draft.h"

#include "store/format/json/limits.h"

#include <stdlib.h>
#include <xxhash.h>

void draft_finish(struct draft *draft)
{
	record_finish(&draft->record);
	free(draft->digests);
	*draft = (struct draft){0};
}

void draft_drop_vectors(struct draft *draft)
{
	struct record *record = &draft->record;

	free(record->vectors);
	free(record->passages);
	free(draft->digests);
	record->vectors = NULL;
	record->passages = NULL;
	record->vector_count = record->dimension = 0;
	draft->digests = NULL;
}

int draft_measure(struct draft *draft, struct error *err)
{
	const struct record *record = &draft->record;

	if (record->id.failed || record->metadata.failed || record->document.failed)
		return error_nomem(err);
	if (record->id.size == 0)
		return error_set(err, EINVAL, "the record has no \"id\"; give each record one");
	if (record->id.size > LIMIT_ID)
		return error_set(err, EFBIG, "the id has %zu bytes, and the limit is %zu",
				 record->id.size, LIMIT_ID);
	draft->size = record_rendered_size(record) + 1;
	if (draft->size > LIMIT_FILE)
		return error_set(
			err, EFBIG,
			"the record takes %llu bytes as JSON, with its vectors, and the limit is 64 MiB; split it",
			(unsigned long long)draft->size);
	return 0;
}

int draft_check_fit(const struct draft *draft, const struct settings *settings, uint64_t vectors,
		    struct error *err)
{
	const struct record *record = &draft->record;
	bool may_adopt = !settings->embedder[0] && vectors == 0 &&
			 settings->client_function != CLIENT_FUNCTION_OTHER;

	if (draft->embedder[0] && !may_adopt && strcmp(draft->embedder, settings->embedder) != 0)
		return error_set(
			err, EINVAL,
			"the record was embedded by %s, which is not the collection's embedder",
			draft->embedder);
	if (record->vector_count && settings->dimension && record->dimension != settings->dimension)
		return error_set(err, EINVAL,
				 "the %s has %zu values, but the collection's dimension is %zu",
				 draft->embedder[0] ? "embedder's vector" : "embedding",
				 record->dimension, settings->dimension);
	return 0;
}

int draft_carry_embedder(struct draft *draft, const char *old, const char *new, uint64_t vectors,
			 struct error *err)
{
	if (strcmp(old, new) == 0 || draft->record.vector_count == 0)
		return 0;
	if (new[0] || vectors)
		return error_set(
			err, EINVAL,
			"the collections have different embedders (%s and %s), whose vectors cannot be compared",
			old[0] ? old : "none", new[0] ? new : "none");
	memcpy(draft->embedder, old, sizeof(draft->embedder));
	return 0;
}

bool record_has_same_vectors(const struct record *a, const struct record *b)
{
	size_t count = a->vector_count;

	return count == b->vector_count &&
	       (count == 0 ||
		(a->dimension == b->dimension &&
		 memcmp(a->vectors, b->vectors, count * a->dimension * sizeof(float)) == 0));
}

bool record_has_same_passages(const struct record *a, const struct record *b)
{
	return record_has_same_vectors(a, b) && a->has_passages == b->has_passages &&
	       (!a->has_passages || a->vector_count == 0 ||
		memcmp(a->passages, b->passages, a->vector_count * sizeof(struct range)) == 0);
}

bool record_has_same_text(const struct record *a, const struct record *b)
{
	return span_equal(buffer_span(&a->document), buffer_span(&b->document)) &&
	       span_equal(buffer_span(&a->metadata), buffer_span(&b->metadata)) &&
	       span_equal(buffer_span(&a->uri), buffer_span(&b->uri));
}

int64_t record_fingerprint(const struct record *record)
{
	size_t size = record->vector_count * record->dimension * sizeof(float);

	return (int64_t)(XXH3_64bits(record->vectors, size) | 1);
}
