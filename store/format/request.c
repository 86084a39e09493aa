#include "store/format/request.h"

#include "index/keywords/keyword_query.h"
#include "store/format/json/decimal.h"
#include "store/format/json/limits.h"
#include "store/format/json/text.h"
#include "store/format/vector.h"

#include <math.h>
#include <stdlib.h>

#define DEFAULT_K 10
#define NO_K SIZE_MAX
/* No collection has more rows, so a larger k, ef or offset would mean the same. */
#define MOST_ROWS ((size_t)INT32_MAX)

/* A request while it is being read. */
struct draft {
	struct request *request;
	struct vectors vectors;
	struct buffer texts; /* of struct buffer */
	struct span where, where_document;
	enum request_subject reading; /* the kind of subject that the member being read has */
	bool has_null_plural, has_weight, has_group_size;
};

void request_finish(struct request *request)
{
	for (size_t i = 0; request->texts && i < request->count; i++)
		buffer_finish(&request->texts[i]);
	free(request->texts);
	free(request->vectors);
	filter_destroy(request->filter);
	given_ids_finish(&request->ids);
	buffer_finish(&request->order_by);
	buffer_finish(&request->distinct);
	buffer_finish(&request->group_by);
	*request = (struct request){0};
}

static struct request *request_of(void *draft)
{
	return ((struct draft *)draft)->request;
}

static int set_subject(struct draft *draft, enum request_subject subject, struct error *err)
{
	enum request_subject *first = &draft->request->subject;
	/* A hybrid search may have both. check_mode refuses any other. */
	bool completes_pair =
		(subject == SUBJECT_TEXT && *first == SUBJECT_VECTOR) ||
		(subject == SUBJECT_VECTOR && *first == SUBJECT_TEXT && draft->vectors.count == 0);

	if (*first != SUBJECT_NONE && !completes_pair)
		return error_set(
			err, EINVAL,
			"the request already has something to search for; give one of embedding, text and like");
	*first = completes_pair ? SUBJECT_TEXT : subject;
	draft->reading = subject;
	return 0;
}

/* Takes over `text`, whatever happens. */
static int add_text(struct draft *draft, struct buffer *text, struct error *err)
{
	if (!text->failed)
		buffer_add(&draft->texts, text, sizeof(*text));
	if (text->failed || draft->texts.failed) {
		buffer_finish(text);
		return error_nomem(err);
	}
	return 0;
}

static int set_plain_text(struct draft *draft, enum request_subject subject, struct span text,
			  struct error *err)
{
	struct buffer copy = {0};

	if (utf8_valid_prefix(text) < text.size)
		return error_set(err, EINVAL, "the request is not valid UTF-8; convert it");
	draft->request->subject = subject;
	buffer_add_span(&copy, text);
	return add_text(draft, &copy, err);
}

static int read_subject(struct cursor *cursor, struct draft *draft, struct error *err)
{
	enum request_subject subject = draft->reading;
	struct buffer text = {0};

	if (cursor_accept_null(cursor))
		return error_set(err, EINVAL,
				 "is null; give a value, or leave the member out to list records");
	if (subject == SUBJECT_VECTOR)
		return vectors_read(&draft->vectors, cursor, err);

	int rc =
		(subject == SUBJECT_LIKE ? cursor_read_id : cursor_read_string)(cursor, &text, err);
	if (rc == 0 && text.size == 0)
		rc = error_set(err, EINVAL, "is empty; give something to search for");
	if (rc == 0)
		return add_text(draft, &text, err);
	buffer_finish(&text);
	return rc;
}

static int read_one(struct cursor *cursor, struct draft *draft, enum request_subject subject,
		    struct error *err)
{
	int rc = set_subject(draft, subject, err);

	return rc < 0 ? rc : read_subject(cursor, draft, err);
}

/* Chroma's plurals take one subject or an array of them, and its clients send null for the unused
 * one. */
static int read_plural(struct cursor *cursor, struct draft *draft, enum request_subject subject,
		       struct error *err)
{
	struct cursor inside = *cursor;
	size_t count = 0;

	if (cursor_accept_null(cursor)) {
		draft->has_null_plural = true;
		return 0;
	}
	if (!cursor_accept(&inside, '[') ||
	    (subject == SUBJECT_VECTOR && cursor_at_number(&inside)))
		return read_one(cursor, draft, subject, err);

	int rc = set_subject(draft, subject, err);
	for (*cursor = inside; rc == 0 && cursor_next(cursor); count++) {
		if (count == LIMIT_SUBJECTS)
			return error_set(err, EFBIG, "more than %zu queries; split them",
					 LIMIT_SUBJECTS);
		rc = read_subject(cursor, draft, err);
	}
	if (rc == 0 && count == 0)
		return error_set(err, EINVAL, "the array is empty; give something to search for");
	return rc;
}

static int read_embedding(struct cursor *cursor, void *draft, struct error *err)
{
	return read_one(cursor, draft, SUBJECT_VECTOR, err);
}

static int read_text(struct cursor *cursor, void *draft, struct error *err)
{
	return read_one(cursor, draft, SUBJECT_TEXT, err);
}

static int read_like(struct cursor *cursor, void *draft, struct error *err)
{
	return read_one(cursor, draft, SUBJECT_LIKE, err);
}

static int read_embeddings(struct cursor *cursor, void *draft, struct error *err)
{
	return read_plural(cursor, draft, SUBJECT_VECTOR, err);
}

static int read_texts(struct cursor *cursor, void *draft, struct error *err)
{
	return read_plural(cursor, draft, SUBJECT_TEXT, err);
}

static int read_k(struct cursor *cursor, void *draft, struct error *err)
{
	if (request_of(draft)->k != NO_K)
		return error_set(err, EINVAL, "k, limit and n_results mean the same; keep one");
	return cursor_read_count(cursor, MOST_ROWS, &request_of(draft)->k, err);
}

static int read_offset(struct cursor *cursor, void *draft, struct error *err)
{
	return cursor_read_count(cursor, MOST_ROWS, &request_of(draft)->offset, err);
}

static int read_ef(struct cursor *cursor, void *draft, struct error *err)
{
	if (cursor_read_count(cursor, MOST_ROWS, &request_of(draft)->ef, err) < 0 ||
	    request_of(draft)->ef == 0)
		return error_set(err, EINVAL, "expected a whole number, at least 1");
	return 0;
}

static int read_boolean(struct cursor *cursor, bool *out, struct error *err)
{
	struct span value = cursor_take(cursor);

	*out = span_equal(value, span_of("true"));
	if (!*out && !span_equal(value, span_of("false")))
		return error_set(err, EINVAL, "expected true or false");
	return 0;
}

static int read_exact(struct cursor *cursor, void *draft, struct error *err)
{
	return read_boolean(cursor, &request_of(draft)->exact, err);
}

static int read_count(struct cursor *cursor, void *draft, struct error *err)
{
	return read_boolean(cursor, &request_of(draft)->is_count, err);
}

static int read_ids(struct cursor *cursor, void *draft, struct error *err)
{
	return given_ids_read(&request_of(draft)->ids, cursor, err);
}

static int read_key(struct cursor *cursor, struct buffer *key, struct error *err)
{
	if (cursor_peek(cursor) != '"')
		return error_set(err, EINVAL, "expected one metadata key, such as \"year\"");
	return cursor_read_string(cursor, key, err);
}

static int read_order_by(struct cursor *cursor, void *draft, struct error *err)
{
	struct buffer *key = &request_of(draft)->order_by;
	int rc = read_key(cursor, key, err);

	if (rc == 0 && key->size && key->data[0] == '-') {
		request_of(draft)->descending = true;
		memmove(key->data, key->data + 1, key->size - 1);
		buffer_truncate(key, key->size - 1);
	}
	return rc;
}

static int read_distinct(struct cursor *cursor, void *draft, struct error *err)
{
	return read_key(cursor, &request_of(draft)->distinct, err);
}

static int read_group_by(struct cursor *cursor, void *draft, struct error *err)
{
	return read_key(cursor, &request_of(draft)->group_by, err);
}

static int read_group_size(struct cursor *cursor, void *draft, struct error *err)
{
	if (cursor_read_count(cursor, MOST_ROWS, &request_of(draft)->group_size, err) < 0 ||
	    request_of(draft)->group_size == 0)
		return error_set(err, EINVAL, "expected a whole number, at least 1");
	((struct draft *)draft)->has_group_size = true;
	return 0;
}

/* Rounded as distances are, so that a distance copied from an answer lets its own hit through. */
static int read_max_distance(struct cursor *cursor, void *draft, struct error *err)
{
	struct span number = cursor_take(cursor);
	float rounded;

	if (!decimal_parse_float(number.data, number.data + number.size, &rounded))
		return error_set(err, EINVAL, "expected a number");
	request_of(draft)->max_distance =
		isfinite(rounded) ? rounded : decimal_parse_double(number);
	if (!isfinite(request_of(draft)->max_distance))
		return error_set(err, EINVAL, "expected a finite number");
	return 0;
}

static int read_mode(struct cursor *cursor, void *draft, struct error *err)
{
	static const char *const names[] = {
		[MODE_VECTOR] = "vector", [MODE_KEYWORD] = "keyword", [MODE_HYBRID] = "hybrid"};
	int index = cursor_read_choice(cursor, names, COUNT_OF(names), err);

	if (index >= 0)
		request_of(draft)->mode = (enum search_mode)index;
	return index;
}

static int read_weight(struct cursor *cursor, void *draft, struct error *err)
{
	double weight = cursor_at_number(cursor) ? decimal_parse_double(cursor_take(cursor)) : -1;

	if (weight < 0 || weight > 1)
		return error_set(err, EINVAL, "expected a number from 0 to 1");
	request_of(draft)->weight = weight;
	((struct draft *)draft)->has_weight = true;
	return 0;
}

static int read_passages(struct cursor *cursor, void *draft, struct error *err)
{
	if (cursor_read_count(cursor, MOST_ROWS, &request_of(draft)->passages, err) < 0 ||
	    request_of(draft)->passages == 0)
		return error_set(err, EINVAL, "expected a whole number, at least 1");
	return 0;
}

static int read_where(struct cursor *cursor, void *draft, struct error *err)
{
	((struct draft *)draft)->where = cursor_take(cursor);
	return 0;
}

static int read_where_document(struct cursor *cursor, void *draft, struct error *err)
{
	((struct draft *)draft)->where_document = cursor_take(cursor);
	return 0;
}

static int read_include(struct cursor *cursor, void *draft, struct error *err)
{
	static const char *const names[] = {"document", "documents", "metadata",  "metadatas",
					    "uri",	"uris",	     "embedding", "embeddings",
					    "distance", "distances"};
	/* One for each pair of names. A hit always has its distance. */
	static const unsigned parts[] = {PART_DOCUMENT, PART_METADATA, PART_URI, PART_VECTORS, 0};

	if (!cursor_accept(cursor, '['))
		return error_set(err, EINVAL, "expected an array, such as [\"document\",\"uri\"]");
	request_of(draft)->include = 0;
	while (cursor_next(cursor)) {
		int index = cursor_read_choice(cursor, names, COUNT_OF(names), err);
		if (index < 0)
			return index;
		request_of(draft)->include |= parts[index / 2];
	}
	return 0;
}

static int read_format(struct cursor *cursor, void *draft, struct error *err)
{
	static const char *const names[] = {[FORMAT_JSONL] = "jsonl",
					    [FORMAT_TSV] = "tsv",
					    [FORMAT_IDS] = "ids",
					    [FORMAT_GREP] = "grep"};
	int index = cursor_read_choice(cursor, names, COUNT_OF(names), err);

	if (index >= 0)
		request_of(draft)->format = (enum answer_format)index;
	return index;
}

static int check_mode(const struct draft *draft, struct error *err)
{
	const struct request *request = draft->request;
	const struct buffer *texts = (const struct buffer *)draft->texts.data;
	size_t text_count = draft->texts.size / sizeof(*texts);
	bool has_both = text_count && draft->vectors.count;
	int rc = 0;

	if (request->mode != MODE_VECTOR && request->subject != SUBJECT_TEXT)
		return error_set(err, EINVAL, "mode: a keyword or hybrid search needs text");
	if (has_both && request->mode != MODE_HYBRID)
		return error_set(
			err, EINVAL,
			"give one of embedding, text and like; only \"mode\":\"hybrid\" takes both embedding and text");
	if (has_both && text_count != draft->vectors.count)
		return error_set(err, EINVAL, "give one embedding for each text");
	if (draft->has_weight && request->mode != MODE_HYBRID)
		return error_set(err, EINVAL, "weight is only for \"mode\":\"hybrid\"");
	if (request->mode == MODE_KEYWORD && isfinite(request->max_distance))
		return error_set(err, EINVAL,
				 "max_distance means nothing to a keyword search; leave it out");
	if (request->subject == SUBJECT_NONE && request->passages > 1)
		return error_set(err, EINVAL,
				 "passages is only for a search; give embedding, text or like");
	for (size_t i = 0; rc == 0 && request->mode != MODE_VECTOR && i < text_count; i++)
		rc = keyword_query_check(buffer_span(&texts[i]), err);
	return rc;
}

/* `count` and `distinct` answer with figures, so most of what shapes a list of hits is a mistake.
 */
static int check_figures(const struct request *request, struct error *err)
{
	const char *name = request->is_count ? "count" : "distinct";
	const char *other = NULL;

	if (!request->is_count && !request->distinct.data)
		return 0;
	if (request->subject != SUBJECT_NONE)
		return error_set(
			err, EINVAL,
			"%s is of what where, where_document and ids select; leave embedding, text and like out",
			name);
	if (request->format != FORMAT_JSONL)
		other = "a format other than jsonl";
	else if (request->order_by.data)
		other = "order_by";
	else if (request->group_by.data)
		other = "group_by";
	else if (request->is_count && request->distinct.data)
		other = "distinct";
	else if (request->is_count && (request->k != NO_K || request->offset))
		other = "k, limit or offset";
	return other ? error_set(err, EINVAL, "%s does not go with %s; keep one", name, other) : 0;
}

static int check_arrangement(const struct draft *draft, struct error *err)
{
	const struct request *request = draft->request;

	if (request->order_by.data && request->subject != SUBJECT_NONE)
		return error_set(
			err, EINVAL,
			"order_by is only for a listing; a search gives its best hits first");
	if (draft->has_group_size && !request->group_by.data)
		return error_set(err, EINVAL, "group_size needs group_by");
	if (request->group_by.data && request->passages > 1)
		return error_set(err, EINVAL, "group_by does not go with passages; keep one");
	return check_figures(request, err);
}

static int read_object(struct cursor *cursor, struct draft *draft, struct error *err)
{
	static const struct member members[] = {
		{.name = "embedding", .read = read_embedding, .takes_null = true},
		{.name = "text", .read = read_text, .takes_null = true},
		{.name = "like", .read = read_like, .takes_null = true},
		{.name = "k", .read = read_k},
		{.name = "where", .read = read_where},
		{.name = "where_document", .read = read_where_document},
		{.name = "include", .read = read_include},
		{.name = "max_distance", .read = read_max_distance},
		{.name = "ef", .read = read_ef},
		{.name = "exact", .read = read_exact},
		{.name = "format", .read = read_format},
		{.name = "offset", .read = read_offset},
		{.name = "mode", .read = read_mode},
		{.name = "weight", .read = read_weight},
		{.name = "passages", .read = read_passages},
		{.name = "ids", .read = read_ids},
		{.name = "limit", .read = read_k},
		{.name = "order_by", .read = read_order_by},
		{.name = "count", .read = read_count},
		{.name = "distinct", .read = read_distinct},
		{.name = "group_by", .read = read_group_by},
		{.name = "group_size", .read = read_group_size},
		{.name = "query_embeddings", .read = read_embeddings, .takes_null = true},
		{.name = "query_texts", .read = read_texts, .takes_null = true},
		{.name = "n_results", .read = read_k},
	};
	struct request *request = draft->request;
	int rc = cursor_read_object(cursor, members, COUNT_OF(members), draft, err);

	if (rc < 0)
		return rc;
	if (request->subject == SUBJECT_NONE && draft->has_null_plural)
		return error_set(
			err, EINVAL,
			"query_embeddings or query_texts is null; give a value, or leave it out to list records");
	if (request->subject == SUBJECT_NONE && isfinite(request->max_distance))
		return error_set(
			err, EINVAL,
			"max_distance needs something to measure from; give embedding, text or like");
	rc = check_mode(draft, err);
	if (rc == 0)
		rc = check_arrangement(draft, err);
	if (rc < 0)
		return rc;
	return filter_parse(draft->where, draft->where_document, false, &request->filter, err);
}

static int read_line(struct span line, struct draft *draft, struct error *err)
{
	int rc = vectors_read_line(&draft->vectors, line, err);

	if (rc == 0)
		return set_plain_text(draft, SUBJECT_TEXT, line, err);
	draft->request->subject = SUBJECT_VECTOR;
	return rc < 0 ? rc : 0;
}

static struct draft draft_begin(struct request *request)
{
	*request = (struct request){
		.k = NO_K,
		.weight = DEFAULT_HYBRID_WEIGHT,
		.passages = 1,
		.group_size = 1,
		.max_distance = INFINITY,
		.include = PART_DOCUMENT | PART_METADATA,
	};
	return (struct draft){.request = request};
}

/* Hands all that the draft holds to its request. */
static void draft_end(struct draft *draft)
{
	struct request *request = draft->request;

	request->dimension = draft->vectors.dimension;
	request->vectors = vectors_release(&draft->vectors);
	request->texts = (void *)draft->texts.data;
	request->count = draft->texts.size ? draft->texts.size / sizeof(struct buffer)
					   : draft->vectors.count;
	if (request->subject == SUBJECT_NONE)
		request->count = 1;
	else if (request->k == NO_K)
		request->k = DEFAULT_K;
}

int request_parse(struct span value, struct request *request, struct error *err)
{
	struct draft draft = draft_begin(request);
	struct cursor cursor = cursor_of(value);
	int rc;

	if (cursor_peek(&cursor) == '{')
		rc = read_object(&cursor, &draft, err);
	else if (cursor_peek(&cursor) == '[')
		rc = read_plural(&cursor, &draft, SUBJECT_VECTOR, err);
	else
		rc = read_line(value, &draft, err);
	draft_end(&draft);
	if (rc == 0 && request->count > 1 && request->format != FORMAT_JSONL)
		return error_set(
			err, EINVAL,
			"format: tsv, ids and grep cannot tell the queries of a batch apart; use jsonl");
	return rc;
}

int request_init(struct request *request, enum request_subject subject, struct span text,
		 struct error *err)
{
	struct draft draft = draft_begin(request);
	int rc = set_plain_text(&draft, subject, text, err);

	draft_end(&draft);
	return rc;
}
