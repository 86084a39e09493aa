/*
 * A nearest-neighbor index: an HNSW graph over codes of 8 bits a value, or fewer. It keeps no float
 * vectors; it asks its caller for the few that it needs to re-rank the best candidates exactly.
 * docs/index.md explains the design.
 *
 * Vectors belong to owners, which the caller numbers densely from 0 and may reuse at once after a
 * removal. An owner has one or more vectors, its parts, and is found once, at its best part. In the
 * store, an owner is a record and its parts are its passages.
 *
 * Adding and removing are quick and take effect at once. They leave a backlog of linking and
 * repair, which hnsw_work does; until then a search scans what is not linked.
 *
 * Threads: the caller keeps the calls marked "exclusive" apart from each other and from those
 * marked "shared". The calls that have no mark may run beside any but hnsw_destroy.
 */
#pragma once

#include "index/base/bytes.h"
#include "index/codes/distance.h"

#define HNSW_NO_OWNER UINT32_MAX
#define HNSW_MAX_PREFETCH 16

struct hnsw;

struct hnsw_config {
	enum space space;
	size_t dimension;
	size_t max_neighbors;	/* 2 to 256 */
	size_t ef_construction; /* 1 to 4096 */
	unsigned code_bits;	/* 1, 2 or 4 for small codes; otherwise 0 */
};

struct hnsw_hit {
	uint32_t owner, part;
	double distance; /* by distance_exact */
};

/* How the index reads the exact vectors, which the caller keeps. */
struct vector_source {
	/* The result is valid until the next fetch; NULL, with err filled, is a failure. */
	const float *(*fetch)(void *context, uint32_t owner, uint32_t part, struct error *err);
	/* Orders owners at equal distances. */
	int (*compare)(void *context, uint32_t a, uint32_t b);
	void *context;
	/* Optional. Names up to HNSW_MAX_PREFETCH vectors that are likely to be fetched next. */
	void (*prefetch)(void *context, const struct hnsw_hit *likely, size_t count);
};

struct hnsw_query {
	const float *vector;
	size_t k, ef; /* any size: the work is bounded by the size of the index */
	bool exact;   /* scan, and do not use the graph */
	/* If not NULL, a bit for each owner that may be found; owners past its end may not. */
	const uint64_t *allowed;
	size_t allowed_words;
	uint32_t excluded;   /* an owner to leave out, or HNSW_NO_OWNER */
	uint64_t entry_hint; /* from hnsw_locate, or 0; a stale one does no harm */
};

int hnsw_create(const struct hnsw_config *config, struct hnsw **out, struct error *err);
void hnsw_destroy(struct hnsw *index);

/* Exclusive. `vectors` holds `parts` vectors end to end, and replaces any that the owner had. A
 * failure changes nothing. */
int hnsw_add(struct hnsw *index, uint32_t owner, const float *vectors, size_t parts,
	     struct error *err);
/* Exclusive. Cannot fail; an unknown owner is ignored. */
void hnsw_remove(struct hnsw *index, uint32_t owner);

/*
 * The vectors that wait to be linked or unlinked, which hnsw_work brings to 0. While a rebuild is
 * under way, every vector counts too.
 */
size_t hnsw_backlog(const struct hnsw *index);
/*
 * Does a millisecond or so of the backlog; several threads may. Returns 1 if it did any, and 0 if
 * there was none for this thread to take.
 */
int hnsw_work(struct hnsw *index, struct error *err);

/*
 * Many vectors at once are linked several times faster than one by one, if the index suits that.
 * While more are coming and nobody searches, use hnsw_work_in_bulk in place of hnsw_work: it lets
 * them wait until they are as many as the linked ones. hnsw_has_bulk_work tells when it has any
 * work.
 */
bool hnsw_suits_bulk(const struct hnsw *index);
bool hnsw_has_bulk_work(const struct hnsw *index);
int hnsw_work_in_bulk(struct hnsw *index, struct error *err);

/*
 * Whether the index should be rebuilt, or a rebuild is under way. It should be when its codes are
 * too coarse for the data or most of its slots are empty. Searches are right either way.
 */
bool hnsw_needs_rebuild(const struct hnsw *index);
/*
 * Shared. Starts or continues a rebuild: encodes a few milliseconds' worth of vectors into a
 * replacement graph, which hnsw_add and hnsw_remove keep up to date between steps. Returns 1 once
 * the replacement has every vector. Returns 0 before that, or if another thread is taking a step.
 * After a failure, the next call goes on from the same point.
 */
int hnsw_rebuild_step(struct hnsw *index, const struct vector_source *source, struct error *err);
/*
 * Exclusive, and quick. Switches to the replacement if it has every vector, and otherwise does
 * nothing. All its vectors are then in the backlog.
 */
void hnsw_rebuild_finish(struct hnsw *index);

/*
 * Shared. Fills `hits`, which has room for k or for every owner, with min(k, owners that may be
 * found), nearest first, and returns how many.
 */
int hnsw_search(struct hnsw *index, const struct hnsw_query *query,
		const struct vector_source *source, struct hnsw_hit *hits, struct error *err);

/*
 * Shared. Gives the entry hint of a finite vector: where a search for it enters the lower levels of
 * the graph. Similar vectors get similar hints, so a batch that is searched in the order of its
 * hints finds more of what it reads in the processor's cache.
 */
int hnsw_locate(struct hnsw *index, const float *vector, uint64_t *hint, struct error *err);

/* Takes a buffer's bytes, and empties it. */
struct spill {
	int (*take)(void *context, struct buffer *buffer, struct error *err);
	void *context;
};

/*
 * Shared. Appends the graph, which holds no vector, to `out`. If there is a `spill`, that is called
 * whenever `out` has grown to some megabytes.
 */
int hnsw_save(struct hnsw *index, struct buffer *out, const struct spill *spill, struct error *err);

/*
 * Loading takes three steps: hnsw_load, then hnsw_restore for each saved owner that still exists,
 * then hnsw_load_end, which removes the others. hnsw_add (of owners at or past `owner_limit`) and
 * hnsw_remove may come between; searches and work may not. Given the same vectors, the result
 * answers as the saved index did. Bytes that are no graph of this config, with every owner below
 * owner_limit, get EINVAL and cause no large allocation. All are exclusive.
 */
int hnsw_load(const struct hnsw_config *config, struct span saved, size_t owner_limit,
	      struct hnsw **out, struct error *err);
/*
 * Gives a saved owner its vectors back. If the graph does not have this owner with this many parts,
 * it acts as hnsw_add.
 */
int hnsw_restore(struct hnsw *index, uint32_t owner, const float *vectors, size_t parts,
		 struct error *err);
/* Reads an owner's only vector, or returns false. Several threads call it at once. */
typedef bool vector_reader(void *context, uint32_t owner, float *out);
/*
 * A quicker way to restore distinct owners of one part each, on all the processors. In `owners` it
 * sets those that it restored to HNSW_NO_OWNER. The caller passes the rest to hnsw_restore.
 */
void hnsw_restore_many(struct hnsw *index, uint32_t *owners, size_t count, vector_reader *read,
		       void *context);
void hnsw_load_end(struct hnsw *index);

/* Exclusive. Checks every invariant of the graph, and describes the first that is broken. */
int hnsw_validate(struct hnsw *index, struct error *err);

/* The bits a value that the codes have now: those of the config, 8, or 32 for float32. */
unsigned hnsw_code_bits(const struct hnsw *index);
/* Bytes of memory in use. */
size_t hnsw_memory(const struct hnsw *index);
