#include "fs/file/store_address.h"

static void locate(const struct node *directory, const char *name, struct site *site)
{
	const struct node *top = directory;

	while (top->ops == &folder_ops || top->ops == &scratch_folder_ops)
		top = top->parent;
	node_path_from(top, directory, &site->path);
	if (site->path.size && *name)
		buffer_add_text(&site->path, "/");
	buffer_add_text(&site->path, name);
	site->scope = scope_retain(node_scope(top));
	site->place = (struct place){site->scope->collection, top->ops->area, site->path.data};
}

int site_find(struct call *call, const char *name, struct site *site)
{
	LOCKED(&call->mount->lock);
	const struct node *node = call->node;

	if (name)
		locate(node, name, site);
	else if (node->ops == &documents_ops)
		locate(node, "", site);
	else
		locate(node->parent, node->name, site);
	return buffer_check(&site->path, &call->err);
}

void site_finish(struct site *site)
{
	buffer_finish(&site->path);
	scope_release(site->scope);
}

int site_stat(struct call *call, const char *name, struct entry *entry)
{
	SITE(site);
	enum kind kind;
	int rc = site_find(call, name, &site);

	if (rc == 0)
		rc = file_stat(&site.place, &kind, &entry->attrs, &call->err);
	if (rc == 0)
		entry->ops = ops_of_kind(site.place.area, kind);
	return rc;
}

int site_stat_records(struct call *call, struct attrs *attrs)
{
	struct place place = {call->scope->collection, AREA_HOME, "records"};
	enum kind kind;

	return file_stat(&place, &kind, attrs, &call->err);
}

int site_set_attrs(struct call *call, const char *name, unsigned which, struct attrs *attrs)
{
	SITE(site);
	int rc = site_find(call, name, &site);

	return rc < 0 ? rc : file_set_attrs(&site.place, which, attrs, &call->err);
}

int site_list(struct call *call, struct listing **listing, uint64_t after, item_visitor visit,
	      void *context)
{
	SITE(site);
	int rc = site_find(call, "", &site);

	if (rc == 0 && !*listing)
		rc = listing_create(listing, &call->err);
	return rc < 0 ? rc : listing_read(*listing, &site.place, after, visit, context, &call->err);
}
