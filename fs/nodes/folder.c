/* The directories of files: records/, documents/ and folders. */
#include "fs/file/store_address.h"
#include "fs/file/user_file.h"
#include "fs/inode/kernel_cache.h"
#include "fs/inode/readdir_reply.h"
#include "fs/nodes/alias.h"
#include "fs/nodes/level.h"

static int stat_folder(struct call *call, struct entry *entry)
{
	struct entry found;
	int rc = site_stat(call, NULL, &found);

	if (rc == 0 && found.ops->type != S_IFDIR)
		rc = -ENOENT;
	if (rc == 0)
		entry->attrs = found.attrs;
	if (rc != -ENOENT)
		return rc;
	/* It is gone, but someone is still in it or has it open. */
	entry->uncached = CACHE_ALL;
	rc = site_stat_records(call, &entry->attrs);
	if (rc == -ENOENT)
		rc = mounter_attrs(call, S_IRWXU, &entry->attrs);
	entry->attrs.ino = call->node->ino;
	return rc;
}

static int set_folder_attrs(struct call *call, unsigned which, const struct attrs *attrs)
{
	struct attrs result = *attrs;
	int rc = site_set_attrs(call, NULL, which, &result);

	/* records/ and documents/ share their attributes, and .live/ follows them. */
	if (call->node->ops == &records_ops || call->node->ops == &documents_ops) {
		cache_invalidate_records(call);
		cache_invalidate_live(call);
	}
	return rc;
}

static int list_folder(struct call *call, struct page *page)
{
	return site_list(call, page->listing, page->after, page_visit, page);
}

static bool note_any(void *context, const struct item *item)
{
	*(bool *)context = true;
	return false;
}

static int check_empty(struct call *call)
{
	CLEANUP(buffer_finish) struct buffer drafts = {0};
	struct listing *listing = NULL;
	bool any = false;
	int rc = site_list(call, &listing, 0, note_any, &any);

	listing_destroy(listing);
	if (rc < 0)
		return rc;
	file_list_drafts(call->mount, call->node, &drafts);
	if (any || drafts.size)
		return error_set(&call->err, ENOTEMPTY, "it still has files; remove them first");
	return 0;
}

int folder_check_empty(struct call *call, const char *name)
{
	struct node *node = node_find(call->mount, call->node, name);

	if (!node)
		return call_stale(call);
	CALL_ON(folder, call, node);
	int rc = check_empty(&folder);
	call->err = folder.err;
	node_release(call->mount, node, 1);
	return rc;
}

int folder_mkdir(struct call *call, const char *name, struct entry *entry)
{
	SITE(site);
	int rc = site_find(call, name, &site);

	entry->ops = ops_of_kind(call->node->ops->area, KIND_FOLDER);
	if (rc == 0)
		rc = folder_make(&site.place, &entry->attrs, &call->err);
	cache_invalidate_records(call);
	return rc;
}

int folder_rmdir(struct call *call, const char *name)
{
	SITE(site);
	int rc = folder_check_empty(call, name);

	if (rc == 0)
		rc = site_find(call, name, &site);
	if (rc == 0)
		rc = folder_remove(&site.place, &call->err);
	if (rc < 0)
		return rc;
	node_remove(call->mount, call->node, name);
	cache_invalidate_records(call);
	return 0;
}

static int make_folder_in_records(struct call *call, const char *name, struct entry *entry)
{
	if (name[0] == '.')
		return folder_mkdir(call, name, entry);
	return error_set(
		&call->err, EPERM,
		"records/ has no folders; write a slash in an id as %%2F, or use documents/");
}

#define FOLDER                                                                                     \
	.type = S_IFDIR, .stat = stat_folder, .set_attrs = set_folder_attrs, .list = list_folder,  \
	.create = file_create, .rename = file_move, .rmdir = folder_rmdir
#define DOCUMENT_FOLDER                                                                            \
	FOLDER, .view = VIEW_DOCUMENTS, .kind = KIND_FOLDER, .area = AREA_DOCUMENTS,               \
		.mkdir = folder_mkdir

const struct node_ops records_ops = {
	FOLDER,
	.cache = CACHE_ALL,
	.kind = KIND_RECORDS,
	.area = AREA_RECORDS,
	.lookup = file_lookup,
	.mkdir = make_folder_in_records,
	.unlink = file_unlink,
};
const struct node_ops documents_ops = {DOCUMENT_FOLDER, .cache = CACHE_NAME, .lookup = alias_lookup,
				       .unlink = alias_unlink};
const struct node_ops folder_ops = {DOCUMENT_FOLDER, .lookup = file_lookup, .unlink = file_unlink};
/* In records/ or beside it, whose scratch files are of one kind. */
const struct node_ops scratch_folder_ops = {
	FOLDER,
	.kind = KIND_FOLDER,
	.area = AREA_RECORDS,
	.lookup = file_lookup,
	.mkdir = folder_mkdir,
	.unlink = file_unlink,
};
