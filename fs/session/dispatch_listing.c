/*
 * Reading directories. An offset is a key, not a position, so that removing names skips none:
 * "." and "..", then the kind's cursors, then the drafts that there were when the listing began.
 */
#include "fs/file/user_file.h"
#include "fs/inode/handle.h"
#include "fs/inode/kernel_cache.h"
#include "fs/inode/readdir_reply.h"
#include "fs/session/dispatch.h"

#include <stdlib.h>

#define DOTS 2
#define FIRST_DRAFT ((uint64_t)1 << 62)

/* Its `content` has the names of the drafts, each with a NUL. */
struct directory_handle {
	struct handle handle;
	struct listing *listing;
};

struct row {
	struct entry entry;
	uint64_t offset;
	size_t name; /* where it starts in the page's names */
	struct node *node;
};

static bool add_row(struct page *page, const char *name, uint64_t offset, const struct entry *entry)
{
	fuse_req_t req = page->call->req;
	size_t size = page->plus ? fuse_add_direntry_plus(req, NULL, 0, name, NULL, 0)
				 : fuse_add_direntry(req, NULL, 0, name, NULL, 0);
	struct row row = {.entry = *entry, .offset = offset, .name = page->names.size};

	page->full |= size > page->room;
	if (page->full)
		return false;
	page->room -= size;
	buffer_add(&page->rows, &row, sizeof(row));
	buffer_add(&page->names, name, strlen(name) + 1);
	return true;
}

bool page_add(struct page *page, const char *name, uint64_t cursor, const struct entry *entry)
{
	/* One that was committed meanwhile still comes with the drafts, and so only once. */
	for (size_t at = 0; at < page->drafts.size; at += strlen(page->drafts.data + at) + 1)
		if (strcmp(page->drafts.data + at, name) == 0)
			return true;
	return add_row(page, name, cursor + DOTS, entry);
}

bool page_visit(void *context, const struct item *item)
{
	struct page *page = context;
	struct entry entry = {ops_of_kind(page->call->node->ops->area, item->kind), item->attrs, 0};

	return page_add(page, item->name, item->cursor, &entry);
}

static struct entry bare_entry(const struct node *node)
{
	return (struct entry){.ops = node->ops, .attrs.ino = node->ino, .uncached = CACHE_ALL};
}

static void add_dots(struct page *page, uint64_t offset)
{
	const struct node *node = page->call->node;
	LOCKED(&page->call->mount->lock);
	struct entry self = bare_entry(node);
	struct entry parent = bare_entry(node->parent ? node->parent : node);

	if (offset < 1)
		add_row(page, ".", 1, &self);
	if (offset < DOTS)
		add_row(page, "..", DOTS, &parent);
}

static void add_drafts(struct page *page, uint64_t offset)
{
	const struct node_ops *ops = page->call->node->ops;
	uint64_t key = FIRST_DRAFT + DOTS;

	for (size_t at = 0; at < page->drafts.size && !page->full;
	     at += strlen(page->drafts.data + at) + 1) {
		const char *name = page->drafts.data + at;
		struct entry entry = {0};

		if (++key <= offset || ops->lookup(page->call, name, &entry) < 0)
			continue;
		entry.uncached = CACHE_ALL;
		add_row(page, name, key, &entry);
	}
}

static int charge_listing(struct call *call, struct directory_handle *directory)
{
	if (!directory->listing)
		return 0;
	int rc = handle_charge(call, &directory->handle, listing_memory(directory->listing));
	if (rc < 0) {
		listing_destroy(directory->listing);
		directory->listing = NULL;
	}
	return rc;
}

static int fill_page(struct page *page, struct directory_handle *directory, uint64_t offset)
{
	struct call *call = page->call;
	const struct node_ops *ops = call->node->ops;
	struct buffer *drafts = &directory->handle.content;
	int rc = 0;

	if (offset == 0) {
		buffer_finish(drafts);
		file_list_drafts(call->mount, call->node, drafts);
	}
	page->drafts = buffer_span(drafts);
	page->listing = &directory->listing;
	page->after = offset > DOTS ? offset - DOTS : 0;
	if (offset < DOTS)
		add_dots(page, offset);
	if (page->after < FIRST_DRAFT && ops->list)
		rc = ops->list(call, page);
	if (rc == 0)
		rc = charge_listing(call, directory);
	if (rc < 0)
		return rc;
	add_drafts(page, offset);
	if (drafts->failed || page->rows.failed || page->names.failed)
		return error_nomem(&call->err);
	return 0;
}

/* Gives the kernel the attributes too, where it may keep them. */
static size_t encode_plus(struct call *call, struct row *row, const char *name, char *out,
			  size_t room)
{
	struct entry *entry = &row->entry;
	struct fuse_entry_param param = {0};

	if ((entry->ops->cache & ~entry->uncached) == CACHE_ALL &&
	    !node_is_full(call->mount, call->node) &&
	    node_attach(call, name, entry, false, &row->node) == 0)
		cache_describe(call, row->node, entry, &param);
	else
		cache_identify(call, entry, &param.attr);
	return fuse_add_direntry_plus(call->req, out, room, name, &param, (off_t)row->offset);
}

static size_t encode(struct call *call, struct row *row, const char *name, char *out, size_t room)
{
	struct stat st = {0};

	cache_identify(call, &row->entry, &st);
	return fuse_add_direntry(call->req, out, room, name, &st, (off_t)row->offset);
}

static void reply_page(struct page *page, char *out, size_t room)
{
	struct call *call = page->call;
	struct row *rows = (void *)page->rows.data;
	size_t count = page->rows.size / sizeof(*rows);
	size_t used = 0;

	for (size_t i = 0; i < count; i++)
		used += (page->plus ? encode_plus : encode)(
			call, &rows[i], page->names.data + rows[i].name, out + used, room - used);
	if (fuse_reply_buf(call->req, out, used) == 0)
		return;
	for (size_t i = 0; i < count; i++)
		node_release(call->mount, rows[i].node, 1);
}

static void read_directory(fuse_req_t req, fuse_ino_t id, size_t room, off_t offset,
			   struct fuse_file_info *fi, bool plus)
{
	CALL(call, req, id);
	struct handle *handle = handle_of(fi);
	LOCKED(&handle->lock);
	CLEANUP(free_pointer) char *out = malloc(room);
	struct page page = {.call = &call, .plus = plus, .room = room};
	int rc = out ? fill_page(&page, (struct directory_handle *)handle, (uint64_t)offset)
		     : error_nomem(&call.err);

	if (rc < 0)
		call_reply(&call, NULL, rc);
	else
		reply_page(&page, out, room);
	buffer_finish(&page.rows);
	buffer_finish(&page.names);
}

static void on_readdir(fuse_req_t req, fuse_ino_t id, size_t room, off_t offset,
		       struct fuse_file_info *fi)
{
	read_directory(req, id, room, offset, fi, false);
}

static void on_readdirplus(fuse_req_t req, fuse_ino_t id, size_t room, off_t offset,
			   struct fuse_file_info *fi)
{
	read_directory(req, id, room, offset, fi, true);
}

static void finish_directory(struct mount *mount, struct handle *handle)
{
	listing_destroy(((struct directory_handle *)handle)->listing);
}

static void on_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	static const struct handle_ops ops = {
		.size = sizeof(struct directory_handle),
		.finish = finish_directory,
	};
	CALL(call, req, id);
	struct handle *handle;
	int rc = handle_create(&call, &ops, O_RDONLY, &handle);

	if (rc < 0) {
		call_reply(&call, NULL, rc);
		return;
	}
	fi->fh = (uintptr_t)handle;
	if (fuse_reply_open(req, fi) < 0)
		handle_destroy(call.mount, handle);
}

void dispatch_listing(struct fuse_lowlevel_ops *ops)
{
	ops->opendir = on_opendir;
	ops->readdir = on_readdir;
	ops->readdirplus = on_readdirplus;
}
