/* Fetching the content of hits from the tables. */
#pragma once

#include "store/local/sql/mapped_records.h"
#include "store/records.h"

/* Whether `parts` asks for anything that this hit has to be fetched for. */
bool hit_needs_fetch(const struct hit *hit, unsigned parts);
/*
 * Sets hit->content, in `arena`, from the record at `key`. `dimension` is that of its vectors, or 0
 * if it has none.
 */
int hit_fetch(struct db *db, uint64_t collection, int64_t key, size_t dimension, struct hit *hit,
	      unsigned parts, struct arena *arena, struct error *err);
/* Whether the record's metadata, URI and document are all that `parts` asks of this hit. */
bool hit_needs_only_text(const struct hit *hit, unsigned parts);
/* Sets hit->content for such a hit, from text that was read into `arena`. */
int hit_take_text(struct hit *hit, const struct mapped_text *text, struct arena *arena,
		  struct error *err);

/* The operation of backend.h. It takes no lock, since a version's content never changes. */
int local_fetch(struct collection *collection, struct hit *hits, size_t count, unsigned parts,
		size_t bytes, struct arena *arena, const struct cancel *cancel, struct error *err);
