/* The directories of files: records/, documents/ and folders. */
#include "fs/nodes/folder.h"

#include "fs/file/node_address.h"
#include "fs/file/permissions.h"
#include "fs/inode/kernel_cache.h"
#include "fs/inode/readdir_reply.h"
#include "fs/nodes/alias.h"
#include "fs/nodes/user_file_ops.h"

static int stat_folder(struct call *call, struct node_info *entry)
{
	struct node_info found;
	int rc = node_address_stat(call, NULL, &found);

	if (rc == 0 && found.ops->type != S_IFDIR)
		rc = -ENOENT;
	if (rc == 0)
		entry->attrs = found.attrs;
	if (rc != -ENOENT)
		return rc;
	/* It is gone, but someone is still in it or has it open. */
	entry->uncached = CACHE_ALL;
	rc = node_address_stat_records(call, &entry->attrs);
	if (rc == -ENOENT)
		rc = mounter_attrs(call, S_IRWXU, &entry->attrs);
	entry->attrs.ino = call->node->ino;
	return rc;
}

static int set_folder_attrs(struct call *call, unsigned which, const struct attrs *attrs)
{
	struct attrs result = *attrs;
	int rc = node_address_set_attrs(call, NULL, which, &result);

	/* records/ and documents/ share their attributes, and .live/ follows them. */
	if (call->node->ops == &records_ops || call->node->ops == &documents_ops) {
		kernel_cache_invalidate_records(call);
		kernel_cache_invalidate_live(call);
	}
	return rc;
}

static int list_folder(struct call *call, struct readdir_reply *reply)
{
	return node_address_list(call, reply->listing, reply->after, readdir_reply_visit, reply);
}

int user_folder_mkdir(struct call *call, const char *name, struct node_info *entry)
{
	NODE_ADDRESS(address);
	int rc = node_address_find(call, name, &address);

	entry->ops = ops_of_kind(call->node->ops->area, KIND_FOLDER);
	if (rc == 0)
		rc = folder_make(&address.place, &entry->attrs, &call->err);
	kernel_cache_invalidate_records(call);
	return rc;
}

int user_folder_rmdir(struct call *call, const char *name)
{
	NODE_ADDRESS(address);
	int rc = node_address_check_empty(call, name);

	if (rc == 0)
		rc = node_address_find(call, name, &address);
	if (rc == 0)
		rc = folder_remove(&address.place, &call->err);
	if (rc < 0)
		return rc;
	node_remove(call->mount, call->node, name);
	kernel_cache_invalidate_records(call);
	return 0;
}

static int make_folder_in_records(struct call *call, const char *name, struct node_info *entry)
{
	if (name[0] == '.')
		return user_folder_mkdir(call, name, entry);
	return error_set(
		&call->err, EPERM,
		"records/ has no folders; write a slash in an id as %%2F, or use documents/");
}

#define FOLDER                                                                                     \
	.type = S_IFDIR, .stat = stat_folder, .set_attrs = set_folder_attrs, .list = list_folder,  \
	.create = user_file_create, .rename = user_file_rename, .rmdir = user_folder_rmdir
#define DOCUMENT_FOLDER                                                                            \
	FOLDER, .ino_range = INO_RANGE_DOCUMENTS, .kind = KIND_FOLDER, .area = AREA_DOCUMENTS,     \
		.mkdir = user_folder_mkdir

const struct node_ops records_ops = {
	FOLDER,
	.cache = CACHE_ALL,
	.kind = KIND_RECORDS,
	.area = AREA_RECORDS,
	.lookup = user_file_lookup,
	.mkdir = make_folder_in_records,
	.unlink = user_file_unlink,
};
const struct node_ops documents_ops = {DOCUMENT_FOLDER, .cache = CACHE_NAME, .lookup = alias_lookup,
				       .unlink = alias_unlink};
const struct node_ops folder_ops = {DOCUMENT_FOLDER, .lookup = user_file_lookup,
				    .unlink = user_file_unlink};
/*
 * A folder of scratch files in records/ or in the collection. `area` serves only to choose the kind
 * of its files, which is the same for both.
 */
const struct node_ops scratch_folder_ops = {
	FOLDER,
	.kind = KIND_FOLDER,
	.area = AREA_RECORDS,
	.lookup = user_file_lookup,
	.mkdir = user_folder_mkdir,
	.unlink = user_file_unlink,
};
