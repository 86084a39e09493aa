#include "store/remote/chroma/tree.h"

#include "store/remote/chroma/cache.h"

#include <stdlib.h>

#define SCRATCH_BYTES_MAX ((size_t)256 << 20)

static struct tree_node **nodes_of(const struct chroma_store *store)
{
	return (struct tree_node **)store->by_place.data;
}

static size_t node_count(const struct chroma_store *store)
{
	return store->by_place.size / sizeof(struct tree_node *);
}

static int compare_places(const struct tree_node *node, struct address address)
{
	if (node->entry.parent != address.parent)
		return node->entry.parent < address.parent ? -1 : 1;
	if (node->entry.area != address.area)
		return node->entry.area < address.area ? -1 : 1;
	return span_compare(buffer_span(&node->name), address.name);
}

/* The index of the first node that is not before the address. */
static size_t lower_bound(const struct chroma_store *store, struct address address)
{
	size_t low = 0;
	size_t high = node_count(store);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_places(nodes_of(store)[middle], address) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct address address_of(const struct tree_node *node)
{
	return (struct address){node->entry.parent, node->entry.area,
				.name = buffer_span(&node->name)};
}

struct tree_node *tree_find(struct chroma_store *store, struct address address)
{
	struct tree_node *node;

	if (address.ino) {
		HASH_FIND(hh, store->by_ino, &address.ino, sizeof(address.ino), node);
		return node;
	}

	size_t index = lower_bound(store, address);
	node = index < node_count(store) ? nodes_of(store)[index] : NULL;
	return node && compare_places(node, address) == 0 ? node : NULL;
}

struct tree_node *tree_first(struct chroma_store *store, struct entry_range range, bool from_end)
{
	struct address start = range.after;
	struct tree_node *found = NULL;

	if (span_compare(range.prefix, start.name) > 0)
		start.name = range.prefix;
	for (size_t i = lower_bound(store, start); i < node_count(store); i++) {
		struct tree_node *node = nodes_of(store)[i];

		if (node->entry.parent != start.parent || node->entry.area != start.area ||
		    !span_starts_with(buffer_span(&node->name), range.prefix) ||
		    (found && !from_end))
			break;
		if (compare_places(node, range.after) > 0)
			found = node;
	}
	return found;
}

/* There is room for it. */
static void link_node(struct chroma_store *store, struct tree_node *node)
{
	size_t index = lower_bound(store, address_of(node));
	struct tree_node **at = nodes_of(store) + index;

	memmove((void *)(at + 1), (void *)at,
		(node_count(store) - index) * sizeof(struct tree_node *));
	*at = node;
	buffer_advance(&store->by_place, sizeof(struct tree_node *));
}

static void unlink_node(struct chroma_store *store, const struct tree_node *node)
{
	size_t index = lower_bound(store, address_of(node));
	struct tree_node **at = nodes_of(store) + index;

	memmove((void *)at, (void *)(at + 1),
		(node_count(store) - index - 1) * sizeof(struct tree_node *));
	buffer_truncate(&store->by_place, store->by_place.size - sizeof(struct tree_node *));
}

static void free_node(struct tree_node *node)
{
	buffer_finish(&node->name);
	buffer_finish(&node->data);
	buffer_finish(&node->metadata);
	free(node);
}

int tree_add(struct chroma_store *store, struct address address, enum kind kind, struct attrs attrs,
	     struct tree_node **out, struct error *err)
{
	struct tree_node *node = calloc(1, sizeof(*node));

	if (!node)
		return error_nomem(err);
	if (!attrs.ino || tree_find(store, (struct address){.ino = attrs.ino}))
		attrs.ino = store_reserve_ino(&store->base);
	node->entry = (struct entry){kind, address.parent, address.area, attrs};
	buffer_set(&node->name, address.name);
	if (!node->name.failed && buffer_reserve(&store->by_place, sizeof(struct tree_node *)))
		HASH_ADD(hh, store->by_ino, entry.attrs.ino, sizeof(attrs.ino), node);
	if (!node->hh.tbl) {
		store->by_place.failed = false;
		free_node(node);
		return error_nomem(err);
	}
	link_node(store, node);
	*out = node;
	return 0;
}

int tree_move(struct chroma_store *store, struct tree_node *node, struct address address,
	      struct error *err)
{
	struct buffer name = {0};

	buffer_set(&name, address.name);
	if (name.failed)
		return error_nomem(err);
	unlink_node(store, node);
	buffer_finish(&node->name);
	node->name = name;
	node->entry.parent = address.parent;
	node->entry.area = address.area;
	link_node(store, node);
	return 0;
}

void tree_remove(struct chroma_store *store, struct tree_node *node)
{
	for (;;) {
		size_t index =
			lower_bound(store, (struct address){.parent = node->entry.attrs.ino});

		if (index == node_count(store) ||
		    nodes_of(store)[index]->entry.parent != node->entry.attrs.ino)
			break;
		tree_remove(store, nodes_of(store)[index]);
	}
	if (node->collection) {
		node->collection->is_removed = true;
		pages_forget(store, node->collection->base.ino);
		collection_drop_reference(&node->collection->base);
	}
	if (node->entry.kind == KIND_SCRATCH)
		store->scratch_bytes -= node->data.size;
	unlink_node(store, node);
	HASH_DEL(store->by_ino, node);
	free_node(node);
}

int tree_read(const struct tree_node *node, struct entry_parts parts, struct entry *out,
	      struct error *err)
{
	if (!node)
		return 0;
	*out = node->entry;
	if (parts.name)
		buffer_set(parts.name, buffer_span(&node->name));
	if (parts.metadata)
		buffer_set(parts.metadata, buffer_span(&node->metadata));
	if (parts.data)
		buffer_add_span(parts.data, buffer_span(&node->data));
	if ((parts.name && parts.name->failed) || (parts.metadata && parts.metadata->failed) ||
	    (parts.data && parts.data->failed))
		return error_nomem(err);
	return 1;
}

/* Replaces a buffer's content, or leaves it as it is. */
static int replace_bytes(struct buffer *buffer, struct span bytes, struct error *err)
{
	struct buffer copy = {0};

	buffer_set(&copy, bytes);
	if (copy.failed)
		return error_nomem(err);
	buffer_finish(buffer);
	*buffer = copy;
	return 0;
}

static int put_entry(struct chroma_store *store, struct tree_node *node,
		     struct operation *operation, struct error *err)
{
	bool is_scratch = operation->entry_kind == KIND_SCRATCH;
	size_t others = store->scratch_bytes - (node && is_scratch ? node->data.size : 0);

	if ((node && node->entry.kind != operation->entry_kind) ||
	    !tree_find(store, (struct address){.ino = operation->address.parent}))
		return fail_precondition(err);
	if (is_scratch && operation->data.size > SCRATCH_BYTES_MAX - others)
		return error_set(err, ENOSPC,
				 "a Chroma server has no place for scratch files, so they are kept "
				 "in memory, and 256 MiB is the limit");
	operation->outcome = node ? OUTCOME_CHANGED : OUTCOME_ADDED;
	if (node)
		attrs_change(&node->entry.attrs, operation->which & ~SET_INO, &operation->attrs);
	else if (tree_add(store, operation->address, operation->entry_kind, operation->attrs, &node,
			  err) < 0)
		return error_result(err);
	/* A new collection's config.json shows what the server has made of it. */
	if (operation->entry_kind != KIND_SETTINGS &&
	    replace_bytes(&node->data, operation->data, err) < 0)
		return error_result(err);
	if (is_scratch)
		store->scratch_bytes = others + node->data.size;
	node->entry.attrs.size = node->data.size;
	node->entry.attrs.ctime = time_now();
	operation->attrs = node->entry.attrs;
	return operation->metadata.data ? replace_bytes(&node->metadata, operation->metadata, err)
					: 0;
}

static int move_entry(struct chroma_store *store, struct tree_node *target,
		      struct operation *operation, struct error *err)
{
	struct tree_node *source = tree_find(store, (struct address){.ino = operation->source.ino});

	if (!source || !precondition_holds(&operation->source.condition, &source->entry.attrs, 0) ||
	    !tree_find(store, (struct address){.ino = operation->address.parent}))
		return fail_precondition(err);
	if (target == source)
		return 0;
	if (target)
		tree_remove(store, target);
	return tree_move(store, source, operation->address, err);
}

int tree_apply(struct chroma_store *store, struct operation *operation, struct error *err)
{
	struct tree_node *node = tree_find(store, operation->address);
	struct attrs *attrs = node ? &node->entry.attrs : NULL;

	if (!precondition_holds(&operation->condition, attrs, 0))
		return fail_precondition(err);
	if (operation->kind == OP_PUT_ENTRY)
		return put_entry(store, node, operation, err);
	operation->outcome = OUTCOME_CHANGED;
	if (operation->kind == OP_MOVE_ENTRY)
		return move_entry(store, node, operation, err);
	if (!node)
		return operation->kind == OP_TOUCH_ENTRY ? 0 : fail_precondition(err);
	if (operation->kind == OP_DELETE_ENTRY) {
		tree_remove(store, node);
		return 0;
	}
	if (operation->kind == OP_SET_ENTRY_METADATA) {
		attrs->ctime = time_now();
		operation->attrs = *attrs;
		return replace_bytes(&node->metadata, operation->metadata, err);
	}
	if (operation->kind == OP_TOUCH_ENTRY)
		attrs->mtime = attrs->ctime = time_now();
	else
		attrs_change(attrs, operation->which & ~SET_INO, &operation->attrs);
	operation->attrs = *attrs;
	return 0;
}
