/* The catalogue: the root, tenants, databases and collections. */
#include "store/format/name.h"
#include "store/local/sql/entries.h"
#include "store/local/upkeep/purge.h"
#include "store/local/write/txn.h"

#include <stdio.h>
#include <uuid/uuid.h>

static struct address address_in(uint64_t parent, const char *name)
{
	return (struct address){parent, AREA_HOME, span_of(name)};
}

static int found_directory(int rc, const struct entry *entry, struct error *err)
{
	if (rc < 0)
		return rc;
	if (rc == 0 || entry->kind > KIND_COLLECTION)
		return error_set(err, ENOENT, "there is no such directory");
	return 0;
}

static int get(struct db *db, uint64_t ino, struct entry *entry, struct error *err)
{
	return found_directory(entry_get(db, ino, entry, NULL, err), entry, err);
}

static int find(struct db *db, uint64_t parent, const char *name, struct entry *entry,
		struct error *err)
{
	return found_directory(entry_find(db, address_in(parent, name), entry, err), entry, err);
}

int directory_stat(struct store *store, uint64_t ino, struct attrs *attrs, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	struct entry entry;
	int rc = reader_begin(&reader, store->engine, err);

	if (rc == 0 && (rc = get(reader.db, ino, &entry, err)) == 0)
		*attrs = entry.attrs;
	return rc;
}

int directory_lookup(struct store *store, uint64_t parent, const char *name, struct attrs *attrs,
		     struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	struct entry entry;
	int rc = reader_begin(&reader, store->engine, err);

	if (rc == 0 && (rc = find(reader.db, parent, name, &entry, err)) == 0)
		*attrs = entry.attrs;
	return rc;
}

int directory_path(struct store *store, uint64_t ino, struct buffer *out, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	struct buffer names[KIND_COLLECTION] = {0};
	struct entry entry = {.parent = ino};
	size_t count = 0;
	int rc = reader_begin(&reader, store->engine, err);

	for (; rc == 0 && entry.parent != STORE_ROOT && count < COUNT_OF(names); count++)
		rc = found_directory(entry_get(reader.db, entry.parent, &entry, &names[count], err),
				     &entry, err);
	while (count--) {
		if (rc == 0)
			buffer_printf(out, "%s%s", names[count].data, count ? "/" : "");
		buffer_finish(&names[count]);
	}
	return rc < 0 ? rc : buffer_check(out, err);
}

static int check_name(const char *name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer id = {0};

	if (name[0] == '.')
		return error_set(err, EINVAL,
				 "a directory's name cannot start with a dot; write it as %%2E");
	return name_is_shortened(name) ? name_check(span_of(name), err)
				       : name_to_id(name, &id, err);
}

static int add_own_entry(struct txn *txn, const struct attrs *home, const char *name,
			 enum kind kind, uint32_t mode, struct span data, struct error *err)
{
	struct attrs attrs = *home;

	attrs.ino = store_reserve_ino(txn->store);
	attrs.mode = mode;
	return entry_put(txn->db, address_in(home->ino, name), kind, &attrs, data, (struct span){0},
			 err);
}

/* On success the collection is registered, and the caller takes it back if the commit fails. */
static int furnish_collection(struct txn *txn, const struct attrs *home, uint32_t umask,
			      const char *const *links, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	struct collection *collection;
	struct settings settings;
	struct collection_row row = {.ino = home->ino};
	uuid_t uuid;

	uuid_generate_random(uuid);
	uuid_unparse_lower(uuid, row.uuid);
	settings_init(&settings);
	settings_render(&settings, &json);
	settings_finish(&settings);

	int rc = buffer_check(&json, err);
	if (rc < 0 ||
	    (rc = add_own_entry(txn, home, SETTINGS_NAME, KIND_SETTINGS, 0666 & ~umask,
				buffer_span(&json), err)) < 0 ||
	    (rc = add_own_entry(txn, home, RECORDS_NAME, KIND_RECORDS, 0777 & ~umask,
				(struct span){0}, err)) < 0)
		return rc;
	for (const char *const *link = links; rc == 0 && *link; link++) {
		char target[NAME_SIZE];

		snprintf(target, sizeof(target), ".live/%s", *link);
		rc = add_own_entry(txn, home, *link, KIND_LINK, 0777, span_of(target), err);
	}
	if (rc < 0 || (rc = collection_row_put(txn->db, &row, err)) < 0 ||
	    (rc = collection_create(txn->store, home->ino, row.uuid, &collection, err)) < 0)
		return rc;
	return collection_register(collection, err);
}

int directory_make(struct store *store, uint64_t parent, const char *name, uint32_t umask,
		   const char *const *links, struct attrs *attrs, struct error *err)
{
	CLEANUP(collection_release_pointer) struct collection *collection = NULL;
	CLEANUP(txn_finish) struct txn txn = {0};
	struct entry above;
	struct entry taken;
	struct error ignored;
	int rc = txn_begin(&txn, store, TXN_GROW, err);

	if (rc < 0 || (rc = check_name(name, err)) < 0 ||
	    (rc = get(txn.db, parent, &above, err)) < 0)
		return rc;
	if (above.kind == KIND_COLLECTION)
		return error_set(err, EPERM, "a collection has folders only in documents/");
	if ((rc = entry_find(txn.db, address_in(parent, name), &taken, err)) != 0)
		return rc < 0 ? rc : error_set(err, EEXIST, "the name is taken");

	enum kind kind = above.kind + 1;
	attrs->ino = store_reserve_ino(store);
	attrs->size = 0;
	attrs->mtime = attrs->ctime = time_now();
	if ((rc = entry_put(txn.db, address_in(parent, name), kind, attrs, (struct span){0},
			    (struct span){0}, err)) < 0 ||
	    (rc = entry_touch(txn.db, &above, err)) < 0 ||
	    (kind == KIND_COLLECTION &&
	     (rc = furnish_collection(&txn, attrs, umask, links, err)) < 0))
		return rc;
	if ((rc = txn_commit(&txn, err)) < 0 && !txn.committed &&
	    collection_open(store, attrs->ino, &collection, &ignored) == 0)
		collection_unregister(collection);
	return rc;
}

static int remove_collection(struct txn *txn, uint64_t ino, struct error *err)
{
	CLEANUP(collection_release_pointer) struct collection *collection = NULL;
	struct txn_collection *pending;
	int rc = collection_open(txn->store, ino, &collection, err);

	if (rc < 0 || (rc = txn_join(txn, collection, &pending, err)) < 0)
		return rc;
	if (pending->counts.records)
		return error_set(err, ENOTEMPTY,
				 "the collection has %llu records; remove it with rm -r",
				 (unsigned long long)pending->counts.records);
	pending->removed = true;
	if ((rc = sql_run(txn->db, err, "DELETE FROM log WHERE collection = ?", INT(ino))) < 0 ||
	    (rc = sql_run(txn->db, err, "DELETE FROM entries WHERE parent = ?", INT(ino))) < 0)
		return rc;
	return sql_run(txn->db, err, "DELETE FROM collections WHERE ino = ?", INT(ino));
}

static int remove_entry(struct txn *txn, const struct entry *entry, struct error *err)
{
	struct entry child;
	int rc;

	if (entry->kind == KIND_COLLECTION)
		rc = remove_collection(txn, entry->attrs.ino, err);
	else if ((rc = entry_next(txn->db, address_in(entry->attrs.ino, ""), &child, NULL, err)) >
		 0)
		rc = error_set(err, ENOTEMPTY, "the directory is not empty");
	return rc < 0 ? rc : entry_delete(txn->db, entry->attrs.ino, err);
}

static int remove_once(struct store *store, uint64_t parent, const char *name, struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	struct entry above;
	struct entry entry;
	int rc = txn_begin(&txn, store, TXN_SHRINK, err);

	if (rc < 0 || (rc = get(txn.db, parent, &above, err)) < 0 ||
	    (rc = find(txn.db, parent, name, &entry, err)) < 0 ||
	    (rc = remove_entry(&txn, &entry, err)) < 0 ||
	    (rc = entry_touch(txn.db, &above, err)) < 0)
		return rc;
	return txn_commit(&txn, err);
}

int directory_remove(struct store *store, uint64_t parent, const char *name, struct error *err)
{
	CLEANUP(collection_release_pointer) struct collection *collection = NULL;
	struct attrs attrs;
	int rc = remove_once(store, parent, name, err);

	if (rc != -ENOSPC)
		return rc;
	/* On a full disk a long log may fit only in steps. */
	if (directory_lookup(store, parent, name, &attrs, err) == 0 &&
	    collection_open(store, attrs.ino, &collection, err) == 0)
		log_purge(collection, err);
	return remove_once(store, parent, name, err);
}

int directory_rename(struct store *store, uint64_t parent, const char *name, uint64_t new_parent,
		     const char *new_name, bool replace, struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	struct address to = address_in(new_parent, new_name);
	struct entry old_above;
	struct entry new_above;
	struct entry entry;
	struct entry taken;
	int rc = txn_begin(&txn, store, TXN_GROW, err);

	if (rc < 0 || (rc = get(txn.db, parent, &old_above, err)) < 0 ||
	    (rc = get(txn.db, new_parent, &new_above, err)) < 0 ||
	    (rc = find(txn.db, parent, name, &entry, err)) < 0)
		return rc;
	if (old_above.kind != new_above.kind)
		return error_set(err, EPERM,
				 "a tenant, database or collection stays at its own level");
	if ((rc = check_name(new_name, err)) < 0 || (rc = entry_find(txn.db, to, &taken, err)) < 0)
		return rc;
	if (rc > 0 && !replace)
		return error_set(err, EEXIST, "the name is taken");
	if (rc > 0 && taken.attrs.ino == entry.attrs.ino)
		return 0;
	if ((rc > 0 && (rc = remove_entry(&txn, &taken, err)) < 0) ||
	    (rc = entry_move(txn.db, entry.attrs.ino, to, entry.attrs.ino, err)) < 0 ||
	    (rc = entry_touch(txn.db, &old_above, err)) < 0 ||
	    (rc = entry_touch(txn.db, &new_above, err)) < 0)
		return rc;
	return txn_commit(&txn, err);
}

int directory_set_attrs(struct store *store, uint64_t ino, unsigned which, struct attrs *attrs,
			struct error *err)
{
	CLEANUP(txn_finish) struct txn txn = {0};
	struct entry entry;
	int rc = txn_begin(&txn, store, TXN_SHRINK, err);

	if (rc < 0 || (rc = get(txn.db, ino, &entry, err)) < 0 ||
	    (attrs_change(&entry.attrs, which, attrs) &&
	     (rc = entry_save_attrs(txn.db, &entry.attrs, err)) < 0))
		return rc;
	*attrs = entry.attrs;
	return txn_commit(&txn, err);
}
