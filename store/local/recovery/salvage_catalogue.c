/*
 * A directory whose row is lost gets its name back from the index
 * of names. If that is lost too, it is named by its inode number, under lost+found. Nobody knows
 * who was allowed in, so whatever is made anew is private to the user who salvages.
 */
#include "store/local/recovery/salvage_catalogue.h"

#include "store/format/name.h"
#include "store/format/settings.h"

#include <stdio.h>
#include <unistd.h>
#include <uuid/uuid.h>

#define LOST_AND_FOUND "lost+found"

static struct address address_in(uint64_t parent, const char *name)
{
	return (struct address){.parent = parent, .area = AREA_HOME, .name = span_of(name)};
}

static enum kind kind_of_parent(enum kind kind)
{
	return kind > KIND_COLLECTION ? KIND_COLLECTION : kind - 1;
}

static bool is_directory_name(struct span name)
{
	struct error ignored;

	return name.size > 0 && name.data[0] != '.' && !memchr(name.data, '/', name.size) &&
	       name_check(name, &ignored) == 0;
}

int salvager_add_path(struct salvager *salvager, uint64_t ino, struct buffer *out,
		      struct error *err)
{
	struct buffer names[KIND_COLLECTION] = {0};
	struct entry entry = {.parent = ino};
	size_t count = 0;
	int rc = 1;

	while (rc > 0 && entry.parent != STORE_ROOT && count < COUNT_OF(names))
		rc = entry_get(salvager->copy, entry.parent, &entry, &names[count++], err);
	buffer_add_text(out, "");
	while (count--) {
		buffer_printf(out, "%s/", names[count].data ? names[count].data : "?");
		buffer_finish(&names[count]);
	}
	return rc < 0 ? rc : buffer_check(out, err);
}

static int report_entry(struct salvager *salvager, struct address address, const char *fate,
			struct error *err)
{
	static const char *const areas[] = {"", RECORDS_NAME "/", "documents/"};
	CLEANUP(buffer_finish) struct buffer path = {0};
	int rc = address.parent ? salvager_add_path(salvager, address.parent, &path, err) : 0;

	if (rc == 0)
		salvager_say(salvager, true, "%s%s%.*s %s", path.data ? path.data : "the root",
			     areas[address.area], (int)address.name.size, address.name.data, fate);
	return rc;
}

/* Format 1 has no checksums, and an entry that fails this would keep the copy from mounting. */
static int entry_makes_sense(struct db *findings, const struct entry *entry, struct span name,
			     struct span data, struct error *err)
{
	struct entry parent;

	if (entry->kind == KIND_ROOT || entry->attrs.ino == STORE_ROOT)
		return entry->kind == KIND_ROOT && entry->attrs.ino == STORE_ROOT &&
		       entry->parent == 0 && entry->area == AREA_HOME && name.size == 0;
	if (entry->kind > KIND_FOLDER || entry->area > AREA_DOCUMENTS ||
	    (int64_t)entry->parent <= 0 ||
	    (entry->parent == STORE_ROOT) != (entry->kind == KIND_TENANT))
		return 0;
	if (entry->kind <= KIND_COLLECTION &&
	    (entry->area != AREA_HOME || !is_directory_name(name)))
		return 0;
	if ((entry->kind == KIND_SETTINGS || entry->kind == KIND_RECORDS) &&
	    (entry->area != AREA_HOME ||
	     !span_equal(name,
			 span_of(entry->kind == KIND_RECORDS ? RECORDS_NAME : SETTINGS_NAME))))
		return 0;
	if (entry->kind == KIND_SETTINGS) {
		CLEANUP(settings_finish) struct settings settings;

		settings_init(&settings);
		if (settings_apply(&settings, data, err) < 0)
			return err->code == ENOMEM ? -ENOMEM : 0;
	}

	int rc = entry_get(findings, entry->parent, &parent, NULL, err);
	if (rc > 0)
		return parent.kind == kind_of_parent(entry->kind);
	return rc == 0 || rc == -EIO ? 1 : rc;
}

int salvager_copy_entries(struct salvager *salvager, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct entry entry = {0};

	for (uint64_t after = 0;; after = entry.attrs.ino) {
		CLEANUP(buffer_finish) struct buffer data = {0};
		CLEANUP(buffer_finish) struct buffer metadata = {0};
		int rc = entry_after_ino(salvager->findings, after, &entry, &name, err);
		struct address address = {
			.parent = entry.parent, .area = entry.area, .name = buffer_span(&name)};

		if (rc == 0 || entry.attrs.ino == after)
			return rc;
		if (rc > 0)
			rc = entry_read(salvager->findings, entry.attrs.ino, &data, &metadata, err);
		if (rc == 0)
			rc = entry_makes_sense(salvager->findings, &entry, address.name,
					       buffer_span(&data), err);
		if (rc == 0 || rc == -EIO)
			salvager_say(salvager, true, "the entry of inode %llu is damaged",
				     (unsigned long long)entry.attrs.ino);
		else if (rc < 0 || entry_put(salvager->copy, address, entry.kind, &entry.attrs,
					     buffer_span(&data), buffer_span(&metadata), err) < 0)
			return error_result(err);
	}
}

static int make_entry(struct salvager *salvager, struct address address, enum kind kind,
		      uint64_t ino, struct span data, struct error *err)
{
	struct attrs attrs = {
		.ino = ino,
		.mode = kind == KIND_LINK ? 0777 : (kind == KIND_SETTINGS ? 0600 : 0700),
		.uid = geteuid(),
		.gid = getegid(),
		.mtime = time_now(),
		.ctime = time_now(),
	};

	return entry_put(salvager->copy, address, kind, &attrs, data, (struct span){0}, err);
}

/* Finds or makes the root, lost+found or lost+found/lost+found, whichever is of that kind. */
static int get_lost_and_found(struct salvager *salvager, enum kind kind, uint64_t *ino,
			      struct error *err)
{
	int rc = 0;

	*ino = STORE_ROOT;
	for (enum kind level = KIND_TENANT; rc >= 0 && level <= kind; level++) {
		struct address address = address_in(*ino, LOST_AND_FOUND);
		struct entry entry;

		rc = entry_find(salvager->copy, address, &entry, err);
		*ino = rc > 0 ? entry.attrs.ino : salvager->next_ino++;
		if (rc == 0)
			rc = make_entry(salvager, address, level, *ino, (struct span){0}, err);
	}
	return rc;
}

/* Returns 1 if the name could be that of a directory of this kind, and is free in the copy. */
static int name_fits(struct salvager *salvager, struct address address, enum kind kind,
		     struct error *err)
{
	struct entry entry;

	if (address.area != AREA_HOME || !is_directory_name(address.name))
		return 0;

	int rc = entry_get(salvager->copy, address.parent, &entry, NULL, err);
	if (rc < 0 || (rc > 0 && entry.kind != kind_of_parent(kind)) ||
	    (rc == 0 && kind == KIND_TENANT))
		return rc < 0 ? rc : 0;
	rc = entry_find(salvager->copy, address, &entry, err);
	return rc < 0 ? rc : rc == 0;
}

static int make_nameless_directory(struct salvager *salvager, uint64_t ino, enum kind kind,
				   struct error *err)
{
	static const char *const prefixes[] = {"", LOST_AND_FOUND, "database", "collection"};
	CLEANUP(buffer_finish) struct buffer name = {0};
	struct entry taken;
	uint64_t parent;
	int rc = get_lost_and_found(salvager, kind - 1, &parent, err);

	buffer_printf(&name, "%s-%llu", prefixes[kind], (unsigned long long)ino);
	while (rc >= 0 && !name.failed) {
		struct address address = address_in(parent, name.data);

		rc = entry_find(salvager->copy, address, &taken, err);
		if (rc == 0)
			return make_entry(salvager, address, kind, ino, (struct span){0}, err) < 0
				       ? error_result(err)
				       : report_entry(
						 salvager, address,
						 "holds what was in a directory whose name is lost",
						 err);
		buffer_add_text(&name, "+");
	}
	return rc < 0 ? rc : error_nomem(err);
}

/* Makes the directory, and those above it, unless the copy has them. */
/* NOLINTNEXTLINE(misc-no-recursion): each call is a level higher, and there are three. */
static int need_directory(struct salvager *salvager, uint64_t ino, enum kind kind,
			  struct error *err)
{
	CLEANUP(found_name_finish) struct found_name found = {0};
	struct entry entry;
	int rc = entry_get(salvager->copy, ino, &entry, NULL, err);

	if (rc != 0 || kind == KIND_ROOT)
		return rc;
	rc = findings_next_name(salvager->findings, ino - 1, &found, err);
	if (rc > 0)
		rc = found.ino == ino && found.address.parent != ino
			     ? name_fits(salvager, found.address, kind, err)
			     : 0;
	if (rc <= 0)
		return rc < 0 ? rc : make_nameless_directory(salvager, ino, kind, err);
	rc = need_directory(salvager, found.address.parent, kind - 1, err);
	if (rc >= 0)
		rc = make_entry(salvager, found.address, kind, ino, (struct span){0}, err);
	if (rc < 0)
		return rc;
	return report_entry(salvager, found.address, "has lost its mode, owner and times", err);
}

/* The root, and the directories that records or entries are in. */
static int make_needed_directories(struct salvager *salvager, struct error *err)
{
	struct entry entry = {0};
	uint64_t collection = 0;
	int rc = entry_get(salvager->copy, STORE_ROOT, &entry, NULL, err);

	if (rc == 0) {
		rc = make_entry(salvager, address_in(0, ""), KIND_ROOT, STORE_ROOT,
				(struct span){0}, err);
		if (rc == 0)
			rc = report_entry(salvager, address_in(0, ""),
					  "has lost its mode, owner and times", err);
	}
	/* From the top down, so that a path is whole by the time that it is reported. */
	for (enum kind kind = KIND_TENANT; kind <= KIND_COLLECTION; kind++) {
		entry.attrs.ino = STORE_ROOT;
		while (rc >= 0 && (rc = entry_after_ino(salvager->copy, entry.attrs.ino, &entry,
							NULL, err)) > 0)
			if (kind_of_parent(entry.kind) == kind)
				rc = need_directory(salvager, entry.parent, kind, err);
	}
	while (rc >= 0 && (rc = findings_next_collection(salvager->findings, &collection, err)) > 0)
		rc = need_directory(salvager, collection, KIND_COLLECTION, err);
	return rc;
}

/* Returns 1 if the copy has neither the inode number nor the name. */
static int is_missing(struct salvager *salvager, const struct found_name *found, struct error *err)
{
	struct entry entry;
	int rc = entry_get(salvager->copy, found->ino, &entry, NULL, err);

	if (rc == 0)
		rc = entry_find(salvager->copy, found->address, &entry, err);
	return rc < 0 ? rc : rc == 0;
}

/* Those of one kind that only the index of names knows, as an empty one. */
static int make_named_directories(struct salvager *salvager, enum kind kind, struct error *err)
{
	CLEANUP(found_name_finish) struct found_name found = {0};
	int rc;

	while ((rc = findings_next_name(salvager->findings, found.ino, &found, err)) > 0) {
		struct entry parent;

		rc = entry_get(salvager->copy, found.address.parent, &parent, NULL, err);
		if (rc > 0)
			rc = name_fits(salvager, found.address, kind, err);
		if (rc > 0)
			rc = need_directory(salvager, found.ino, kind, err);
		if (rc < 0)
			break;
	}
	return rc;
}

/* Makes one of a collection's own entries. Returns 1 if it did, and 0 if the copy has it. */
static int need_own_entry(struct salvager *salvager, struct address address, enum kind kind,
			  struct span data, struct error *err)
{
	struct entry entry;
	int rc = entry_find(salvager->copy, address, &entry, err);

	if (rc < 0 || (rc > 0 && (entry.kind == kind || kind == KIND_LINK)))
		return rc < 0 ? rc : 0;
	rc = make_entry(salvager, address, kind, salvager->next_ino++, data, err);
	return rc < 0 ? rc : 1;
}

static int need_settings(struct salvager *salvager, uint64_t collection, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	CLEANUP(settings_finish) struct settings settings;
	struct address address = address_in(collection, SETTINGS_NAME);
	int64_t dimension;
	int rc = findings_get_dimension(salvager->findings, collection, &dimension, err);

	settings_init(&settings);
	settings.dimension = (size_t)dimension;
	settings_render(&settings, &json);
	if (rc >= 0)
		rc = buffer_check(&json, err);
	if (rc == 0)
		rc = need_own_entry(salvager, address, KIND_SETTINGS, buffer_span(&json), err);
	if (rc <= 0)
		return rc;
	return report_entry(salvager, address,
			    "is lost, and now has the defaults: check its space and embedder", err);
}

/* The UUID stays if it can, since the digests of passages depend on it. */
static int make_collection_row(struct salvager *salvager, uint64_t ino, struct error *err)
{
	struct collection_row row;
	int rc = collection_row_next(salvager->findings, ino - 1, &row, err);

	if (rc < 0)
		return rc;
	if (rc == 0 || row.ino != ino || row.is_damaged) {
		uuid_t uuid;

		row = (struct collection_row){.ino = ino};
		uuid_generate_random(uuid);
		uuid_unparse_lower(uuid, row.uuid);
	}
	rc = findings_copy_log(salvager->findings, salvager->copy, &row, err);
	return rc < 0 ? rc : collection_row_put(salvager->copy, &row, err);
}

static int furnish_collection(struct salvager *salvager, uint64_t ino, struct error *err)
{
	struct address records = address_in(ino, RECORDS_NAME);
	int rc = need_settings(salvager, ino, err);

	if (rc == 0)
		rc = need_own_entry(salvager, records, KIND_RECORDS, (struct span){0}, err);
	if (rc > 0)
		rc = report_entry(salvager, records, "has lost its mode, owner and times", err);
	for (const char *const *link = salvager->options->links; rc >= 0 && *link; link++) {
		char target[NAME_SIZE];

		snprintf(target, sizeof(target), ".live/%s", *link);
		rc = need_own_entry(salvager, address_in(ino, *link), KIND_LINK, span_of(target),
				    err);
	}
	return rc < 0 ? rc : make_collection_row(salvager, ino, err);
}

static int report_lost_files(struct salvager *salvager, struct error *err)
{
	CLEANUP(found_name_finish) struct found_name found = {0};
	int rc;

	while ((rc = findings_next_name(salvager->findings, found.ino, &found, err)) > 0) {
		rc = is_missing(salvager, &found, err);
		if (rc > 0)
			rc = report_entry(salvager, found.address, "is lost", err);
		if (rc < 0)
			break;
	}
	return rc;
}

int salvager_mend_catalogue(struct salvager *salvager, struct error *err)
{
	struct entry entry = {0};
	int rc = make_needed_directories(salvager, err);

	for (enum kind kind = KIND_TENANT; rc >= 0 && kind <= KIND_COLLECTION; kind++)
		rc = make_named_directories(salvager, kind, err);
	while (rc >= 0 &&
	       (rc = entry_after_ino(salvager->copy, entry.attrs.ino, &entry, NULL, err)) > 0)
		if (entry.kind == KIND_COLLECTION)
			rc = furnish_collection(salvager, entry.attrs.ino, err);
	return rc < 0 ? rc : report_lost_files(salvager, err);
}
