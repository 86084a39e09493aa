#include "store/remote/opensearch/index.h"

#include "store/format/json/decimal.h"
#include "store/format/json/json.h"
#include "store/format/name.h"
#include "store/remote/opensearch/knn.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define PAGE_BYTES ((size_t)2 << 20)

#define BINARY "{\"type\":\"binary\",\"doc_values\":true}"
#define NUMBER "{\"type\":\"long\",\"index\":false}"
static const char mappings[] =
	"\"dynamic\":false,\"properties\":{\"id\":{\"type\":\"keyword\"},"
	"\"terms\":{\"type\":\"keyword\",\"doc_values\":false},"
	"\"words\":{\"type\":\"text\",\"analyzer\":\"whitespace\",\"index_options\":\"freqs\"},"
	"\"sequence\":" NUMBER ",\"size\":" NUMBER ",\"vector_count\":" NUMBER ",\"head\":" BINARY
	",\"labels\":" BINARY ",\"text\":" BINARY ",\"vectors\":" BINARY ",\"passages\":" BINARY
	"}";

int index_fail(struct cluster_collection *collection, const struct remote_reply *reply,
	       struct span json, struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *catalogue = NULL;

	if (!cluster_lacks_index(json))
		return cluster_fail(store_of(collection), reply, json, err);

	int rc = catalogue_get(store_of(collection), collection, false, &catalogue, err);
	return rc < 0 ? rc
		      : error_set(err, EIO, "the OpenSearch cluster has lost the index %s",
				  collection->alias);
}

/* For a request that answers 200 or fails. */
static int check_status(struct cluster_collection *collection, const struct remote_reply *reply,
			int rc, struct error *err)
{
	return rc < 0 || reply->status == 200
		       ? rc
		       : index_fail(collection, reply, buffer_span(&reply->body), err);
}

static bool has_knn_plugin(struct span node)
{
	for (struct cursor plugins = reply_items(node, "plugins"); cursor_next(&plugins);)
		if (reply_is(cursor_take(&plugins), "name", KNN_PLUGIN))
			return true;
	return false;
}

/* A shard for each data node unless the mount says otherwise, and a replica if there is room. */
static int create(struct cluster_collection *collection, struct index_shape *index,
		  struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	struct cluster_store *store = store_of(collection);
	char settings[160];
	int rc = cluster_send(store, "GET", NULL, &reply, err,
			      "/_nodes/data:true/plugins?timeout=5s&"
			      "filter_path=_nodes.total,nodes.*.name,nodes.*.plugins.name");

	if (check_status(collection, &reply, rc, err) < 0)
		return error_result(err);

	int64_t total = reply_count(buffer_span(&reply.body), "_nodes.total");
	struct cursor nodes = cursor_of(reply_at(buffer_span(&reply.body), "nodes"));
	if (total <= 0 || !cursor_accept(&nodes, '{'))
		return fail_reply(err, "a list of nodes");
	index->has_knn = true;
	while (cursor_next(&nodes)) {
		cursor_take_key(&nodes);
		index->has_knn &= has_knn_plugin(cursor_take(&nodes));
	}
	index->shards = store->base.options.shards ? store->base.options.shards : (uint64_t)total;
	snprintf(settings, sizeof(settings),
		 "\"number_of_shards\":%" PRIu64 ",\"number_of_replicas\":%d%s", index->shards,
		 total > 1,
		 index->has_knn ? ",\"knn\":true,\"mapping.nested_objects.limit\":1000000" : "");
	rc = cluster_create_index(store, collection->alias, settings, mappings, err);
	if (rc != 0)
		return MIN(rc, 0);

	/* Another mount has made it, perhaps in another shape. */
	rc = cluster_send(store, "GET", NULL, &reply, err, "/%s/_search_shards?filter_path=shards",
			  collection->alias);
	index->shards = 0;
	for (struct cursor shards = reply_items(buffer_span(&reply.body), "shards");
	     cursor_next(&shards); cursor_take(&shards))
		index->shards++;
	rc = check_status(collection, &reply, rc, err);
	return rc == 0 && index->shards == 0 ? fail_reply(err, "a list of shards") : rc;
}

int index_prepare(struct cluster_collection *collection, struct catalogue *copy, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};
	struct index_shape *index = &copy->index;
	size_t dimension = copy->settings.dimension;
	bool is_new = index->shards == 0;

	if (is_new && create(collection, index, err) < 0)
		return error_result(err);
	if (!index->has_knn || index->knn_dimension || !dimension || dimension > KNN_DIMENSION_MAX)
		return is_new;
	index->knn_dimension = dimension;
	index->knn_space = copy->settings.space;
	knn_render_mapping(index, &copy->settings, &body);

	int rc = cluster_send(store_of(collection), "PUT", &body, &reply, err, "/%s/_mapping",
			      collection->alias);
	return check_status(collection, &reply, rc, err) < 0 ? error_result(err) : 1;
}

int index_set_frozen(struct cluster_collection *collection, bool is_frozen, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	struct buffer thaw = buffer_borrow(span_of("{\"index.blocks.write\":null}"));
	int rc =
		cluster_send(store_of(collection), "PUT", is_frozen ? NULL : &thaw, &reply, err,
			     "/%s/%s", collection->alias, is_frozen ? "_block/write" : "_settings");

	return check_status(collection, &reply, rc, err);
}

int index_delete(struct cluster_collection *collection, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	int rc = cluster_send(store_of(collection), "DELETE", NULL, &reply, err,
			      "/%s" INDEX_SUFFIX "?ignore_unavailable=true", collection->alias);

	return check_status(collection, &reply, rc, err);
}

/* Whether a failure may pass once the cluster has dealt with a node's death. */
static bool may_pass(const struct remote_reply *reply, struct span json)
{
	return (reply->status == 200 || reply->status == 500) && !cluster_lacks_index(json);
}

static int fail_partial(struct cluster_collection *collection, const struct remote_reply *reply,
			struct error *err)
{
	if (reply->status != 200)
		return index_fail(collection, reply, buffer_span(&reply->body), err);
	return remote_fail(store_of(collection)->client, reply, EIO,
			   span_of("not every shard took part, so the answer would be partial"),
			   err);
}

static int refresh(struct cluster_collection *collection, uint64_t shards, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};

	for (unsigned tries = 0;;) {
		int rc = cluster_send(store_of(collection), "POST", NULL, &reply, err,
				      "/%s/_refresh", collection->alias);
		struct span json = buffer_span(&reply.body);

		if (rc < 0 || (reply_count(json, "_shards.failed") == 0 &&
			       reply_count(json, "_shards.successful") >= (int64_t)shards))
			return rc;
		fail_partial(collection, &reply, err);
		if (!may_pass(&reply, json) || cluster_wait_to_retry(&tries, err) < 0)
			return error_result(err);
	}
}

static bool is_recent(const struct cluster_collection *collection, struct freshness freshness,
		      double seconds)
{
	return is_fresh(collection, freshness) && time_elapsed() - freshness.time < seconds;
}

int index_refresh(struct cluster_collection *collection, double seconds, struct freshness *out,
		  struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *catalogue = NULL;
	struct cluster_store *store = store_of(collection);
	int rc = catalogue_get(store, collection, true, &catalogue, err);

	if (rc == 0 && catalogue->index.shards == 0 && seconds < store->cache_seconds)
		rc = catalogue_get(store, collection, false, &catalogue, err);
	if (rc < 0 || catalogue->index.shards == 0)
		return rc;
	pthread_mutex_lock(&store->lock);
	struct freshness freshness = collection->refreshed;
	pthread_mutex_unlock(&store->lock);
	if (!is_recent(collection, freshness, seconds)) {
		freshness = (struct freshness){time_elapsed(), collection->writes};
		if (refresh(collection, catalogue->index.shards, err) < 0)
			return error_result(err);
		pthread_mutex_lock(&store->lock);
		if (freshness.time > collection->refreshed.time)
			collection->refreshed = freshness;
		pthread_mutex_unlock(&store->lock);
	}
	if (out)
		*out = freshness;
	return 1;
}

int index_search(struct cluster_collection *collection, const struct buffer *body,
		 bool needs_global_scores, struct remote_reply *reply, struct error *err)
{
	struct cluster_store *store = store_of(collection);

	for (unsigned tries = 0;;) {
		int rc = cluster_send(
			store, "POST", body, reply, err,
			"/%s/_search?allow_partial_search_results=false&preference=%" PRIu64 "%s",
			collection->alias, store->preference,
			needs_global_scores ? "&search_type=dfs_query_then_fetch" : "");
		struct span json = buffer_span(&reply->body);

		if (rc < 0 || (reply->status == 200 && reply_is_whole(json)))
			return rc;
		fail_partial(collection, reply, err);
		if (!may_pass(reply, json) || cluster_wait_to_retry(&tries, err) < 0)
			return error_result(err);
	}
}

static bool read_sum(struct span json, const char *path, uint64_t *out)
{
	struct span text = reply_at(json, path);
	double sum = text.size && is_digit(text.data[0]) ? decimal_parse_double(text) : -1;

	*out = sum >= 0 && sum < 0x1p63 ? (uint64_t)sum : 0;
	return sum >= 0;
}

int index_count(struct cluster_collection *collection, double seconds, struct totals *out,
		struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	struct cluster_store *store = store_of(collection);
	struct buffer body = buffer_borrow(span_of(
		"{\"size\":0,\"track_total_hits\":true,\"aggs\":{\"bytes\":{\"sum\":{\"field\":\"size\"}},"
		"\"vectors\":{\"sum\":{\"field\":\"vector_count\",\"missing\":1}}}}"));

	pthread_mutex_lock(&store->lock);
	struct freshness freshness = collection->counted;
	*out = collection->totals;
	pthread_mutex_unlock(&store->lock);
	if (is_recent(collection, freshness, seconds))
		return 0;
	*out = (struct totals){0};

	int rc = index_refresh(collection, seconds, &freshness, err);
	if (rc <= 0 || index_search(collection, &body, false, &reply, err) < 0)
		return rc <= 0 ? rc : error_result(err);

	struct span json = buffer_span(&reply.body);
	if (!read_sum(json, "hits.total.value", &out->records) ||
	    !read_sum(json, "aggregations.vectors.value", &out->vectors) ||
	    !read_sum(json, "aggregations.bytes.value", &out->bytes))
		return fail_reply(err, "a count");
	pthread_mutex_lock(&store->lock);
	collection->counted = freshness;
	collection->totals = *out;
	pthread_mutex_unlock(&store->lock);
	return 0;
}

/* Returns 1 if it may be worth asking again, with the reason in `err`. */
static int read_lookups(struct cluster_collection *collection, const struct remote_reply *reply,
			struct lookup *const *lookups, size_t count, struct arena *arena,
			struct error *err)
{
	struct cursor documents = reply_items(buffer_span(&reply->body), "docs");

	for (size_t i = 0; i < count; i++) {
		struct lookup *lookup = lookups[i];
		struct span json = cursor_next(&documents) ? cursor_take(&documents)
							   : buffer_span(&reply->body);
		struct cursor source = cursor_of(json);

		lookup->revision = (struct revision){0};
		lookup->row = (struct row){0};
		if (reply_is(json, "found", "false"))
			continue;
		if (!reply_is(json, "found", "true") || !reply_enter(&source, "_source")) {
			int rc = index_fail(collection, reply, json, err);

			return may_pass(reply, json) ? 1 : rc;
		}
		if (revision_parse(json, &lookup->revision, err) < 0 ||
		    row_parse((struct span){source.at, (size_t)(source.end - source.at)}, FIELD_ALL,
			      arena, &lookup->row, err) < 0)
			return error_result(err);
		if (lookup->key.id.data && !span_equal(lookup->key.id, row_id(&lookup->row)))
			return fail_reply(err, "a record");
	}
	return 0;
}

/* From the primaries, since a replica may not yet have a write whose fate is being asked. */
int index_get(struct cluster_collection *collection, struct lookup *const *lookups, size_t count,
	      struct arena *arena, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};

	if (count == 0)
		return 0;
	for (size_t i = 0; i < count; i++) {
		const struct record_key *key = &lookups[i]->key;
		char name[NAME_SIZE] = ".";

		if (key->id.size)
			name_from_id(key->id, name);
		buffer_add_text(&body, i ? "," : "{\"ids\":[");
		json_add_string(&body, span_of(key->id.data ? name : key->short_form));
	}
	buffer_add_text(&body, "]}");
	for (unsigned tries = 0;;) {
		int rc = cluster_send(store_of(collection), "POST", &body, &reply, err,
				      "/%s/_mget?preference=_primary", collection->alias);

		if (rc == 0)
			rc = read_lookups(collection, &reply, lookups, count, arena, err);
		if (rc <= 0 || cluster_wait_to_retry(&tries, err) < 0)
			return rc <= 0 ? rc : error_result(err);
	}
}

static int read_hit(struct cursor *hits, unsigned fields, struct row_page *page, struct error *err)
{
	struct found_row *found = &page->rows[page->count++];
	struct span values = {0};

	found->sort = (struct span){0};
	for (cursor_accept(hits, '{'); cursor_next(hits);) {
		struct span key = cursor_take_key(hits);
		struct span value = cursor_take(hits);

		if (span_equal(key, span_of("\"fields\"")))
			values = value;
		else if (span_equal(key, span_of("\"sort\"")))
			found->sort = arena_copy(&page->memory, value);
	}
	if (page->memory.failed)
		return error_nomem(err);
	return found->sort.size ? row_parse(values, fields, &page->memory, &found->row, err)
				: fail_reply(err, "a hit");
}

/* Doc values are read where they lie, while a source would have to be decompressed. */
int index_read_page(struct cluster_collection *collection, const struct row_search *search,
		    struct row_page *page, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};

	buffer_printf(&body,
		      "{\"size\":%zu,\"track_total_hits\":false,\"stored_fields\":\"_none_\","
		      "\"docvalue_fields\":",
		      search->size);
	fields_render(search->fields, &body);
	buffer_add_text(&body, ",\"query\":");
	buffer_add_span(&body, search->query);
	buffer_add_text(&body, ",\"sort\":");
	buffer_add_span(&body, search->sort.data ? search->sort : span_of("[\"id\"]"));
	buffer_add_text(&body, search->after.data ? ",\"search_after\":" : "");
	buffer_add_span(&body, search->after);
	buffer_add_text(&body, "}");
	if (index_search(collection, &body, search->needs_global_scores, &reply, err) < 0)
		return error_result(err);

	struct cursor hits = cursor_of(buffer_span(&reply.body));
	page->rows = arena_allocate(&page->memory, search->size * sizeof(*page->rows));
	if (!page->rows)
		return error_nomem(err);
	if (!reply_enter(&hits, "hits.hits") || !cursor_accept(&hits, '['))
		return fail_reply(err, "an answer");
	while (cursor_next(&hits)) {
		if (page->count == search->size)
			return fail_reply(err, "an answer");
		if (read_hit(&hits, search->fields, page, err) < 0)
			return error_result(err);
	}
	return cursor_accept(&hits, '}') ? 0 : fail_reply(err, "an answer");
}

size_t next_page_size(const struct row_page *page)
{
	size_t fitting = PAGE_BYTES / (page->memory.bytes / MAX(page->count, 1) + 1);

	return MAX(MIN(MIN(8 * MAX(page->count, 4), fitting), PAGE_ROWS_MAX), 1);
}

int index_walk(struct cluster_collection *collection, struct row_search search,
	       const struct filter *filter, row_visitor *visit, void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer after = {0};
	int rc = index_refresh(collection, store_of(collection)->cache_seconds, NULL, err);

	search.fields |=
		(filter ? FIELD_LABELS : 0) | (filter_reads_documents(filter) ? FIELD_TEXT : 0);
	while (rc > 0) {
		CLEANUP(row_page_finish) struct row_page page = {0};

		rc = index_read_page(collection, &search, &page, err);
		for (size_t i = 0; rc == 0 && i < page.count; i++) {
			const struct record *record = &page.rows[i].row.record;

			rc = filter_match(filter, buffer_span(&record->id),
					  buffer_span(&record->metadata),
					  buffer_span(&record->document), err);
			if (rc > 0)
				rc = visit(context, &page.rows[i], err);
		}
		if (rc != 0 || page.count < search.size)
			break;
		if (span_equal(search.after, page.rows[page.count - 1].sort))
			return fail_reply(err, "a page");
		buffer_set(&after, page.rows[page.count - 1].sort);
		search.after = buffer_span(&after);
		search.size = next_page_size(&page);
		rc = after.failed ? error_nomem(err) : 1;
	}
	return MIN(rc, 0);
}
