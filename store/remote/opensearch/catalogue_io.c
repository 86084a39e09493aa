#include "store/remote/opensearch/catalogue_io.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

/* Returns 1 with the document in the reply, or 0 if there is none. */
static int get_document(struct cluster_store *store, const char *kind, uint64_t number,
			struct remote_reply *reply, struct error *err)
{
	for (unsigned tries = 0;;) {
		int rc = cluster_send(store, "GET", NULL, reply, err,
				      "/%s/_doc/%s-%" PRIu64 "?preference=_primary",
				      store->catalogue_alias, kind, number);
		struct span json = buffer_span(&reply->body);

		if (rc < 0)
			return rc;
		if (reply_is(json, "found", "true") || reply_is(json, "found", "false"))
			return reply_is(json, "found", "true");
		rc = cluster_fail(store, reply, json, err);
		if (reply->status < 500 || cluster_wait_to_retry(&tries, err) < 0)
			return reply->status < 500 ? rc : error_result(err);
	}
}

/* Takes over a reference. The later of two revisions stays, whichever reply came last. */
static void remember(struct cluster_store *store, uint64_t owner, struct catalogue *catalogue,
		     double read_at)
{
	struct cached_catalogue *cached = owner == STORE_ROOT ? &store->tree : NULL;

	pthread_mutex_lock(&store->lock);
	for (struct cluster_collection *each = store->collections; each && !cached;
	     each = each->next)
		if (each->base.ino == owner)
			cached = &each->entries;
	if (cached) {
		struct catalogue *old = cached->catalogue;

		cached->read_at = MAX(cached->read_at, read_at);
		if (!old || !catalogue || catalogue->revision.term > old->revision.term ||
		    (catalogue->revision.term == old->revision.term &&
		     catalogue->revision.number > old->revision.number)) {
			if (catalogue && owner == STORE_ROOT)
				store->root = catalogue_begin(catalogue)->entry;
			cached->catalogue = catalogue;
			catalogue = old;
		}
	}
	pthread_mutex_unlock(&store->lock);
	catalogue_release(&catalogue);
}

static int load(struct cluster_store *store, uint64_t owner, struct catalogue **out,
		struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	struct revision revision;
	double started = time_elapsed();
	int rc = get_document(store, "catalogue", owner, &reply, err);

	if (rc == 0) {
		remember(store, owner, NULL, started);
		return error_set(err, ENOENT, "the %s has been removed",
				 owner == STORE_ROOT ? "store" : "collection");
	}
	if (rc > 0)
		rc = revision_parse(buffer_span(&reply.body), &revision, err);
	if (rc >= 0)
		rc = catalogue_parse(reply_at(buffer_span(&reply.body), "_source"), out, err);
	if (rc < 0)
		return rc;
	(*out)->revision = revision;
	(*out)->references++;
	remember(store, owner, *out, started);
	return 0;
}

int catalogue_get(struct cluster_store *store, struct cluster_collection *collection,
		  bool may_be_cached, struct catalogue **out, struct error *err)
{
	struct cached_catalogue *cached = collection ? &collection->entries : &store->tree;

	catalogue_release(out);
	pthread_mutex_lock(&store->lock);
	if (may_be_cached && cached->catalogue &&
	    time_elapsed() - cached->read_at < store->cache_seconds) {
		*out = cached->catalogue;
		(*out)->references++;
	}
	pthread_mutex_unlock(&store->lock);
	return *out ? 0 : load(store, collection ? collection->base.ino : STORE_ROOT, out, err);
}

/* After a conflict, which may be with an earlier try of the same write. */
static int was_saved(struct cluster_store *store, uint64_t owner, const struct history *sent,
		     bool is_in_doubt, struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *now = NULL;
	int rc = load(store, owner, &now, err);

	if (rc < 0)
		return rc;
	if (history_has(&now->history, sent->stamps[0]))
		return 1;
	return is_in_doubt && !history_has(&now->history, sent->stamps[1]) ? fail_unsure(err) : 0;
}

int catalogue_save(struct cluster_store *store, uint64_t owner, struct catalogue *copy,
		   struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};
	struct catalogue *saved = NULL;
	char condition[80] = "op_type=create";
	double started = time_elapsed();
	unsigned tries = 0;
	int rc;

	if (copy->revision.term)
		snprintf(condition, sizeof(condition),
			 "if_primary_term=%" PRId64 "&if_seq_no=%" PRId64, copy->revision.term,
			 copy->revision.number);
	copy->history = history_extend(&copy->history);
	catalogue_render(copy, &body);
	do {
		rc = cluster_send(store, "PUT", &body, &reply, err,
				  "/%s/_doc/catalogue-%" PRIu64 "?require_alias=true&%s",
				  store->catalogue_alias, owner, condition);
		if (rc == 0 && reply.status == 409)
			return was_saved(store, owner, &copy->history, tries || reply.was_repeated,
					 err);
		if (rc == 0 && reply.status / 100 != 2)
			rc = cluster_fail(store, &reply, buffer_span(&reply.body), err);
	} while (rc < 0 && reply.status == 500 && (rc = cluster_wait_to_retry(&tries, err)) == 0);
	if (rc == 0)
		rc = catalogue_parse(buffer_span(&body), &saved, err);
	if (rc == 0)
		rc = revision_parse(buffer_span(&reply.body), &saved->revision, err);
	if (rc < 0)
		catalogue_release(&saved);
	remember(store, owner, saved, started);
	return rc < 0 ? rc : 1;
}

static void delete_document(struct cluster_store *store, const char *kind, uint64_t number)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	struct error ignored;

	cluster_send(store, "DELETE", NULL, &reply, &ignored, "/%s/_doc/%s-%" PRIu64,
		     store->catalogue_alias, kind, number);
}

void catalogue_delete(struct cluster_store *store, uint64_t owner)
{
	delete_document(store, "catalogue", owner);
	remember(store, owner, NULL, time_elapsed());
}

void blob_delete(struct cluster_store *store, uint64_t blob)
{
	delete_document(store, "blob", blob);
}

int blob_create(struct cluster_store *store, struct span data, uint64_t *blob, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(buffer_finish) struct buffer body = {0};

	*blob = stamp_create();
	buffer_add_text(&body, "{\"data\":");
	json_add_base64(&body, data);
	buffer_add_text(&body, "}");

	int rc = cluster_send(store, "PUT", &body, &reply, err,
			      "/%s/_doc/blob-%" PRIu64 "?require_alias=true",
			      store->catalogue_alias, *blob);
	return rc < 0 || reply.status / 100 == 2
		       ? rc
		       : cluster_fail(store, &reply, buffer_span(&reply.body), err);
}

/* Returns 1, or 0 if the file has been replaced since its entry was read. */
static int read_data(struct cluster_store *store, const struct listed_entry *listed,
		     struct buffer *out, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(arena_finish) struct arena memory = {0};
	struct span data = listed->data;

	if (listed->blob) {
		int rc = get_document(store, "blob", listed->blob, &reply, err);

		if (rc <= 0)
			return rc;
		rc = reply_decode(reply_at(buffer_span(&reply.body), "_source.data"), &memory,
				  &data, err);
		if (rc < 0 || data.size != listed->entry.attrs.size)
			return rc < 0 ? rc : fail_reply(err, "a scratch file");
	}
	if (listed->entry.kind != KIND_COLLECTION)
		buffer_add_span(out, data);
	return out->failed ? error_nomem(err) : 1;
}

int tree_open(struct cluster_store *store, struct error *err)
{
	CLEANUP(remote_reply_finish) struct remote_reply reply = {0};
	CLEANUP(catalogue_release) struct catalogue *tree = NULL;
	int rc = get_document(store, "catalogue", STORE_ROOT, &reply, err);
	bool lacks_index = rc == -EIO && cluster_lacks_index(buffer_span(&reply.body));

	if (rc != 0 && !lacks_index)
		return rc < 0 ? rc : catalogue_get(store, NULL, false, &tree, err);
	if (store->base.options.read_only)
		return error_set(err, ENOENT, "the cluster has no store named %s", store->name);
	rc = cluster_create_index(store, store->catalogue_alias,
				  "\"number_of_shards\":1,\"auto_expand_replicas\":\"0-2\"",
				  "\"enabled\":false", err);
	if (rc < 0)
		return rc;

	struct attrs attrs = {STORE_ROOT, 0, 0755, getuid(), getgid(), time_now(), time_now()};
	tree = catalogue_copy(NULL);
	rc = tree ? catalogue_insert(
			    tree, (struct listed_entry){.entry = {KIND_ROOT, .attrs = attrs}}, err)
		  : error_nomem(err);
	if (rc == 0)
		rc = catalogue_save(store, STORE_ROOT, tree, err);
	return MIN(rc, 0);
}

/* What another client has just made is found at once, since a miss asks again. */
static int find_in_tree(struct cluster_store *store, struct address address,
			struct catalogue **tree, struct listed_entry **out, struct error *err)
{
	for (int round = 0; round < 2; round++) {
		int rc = catalogue_get(store, NULL, round == 0, tree, err);

		if (rc < 0)
			return rc;
		*out = catalogue_find(*tree, address);
		if (*out)
			return 1;
	}
	return 0;
}

int collection_find(struct cluster_store *store, uint64_t ino, struct cluster_collection **out,
		    struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *tree = NULL;
	struct listed_entry *listed;
	int rc = find_in_tree(store, (struct address){.ino = ino}, &tree, &listed, err);

	if (rc <= 0 || listed->entry.kind != KIND_COLLECTION)
		return MIN(rc, 0);

	struct cluster_collection *found;
	pthread_mutex_lock(&store->lock);
	LL_SEARCH_SCALAR(store->collections, found, base.ino, ino);
	if (!found && (found = calloc(1, sizeof(*found)))) {
		found->base = (struct collection){&store->base, ino, .references = 1};
		memcpy(found->base.uuid, listed->data.data, UUID_SIZE - 1);
		snprintf(found->alias, sizeof(found->alias), "%s.%.36s", store->name,
			 listed->data.data);
		LL_PREPEND(store->collections, found);
	}
	pthread_mutex_unlock(&store->lock);
	*out = found;
	return found ? 1 : error_nomem(err);
}

/* The catalogue that has the entries in a directory. Returns 1, or 0 if that is gone. */
static int get_children(struct cluster_store *store, uint64_t parent, bool may_be_cached,
			struct catalogue **out, struct error *err)
{
	struct cluster_collection *collection = NULL;
	int rc = collection_find(store, parent, &collection, err);

	if (rc >= 0)
		rc = catalogue_get(store, collection, may_be_cached, out, err);
	return rc == -ENOENT ? 0 : rc < 0 ? rc : 1;
}

static int find_entry(struct cluster_store *store, struct address address, bool may_be_cached,
		      struct catalogue **catalogue, struct listed_entry **out, struct error *err)
{
	if (address.ino)
		return find_in_tree(store, address, catalogue, out, err);

	int rc = get_children(store, address.parent, may_be_cached, catalogue, err);
	if (rc <= 0)
		return rc;
	if (catalogue_begin(*catalogue)->entry.kind == KIND_ROOT)
		return find_in_tree(store, address, catalogue, out, err);
	*out = catalogue_find(*catalogue, address);
	return *out != NULL;
}

/* As it was last seen. Reading `errors` and unmounting go through the root, and need no server. */
static bool recall_root(struct cluster_store *store, struct entry *out)
{
	pthread_mutex_lock(&store->lock);
	*out = store->root;
	pthread_mutex_unlock(&store->lock);
	return out->attrs.ino == STORE_ROOT;
}

int cluster_get_entry(struct store *base, struct address address, struct entry_parts parts,
		      struct entry *out, struct error *err)
{
	struct cluster_store *store = cluster_store_of(base);

	if (address.ino == STORE_ROOT && !parts.name && recall_root(store, out))
		return 1;
	for (unsigned tries = 0;;) {
		CLEANUP(catalogue_release) struct catalogue *catalogue = NULL;
		struct listed_entry *listed;
		int rc = find_entry(store, address, tries == 0, &catalogue, &listed, err);

		if (rc <= 0)
			return rc;
		*out = listed->entry;
		if (parts.name)
			buffer_set(parts.name, listed->name);
		if (parts.metadata)
			buffer_set(parts.metadata, listed->metadata);
		if ((parts.name && parts.name->failed) ||
		    (parts.metadata && parts.metadata->failed))
			return error_nomem(err);
		rc = parts.data ? read_data(store, listed, parts.data, err) : 1;
		if (rc != 0)
			return rc;
		error_fill(err, EIO, "the content of a scratch file is missing from the cluster");
		if (cluster_wait_to_retry(&tries, err) < 0)
			return error_result(err);
	}
}

int cluster_first_entry(struct store *store, struct entry_range range, bool from_end,
			struct entry *out, struct buffer *name, struct error *err)
{
	CLEANUP(catalogue_release) struct catalogue *catalogue = NULL;
	int rc = get_children(cluster_store_of(store), range.after.parent, true, &catalogue, err);
	const struct listed_entry *listed =
		rc > 0 ? catalogue_first(catalogue, range, from_end) : NULL;

	if (!listed)
		return MIN(rc, 0);
	*out = listed->entry;
	if (name)
		buffer_set(name, listed->name);
	return name && name->failed ? error_nomem(err) : 1;
}
