/*
 * What stands behind a collection's .live/: queries, the log, import, export, commands and counts.
 * The rules of store.h apply. One thread at a time may use a batch, an import or an export; each
 * keeps its collection referenced.
 */
#pragma once

#include "store/store.h"

/* The requests written to `query`, in pieces of any size. */
struct batch;

int batch_create(struct collection *collection, struct batch **out, struct error *err);
void batch_destroy(struct batch *batch);
/* Checks every request that the piece completes. A failure sticks, and batch_answer repeats it. */
int batch_write(struct batch *batch, struct span piece, struct error *err);
/* Drops the requests, and makes this the failure that sticks. */
void batch_abandon(struct batch *batch, const struct error *cause);
/* Checks that no request is unfinished. This failure does not stick. */
int batch_end(struct batch *batch, struct error *err);
/* Ends the batch, searches, and appends the answer. Each call searches afresh. */
int batch_answer(struct batch *batch, const struct cancel *cancel, struct buffer *out,
		 struct error *err);
size_t batch_memory(const struct batch *batch);

/* Append the TSV answer of search/WORDS and of similar/NAME. */
int query_words(struct collection *collection, const char *words, const struct cancel *cancel,
		struct buffer *out, struct error *err);
int query_similar(struct collection *collection, const char *name, const struct cancel *cancel,
		  struct buffer *out, struct error *err);
/* Appends the answer of find/WORDS, among the records that `filter` matches unless that is NULL. */
struct filter;
int query_find(struct collection *collection, const char *words, const struct filter *filter,
	       const struct cancel *cancel, struct buffer *out, struct error *err);

/* The log. Its items are named as in wal/; their size and mtime are set, and ino is the number. */
int log_list(struct collection *collection, uint64_t after, item_visitor visit, void *context,
	     struct error *err);
/* Appends the entry to `out`, unless that is NULL. */
int log_read(struct collection *collection, const char *name, struct buffer *out,
	     struct attrs *attrs, struct error *err);

/* The records written to `import`, in pieces of any size. */
struct import;

/* New records get the mode and owner in `attrs`. */
int import_create(struct collection *collection, const struct attrs *attrs, struct import **out,
		  struct error *err);
/*
 * Makes it a `restore`, before any write: it takes the lines of store/format/dump.h, and takes
 * their vectors on trust. Unless `may_set_owner`, the records get the owner that new ones do.
 */
void import_set_restoring(struct import *import, bool may_set_owner);
void import_destroy(struct import *import);
/*
 * Commits every record that the piece completes, up to a bad one. A failure sticks, and its
 * message reads "line L: CAUSE; N records kept".
 */
int import_write(struct import *import, struct span piece, const struct sticky_user *user,
		 const struct cancel *cancel, struct error *err);
/* For close: checks that no record is unfinished, which does not stick, and finishes indexing. */
int import_end(struct import *import, const struct cancel *cancel, struct error *err);
size_t import_memory(const struct import *import);

/* The parts of the sentence with which an import fails. */
struct import_stop {
	size_t line, kept;
	struct error cause; /* its code is 0 until the import fails */
};

const struct import_stop *import_get_stop(const struct import *import);

/* Every record, in the order of their ids. Reading on from the last offset is the fast case. */
struct export;

int export_create(struct collection *collection, struct export **out, struct error *err);
/* Makes it a `dump`, before any read: it gives the lines of store/format/dump.h. */
void export_set_dumping(struct export *export);
void export_destroy(struct export *export);
/* *out is valid until the next call, and is shorter than `size` only at the end. */
int export_read(struct export *export, uint64_t offset, size_t size, struct span *out,
		struct error *err);
size_t export_memory(const struct export *export);
/* Lets go of its memory. The next read finds its place again from the start. */
void export_rewind(struct export *export);
uint64_t export_size(struct collection *collection);

/*
 * Runs one whole command of `ctl`, for one collection or, if that is NULL, for them all. If it has
 * a result, that line is appended to `result`, which may be NULL.
 */
int command_run(struct store *store, struct collection *collection, struct span text,
		const struct sticky_user *user, const struct cancel *cancel, struct buffer *result,
		struct error *err);
/* Appends stats.json, for one collection or, if that is NULL, for the store. */
int stats_render(struct store *store, struct collection *collection, struct buffer *out,
		 struct error *err);
/* Appends the store's counts in Prometheus' text format. */
int metrics_render(struct store *store, struct buffer *out, struct error *err);
