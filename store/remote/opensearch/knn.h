/*
 * Nearest neighbours. Each shard sorts its candidates by a script that works out exact distances.
 * With the k-NN plugin the candidates are what its graph finds, and without it all that match.
 */
#pragma once

#include "store/remote/opensearch/catalogue.h"

#define KNN_PLUGIN "\"opensearch-knn\""
/* The plugin's limits. */
#define KNN_DIMENSION_MAX 16000
#define KNN_K_MAX 10000

/* Appends the mapping that makes the plugin index vectors of this shape. */
void knn_render_mapping(const struct index_shape *index, const struct settings *settings,
			struct buffer *out);
/* Appends a comma and the member of a document that the plugin indexes, if it has any. */
void knn_render_vectors(const struct record *record, const struct index_shape *index,
			struct buffer *out);
/* Whether the plugin can find the k nearest for this query. */
bool knn_can_answer(const struct catalogue *catalogue, const struct query *query, size_t k);
/* Appends its query, among the records that the query `filter` matches. */
void knn_render_query(const struct catalogue *catalogue, const struct query *query, size_t k,
		      struct span filter, struct buffer *out);
/* Appends the sort by the distance of a record's nearest vector, and then by id. */
void knn_render_sort(enum space space, const struct query *query, struct buffer *out);
