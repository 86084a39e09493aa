#include "fs/inode/subtree.h"

#include <stdlib.h>

static struct subtree *subtree_create(struct mount *mount, struct store *store)
{
	struct subtree *subtree = calloc(1, sizeof(*subtree));

	if (!subtree)
		return NULL;
	subtree->refs = 1;
	subtree->store = store;
	subtree->id.snapshot = snapshot_number(store);
	pthread_rwlock_init(&subtree->folder_move_lock, NULL);
	subtree->stamp = ++mount->serial;
	return subtree;
}

int subtree_create_root(struct mount *mount, struct subtree **out, struct error *err)
{
	*out = subtree_create(mount, mount->store);
	return *out ? 0 : error_nomem(err);
}

int subtree_create_snapshot(struct mount *mount, const char *name, struct subtree **out,
			    struct error *err)
{
	struct store *snapshot;
	int rc = snapshot_open(mount->store, name, &snapshot, err);

	if (rc < 0)
		return rc;
	*out = subtree_create(mount, snapshot);
	if (*out)
		return 0;
	snapshot_release(snapshot);
	return error_nomem(err);
}

int subtree_create_collection(struct mount *mount, struct subtree *outer, uint64_t ino,
			      struct subtree **out, struct error *err)
{
	struct collection *collection;
	int rc = collection_open(outer->store, ino, &collection, err);

	if (rc < 0)
		return rc;
	struct subtree *subtree = subtree_create(mount, outer->store);
	if (!subtree) {
		collection_release(collection);
		return error_nomem(err);
	}
	subtree->collection = collection;
	subtree->id.collection = ino;
	subtree->outer = subtree_retain(outer);
	*out = subtree;
	return 0;
}

struct subtree *subtree_retain(struct subtree *subtree)
{
	subtree->refs++;
	return subtree;
}

void subtree_release(struct subtree *subtree)
{
	while (subtree && --subtree->refs == 0) {
		struct subtree *outer = subtree->outer;

		if (subtree->collection)
			collection_release(subtree->collection);
		else if (subtree->id.snapshot)
			snapshot_release(subtree->store);

		pthread_rwlock_destroy(&subtree->folder_move_lock);
		free(subtree);
		subtree = outer;
	}
}

void subtree_note_change(struct mount *mount, struct subtree *subtree)
{
	assert(lock_is_held(&mount->lock));
	subtree->stamp = ++mount->serial;
}
