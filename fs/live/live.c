/* .live/, of a collection and of the root. */
#include "fs/live/live.h"

#include "fs/file/node_address.h"
#include "fs/file/permissions.h"
#include "fs/inode/readdir_reply.h"

#include <xxhash.h>

#define EACH_CLASS 0111 /* one bit for each of the owner, the group and the others */

/*
 * The entries of a collection. To add one, define its node_ops in a file of this folder and add a
 * row. A row's position is its inode number, so new rows go at the end.
 *
 *   ENTRY(name, its node_ops, who may use it, where it appears)
 */
/* clang-format off */
#define LIVE_ENTRIES(ENTRY) \
	ENTRY("README",     readme_ops,    LIVE_READ,   WITH_LINK) \
	ENTRY("ctl",        ctl_ops,       LIVE_CHANGE, WITH_LINK | IN_ROOT) \
	ENTRY("documents",  documents_ops, LIVE_SEARCH, WITH_LINK) \
	ENTRY("errors",     errors_ops,    LIVE_READ,   WITH_LINK | IN_ROOT) \
	ENTRY("export",     export_ops,    LIVE_READ,   WITH_LINK) \
	ENTRY("import",     import_ops,    LIVE_CHANGE, WITH_LINK) \
	ENTRY("query",      query_ops,     LIVE_ASK,    WITH_LINK) \
	ENTRY("search",     search_ops,    LIVE_SEARCH, WITH_LINK) \
	ENTRY("similar",    similar_ops,   LIVE_SEARCH, WITH_LINK) \
	ENTRY("stats.json", stats_ops,     LIVE_READ,   WITH_LINK | IN_ROOT) \
	ENTRY("wal",        wal_ops,       LIVE_SEARCH, WITH_LINK) \
	ENTRY("find",       find_ops,      LIVE_SEARCH, WITH_OPTIONAL_LINK) \
	ENTRY("metrics",    metrics_ops,   LIVE_READ,   IN_ROOT) \
	ENTRY("by",         by_ops,        LIVE_SEARCH, WITH_OPTIONAL_LINK) \
	ENTRY("summary",    summary_ops,   LIVE_READ,   WITH_OPTIONAL_LINK) \
	ENTRY("map.svg",    map_ops,       LIVE_READ,   WITH_OPTIONAL_LINK) \
	ENTRY("dump",       dump_ops,      LIVE_READ,   IN_COLLECTION) \
	ENTRY("restore",    restore_ops,   LIVE_CHANGE, IN_COLLECTION) \
	/* the end of the table */
/* clang-format on */

/* Where an entry appears. */
enum {
	IN_ROOT = 1,	   /* in the root's .live/, where a call has no collection */
	IN_COLLECTION = 2, /* in each collection's .live/ */
	/* There, and as a link beside config.json, whose name is reserved. */
	WITH_LINK = IN_COLLECTION | 4,
	/* The same, but the link may be missing. Older stores may have a file of any new name. */
	WITH_OPTIONAL_LINK = IN_COLLECTION | 8,
};

#define DECLARE_OPS(name, ops, access, where) extern const struct node_ops ops;
#define MAKE_ROW(name, ops, access, where) {name, &(ops), access, where},
LIVE_ENTRIES(DECLARE_OPS)

static const struct live_entry {
	const char *name;
	const struct node_ops *ops;
	enum live_access access;
	unsigned where;
} rows[] = {{".", &live_ops, LIVE_SEARCH, IN_ROOT | IN_COLLECTION}, LIVE_ENTRIES(MAKE_ROW)};

static_assert(COUNT_OF(rows) <= LIVE_LINKS_MAX, "widen own_entry_set, and raise LIVE_LINKS_MAX");

static bool appears(const struct live_entry *row, unsigned where)
{
	return (row->where & where) == where;
}

static void add_links(struct live_links *links, unsigned where)
{
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (appears(&rows[i], where))
			links->names[links->count++] = rows[i].name;
}

struct live_links live_list_links(bool with_optional)
{
	struct live_links links = {0};

	add_links(&links, WITH_LINK);
	if (with_optional)
		add_links(&links, WITH_OPTIONAL_LINK);
	return links;
}

bool live_link_is_optional(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (strcmp(rows[i].name, name) == 0)
			return appears(&rows[i], WITH_OPTIONAL_LINK);
	return false;
}

void live_add_readme_lines(struct buffer *out)
{
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (rows[i].ops->readme_lines)
			buffer_add_text(out, rows[i].ops->readme_lines);
}

/*
 * Which of owner, group and others, as records/ defines them, can certainly write to the
 * collection's directory. If the two directories have different owners or groups, a class of one
 * overlaps two classes of the other, and both of those must be able to write.
 */
static uint32_t home_writers(const struct attrs *home, const struct attrs *records)
{
	uint32_t writers = (home->mode >> 1) & EACH_CLASS;
	bool group_and_others = (writers & 0011) == 0011;

	if (home->gid != records->gid)
		writers = (writers & 0100) | (group_and_others ? 0011 : 0);
	if (home->uid != records->uid)
		writers = (writers & 0011) | (group_and_others ? 0100 : 0);
	return writers;
}

int live_attrs(struct call *call, enum live_access access, struct attrs *attrs)
{
	struct attrs home;
	int rc = call->subtree->collection ? node_address_stat_records(call, attrs)
					   : mounter_attrs(call, S_IRWXU, attrs);

	if (rc < 0)
		return rc;
	uint32_t readers = (attrs->mode >> 2) & attrs->mode & EACH_CLASS;
	uint32_t writers = access == LIVE_ASK ? readers : 0;
	if (access == LIVE_CHANGE)
		writers = (attrs->mode >> 1) & attrs->mode & EACH_CLASS;
	if (access == LIVE_CHANGE && call->subtree->collection) {
		rc = directory_stat(call->subtree->store, call->subtree->id.collection, &home,
				    &call->err);
		if (rc < 0)
			return rc;
		writers &= home_writers(&home, attrs);
	}
	attrs->mode = readers << 2 | writers << 1 | (access == LIVE_SEARCH ? readers : 0);
	attrs->ino = attrs->size = 0;
	return 0;
}

uint64_t live_ino_below(const struct call *call, const char *name)
{
	uint64_t ino = call->node->ino;

	return name ? XXH3_64bits_withSeed(name, strlen(name), ino) : ino;
}

int live_attrs_below(struct call *call, const char *name, enum live_access access,
		     struct attrs *attrs)
{
	int rc = live_attrs(call, access, attrs);

	attrs->ino = live_ino_below(call, name);
	return rc;
}

int live_stat(struct call *call, struct node_info *entry)
{
	const struct live_entry *row = rows;

	if (entry->ops == &documents_ops)
		return node_address_stat_records(call, &entry->attrs);
	while (row->ops != entry->ops) {
		row++;
		assert(row < rows + COUNT_OF(rows));
	}
	int rc = live_attrs(call, row->access, &entry->attrs);
	entry->attrs.ino = (uint64_t)(row - rows);
	return rc;
}

int live_stat_rendered(struct call *call, struct node_info *entry)
{
	CLEANUP(buffer_finish) struct buffer content = {0};
	int rc = live_stat(call, entry);

	if (rc == 0)
		rc = entry->ops->render(call, &content);
	entry->attrs.size = content.size;
	return rc;
}

int live_stat_answer(struct call *call, struct node_info *entry)
{
	CLEANUP(buffer_finish) struct buffer answer = {0};
	int rc = live_attrs_below(call, NULL, LIVE_READ, &entry->attrs);

	if (rc == 0)
		rc = call->node->ops->render(call, &answer);
	entry->attrs.size = answer.size;
	return rc;
}

int live_set_attrs(struct call *call, unsigned which, const struct attrs *attrs)
{
	if (which == SET_MTIME)
		return 0;
	return error_set(&call->err, EPERM, "its owner and mode follow those of records/");
}

static bool is_present(const struct call *call, const struct live_entry *row)
{
	return appears(row, call->subtree->collection ? IN_COLLECTION : IN_ROOT);
}

/*
 * A lookup gives size 0 and renders nothing. Files that have a size do not let the kernel cache
 * their attributes, so it calls `stat` when it needs them.
 */
static int find_entry(struct call *call, const char *name, struct node_info *entry)
{
	for (size_t i = 1; i < COUNT_OF(rows); i++) {
		if (strcmp(rows[i].name, name) == 0 && is_present(call, &rows[i])) {
			entry->ops = rows[i].ops;
			return live_stat(call, entry);
		}
	}
	return -ENOENT;
}

static int list_entries(struct call *call, struct readdir_reply *reply)
{
	for (uint64_t i = reply->after + 1; i < COUNT_OF(rows); i++) {
		struct node_info entry = {.ops = rows[i].ops, .uncached = CACHE_ALL};

		if (!is_present(call, &rows[i]))
			continue;
		int rc = live_stat(call, &entry);
		if (rc < 0)
			return rc;
		if (!readdir_reply_add(reply, rows[i].name, i, &entry))
			break;
	}
	return 0;
}

const struct node_ops live_ops = {
	.type = S_IFDIR,
	.ino_range = INO_RANGE_LIVE,
	.cache = CACHE_ALL,
	.generated = true,
	.stat = live_stat,
	.lookup = find_entry,
	.list = list_entries,
};
