/* The queries that are asked by a file's name: search/WORDS, find/WORDS and similar/ID. */
#include "store/files/paths.h"
#include "store/format/name.h"
#include "store/special.h"
#include "store/special/answer.h"

static int answer_in_tsv(struct collection *collection, enum request_subject subject,
			 struct span text, const struct cancel *cancel, struct buffer *out,
			 struct error *err)
{
	CLEANUP(request_finish) struct request request = {0};
	int rc = request_init(&request, subject, text, err);

	request.format = FORMAT_TSV;
	return rc < 0 ? rc : answer_requests(collection, &request, 1, cancel, out, err);
}

static int decode_words(const char *name, struct buffer *text, struct error *err)
{
	int rc = name_check(span_of(name), err);

	if (rc < 0)
		return rc;
	/* %2F is the way to ask with a slash; words that are no escaped name stand as they are. */
	if (name_is_shortened(name) || name_to_id(name, text, err) < 0)
		buffer_set(text, span_of(name));
	return buffer_check(text, err);
}

int query_words(struct collection *collection, const char *words, const struct cancel *cancel,
		struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	int rc = decode_words(words, &text, err);

	if (rc < 0)
		return rc;
	return answer_in_tsv(collection, SUBJECT_TEXT, buffer_span(&text), cancel, out, err);
}

int query_find(struct collection *collection, const char *words, const struct filter *filter,
	       const struct cancel *cancel, struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(request_finish) struct request request = {0};
	struct collection_info info;
	int rc = decode_words(words, &text, err);

	if (rc == 0)
		rc = request_init(&request, SUBJECT_TEXT, buffer_span(&text), err);
	if (rc == 0)
		rc = collection_describe_settings(collection, &info, err);
	if (rc == 0 && !info.embedder[0])
		rc = collection_describe(collection, &info, err);
	if (rc != 0)
		return rc;

	/* An empty collection is asked in the way that tells the user why there is nothing. */
	struct request scoped = request;
	scoped.mode = info.embedder[0] || info.records == 0 ? MODE_HYBRID : MODE_KEYWORD;
	if (!store_can(collection_store(collection), STORE_HAS_KEYWORDS))
		scoped.mode = MODE_VECTOR;
	scoped.format = FORMAT_GREP;
	scoped.filter = (struct filter *)filter;
	return answer_requests(collection, &scoped, 1, cancel, out, err);
}

int query_similar(struct collection *collection, const char *name, const struct cancel *cancel,
		  struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer id = {0};
	CLEANUP(stored_record_finish) struct stored_record stored = {0};
	int rc = name[0] == '.' ? 0 : record_get_by_name(collection, name, 0, &stored, &id, err);

	if (rc <= 0)
		return rc < 0 ? rc : error_set(err, ENOENT, "there is no such record");
	return answer_in_tsv(collection, SUBJECT_LIKE, buffer_span(&id), cancel, out, err);
}
