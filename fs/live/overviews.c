/* summary and map.svg. Either can take a while to make, so it is kept until the next change. */
#include "fs/callers/programs.h"
#include "fs/inode/handle.h"
#include "fs/live/answer_cache.h"
#include "fs/live/live.h"
#include "store/browse.h"

/* Up to this many records, making one takes too little time to notice. */
#define FEW_RECORDS 200

extern const struct node_ops summary_ops;

static int make_overview(struct call *call, struct buffer *out)
{
	CLEANUP(buffer_finish) struct buffer title = {0};
	struct subtree *subtree = call->subtree;
	struct cancel cancel = call_cancel(call);
	int rc = directory_path(subtree->store, subtree->id.collection, &title, &call->err);

	if (rc < 0)
		return rc;
	return (call->node->ops == &summary_ops ? summary_render : map_render)(
		subtree->collection, buffer_span(&title), &cancel, out, &call->err);
}

/* The collection's path and its size on disk can change while its records do not. */
static int make_cache_key(struct call *call, struct buffer *key)
{
	struct subtree *subtree = call->subtree;
	struct collection_stats stats = {0};
	int rc = directory_path(subtree->store, subtree->id.collection, key, &call->err);

	if (rc == 0 && call->node->ops == &summary_ops)
		rc = collection_get_stats(subtree->collection, &stats, &call->err);
	buffer_printf(key, "/%llu", (unsigned long long)stats.store_bytes);
	return rc < 0 ? rc : buffer_check(key, &call->err);
}

static int render_overview(struct call *call, struct buffer *out)
{
	CLEANUP(buffer_finish) struct buffer key = {0};
	int rc = make_cache_key(call, &key);

	return rc < 0 ? rc : answer_cache_render(call, key.data, make_overview, out);
}

/* `ls` in a collection follows each link to choose its colour, and must not wait for these. */
static bool would_hold_up_a_listing(struct call *call)
{
	struct collection_info collection;
	struct process_info caller;
	struct error ignored;

	return collection_describe(call->subtree->collection, &collection, &ignored) == 0 &&
	       collection.records > FEW_RECORDS && process_read(call->caller.pid, &caller) &&
	       program_has(&caller, PROGRAM_ONLY_LISTS);
}

static int stat_overview(struct call *call, struct node_info *entry)
{
	CLEANUP(buffer_finish) struct buffer content = {0};
	CLEANUP(buffer_finish) struct buffer key = {0};
	int rc = live_stat(call, entry);

	if (rc == 0)
		rc = make_cache_key(call, &key);
	if (rc == 0 && !answer_cache_find(call, key.data, &content) &&
	    !would_hold_up_a_listing(call))
		rc = answer_cache_render(call, key.data, make_overview, &content);
	entry->attrs.size = content.size;
	return rc;
}

#define OVERVIEW                                                                                   \
	.type = S_IFREG, .ino_range = INO_RANGE_LIVE, .cache = CACHE_NAME, .generated = true,      \
	.stat = stat_overview, .handle = &generated_handle, .render = render_overview

const struct node_ops summary_ops = {
	OVERVIEW,
	.readme_lines =
		"        cat .live/summary                   the counts, and each key's values\n",
};

const struct node_ops map_ops = {
	OVERVIEW,
	.readme_lines = "        xdg-open .live/map.svg              a picture of the vectors\n",
};
