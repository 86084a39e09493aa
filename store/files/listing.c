/*
 * records/ and a collection's directory are listed in the order of inode numbers, which are their
 * cursors. A folder of documents has no such order, so its names are taken when the listing starts.
 */
#include "store/files/paths.h"
#include "store/files/places.h"
#include "store/forms/name.h"

#include <stdlib.h>

struct listing {
	struct collection *collection;
	enum area area;
	struct buffer folder;
	struct buffer names; /* each ends in a NUL */
	const char **sorted;
	size_t count, last_name;
};

int listing_create(const struct place *place, struct listing **out, struct error *err)
{
	struct listing *listing = calloc(1, sizeof(*listing));

	if (!listing)
		return error_nomem(err);
	listing->collection = collection_retain(place->collection);
	listing->area = place->area;
	buffer_add_text(&listing->folder, place->path);
	if (listing->folder.failed) {
		listing_destroy(listing);
		return error_nomem(err);
	}
	*out = listing;
	return 0;
}

static void forget_names(struct listing *listing)
{
	buffer_finish(&listing->names);
	free((void *)listing->sorted);
	listing->sorted = NULL;
	listing->count = 0;
}

void listing_destroy(struct listing *listing)
{
	if (!listing)
		return;
	forget_names(listing);
	buffer_finish(&listing->folder);
	collection_release(listing->collection);
	free(listing);
}

size_t listing_memory(const struct listing *listing)
{
	return sizeof(*listing) + listing->names.capacity + listing->count * sizeof(char *);
}

/* Merges the area's entries with, in records/, the records. */
static int list_by_ino(struct listing *listing, struct db *db, uint64_t after, item_visitor visit,
		       void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer entry_name = {0};
	uint64_t collection = listing->collection->ino;
	char record_name[NAME_SIZE];
	struct entry entry;
	SQL(sql, db,
	    "SELECT " ATTR_COLUMNS
	    ", size, id FROM records WHERE collection = ? AND ino > ? ORDER BY ino",
	    INT(collection), INT(after));
	int records = listing->area == AREA_RECORDS ? sql_step(&sql, err) : 0;
	int entries = entry_next(db, collection, listing->area, after, &entry, &entry_name, err);

	while (records >= 0 && entries >= 0 && (records || entries)) {
		bool is_entry =
			entries && (!records || entry.attrs.ino < (uint64_t)sql_int(&sql, 0));
		struct item item = {.name = entry_name.data};

		if (is_entry) {
			item.kind = entry.kind;
			item.attrs = entry.attrs;
		} else {
			name_from_id(sql_span(&sql, ATTR_COUNT + 1), record_name);
			item = (struct item){record_name, KIND_RECORD, attrs_from_row(&sql), 0};
		}
		item.cursor = item.attrs.ino;
		if (!visit(context, &item))
			return 0;
		if (is_entry)
			entries = entry_next(db, collection, listing->area, item.cursor, &entry,
					     &entry_name, err);
		else
			records = sql_step(&sql, err);
	}
	return records < 0 ? records : entries;
}

/* Keeps the name that a path has in the folder, unless it is the one kept last. */
static int note_name(void *context, const char *path, uint64_t ino, struct error *err)
{
	struct listing *listing = context;
	struct buffer *names = &listing->names;
	const char *name = path + listing->folder.size + (listing->folder.size > 0);
	size_t size = strcspn(name, "/");

	if (listing->count && names->size - listing->last_name == size + 1 &&
	    memcmp(names->data + listing->last_name, name, size) == 0)
		return 0;
	listing->last_name = names->size;
	listing->count++;
	buffer_add(names, name, size);
	buffer_add(names, "", 1);
	return buffer_check(names, err);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int take_names(struct listing *listing, struct error *err)
{
	CLEANUP(walk_finish) struct walk walk = {0};
	int rc = 1;

	forget_names(listing);
	while (rc > 0) {
		CLEANUP(reader_finish) struct reader reader = {0};

		if ((rc = collection_read(listing->collection, &reader, err)) == 0)
			rc = folder_walk(reader.db, listing->collection->ino, listing->folder.data,
					 &walk, note_name, listing, err);
	}
	if (rc < 0)
		return rc;
	if (!(listing->sorted = calloc(listing->count + 1, sizeof(char *))))
		return error_nomem(err);

	const char *name = listing->names.data;
	for (size_t i = 0; i < listing->count; i++, name += strlen(name) + 1)
		listing->sorted[i] = name;
	qsort((void *)listing->sorted, listing->count, sizeof(char *), compare_names);
	return 0;
}

static int list_names(struct listing *listing, struct db *db, uint64_t after, item_visitor visit,
		      void *context, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};

	for (size_t i = after; i < listing->count; i++) {
		CLEANUP(file_finish) struct file file = {0};
		const char *name = listing->sorted[i];

		if (i > 0 && strcmp(name, listing->sorted[i - 1]) == 0)
			continue;
		buffer_set(&path, buffer_span(&listing->folder));
		buffer_printf(&path, "%s%s", path.size ? "/" : "", name);
		if (path.failed)
			return error_nomem(err);

		struct place place = {listing->collection, AREA_DOCUMENTS, path.data};
		int rc = place_resolve(db, &place, &file, err);
		if (rc < 0)
			return rc;
		if (file.exists &&
		    !visit(context, &(struct item){name, file.kind, file.attrs, i + 1}))
			break;
	}
	return 0;
}

int listing_read(struct listing *listing, uint64_t after, item_visitor visit, void *context,
		 struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	bool by_name = listing->area == AREA_DOCUMENTS;
	int rc = by_name && (after == 0 || !listing->sorted) ? take_names(listing, err) : 0;

	if (rc < 0 || (rc = collection_read(listing->collection, &reader, err)) < 0)
		return rc;
	return (by_name ? list_names : list_by_ino)(listing, reader.db, after, visit, context, err);
}
