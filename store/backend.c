/* What all back ends share: references, watchers, and the small rules that each must apply. */
#include "store/backend.h"

#include "index/keywords/keyword_query.h"
#include "store/format/name.h"

#include <stdlib.h>
#include <utlist.h>

int store_init(struct store *store, const struct backend *backend, const char *path,
	       const struct store_options *options, struct store *live, struct error *err)
{
	*store = (struct store){
		.backend = backend,
		.path = strdup(path),
		.options = *options,
		.references = 1,
		.cache_seconds = backend->cache_seconds,
		.live = live ? live : store,
		.watchers_lock = PTHREAD_RWLOCK_INITIALIZER,
	};
	/* The caller's strings need not outlast the opening. */
	store->options.embedder = options->embedder ? strdup(options->embedder) : NULL;
	store->options.embedders = store->options.holder = store->options.token_file = NULL;
	store->options.links = NULL;
	store->options.tenant_count = 0;
	if (!store->path || (options->embedder && !store->options.embedder))
		return error_nomem(err);
	return 0;
}

void store_finish(struct store *store)
{
	free((char *)store->options.embedder);
	free(store->path);
}

int store_check_writable(const struct store *store, struct error *err)
{
	if (!store->options.read_only)
		return 0;
	if (store->lacks_allow_write)
		return error_set(
			err, EROFS,
			"vecfs did not make this store; mount it with -o allow_write to change it");
	return error_set(err, EROFS, "%s cannot be changed",
			 store->live == store ? "a read-only mount" : "a snapshot");
}

void snapshot_release(struct store *snapshot)
{
	struct error ignored;

	/* A live store keeps one reference until store_close, so only a snapshot ends here. */
	if (snapshot && --snapshot->references == 0)
		snapshot->backend->close(snapshot, &ignored);
}

struct collection *collection_retain(struct collection *collection)
{
	collection->references++;
	collection->store->references++;
	return collection;
}

void collection_drop_reference(struct collection *collection)
{
	if (--collection->references > 0)
		return;
	free(collection->escaped_ids);
	collection->store->backend->free_collection(collection);
}

void collection_release(struct collection *collection)
{
	if (!collection)
		return;

	struct store *store = collection->store;
	collection_drop_reference(collection);
	snapshot_release(store);
}

void store_watch(struct store *store, struct watcher *watcher)
{
	pthread_rwlock_wrlock(&store->watchers_lock);
	LL_APPEND(store->watchers, watcher);
	pthread_rwlock_unlock(&store->watchers_lock);
}

void store_unwatch(struct store *store, struct watcher *watcher)
{
	pthread_rwlock_wrlock(&store->watchers_lock);
	LL_DELETE(store->watchers, watcher);
	pthread_rwlock_unlock(&store->watchers_lock);
}

void store_tell_change(struct store *store, const struct change *change)
{
	pthread_rwlock_rdlock(&store->watchers_lock);
	for (const struct watcher *watcher = store->watchers; watcher; watcher = watcher->next)
		if (watcher->changed)
			watcher->changed(watcher->context, change);
	pthread_rwlock_unlock(&store->watchers_lock);
}

void store_tell_failure(struct store *store, const struct collection *collection,
			const struct error *err)
{
	struct store *live = store->live;
	uint64_t ino = collection && store == live ? collection->ino : 0;
	bool told = false;

	/* Its counts are atomic, so they may change under any reference. */
	activity_count_error(store, (struct collection *)collection);
	pthread_rwlock_rdlock(&live->watchers_lock);
	for (const struct watcher *watcher = live->watchers; watcher; watcher = watcher->next) {
		if (watcher->failed)
			watcher->failed(watcher->context, ino, err);
		told |= watcher->failed != NULL;
	}
	pthread_rwlock_unlock(&live->watchers_lock);
	if (!told && live->options.failed)
		live->options.failed(live->options.context, err);
}

void hit_list_finish(struct hit_list *list)
{
	if (list->words)
		keyword_query_finish(list->words);
	free(list->words);
	free(list->hits);
	arena_finish(&list->ids);
	arena_finish(&list->contents);
	*list = (struct hit_list){0};
}

bool precondition_holds(const struct precondition *condition, const struct attrs *attrs,
			uint64_t version)
{
	if (condition->test == IF_ANYTHING)
		return true;
	if (condition->test == IF_ABSENT || !attrs)
		return condition->test == IF_ABSENT && !attrs;
	return version == condition->version &&
	       (condition->test == IF_VERSION ||
		(attrs->ino == condition->ino &&
		 time_to_nanoseconds(attrs->ctime) == time_to_nanoseconds(condition->ctime)));
}

bool attrs_change(struct attrs *attrs, unsigned which, const struct attrs *wanted)
{
	struct attrs old = *attrs;

	if (which & SET_MODE)
		attrs->mode = wanted->mode & 07777;
	if (which & SET_UID)
		attrs->uid = wanted->uid;
	if (which & SET_GID)
		attrs->gid = wanted->gid;
	if (which & SET_MTIME)
		attrs->mtime = wanted->mtime;
	if (which & SET_INO)
		attrs->ino = wanted->ino;
	if (old.mode == attrs->mode && old.uid == attrs->uid && old.gid == attrs->gid &&
	    old.mtime.tv_sec == attrs->mtime.tv_sec && old.mtime.tv_nsec == attrs->mtime.tv_nsec)
		return false;
	attrs->ctime = time_now();
	return true;
}

int query_check_dimension(const struct query *query, size_t dimension, struct error *err)
{
	if (!dimension || query->dimension == dimension)
		return 0;
	return error_set(err, EINVAL,
			 "the query has %zu values, but the collection's dimension is %zu",
			 query->dimension, dimension);
}

int query_fail_like(const struct query *query, struct error *err)
{
	char name[NAME_SIZE];

	name_from_id(query->text, name);
	return error_set(err, ENOENT, "\"like\" names a record that does not exist: %s", name);
}

struct collection_info collection_info_of_settings(const struct settings *settings)
{
	struct collection_info info = {.dimension = settings->dimension,
				       .client_function = settings->client_function,
				       .space = settings->space,
				       .language = settings_language(settings),
				       .log_first = 1};

	memcpy(info.embedder, settings->embedder, sizeof(info.embedder));
	return info;
}
