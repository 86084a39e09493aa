/* The directories above records: the root, tenants, databases and collections. */
#include "store/backend.h"
#include "store/format/name.h"

#include <assert.h>
#include <stdio.h>

static struct address address_in(uint64_t parent, const char *name)
{
	return (struct address){parent, AREA_HOME, .name = {name, strlen(name)}};
}

static struct address address_of(uint64_t ino)
{
	return (struct address){.ino = ino};
}

static int no_such_directory(struct error *err)
{
	return error_set(err, ENOENT, "there is no such directory");
}

/* `name` may be NULL. */
static int get_directory(struct store *store, struct address address, struct entry *entry,
			 struct buffer *name, struct error *err)
{
	int rc = entries_get(store, address, (struct entry_parts){.name = name}, entry, err);

	if (rc < 0)
		return rc;
	return rc == 0 || entry->kind > KIND_COLLECTION ? no_such_directory(err) : 0;
}

static int get_attrs(struct store *store, struct address address, struct attrs *attrs,
		     struct error *err)
{
	struct entry entry;
	int rc = get_directory(store, address, &entry, NULL, err);

	if (rc == 0)
		*attrs = entry.attrs;
	return rc;
}

int directory_stat(struct store *store, uint64_t ino, struct attrs *attrs, struct error *err)
{
	return get_attrs(store, address_of(ino), attrs, err);
}

int directory_lookup(struct store *store, uint64_t parent, const char *name, struct attrs *attrs,
		     struct error *err)
{
	return get_attrs(store, address_in(parent, name), attrs, err);
}

int directory_path(struct store *store, uint64_t ino, struct buffer *out, struct error *err)
{
	struct buffer names[KIND_COLLECTION] = {0};
	struct entry entry = {.parent = ino};
	size_t count = 0;
	int rc = 0;

	for (; rc == 0 && entry.parent != STORE_ROOT && count < COUNT_OF(names); count++)
		rc = get_directory(store, address_of(entry.parent), &entry, &names[count], err);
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

	assert(name);
	if (name[0] == '.')
		return error_set(err, EINVAL,
				 "a directory's name cannot start with a dot; write it as %%2E");
	return name_is_shortened(name) ? name_check(span_of(name), err)
				       : name_to_id(name, &id, err);
}

/* Returns 1 if the address is taken, and 0 if it is free. */
static int is_taken(struct store *store, struct address address, struct error *err)
{
	struct entry entry;

	return entries_get(store, address, (struct entry_parts){0}, &entry, err);
}

static int name_is_taken(struct error *err)
{
	return error_set(err, EEXIST, "the name is taken");
}

static void add_touch(struct write_batch *batch, uint64_t directory)
{
	write_batch_add(batch,
			(struct operation){OP_TOUCH_ENTRY, .address = address_of(directory)});
}

static void tell(struct store *store, uint64_t ino, struct address from, struct address to,
		 const void *origin)
{
	store_tell_change(store,
			  &(struct change){CHANGE_DIRECTORY, .ino = ino,
					   .from = {from.parent, from.name.data},
					   .to = {to.parent, to.name.data}, .origin = origin});
}

/* Adds one of a new collection's own entries. The batch keeps a copy of `data`. */
static void add_own_entry(struct write_batch *batch, struct attrs attrs, const char *name,
			  enum kind kind, uint32_t mode, struct span data)
{
	struct address address = address_in(attrs.ino, name);

	attrs.ino = 0;
	attrs.mode = mode;
	write_batch_add(
		batch, (struct operation){OP_PUT_ENTRY, .address = address, .entry_kind = kind,
					  .data = arena_copy(&batch->names, data), .attrs = attrs});
}

static int add_own_entries(struct write_batch *batch, const struct attrs *home, uint32_t umask,
			   const char *const *links, struct span changes, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	CLEANUP(settings_finish) struct settings settings;

	settings_init(&settings);
	if (changes.data && settings_apply(&settings, changes, err) < 0)
		return error_result(err);
	settings_render(&settings, &json);
	add_own_entry(batch, *home, SETTINGS_NAME, KIND_SETTINGS, 0666 & ~umask,
		      buffer_span(&json));
	add_own_entry(batch, *home, RECORDS_NAME, KIND_RECORDS, 0777 & ~umask, (struct span){0});
	for (const char *const *link = links; *link; link++) {
		char target[NAME_SIZE];

		snprintf(target, sizeof(target), LINK_TARGET_FORMAT, *link);
		add_own_entry(batch, *home, *link, KIND_LINK, 0777, span_of(target));
	}
	return buffer_check(&json, err);
}

static int make_once(struct store *store, struct address address, uint32_t umask,
		     const char *const *links, struct span settings, struct attrs *attrs,
		     const void *origin, struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	struct entry above;
	int rc = get_directory(store, address_of(address.parent), &above, NULL, err);

	if (rc < 0)
		return rc;
	if (above.kind == KIND_COLLECTION)
		return error_set(err, EPERM, "a collection has folders only in documents/");
	rc = is_taken(store, address, err);
	if (rc != 0)
		return rc < 0 ? rc : name_is_taken(err);

	enum kind kind = above.kind + 1;
	attrs->ino = store_reserve_ino(store);
	attrs->size = 0;
	attrs->mtime = attrs->ctime = time_now();
	write_batch_add(&batch, (struct operation){OP_PUT_ENTRY, .address = address,
						   .condition.test = IF_ABSENT, .entry_kind = kind,
						   .attrs = *attrs});
	add_touch(&batch, address.parent);
	if (kind == KIND_COLLECTION)
		rc = add_own_entries(&batch, attrs, umask, links, settings, err);
	if (rc == 0)
		rc = records_apply(store, &batch, err);
	if (rc == 0)
		tell(store, attrs->ino, (struct address){0}, address, origin);
	return rc;
}

int directory_make(struct store *store, uint64_t parent, const char *name, uint32_t umask,
		   const char *const *links, struct attrs *attrs, struct error *err)
{
	return directory_make_with(store, (struct directory_place){parent, name}, umask, links,
				   (struct span){0}, attrs, NULL, err);
}

int directory_make_with(struct store *store, struct directory_place place, uint32_t umask,
			const char *const *links, struct span settings, struct attrs *attrs,
			const void *origin, struct error *err)
{
	unsigned tries = 0;
	int rc = store_check_writable(store, err);

	if (rc == 0)
		rc = check_name(place.name, err);
	if (rc < 0)
		return rc;
	do
		rc = make_once(store, address_in(place.parent, place.name), umask, links, settings,
			       attrs, origin, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}

int directory_remove(struct store *store, uint64_t parent, const char *name, const void *origin,
		     struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	struct attrs attrs = {0};
	int rc = store_check_writable(store, err);

	if (rc == 0)
		rc = directory_lookup(store, parent, name, &attrs, err);
	if (rc < 0)
		return rc;
	write_batch_add(&batch,
			(struct operation){OP_DELETE_ENTRY, .address = address_of(attrs.ino)});
	add_touch(&batch, parent);
	rc = records_apply(store, &batch, err);
	if (rc == 0)
		tell(store, attrs.ino, address_in(parent, name), (struct address){0}, origin);
	return rc == -EAGAIN ? no_such_directory(err) : rc;
}

/* `also` is an operation for the same commit, or NULL. */
static int rename_once(struct store *store, struct address from, struct address to, bool replace,
		       const struct operation *also, const void *origin, struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	struct entry above;
	struct entry entry;
	int rc = get_directory(store, address_of(to.parent), &above, NULL, err);

	if (rc == 0)
		rc = get_directory(store, from, &entry, NULL, err);
	if (rc < 0)
		return rc;
	if (entry.kind != above.kind + 1)
		return error_set(err, EPERM,
				 "a tenant, database or collection stays at its own level");
	rc = check_name(to.name.data, err);
	if (rc == 0 && !replace)
		rc = is_taken(store, to, err);
	if (rc != 0)
		return rc < 0 ? rc : name_is_taken(err);
	write_batch_add(&batch,
			(struct operation){OP_MOVE_ENTRY, .address = to,
					   .condition.test = replace ? IF_ANYTHING : IF_ABSENT,
					   .source.ino = entry.attrs.ino});
	add_touch(&batch, from.parent);
	add_touch(&batch, to.parent);
	if (also)
		write_batch_add(&batch, *also);
	rc = records_apply(store, &batch, err);
	if (rc == 0)
		tell(store, entry.attrs.ino, from, to, origin);
	return rc;
}

int directory_rename(struct store *store, uint64_t parent, const char *name, uint64_t new_parent,
		     const char *new_name, bool replace, const void *origin, struct error *err)
{
	unsigned tries = 0;
	int rc = store_check_writable(store, err);

	if (rc < 0)
		return rc;
	do
		rc = rename_once(store, address_in(parent, name), address_in(new_parent, new_name),
				 replace, NULL, origin, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}

static int update_once(struct collection *collection, const char *new_name, struct span settings,
		       struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct operation configure = {OP_CONFIGURE, collection, .data = settings,
				      .attrs.mtime = time_now(), .which = SET_MTIME};
	struct store *store = collection->store;
	struct entry entry;
	int rc = get_directory(store, address_of(collection->ino), &entry, &name, err);

	if (rc < 0)
		return rc;
	if (new_name && strcmp(new_name, name.data) != 0) {
		struct address from = address_in(entry.parent, name.data);

		from.ino = collection->ino;
		return rename_once(store, from, address_in(entry.parent, new_name), false,
				   settings.data ? &configure : NULL, NULL, err);
	}
	if (settings.data)
		write_batch_add(&batch, configure);
	return records_apply(store, &batch, err);
}

int collection_update(struct collection *collection, const char *new_name, struct span settings,
		      struct error *err)
{
	unsigned tries = 0;
	int rc = store_check_writable(collection->store, err);

	if (rc < 0)
		return rc;
	do
		rc = update_once(collection, new_name, settings, err);
	while (records_should_retry(&rc, &tries, err));
	return rc;
}

int directory_set_attrs(struct store *store, uint64_t ino, unsigned which, struct attrs *attrs,
			struct error *err)
{
	CLEANUP(write_batch_finish) struct write_batch batch = {0};

	write_batch_add(&batch, (struct operation){OP_SET_ENTRY_ATTRS, .address = address_of(ino),
						   .attrs = *attrs, .which = which});

	int rc = records_apply(store, &batch, err);
	if (rc == 0)
		*attrs = batch.operations[0].attrs;
	return rc == -EAGAIN ? no_such_directory(err) : rc;
}
