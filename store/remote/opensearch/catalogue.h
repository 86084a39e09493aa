/*
 * Entries are kept many to a document, so that one write changes several. The tree has the root,
 * tenants, databases and collections, and each collection has a catalogue of its own.
 */
#pragma once

#include "store/remote/opensearch/cluster.h"

/* A file of more bytes than this has a document of its own, a blob. */
#define INLINE_BYTES_MAX ((size_t)16 << 10)

struct listed_entry {
	struct entry entry;
	struct span name, metadata;
	struct span data; /* a collection's is its UUID */
	uint64_t blob;	  /* if not 0, the blob that has the data */
};

/* The index that has a collection's records. */
struct index_shape {
	uint64_t shards;	/* 0 until the first record is written */
	bool has_knn;		/* it was made with the k-NN plugin */
	uint64_t knn_dimension; /* of the vectors that the plugin indexes; 0 until there are any */
	enum space knn_space;
};

/* One that is shared does not change. */
struct catalogue {
	atomic_int references;
	struct revision revision;
	struct history history;
	struct buffer entries; /* of struct listed_entry, by parent, area and name */
	struct index_shape index;
	struct settings settings; /* from config.json, as it was parsed */
	struct arena memory;
	struct catalogue *original; /* of a copy, whose entries may point into it */
};

void catalogue_release(struct catalogue **pointer);
/* The copy of NULL is empty. NULL if memory is short. */
struct catalogue *catalogue_copy(struct catalogue *original);
void catalogue_render(const struct catalogue *catalogue, struct buffer *out);
int catalogue_parse(struct span json, struct catalogue **out, struct error *err);

/* These give NULL if there is none. The pointers last until the next change. */
struct listed_entry *catalogue_find(const struct catalogue *catalogue, struct address address);
struct listed_entry *catalogue_first(const struct catalogue *catalogue, struct entry_range range,
				     bool from_end);
/* Its address must be free. The catalogue borrows its spans. */
int catalogue_insert(struct catalogue *catalogue, struct listed_entry entry, struct error *err);
void catalogue_remove(struct catalogue *catalogue, struct listed_entry *entry);

static inline struct listed_entry *catalogue_begin(const struct catalogue *catalogue)
{
	return (struct listed_entry *)catalogue->entries.data;
}

static inline struct listed_entry *catalogue_end(const struct catalogue *catalogue)
{
	return (struct listed_entry *)(catalogue->entries.data + catalogue->entries.size);
}

static inline struct address settings_address(uint64_t collection)
{
	return (struct address){collection, AREA_HOME, .name = span_of(SETTINGS_NAME)};
}
