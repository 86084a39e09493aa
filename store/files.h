/*
 * A collection's data as files. The store knows what each name means: a record, a document, a
 * folder, the settings, a link or a scratch file. The rules of store.h apply.
 */
#pragma once

#include "store/records.h"

struct place {
	struct collection *collection;
	enum area area;
	/* A path such as "guide/keys.md". In AREA_DOCUMENTS "" is the top folder, which has
	 * the attributes of records/. */
	const char *path;
};

/*
 * What a file written here would be: KIND_SETTINGS, KIND_SCRATCH, KIND_RECORD or KIND_DOCUMENT.
 * Fails as the write would for a name that cannot be one. It reads nothing, so it does not
 * know the names of a collection's links.
 */
int file_classify(const struct place *place, enum kind *kind, struct error *err);

int file_stat(const struct place *place, enum kind *kind, struct attrs *attrs, struct error *err);
/*
 * Hits name the document guide/keys.md as records/ does, guide%2Fkeys.md. Where no file at the top
 * of documents/ has such a name, it is an alias of the document: it is not listed, a write to it or
 * a rename over it makes a new file, and all other calls act on the document. Returns 1 for one.
 */
int file_is_alias(const struct place *place, struct error *err);
/* Appends one whole version, and gives its attributes. */
int file_read(const struct place *place, struct buffer *out, struct attrs *attrs,
	      struct error *err);

struct file_write {
	/* For a record or the settings, one whole value from a framer; otherwise the bytes. */
	struct span content;
	/* If present, replaces the metadata of a document or scratch file; see metadata.h. */
	struct span metadata;
	/* The mtime always applies. The mode, owner and a reserved ino apply to a new file. */
	struct attrs attrs;
	const struct cancel *cancel;
};

/* Adds or replaces a file, and fills write->attrs with the result. It may embed. */
int file_write(const struct place *place, struct file_write *write, struct error *err);

enum sticky_change {
	STICKY_OVERWRITE, /* refused with EACCES */
	STICKY_REMOVE,	  /* or rename, or rename over; refused with EPERM */
};

/* Checks the record that a write to the place would reach, or every record below a folder. */
int file_check_sticky(const struct place *place, const struct sticky_user *user,
		      enum sticky_change change, struct error *err);

/* Removes a record, a document, a scratch file or a link. */
int file_remove(const struct place *place, struct error *err);
/*
 * Atomic; the file keeps its inode number. It commits a scratch file, and moves a folder with all
 * that it holds, so it may embed. EXDEV between stores. Without `replace`, EEXIST.
 * While a folder moves, the caller must keep others from renaming or removing what is in it.
 */
int file_rename(const struct place *from, const struct place *to, bool replace,
		const struct cancel *cancel, struct error *err);
/* For anything that file_stat finds. Sets those named by `which`, and fills in the result. */
int file_set_attrs(const struct place *place, unsigned which, struct attrs *attrs,
		   struct error *err);

/* The metadata of a document or a scratch file; `out` is left absent if it has none. */
int file_read_metadata(const struct place *place, struct buffer *out, struct error *err);
/* Changes one key, as metadata_set does. `flags` are those of setxattr(2). */
int file_set_metadata(const struct place *place, const char *key, struct span value, int flags,
		      struct error *err);

/*
 * Folders. One whose name starts with a dot holds scratch files alone, at any depth, and may be in
 * any area; others are in documents/. folder_make takes the mode and owner from `attrs` and fills
 * the rest.
 */
int folder_make(const struct place *place, struct attrs *attrs, struct error *err);
int folder_remove(const struct place *place, struct error *err);
/* Makes a symbolic link to .live/NAME beside config.json, with `attrs` as for a folder. */
int link_make(const struct place *place, struct attrs *attrs, struct error *err);

/*
 * Lists an area (path "") or a folder; see struct listing. Give the folder's present place each
 * time, since it may be renamed while it is listed.
 */
int listing_read(struct listing *listing, const struct place *place, uint64_t after,
		 item_visitor visit, void *context, struct error *err);
