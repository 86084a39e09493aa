/*
 * by/KEY/VALUE/ID, with .and/ and .find/ beside each ID. The kernel caches nothing below by/, so
 * every path is looked up afresh and is current. A node's path is all the state that it has.
 *
 * A directory whose last record has gone still answers whoever is in it, and lists as empty.
 */
#include "fs/inode/handle.h"
#include "fs/inode/readdir_reply.h"
#include "fs/live/answer_cache.h"
#include "fs/live/live.h"
#include "store/browse.h"
#include "store/special.h"

extern const struct node_ops by_ops;
static const struct node_ops and_ops, key_ops, value_ops, record_link_ops, find_ops, answer_ops;

/*
 * Sets `path` to that of the call's node below by/, without its last `dropped` names. Returns how
 * many names the whole has.
 */
static int path_below_by(struct call *call, size_t dropped, struct buffer *path)
{
	LOCKED(&call->mount->lock);
	const struct node *top = call->node, *end = call->node;
	size_t depth = 0;

	for (; top && top->ops != &by_ops; top = top->parent)
		if (depth++ < dropped)
			end = top->parent;
	if (!top)
		return call_stale(call);
	buffer_set(path, span_of(""));
	node_path_from(top, end, path);
	return path->failed ? error_nomem(&call->err) : (int)depth;
}

static const struct node_ops *ops_of_children(const struct call *call)
{
	const struct node_ops *ops = call->node->ops;

	if (ops == &value_ops)
		return &record_link_ops;
	return ops == &key_ops ? &value_ops : &key_ops;
}

static int stat_directory(struct call *call, struct node_info *entry)
{
	return live_attrs_below(call, NULL, LIVE_SEARCH, &entry->attrs);
}

/* `depth` is that of the link itself below by/, which is in .live/. */
static void add_target(struct buffer *out, int depth, const char *name)
{
	for (int i = 0; i <= depth; i++)
		buffer_add_text(out, "../");
	buffer_printf(out, "records/%s", name);
}

static int describe_link(struct call *call, const char *child, int depth, struct attrs *attrs)
{
	CLEANUP(buffer_finish) struct buffer target = {0};
	int rc = live_attrs_below(call, child, LIVE_READ, attrs);

	add_target(&target, depth, child ? child : call->node->name);
	attrs->mode = ACCESSPERMS;
	attrs->size = target.size;
	return rc < 0 ? rc : buffer_check(&target, &call->err);
}

static int find_child(struct call *call, const char *name, struct node_info *entry)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct cancel cancel = call_cancel(call);

	if (call->node->ops == &value_ops && (!strcmp(name, BY_AND) || !strcmp(name, BY_FIND))) {
		entry->ops = strcmp(name, BY_AND) == 0 ? &and_ops : &find_ops;
		return live_attrs_below(call, name, LIVE_SEARCH, &entry->attrs);
	}

	int depth = path_below_by(call, 0, &path);
	if (depth < 0 ||
	    by_lookup(call->subtree->collection, path.data, name, &cancel, &call->err) < 0)
		return error_result(&call->err);
	entry->ops = ops_of_children(call);
	if (entry->ops == &record_link_ops)
		return describe_link(call, name, depth + 1, &entry->attrs);
	return live_attrs_below(call, name, LIVE_SEARCH, &entry->attrs);
}

static int collect_names(struct call *call, struct buffer *names)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct cancel cancel = call_cancel(call);
	int rc = path_below_by(call, 0, &path);

	if (rc >= 0)
		rc = by_list(call->subtree->collection, path.data, &cancel, names, &call->err);
	if (rc < 0)
		buffer_finish(names);
	return rc;
}

/* The names are collected when the listing starts. A cursor is where the next one is among them. */
static int list_children(struct call *call, struct readdir_reply *reply)
{
	struct node_info entry = {.ops = ops_of_children(call), .uncached = CACHE_ALL};
	struct buffer *names = reply->collected;
	int rc = reply->after == 0 || !names->data ? collect_names(call, names) : 0;

	if (rc < 0)
		return rc;
	if (reply->after > 0 && reply->after < names->size && names->data[reply->after - 1] != '\0')
		return error_set(&call->err, EINVAL,
				 "the offset is not one that this listing gave");
	for (size_t at = reply->after; at < names->size;) {
		const char *name = names->data + at;

		at += strlen(name) + 1;
		entry.attrs.ino = live_ino_below(call, name);
		if (!readdir_reply_add(reply, name, at, &entry))
			break;
	}
	return 0;
}

static int stat_link(struct call *call, struct node_info *entry)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	int depth = path_below_by(call, 0, &path);

	return depth < 0 ? depth : describe_link(call, NULL, depth, &entry->attrs);
}

static int render_link(struct call *call, struct buffer *out)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	int depth = path_below_by(call, 0, &path);

	if (depth < 0)
		return depth;
	add_target(out, depth, call->node->name);
	return 0;
}

static int find_words(struct call *call, const char *name, struct node_info *entry)
{
	entry->ops = &answer_ops;
	return live_attrs_below(call, name, LIVE_READ, &entry->attrs);
}

static int search_among_records(struct call *call, struct buffer *out)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct collection *collection = call->subtree->collection;
	struct cancel cancel = call_cancel(call);
	struct filter *filter;

	if (path_below_by(call, 2, &path) < 0 ||
	    by_make_filter(collection, path.data, &cancel, &filter, &call->err) < 0)
		return error_result(&call->err);

	int rc = query_find(collection, call->node->name, filter, &cancel, out, &call->err);
	filter_destroy(filter);
	return rc;
}

static int render_answer(struct call *call, struct buffer *out)
{
	return answer_cache_render(call, call->node->name, search_among_records, out);
}

#define BELOW_BY .ino_range = INO_RANGE_BELOW_LIVE, .generated = true, .hides_names = true
#define DIRECTORY_BELOW_BY .type = S_IFDIR, BELOW_BY, .stat = stat_directory

static const struct node_ops and_ops = {DIRECTORY_BELOW_BY, .lookup = find_child,
					.list = list_children};
static const struct node_ops key_ops = {DIRECTORY_BELOW_BY, .lookup = find_child,
					.list = list_children};
static const struct node_ops value_ops = {DIRECTORY_BELOW_BY, .lookup = find_child,
					  .list = list_children};
static const struct node_ops find_ops = {DIRECTORY_BELOW_BY, .lookup = find_words};
static const struct node_ops record_link_ops = {
	.type = S_IFLNK, BELOW_BY, .stat = stat_link, .render = render_link};
static const struct node_ops answer_ops = {.type = S_IFREG,
					   BELOW_BY,
					   .stat = live_stat_answer,
					   .handle = &generated_handle,
					   .render = render_answer};

const struct node_ops by_ops = {
	LIVE_DIRECTORY,
	.lookup = find_child,
	.list = list_children,
	.readme_lines =
		"Browse  ls .live/by/ .live/by/year/2024/    metadata keys; the records with a value\n"
		"        ls .live/by/year/2024/.and/lang/    narrow it down; .find/WORDS searches there\n",
};
