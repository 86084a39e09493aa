#include "store/remote/opensearch/knn.h"

#include "store/format/json/json.h"

#include <sys/param.h>

static const char *const plugin_spaces[] = {
	[SPACE_L2] = "l2", [SPACE_IP] = "innerproduct", [SPACE_COSINE] = "cosinesimil"};

/*
 * The distance of one vector is a function, since Painless limits the loops of each call. The
 * result is rounded as distance_round does, so that the server's ties are ours.
 */
#define SCRIPT(step, result)                                                                       \
	"double distance(byte[] b, int at, List q, double norm) {"                                 \
	" double sum = 0; double own = 0; int n = q.size();"                                       \
	" for (int i = 0; i < n; ++i) {"                                                           \
	" double x = Float.intBitsToFloat((b[at] & 255) | (b[at + 1] & 255) << 8"                  \
	" | (b[at + 2] & 255) << 16 | b[at + 3] << 24);"                                           \
	" double y = (double) q.get(i); at += 4; " step " }"                                       \
	" return " result "; }"                                                                    \
	" List q = (List) params.vector; double norm = (double) params.norm;"                      \
	" BytesRef v = (BytesRef) doc['vectors'].value; int size = 4 * q.size();"                  \
	" double best = Double.MAX_VALUE;"                                                         \
	" for (int at = 0; at + size <= v.length; at += size) {"                                   \
	" best = Math.min(best, distance(v.bytes, v.offset + at, q, norm)); }"                     \
	" return Math.abs(best) <= Float.MAX_VALUE ? (double) (float) best : best;"

static const char *const scripts[] = {
	[SPACE_L2] = SCRIPT("sum += (x - y) * (x - y);", "sum"),
	[SPACE_IP] = SCRIPT("sum += x * y;", "1 - sum"),
	[SPACE_COSINE] =
		SCRIPT("sum += x * y; own += x * x;",
		       "own * norm == 0 ? 1.0 : Math.max(0.0, 1 - sum / Math.sqrt(own * norm))"),
};

/* The name has the shape in it, so that two mounts cannot map it in different ways. */
static void add_field_name(const struct index_shape *index, const char *path, struct buffer *out)
{
	buffer_printf(out, "\"%s%s_%zu\":", path, plugin_spaces[index->knn_space],
		      (size_t)index->knn_dimension);
}

static double squared_length(const float *vector, size_t dimension)
{
	double sum = 0;

	for (size_t i = 0; i < dimension; i++)
		sum += (double)vector[i] * vector[i];
	return sum;
}

/* The plugin refuses a vector that has no direction under cosine. */
static bool is_indexable(const struct index_shape *index, const float *vector, size_t dimension)
{
	return dimension == index->knn_dimension &&
	       (index->knn_space != SPACE_COSINE || squared_length(vector, dimension) > 0);
}

void knn_render_mapping(const struct index_shape *index, const struct settings *settings,
			struct buffer *out)
{
	buffer_add_text(out, "{\"properties\":{\"knn\":{\"type\":\"nested\",\"properties\":{");
	add_field_name(index, "", out);
	buffer_printf(out,
		      "{\"type\":\"knn_vector\",\"dimension\":%zu,\"space_type\":\"%s\","
		      "\"method\":{\"name\":\"hnsw\",\"engine\":\"faiss\","
		      "\"parameters\":{\"m\":%zu,\"ef_construction\":%zu}}}}}}}",
		      (size_t)index->knn_dimension, plugin_spaces[index->knn_space],
		      MIN(settings->max_neighbors, 100), MAX(settings->ef_construction, 2));
}

void knn_render_vectors(const struct record *record, const struct index_shape *index,
			struct buffer *out)
{
	size_t count = 0;

	for (size_t i = 0; i < record->vector_count; i++) {
		const float *vector = record->vectors + i * record->dimension;

		if (!is_indexable(index, vector, record->dimension))
			continue;
		buffer_add_text(out, count++ ? ",{" : ",\"knn\":[{");
		add_field_name(index, "", out);
		json_add_vector(out, vector, record->dimension);
		buffer_add_text(out, "}");
	}
	buffer_add_text(out, count ? "]" : "");
}

bool knn_can_answer(const struct catalogue *catalogue, const struct query *query, size_t k)
{
	return !query->exact && k <= KNN_K_MAX &&
	       catalogue->index.knn_space == catalogue->settings.space &&
	       is_indexable(&catalogue->index, query->vector, query->dimension);
}

void knn_render_query(const struct catalogue *catalogue, const struct query *query, size_t k,
		      struct span filter, struct buffer *out)
{
	size_t ef = MAX(k, query->ef ? query->ef : catalogue->settings.ef_search);

	buffer_add_text(
		out, "{\"nested\":{\"path\":\"knn\",\"score_mode\":\"max\",\"query\":{\"knn\":{");
	add_field_name(&catalogue->index, "knn.", out);
	buffer_add_text(out, "{\"vector\":");
	json_add_vector(out, query->vector, query->dimension);
	buffer_printf(out, ",\"k\":%zu,\"method_parameters\":{\"ef_search\":%zu}", k,
		      MIN(ef, KNN_K_MAX));
	if (filter.data) {
		buffer_add_text(out, ",\"filter\":");
		buffer_add_span(out, filter);
	}
	buffer_add_text(out, "}}}}}");
}

void knn_render_sort(enum space space, const struct query *query, struct buffer *out)
{
	buffer_printf(out,
		      "[{\"_script\":{\"type\":\"number\",\"script\":{\"source\":\"%s\","
		      "\"params\":{\"norm\":",
		      scripts[space]);
	json_add_double(out, squared_length(query->vector, query->dimension));
	buffer_add_text(out, ",\"vector\":[");
	for (size_t i = 0; i < query->dimension; i++) {
		buffer_add_text(out, i ? "," : "");
		json_add_double(out, query->vector[i]);
	}
	buffer_add_text(out, "]}}}},\"id\"]");
}
