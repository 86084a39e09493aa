/*
 * The query is run for more and more hits, until they show enough groups. A group that is not full
 * by then gets a query of its own, since its other members may be anywhere in the ranking. A hybrid
 * score depends on what else was found, so a hybrid query goes on deepening instead.
 */
#include "store/records/groups.h"

#include "store/format/json/json.h"

#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

#define FIRST_DEPTH_MIN 64
#define DEPTH_FACTOR 4
#define DEPTH_MAX ((size_t)INT32_MAX)
#define FETCH_BYTES ((size_t)64 << 10)

struct group {
	struct span json;
	struct hit_list list;  /* its best hits; their ids may be in the ranking's memory */
	size_t capacity;       /* of the list, until a query of its own replaces that */
	struct filter *filter; /* of that query */
	struct group *next;
	UT_hash_handle hh;
};

/* One try at some depth. */
struct grouping {
	struct collection *collection;
	const struct query *query;
	const struct cancel *cancel;
	size_t wanted; /* groups, those before the offset too */
	struct hit_list ranking;
	bool saw_changes;

	struct group *first, *last; /* in the order of their best hits */
	size_t count, full_count;
	struct group *by_value;
	struct arena memory;
};

static void grouping_finish(struct grouping *grouping)
{
	for (struct group *group = grouping->first; group; group = group->next) {
		hit_list_finish(&group->list);
		filter_destroy(group->filter);
	}
	HASH_CLEAR(hh, grouping->by_value);
	arena_finish(&grouping->memory);
	hit_list_finish(&grouping->ranking);
}

/* The context has a pointer to a list for each query. */
static int keep_list(void *context, size_t query, struct hit_list *list, struct error *err)
{
	struct hit_list *kept = ((struct hit_list **)context)[query];

	hit_list_finish(kept);
	*kept = *list;
	*list = (struct hit_list){0};
	return 0;
}

/* Bytes that are equal for values that tie, such as 2 and 2.0. They may be in `scratch`. */
static struct span identity_of(struct span json, char scratch[static 1 + sizeof(uint64_t)])
{
	struct scalar value = scalar_of_json(json);

	if (value.kind == SCALAR_STRING)
		return json;
	scratch[0] = (char)value.kind;
	memcpy(scratch + 1, &value.rank, sizeof(value.rank));
	return (struct span){scratch, 1 + sizeof(value.rank)};
}

static struct group *add_group(struct grouping *grouping, struct span json, struct span identity)
{
	struct group *group = arena_allocate(&grouping->memory, sizeof(*group));

	json = arena_copy(&grouping->memory, json);
	identity = arena_copy(&grouping->memory, identity);
	if (grouping->memory.failed)
		return NULL;
	*group = (struct group){.json = json};
	HASH_ADD_KEYPTR(hh, grouping->by_value, identity.data, identity.size, group);
	if (!group->hh.tbl)
		return NULL;
	*(grouping->last ? &grouping->last->next : &grouping->first) = group;
	grouping->last = group;
	grouping->count++;
	return group;
}

static int add_to_group(struct grouping *grouping, struct span json, const struct hit *hit,
			struct error *err)
{
	char scratch[1 + sizeof(uint64_t)];
	struct span identity = identity_of(json, scratch);
	struct group *group;

	HASH_FIND(hh, grouping->by_value, identity.data, identity.size, group);
	if (!group && grouping->count == grouping->wanted)
		return 0;
	if (!group)
		group = add_group(grouping, json, identity);
	if (!group)
		return error_nomem(err);

	struct hit_list *list = &group->list;
	/* An array may have the same member twice. */
	if (list->count == grouping->query->group_size ||
	    (list->count && span_equal(list->hits[list->count - 1].id, hit->id)))
		return 0;
	if (list->count == group->capacity) {
		struct hit *hits = reallocarray(list->hits, 2 * list->count + 1, sizeof(*hits));

		if (!hits)
			return error_nomem(err);
		list->hits = hits;
		group->capacity = 2 * list->count + 1;
	}
	list->hits[list->count++] = *hit;
	grouping->full_count += list->count == grouping->query->group_size;
	return 0;
}

static int add_to_groups(struct grouping *grouping, struct span quoted_key, const struct hit *hit,
			 struct error *err)
{
	struct cursor cursor = cursor_of(hit->content->metadata);
	int rc = 0;

	for (cursor_accept(&cursor, '{'); cursor_next(&cursor); cursor_take(&cursor)) {
		if (!span_equal(cursor_take_key(&cursor), quoted_key))
			continue;
		if (!cursor_accept(&cursor, '['))
			return add_to_group(grouping, cursor_take(&cursor), hit, err);
		while (rc == 0 && cursor_next(&cursor))
			rc = add_to_group(grouping, cursor_take(&cursor), hit, err);
		break;
	}
	return rc;
}

static int group_ranking(struct grouping *grouping, struct error *err)
{
	const struct backend *backend = grouping->collection->store->backend;
	struct hit_list *ranking = &grouping->ranking;
	CLEANUP(buffer_finish) struct buffer key = {0};
	size_t fetched = 0;

	json_add_string(&key, grouping->query->group_by);

	int rc = buffer_check(&key, err);
	for (size_t i = 0; rc >= 0 && i < ranking->count && grouping->full_count < grouping->wanted;
	     i++) {
		struct hit *hit = &ranking->hits[i];

		if (!hit->content && i >= fetched) {
			arena_finish(&ranking->contents);
			rc = backend->fetch(grouping->collection, hit, ranking->count - i,
					    PART_METADATA, FETCH_BYTES, &ranking->contents,
					    grouping->cancel, err);
			if (rc < 0)
				return rc;
			fetched = i + (size_t)rc;
		}
		if (hit->content)
			rc = add_to_groups(grouping, buffer_span(&key), hit, err);
		else
			grouping->saw_changes = true;
	}
	return MIN(rc, 0);
}

/* The query with no grouping, for its first `k` hits. */
static struct query plain_query(const struct query *query, size_t k, unsigned parts)
{
	struct query plain = *query;

	plain.group_by = (struct span){0};
	plain.offset = 0;
	plain.k = k;
	plain.parts = parts;
	return plain;
}

static int retrieve_lists(const struct grouping *grouping, const struct query *queries,
			  struct hit_list **lists, size_t count, size_t content_bytes,
			  struct error *err)
{
	struct retrieval retrieval = {queries,	 count,		content_bytes,
				      keep_list, (void *)lists, grouping->cancel};

	return grouping->collection->store->backend->retrieve(grouping->collection, &retrieval,
							      err);
}

static int fill_groups(struct grouping *grouping, struct error *err)
{
	const struct query *query = grouping->query;
	CLEANUP(free_pointer) struct query *queries = calloc(grouping->count + 1, sizeof(*queries));
	CLEANUP(free_pointer) struct hit_list **lists = calloc(grouping->count + 1, sizeof(void *));
	size_t number = 0;
	size_t count = 0;

	if (!queries || !lists)
		return error_nomem(err);
	for (struct group *group = grouping->first; group; group = group->next) {
		if (number++ < query->offset || group->list.count == query->group_size)
			continue;

		int rc = filter_borrow(query->filter, &group->filter, err);
		if (rc == 0)
			rc = filter_require_value(&group->filter, query->group_by, group->json,
						  err);
		if (rc < 0)
			return rc;
		queries[count] = plain_query(query, query->group_size, 0);
		queries[count].filter = group->filter;
		lists[count++] = &group->list;
	}
	return count ? retrieve_lists(grouping, queries, lists, count, FETCH_BYTES, err) : 0;
}

static int join_groups(const struct grouping *grouping, struct hit_list *list, struct error *err)
{
	const struct group *first = grouping->first;
	size_t count = 0;

	for (size_t skipped = 0; first && skipped < grouping->query->offset; skipped++)
		first = first->next;
	for (const struct group *group = first; group; group = group->next)
		count += group->list.count;
	list->hits = calloc(count + 1, sizeof(*list->hits));
	if (!list->hits)
		return error_nomem(err);
	for (const struct group *group = first; group; group = group->next) {
		struct span json = arena_copy(&list->ids, group->json);

		for (size_t i = 0; i < group->list.count; i++) {
			struct hit *hit = &list->hits[list->count++];

			*hit = group->list.hits[i];
			hit->id = arena_copy(&list->ids, hit->id);
			hit->group = json;
			hit->content = NULL;
		}
	}
	return list->ids.failed ? error_nomem(err) : !grouping->saw_changes;
}

/* Lowers *wanted to the number of groups that there are. */
static int limit_to_values(struct collection *collection, const struct query *query, size_t *wanted,
			   const struct cancel *cancel, struct error *err)
{
	CLEANUP(browse_page_finish) struct browse_page page = {0};
	struct browse browse = {query_scope(query), .key = query->group_by};
	int rc = collection->store->backend->browse(collection, &browse, &page, cancel, err);

	*wanted = MIN(*wanted, page.total);
	return rc;
}

int groups_retrieve(struct collection *collection, const struct query *query, size_t content_bytes,
		    struct hit_list *list, const struct cancel *cancel, struct error *err)
{
	size_t wanted = MIN(query->offset, DEPTH_MAX) + MIN(query->k, DEPTH_MAX);
	size_t first_depth = MAX(FIRST_DEPTH_MIN, MIN(wanted * query->group_size, DEPTH_MAX) * 2);

	for (size_t depth = first_depth;; depth *= DEPTH_FACTOR) {
		CLEANUP(grouping_finish)
		struct grouping grouping = {collection, query, cancel, .wanted = wanted};
		struct query plain = plain_query(query, MIN(depth, DEPTH_MAX), PART_METADATA);
		struct hit_list *ranking = &grouping.ranking;
		int rc = retrieve_lists(&grouping, &plain, &ranking, 1, content_bytes, err);

		if (rc == 0)
			rc = group_ranking(&grouping, err);

		bool has_all = ranking->count < plain.k;
		if (rc == 0 && !has_all && grouping.count < wanted && depth == first_depth)
			rc = limit_to_values(collection, query, &wanted, cancel, err);
		if (rc < 0)
			return rc;
		if (has_all || grouping.full_count >= wanted)
			return join_groups(&grouping, list, err);
		if (grouping.count >= wanted && query->mode != MODE_HYBRID) {
			rc = fill_groups(&grouping, err);
			return rc < 0 ? rc : join_groups(&grouping, list, err);
		}
	}
}
