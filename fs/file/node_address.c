#include "fs/file/node_address.h"

static void locate(const struct node *directory, const char *name, struct node_address *address)
{
	const struct node *top = directory;

	while (top->ops == &folder_ops || top->ops == &scratch_folder_ops)
		top = top->parent;
	node_path_from(top, directory, &address->path);
	if (address->path.size && *name)
		buffer_add_text(&address->path, "/");
	buffer_add_text(&address->path, name);
	address->subtree = subtree_retain(node_subtree(top));
	address->place =
		(struct place){address->subtree->collection, top->ops->area, address->path.data};
}

int node_address_find(struct call *call, const char *name, struct node_address *address)
{
	LOCKED(&call->mount->lock);
	const struct node *node = call->node;

	if (name)
		locate(node, name, address);
	else if (node->ops == &documents_ops)
		locate(node, "", address);
	else
		locate(node->parent, node->name, address);
	return buffer_check(&address->path, &call->err);
}

void node_address_finish(struct node_address *address)
{
	buffer_finish(&address->path);
	subtree_release(address->subtree);
}

int node_address_stat(struct call *call, const char *name, struct node_info *entry)
{
	NODE_ADDRESS(address);
	enum kind kind;
	int rc = node_address_find(call, name, &address);

	if (rc == 0)
		rc = file_stat(&address.place, &kind, &entry->attrs, &call->err);
	if (rc == 0)
		entry->ops = ops_of_kind(address.place.area, kind);
	return rc;
}

int node_address_stat_records(struct call *call, struct attrs *attrs)
{
	struct place place = {call->subtree->collection, AREA_HOME, "records"};
	enum kind kind;

	return file_stat(&place, &kind, attrs, &call->err);
}

int node_address_set_attrs(struct call *call, const char *name, unsigned which, struct attrs *attrs)
{
	NODE_ADDRESS(address);
	int rc = node_address_find(call, name, &address);

	return rc < 0 ? rc : file_set_attrs(&address.place, which, attrs, &call->err);
}

int node_address_list(struct call *call, struct listing **listing, uint64_t after,
		      item_visitor visit, void *context)
{
	NODE_ADDRESS(address);
	int rc = node_address_find(call, "", &address);

	if (rc == 0 && !*listing)
		rc = listing_create(listing, &call->err);
	return rc < 0 ? rc
		      : listing_read(*listing, &address.place, after, visit, context, &call->err);
}

static bool note_any(void *context, const struct item *item)
{
	*(bool *)context = true;
	return false;
}

static int check_empty(struct call *call)
{
	CLEANUP(buffer_finish) struct buffer provisional_files = {0};
	struct listing *listing = NULL;
	bool any = false;
	int rc = node_address_list(call, &listing, 0, note_any, &any);

	listing_destroy(listing);
	if (rc < 0)
		return rc;
	open_file_list_provisional(call->mount, call->node, &provisional_files);
	if (any || provisional_files.size)
		return error_set(&call->err, ENOTEMPTY, "it still has files; remove them first");
	return 0;
}

int node_address_check_empty(struct call *call, const char *name)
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
