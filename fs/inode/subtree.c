#include "fs/inode/subtree.h"

#include <stdlib.h>

static struct scope *scope_create(struct mount *mount, struct store *store)
{
	struct scope *scope = calloc(1, sizeof(*scope));

	if (!scope)
		return NULL;
	scope->refs = 1;
	scope->store = store;
	scope->id.snapshot = snapshot_number(store);
	pthread_rwlock_init(&scope->folders, NULL);
	scope_restamp(mount, scope);
	return scope;
}

int scope_create_root(struct mount *mount, struct scope **out, struct error *err)
{
	*out = scope_create(mount, mount->store);
	return *out ? 0 : error_nomem(err);
}

int scope_create_snapshot(struct mount *mount, const char *name, struct scope **out,
			  struct error *err)
{
	struct store *snapshot;
	int rc = snapshot_open(mount->store, name, &snapshot, err);

	if (rc < 0)
		return rc;
	*out = scope_create(mount, snapshot);
	if (*out)
		return 0;
	snapshot_release(snapshot);
	return error_nomem(err);
}

int scope_create_collection(struct mount *mount, struct scope *outer, uint64_t ino,
			    struct scope **out, struct error *err)
{
	struct collection *collection;
	int rc = collection_open(outer->store, ino, &collection, err);

	if (rc < 0)
		return rc;
	struct scope *scope = scope_create(mount, outer->store);
	if (!scope) {
		collection_release(collection);
		return error_nomem(err);
	}
	scope->collection = collection;
	scope->id.collection = ino;
	scope->outer = scope_retain(outer);
	*out = scope;
	return 0;
}

struct scope *scope_retain(struct scope *scope)
{
	scope->refs++;
	return scope;
}

void scope_release(struct scope *scope)
{
	while (scope && --scope->refs == 0) {
		struct scope *outer = scope->outer;

		if (scope->collection)
			collection_release(scope->collection);
		else if (scope->id.snapshot)
			snapshot_release(scope->store);
		buffer_finish(&scope->streak.content);
		pthread_rwlock_destroy(&scope->folders);
		free(scope);
		scope = outer;
	}
}

void scope_restamp(struct mount *mount, struct scope *scope)
{
	scope->stamp = ++mount->serial;
}

bool scope_id_within(struct scope_id inner, struct scope_id outer)
{
	return inner.snapshot == outer.snapshot &&
	       (!outer.collection || inner.collection == outer.collection);
}
