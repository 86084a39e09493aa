/* count, get and query. Chroma answers in parallel arrays, so hits are printed a field at a time.
 */
#include "store/format/json/decimal.h"
#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "tools/serve/arguments.h"
#include "tools/serve/where.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define RESULTS_DEFAULT 10
#define IDS_PER_READ 64

enum field {
	FIELD_IDS,
	FIELD_EMBEDDINGS,
	FIELD_DOCUMENTS,
	FIELD_URIS,
	FIELD_METADATAS,
	FIELD_DISTANCES,
	FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {
	"ids", "embeddings", "documents", "uris", "metadatas", "distances",
};

/* The hits of one query: for each field, its items with commas between them. */
struct printed_hits {
	struct buffer fields[FIELD_COUNT];
};

/* A get or a query. Starts as {0}, but for the call and `is_query`. */
struct reading {
	struct api_call *call;
	bool is_query;
	struct item_list ids;
	struct id_set id_set;
	struct filter *filter;
	struct buffer include; /* as the reply repeats it */
	bool wanted[FIELD_COUNT];
	size_t dimension;
	struct vectors vectors;
	struct printed_hits *answers;
	size_t count; /* of answers */
};

static void forget_hits(void *context, size_t query)
{
	struct reading *reading = context;

	for (size_t field = 0; field < FIELD_COUNT; field++)
		buffer_finish(&reading->answers[query].fields[field]);
}

static void reading_finish(struct reading *reading)
{
	for (size_t i = 0; i < reading->count; i++)
		forget_hits(reading, i);
	free(reading->answers);
	item_list_finish(&reading->ids);
	filter_destroy(reading->filter);
	buffer_finish(&reading->include);
	buffer_finish(&reading->vectors.values);
}

/* Always with a point or an exponent, since numpy would make integers of a vector such as [1,0]. */
static void add_real(struct buffer *out, float value)
{
	char *text = buffer_reserve(out, DECIMAL_SIZE + 2);

	if (!text)
		return;

	size_t size = decimal_print_float(text, value);
	if (value == truncf(value) && !memchr(text, '.', size) && !memchr(text, 'e', size)) {
		text[size++] = '.';
		text[size++] = '0';
	}
	buffer_advance(out, size);
}

/* An empty document has no vector, and clients need one for each record. */
static void add_embedding(struct buffer *out, const struct hit_content *content, size_t dimension)
{
	buffer_add_text(out, "[");
	for (size_t i = 0; i < (content->vector ? content->dimension : dimension); i++) {
		buffer_add(out, ",", i > 0);
		add_real(out, content->vector ? content->vector[i] : 0);
	}
	buffer_add_text(out, "]");
}

static void add_text(struct buffer *out, struct span text)
{
	if (text.data)
		json_add_string(out, text);
	else
		buffer_add_text(out, "null");
}

/* Chroma keeps the URI among the metadata, and what is left when it has taken that out is {}. */
static struct span no_metadata(const struct hit_content *content)
{
	return span_of(content->uri.data ? "{}" : "null");
}

static void add_field(const struct reading *reading, enum field field, const struct hit *hit,
		      struct buffer *out)
{
	const struct hit_content *content = hit->content;

	buffer_add(out, ",", out->size > 0);
	if (field == FIELD_IDS)
		json_add_string(out, hit->id);
	else if (field == FIELD_EMBEDDINGS)
		add_embedding(out, content, reading->dimension);
	else if (field == FIELD_DOCUMENTS)
		add_text(out, content->document);
	else if (field == FIELD_URIS)
		add_text(out, content->uri);
	else if (field == FIELD_METADATAS)
		buffer_add_span(out,
				content->metadata.size ? content->metadata : no_metadata(content));
	else if (fabs(hit->distance) <= FLT_MAX)
		add_real(out, (float)hit->distance);
	else
		json_add_double(out, hit->distance);
}

static int take_hits(void *context, size_t query, const struct hit *hits, size_t count,
		     struct error *err)
{
	struct reading *reading = context;

	for (size_t field = 0; field < FIELD_COUNT; field++) {
		struct buffer *out = &reading->answers[query].fields[field];
		size_t before = out->size;

		for (size_t i = 0; reading->wanted[field] && i < count; i++)
			add_field(reading, field, &hits[i], out);
		/* It is held twice while the reply is put together. */
		if (buffer_check(out, err) < 0 || charge_add(&reading->call->exchange->reply_memory,
							     2 * (out->size - before), err) < 0)
			return error_result(err);
	}
	return 0;
}

static int read_include(struct reading *reading, struct span json)
{
	struct api_call *call = reading->call;

	if (!json.data)
		json = span_of(reading->is_query ? "[\"documents\",\"metadatas\",\"distances\"]"
						 : "[\"documents\",\"metadatas\"]");

	struct cursor cursor = cursor_of(json);
	if (!cursor_accept(&cursor, '['))
		return argument_refuse_shape(call, "include", "expected an array");
	while (cursor_next(&cursor)) {
		int index =
			cursor_read_choice(&cursor, field_names + 1, FIELD_COUNT - 1, call->err);

		if (index < 0)
			return argument_refuse_shape(call, "include", "%s", call->err->message);
		reading->wanted[index + 1] = true;
	}
	reading->wanted[FIELD_IDS] = true;
	reading->wanted[FIELD_DISTANCES] &= reading->is_query;
	buffer_set(&reading->include, json);
	return buffer_check(&reading->include, call->err);
}

/* Reads the members that both calls have, and fills in those parts of the query. */
static int read_selection(struct reading *reading, const struct argument own[2],
			  struct query *query)
{
	struct api_call *call = reading->call;
	struct span ids = {0}, where = {0}, where_document = {0}, include = {0};
	const struct argument arguments[] = {
		own[0],
		own[1],
		{"ids", &ids, false},
		{"where", &where, false},
		{"where_document", &where_document, false},
		{"include", &include, false},
	};
	struct collection_info info;

	if (arguments_find(call, arguments, COUNT_OF(arguments)) < 0 ||
	    read_include(reading, include) < 0 || argument_read_ids(call, ids, &reading->ids) < 0 ||
	    where_parse(call, where, where_document, &reading->filter) < 0 ||
	    collection_describe(call->collection, &info, call->err) < 0)
		return error_result(call->err);
	reading->dimension = info.dimension;
	reading->id_set = (struct id_set){reading->ids.items, reading->ids.count};
	query->ids = reading->ids.is_given ? &reading->id_set : NULL;
	query->filter = reading->filter;
	query->max_distance = INFINITY;
	query->parts = (reading->wanted[FIELD_EMBEDDINGS] ? PART_VECTORS : 0) |
		       (reading->wanted[FIELD_DOCUMENTS] ? PART_DOCUMENT : 0) |
		       (reading->wanted[FIELD_URIS] ? PART_URI : 0) |
		       (reading->wanted[FIELD_METADATAS] ? PART_METADATA | PART_URI : 0);
	return 0;
}

static void print_field(struct reading *reading, enum field field, struct buffer *out)
{
	buffer_printf(out, "\"%s\":", field_names[field]);
	if (!reading->wanted[field]) {
		buffer_add_text(out, "null,");
		return;
	}
	buffer_add(out, "[", reading->is_query);
	for (size_t i = 0; i < reading->count; i++) {
		struct buffer *items = &reading->answers[i].fields[field];

		buffer_add_text(out, i ? ",[" : "[");
		buffer_add_span(out, buffer_span(items));
		buffer_add_text(out, "]");
		buffer_finish(items);
	}
	buffer_add_text(out, reading->is_query ? "]," : ",");
}

static int answer(struct reading *reading, const struct query *queries, size_t count)
{
	struct api_call *call = reading->call;
	struct hit_sink sink = {take_hits, forget_hits, reading};
	size_t size = reading->include.size + 256;

	reading->answers = calloc(count + 1, sizeof(*reading->answers));
	if (!reading->answers)
		return error_nomem(call->err);
	reading->count = count;
	if (count && records_search(call->collection, queries, count, &sink,
				    &call->exchange->cancel, call->err) < 0)
		return error_result(call->err);

	for (size_t i = 0; i < count; i++)
		for (size_t field = 0; field < FIELD_COUNT; field++)
			size += reading->answers[i].fields[field].size + strlen(",[]");
	buffer_reserve(call->reply, size);
	buffer_add_text(call->reply, "{");
	for (size_t field = 0; field < (reading->is_query ? FIELD_COUNT : FIELD_DISTANCES); field++)
		print_field(reading, field, call->reply);
	buffer_printf(call->reply, "\"include\":%s}", reading->include.data);
	return 0;
}

int route_count(struct api_call *call)
{
	struct collection_info info;
	int rc = collection_describe(call->collection, &info, call->err);

	if (rc == 0)
		json_add_count(call->reply, info.records);
	return rc;
}

int route_get(struct api_call *call)
{
	CLEANUP(reading_finish) struct reading reading = {.call = call};
	struct span limit = {0}, offset = {0};
	const struct argument own[] = {{"limit", &limit, false}, {"offset", &offset, false}};
	struct query query = {QUERY_ALL, .by_insertion = true, .k = SIZE_MAX};

	if (read_selection(&reading, own, &query) < 0 ||
	    argument_read_count(call, "limit", limit, &query.k) < 0 ||
	    argument_read_count(call, "offset", offset, &query.offset) < 0)
		return error_result(call->err);
	return answer(&reading, &query, 1);
}

/* Chroma's tests expect a query to fail, in these words, if one of its ids does not exist. */
static int check_ids_exist(struct api_call *call, const struct item_list *ids)
{
	struct stored_record stored[IDS_PER_READ] = {0};
	struct record_key keys[IDS_PER_READ];
	int rc = 0;

	for (size_t first = 0; rc == 0 && first < ids->count; first += IDS_PER_READ) {
		size_t count = MIN(IDS_PER_READ, ids->count - first);

		for (size_t i = 0; i < count; i++)
			keys[i] = (struct record_key){.id = ids->items[first + i]};
		rc = records_get_many(call->collection, keys, count, 0, stored, call->err);
		for (size_t i = 0; i < count; i++) {
			if (rc == 0 && !stored[i].exists)
				rc = error_set(
					call->err, EINVAL,
					"Error finding id \"%s\": no record has it; leave it out of ids",
					label_of(keys[i].id).text);
			stored_record_finish(&stored[i]);
		}
	}
	return rc;
}

int route_query(struct api_call *call)
{
	CLEANUP(reading_finish) struct reading reading = {.call = call, .is_query = true};
	CLEANUP(item_list_finish) struct item_list items = {0};
	struct span embeddings = {0}, results = {0};
	const struct argument own[] = {{"query_embeddings", &embeddings, true},
				       {"n_results", &results, false}};
	struct query query = {QUERY_VECTOR, .k = RESULTS_DEFAULT};
	struct vectors *vectors = &reading.vectors;

	if (read_selection(&reading, own, &query) < 0 ||
	    argument_read_count(call, "n_results", results, &query.k) < 0 ||
	    argument_read_items(call, "query_embeddings", embeddings, &items) < 0 ||
	    api_charge(call, items.count * 2 * (sizeof(query) + sizeof(struct printed_hits))) < 0 ||
	    argument_read_vectors(call, "query_embeddings", &items, vectors) < 0 ||
	    check_ids_exist(call, &reading.ids) < 0)
		return error_result(call->err);
	if (vectors->count < items.count)
		return argument_refuse_shape(call, "query_embeddings",
					     "expected vectors, not null");

	CLEANUP(free_pointer) struct query *queries = calloc(items.count + 1, sizeof(*queries));
	if (!queries)
		return error_nomem(call->err);
	query.dimension = vectors->dimension;
	for (size_t i = 0; i < items.count; i++) {
		queries[i] = query;
		queries[i].vector = (const float *)vectors->values.data + i * vectors->dimension;
	}
	return answer(&reading, queries, items.count);
}
