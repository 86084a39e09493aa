/*
 * search/WORDS, find/WORDS and similar/ID. The directories list as empty. A lookup does not search,
 * since the kernel may hold the directory's lock over it; the stat or the open that follows does.
 */
#include "fs/inode/handle.h"
#include "fs/live/answer_cache.h"
#include "fs/live/live.h"
#include "store/special.h"

static const struct node_ops words_ops, lines_ops, neighbours_ops;

static int search(struct call *call, struct buffer *out)
{
	struct collection *collection = call->subtree->collection;
	const char *name = call->node->name;
	struct cancel cancel = call_cancel(call);

	if (call->node->ops == &words_ops)
		return query_words(collection, name, &cancel, out, &call->err);
	if (call->node->ops == &lines_ops)
		return query_find(collection, name, NULL, &cancel, out, &call->err);
	return query_similar(collection, name, &cancel, out, &call->err);
}

static int render_answer(struct call *call, struct buffer *out)
{
	return answer_cache_render(call, call->node->name, search, out);
}

#define ANSWER                                                                                     \
	.type = S_IFREG, .ino_range = INO_RANGE_BELOW_LIVE, .generated = true,                     \
	.stat = live_stat_answer, .handle = &generated_handle, .render = render_answer

static const struct node_ops words_ops = {ANSWER};
static const struct node_ops lines_ops = {ANSWER};
static const struct node_ops neighbours_ops = {ANSWER};

static int find_words(struct call *call, const char *name, struct node_info *entry)
{
	entry->ops = &words_ops;
	return live_attrs_below(call, name, LIVE_READ, &entry->attrs);
}

static int find_lines(struct call *call, const char *name, struct node_info *entry)
{
	entry->ops = &lines_ops;
	return live_attrs_below(call, name, LIVE_READ, &entry->attrs);
}

static int find_neighbours(struct call *call, const char *name, struct node_info *entry)
{
	struct place place = {call->subtree->collection, AREA_RECORDS, name};
	enum kind kind;
	int rc = file_stat(&place, &kind, &entry->attrs, &call->err);

	if (rc < 0)
		return rc;
	entry->ops = &neighbours_ops;
	return kind == KIND_RECORD ? live_attrs_below(call, name, LIVE_READ, &entry->attrs)
				   : -ENOENT;
}

const struct node_ops search_ops = {LIVE_DIRECTORY, .lookup = find_words};
const struct node_ops find_ops = {LIVE_DIRECTORY, .lookup = find_lines};
const struct node_ops similar_ops = {LIVE_DIRECTORY, .lookup = find_neighbours};
