/* The generated files that are only read: README, errors, stats.json and metrics. */
#include "fs/error_log.h"
#include "fs/inode/handle.h"
#include "fs/inode/pollers.h"
#include "fs/live/live.h"
#include "store/special.h"

#include <poll.h>

/* This part goes by task, since most of its lines name several entries. */
static const char readme_start[] =
	"This is a vecfs collection. Each file in records/ is a record; its name is the id.\n"
	"\n"
	"Store   echo '{\"embedding\":[1,0,0],\"document\":\"cats\"}' > records/a\n"
	"        cat many.jsonl > import             JSON Lines, each with an \"id\"\n"
	"        cp -r ~/notes/. documents/          text, embedded as it arrives\n"
	"Read    cat records/a; cat export           one record; all of them\n"
	"Search  echo '[0.9,0.1,0]' > query; cat query\n"
	"        echo '{\"text\":\"pets\",\"k\":3,\"where\":{\"year\":2024}}' > query; cat query\n"
	"        cat 'search/how do I rotate the keys'\n"
	"        cat '.live/find/rotate the keys'    the best lines, by words and by meaning\n"
	"        cat similar/a                       the neighbours of record a\n"
	"List    echo '{\"order_by\":\"-year\",\"limit\":10}' > query; cat query\n"
	"        echo '{\"count\":true,\"where\":{\"year\":2024}}' > query; cat query\n"
	"Delete  rm records/a\n"
	"        echo 'delete {\"where\":{\"year\":{\"$lt\":2020}}}' > ctl\n"
	"Set up  echo '{\"space\":\"cosine\"}' > config.json\n"
	"Inspect cat stats.json; ls wal/             counts and sizes; recent changes\n";

static const char readme_end[] =
	"\n"
	"A request has embedding, text or like, and any of k, offset, where, where_document,\n"
	"ids, group_by, group_size, include, max_distance, ef, exact, passages and format.\n"
	"With text, mode is vector, keyword or hybrid. A listing takes order_by, count or\n"
	"distinct. A program should open query once for reading and writing.\n"
	"If something fails, `tail -1 errors` says why.\n"
	"To back up, copy this directory with tar, cp -a or rsync -a.\n";

static int render_readme(struct call *call, struct buffer *out)
{
	buffer_add_text(out, readme_start);
	live_add_readme_lines(out);
	buffer_add_text(out, readme_end);
	return 0;
}

const struct node_ops readme_ops = {LIVE_RENDERED_FILE, .handle = &generated_handle,
				    .render = render_readme};

static int render_errors(struct call *call, struct buffer *out)
{
	error_log_render(call->mount->error_log, call->subtree->id, out);
	return 0;
}

const struct node_ops errors_ops = {LIVE_RENDERED_FILE, .handle = &generated_handle,
				    .render = render_errors};

struct stats_handle {
	struct handle handle;
	uint64_t position; /* of the log, at the open */
	struct poller poller;
};

static int render_stats(struct call *call, struct buffer *out)
{
	return stats_render(call->subtree->store, call->subtree->collection, out, &call->err);
}

static int open_stats(struct call *call, struct handle *handle)
{
	/*
	 * Read the position before the counts, so that a change in between still wakes the poller.
	 */
	if (call->subtree->collection)
		((struct stats_handle *)handle)->position = log_position(call->subtree->collection);
	return generated_open(call, handle);
}

static unsigned poll_stats(struct call *call, struct handle *handle, struct fuse_pollhandle *waiter)
{
	struct stats_handle *stats = (struct stats_handle *)handle;
	struct subtree *subtree = call->subtree;

	if (waiter)
		poller_set(call->mount, &stats->poller, subtree->id.collection, waiter);
	if (!subtree->collection)
		return 0;
	bool has_grown = log_position(subtree->collection) > stats->position;
	LOCKED(&call->mount->lock);
	return has_grown || !subtree->node ? POLLPRI : 0;
}

static void finish_stats(struct mount *mount, struct handle *handle)
{
	poller_set(mount, &((struct stats_handle *)handle)->poller, 0, NULL);
}

static const struct handle_ops stats_handle = {
	.size = sizeof(struct stats_handle),
	.open = open_stats,
	.poll = poll_stats,
	.finish = finish_stats,
};

const struct node_ops stats_ops = {LIVE_RENDERED_FILE, .handle = &stats_handle,
				   .render = render_stats};

static int render_metrics(struct call *call, struct buffer *out)
{
	return metrics_render(call->subtree->store, out, &call->err);
}

const struct node_ops metrics_ops = {LIVE_RENDERED_FILE, .handle = &generated_handle,
				     .render = render_metrics};
