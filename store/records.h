/*
 * A store's records: reading, changing and searching them by id, filter and vector. Nothing here
 * knows of file names or of printed answers. The rules of store.h apply.
 */
#pragma once

#include "index/base/arena.h"
#include "store/entries.h"
#include "store/format/draft.h"
#include "store/format/filter/filter.h"
#include "store/format/id_set.h"
#include "store/format/search_mode.h"
#include "store/format/value.h"

/* Collections */

struct collection_info {
	size_t dimension;		   /* 0 until it is known */
	char embedder[EMBEDDER_NAME_SIZE]; /* empty for none */
	enum client_function client_function;
	enum space space;
	const char *language; /* of keywords; it lasts */
	uint64_t records, vectors;
	uint64_t
		bytes; /* of all the records as canonical JSON, a line each; 0 if it is not known */
	/* The numbers of the first log entry that is shown, and of the latest. */
	uint64_t log_first, log_last;
};

int collection_describe(struct collection *collection, struct collection_info *out,
			struct error *err);
/* The same, but the counts may be left 0, since a server takes long to make them. */
int collection_describe_settings(struct collection *collection, struct collection_info *out,
				 struct error *err);

/* Reading */

struct record_info {
	uint64_t version;   /* the number of the log entry that wrote it */
	int64_t sequence;   /* its place in the order of insertion: the version that it first had */
	struct attrs attrs; /* the size is that of its canonical JSON and a line break */
	int64_t document_size; /* -1 for no document */
	size_t vector_count;
	bool has_passages;
	bool was_embedded; /* vecfs made its vectors */
	bool is_damaged;   /* it can be listed, replaced and deleted, but its parts are EIO */
};

/* Starts as {0}. */
struct stored_record {
	bool exists;
	struct record_info info;
	struct record record;	/* its id, and the parts that were asked for */
	struct digest *digests; /* with PART_DIGESTS */
	struct span cursor;	/* from a scan: see struct record_scan */
};

void stored_record_finish(struct stored_record *stored);
/* Moves all the parts of a record into an empty draft. */
void stored_record_move_to_draft(struct stored_record *stored, struct draft *draft);

/* A record is known by its id or, if that is absent, by the short form of a long one (name.h). */
struct record_key {
	struct span id;
	const char *short_form;
};

/*
 * Fills out[i] for keys[i], all as of one moment. `parts` is a set of enum record_part. The caller
 * finishes each result, after a failure too.
 */
int records_get_many(struct collection *collection, const struct record_key *keys, size_t count,
		     unsigned parts, struct stored_record *out, struct error *err);
/* Lets a server be asked at once for records that are about to be got one by one. */
int records_expect_reads(struct collection *collection, const struct span *ids, size_t count,
			 struct error *err);
/* Returns 1 if the record exists, and 0 if not. */
int records_get(struct collection *collection, struct span id, unsigned parts,
		struct stored_record *out, struct error *err);

/*
 * One page of a collection's records. The local back end gives them in the order of their ids. A
 * cursor is opaque, but later records have bytewise greater ones, and replacing a record keeps its.
 */
struct record_scan {
	struct span after;  /* a cursor; absent to start at the first record */
	struct span prefix; /* of their ids; may be absent */
	/* May be absent. The id at `after` starts with this, and others that do may be left out. */
	struct span skipped_prefix;
	int64_t fingerprint; /* if not 0, only records whose vectors vecfs made, and have this one
			      */
	unsigned parts;
	/* The back end may leave out all but the id and the inode number. Then the size is 0. */
	bool names_only;
	size_t limit;
	uint64_t byte_limit; /* if not 0, the page ends with the record whose size reaches this */
};

/* Starts as {0}. */
struct record_page {
	struct stored_record *records;
	size_t count;
	bool is_last;
};

/* Replaces what the page held, which `scan` may point into. */
int records_scan(struct collection *collection, const struct record_scan *scan,
		 struct record_page *page, struct error *err);
void record_page_finish(struct record_page *page);
/*
 * For the end of a scan of all the records, which began at log position `position`. A damaged index
 * can hide records, so if nothing was written meanwhile, this fails unless the count is right.
 */
int records_check_scan(struct collection *collection, uint64_t position, uint64_t records_seen,
		       struct error *err);

/* The log; it needs STORE_HAS_LOG */

/* The values are part of the format. */
enum log_op {
	LOG_ADD,
	LOG_UPDATE,
	LOG_DELETE,
};

struct log_row {
	uint64_t collection, seq;
	int64_t time; /* in milliseconds since 1970 */
	enum log_op op;
	struct span id;
};

/* Starts as {0}. */
struct log_page {
	struct log_row *rows;
	size_t count;
	struct arena memory;
};

/*
 * Replaces what the page held with up to `limit` entries, from number `seq` on. Entries before
 * log_first may still be among them.
 */
int records_read_log(struct collection *collection, uint64_t seq, size_t limit,
		     struct log_page *page, struct error *err);
void log_page_finish(struct log_page *page);

/* Embedding */

/*
 * Looks at a draft for a collection that has an embedder. It may drop the draft's vectors to have
 * them made again, and may set `previous` to an earlier version, whose unchanged passages then keep
 * their vectors.
 */
typedef int draft_reviewer(struct collection *collection, struct draft *draft,
			   struct record *previous, struct error *err);

/*
 * Makes drafts, which have their ids, ready to be put: it embeds those that have no vectors,
 * together, and measures all. `review` may be NULL. *ready is how many, from the first, are ready
 * even if it fails. No lock is held, so a slow embedder holds up nobody.
 */
int records_prepare(struct collection *collection, struct draft *drafts, size_t count,
		    draft_reviewer *review, size_t *ready, const struct cancel *cancel,
		    struct error *err);
/* Fails now, with ENODATA, if text written to this collection could not be embedded. */
int records_check_embedder(struct collection *collection, struct error *err);

/* For a stream of records. Starts as {0}. */
struct vector_check {
	uint64_t seen, next;
};

/*
 * EINVAL if the vectors that came with these prepared drafts are found not to be the collection's
 * embedder's. It embeds a few of their texts again: at the start of a stream, and then ever more
 * rarely.
 */
int records_check_vectors(struct collection *collection, const struct draft *drafts, size_t count,
			  struct vector_check *check, const struct cancel *cancel,
			  struct error *err);
/*
 * The same for the stored vectors, if the JSON of an OP_CONFIGURE names another embedder. Returns 1
 * if that operation may set `may_change_embedder`, and otherwise 0.
 */
int records_check_settings(struct collection *collection, struct span json,
			   const struct cancel *cancel, struct error *err);

/*
 * Embeds every document again with another embedder, or the same, and sets *count to how many
 * records there are. It is all or nothing. EINVAL if a record has no document.
 */
int records_reembed(struct collection *collection, const char *embedder, uint64_t *count,
		    const struct cancel *cancel, struct error *err);

/* Changing */

enum operation_kind {
	OP_PUT_RECORD,	   /* `draft`; `attrs` and `which` */
	OP_MOVE_RECORD,	   /* `source` becomes `id`, with the content of `draft` if that is set */
	OP_DELETE_RECORD,  /* `id` */
	OP_MERGE_METADATA, /* into `id`: `metadata` is a patch for metadata_merge; its time moves */
	OP_REEMBED,	   /* `new_vectors`, for every record; it needs STORE_HAS_ATOMIC_BATCHES */
	OP_SET_RECORD_ATTRS, /* `id`; `attrs` and `which` */
	OP_CONFIGURE,	     /* merges the JSON in `data` into the settings; `attrs` and `which` */
	OP_PUT_ENTRY,	     /* `address`, `entry_kind`, `data`, `metadata`; `attrs` and `which` */
	OP_MOVE_ENTRY,	     /* `source` takes `address`, where a directory must be empty */
	OP_DELETE_ENTRY,     /* `address`; a directory must be empty */
	OP_SET_ENTRY_ATTRS,  /* `address`; `attrs` and `which` */
	OP_SET_ENTRY_METADATA, /* `address`, `metadata` */
	/* Moves the time of `address`, if it exists and the batch has added or removed a name. */
	OP_TOUCH_ENTRY,
};

/* What must hold of a record or an entry for an operation on it to go ahead. */
struct precondition {
	enum {
		IF_ANYTHING,
		IF_ABSENT,
		IF_VERSION,   /* the record has `version` */
		IF_UNCHANGED, /* it has `ino` and `ctime` as well, so its attributes are the same
				 too */
	} test;
	bool or_skip; /* if it does not hold, leave the operation out rather than fail the batch */
	uint64_t version, ino;
	struct timespec ctime;
};

/* That a record, or an entry, is still as it was read. */
struct precondition precondition_of_record(const struct stored_record *stored);
struct precondition precondition_of_entry(const struct attrs *attrs);

enum operation_outcome {
	OUTCOME_SKIPPED,
	OUTCOME_ADDED,
	OUTCOME_CHANGED, /* or removed */
	OUTCOME_SAME,	 /* a put found the same content, so nothing was logged */
};

/* The collection takes this embedder, and the dimension of its vectors. */
struct new_vectors {
	const char *embedder;
	/* Gives vectors to a draft that has the rest of this version of a record, and measures it.
	 */
	int (*provide)(void *context, uint64_t version, struct draft *draft, struct error *err);
	void *context;
};

struct operation {
	enum operation_kind kind;
	struct collection *collection; /* NULL for an entry above collections */
	struct span id;
	struct address address;
	struct precondition condition;
	struct {
		struct collection *collection;
		struct span id;
		uint64_t ino; /* of an entry */
		struct precondition condition;
	} source;

	struct draft *draft; /* measured */
	const struct new_vectors *new_vectors;
	enum kind entry_kind;
	struct span data, metadata; /* absent metadata keeps that of an entry which is replaced */

	/*
	 * Something new gets all of `attrs`, and a fresh inode number if that one is 0 or taken.
	 * Something that exists gets those named by `which`. Applying sets `attrs` to the result.
	 */
	struct attrs attrs;
	unsigned which;
	bool with_records;	  /* an OP_DELETE_ENTRY takes a collection that is not empty too */
	bool keeps_attrs_if_same; /* a put of the same content leaves even the time alone */
	bool may_change_embedder; /* although there are records; see records_check_settings */

	enum operation_outcome outcome;
};

/* Operations that take effect together. Starts as {0}. */
struct write_batch {
	struct operation *operations;
	size_t count, capacity;
	size_t failed_at; /* the operation that failed the batch; `count` if it was none of them */
	bool out_of_memory;
	struct arena names;
};

/*
 * Returns the operation's index. It copies the ids and the name, and borrows the rest until the
 * batch is applied. If memory is short, records_apply fails.
 */
size_t write_batch_add(struct write_batch *batch, struct operation operation);
void write_batch_finish(struct write_batch *batch);

/*
 * Applies the operations in order, all or none if the store has STORE_HAS_ATOMIC_BATCHES. EAGAIN
 * means that a precondition did not hold, or that what an operation acts on is gone: read again,
 * and make a new batch. A batch that only deletes and sets attributes works on a full disk.
 */
int records_apply(struct store *store, struct write_batch *batch, struct error *err);

/*
 * For a loop that reads, makes a batch and applies it. Returns whether to go round again after the
 * result *rc, which becomes EBUSY once other writers have come first too often. *tries starts as 0.
 */
bool records_should_retry(int *rc, unsigned *tries, struct error *err);

/* Counting and browsing */

/* The records that match a filter and are among some ids. Either may be NULL, for no restriction.
 */
struct record_scope {
	const struct filter *filter;
	const struct id_set *ids;
};

int records_count(struct collection *collection, struct record_scope scope, uint64_t *out,
		  const struct cancel *cancel, struct error *err);

/*
 * Asks for the metadata keys of the records in a scope, or for the values of one key. Each member
 * of an array is a value. Values that a filter takes to be equal, such as 2 and 2.0, are one.
 */
struct browse {
	struct record_scope scope;
	struct span key; /* absent for the keys, which come in the order of their bytes */
	enum browse_order {
		BROWSE_ASCENDING,  /* numbers, strings by their bytes, and then booleans */
		BROWSE_DESCENDING, /* the same three, each from its greatest value */
		BROWSE_COMMONEST,  /* with ties ascending */
	} order;
	/* For BROWSE_ASCENDING; may be absent. Skips what is before this key, or value in JSON. */
	struct span from;
	size_t offset, limit;
};

struct browse_item {
	struct span text; /* a key's name, or a value as canonical JSON */
	uint64_t records; /* that have it */
	/* For a key: its records by the type of their value or members, and those with an array. */
	uint64_t by_type[VALUE_TYPES], arrays;
};

/* Starts as {0}. */
struct browse_page {
	uint64_t matches; /* records in the scope */
	uint64_t total;	  /* keys or values, on all the pages */
	struct browse_item *items;
	size_t count;
	struct arena memory;
};

/*
 * Replaces what the page held, which `browse` may point into, as of one moment. In a local store it
 * costs about what it lists. With a scope, the first call after a write also goes through the
 * matches.
 */
int records_browse(struct collection *collection, const struct browse *browse,
		   struct browse_page *page, const struct cancel *cancel, struct error *err);
void browse_page_finish(struct browse_page *page);

/* Searching */

struct query {
	enum query_subject {
		QUERY_ALL, /* whatever the filter matches, in the order of ids */
		QUERY_VECTOR,
		QUERY_TEXT, /* `text`, through the collection's embedder if the mode needs a vector
			     */
		QUERY_LIKE, /* the neighbours of the record whose id is `text`, without it */
	} subject;
	unsigned parts;
	const float *vector;
	size_t dimension;
	/* With QUERY_VECTOR, the words that the vector stands for, if any. No blank document is a
	 * hit for words. */
	struct span text;
	enum search_mode mode;	     /* any but MODE_VECTOR needs words, and STORE_HAS_KEYWORDS */
	double weight;		     /* MODE_HYBRID: the share of the vector side */
	size_t passages;	     /* how many hits a record may have; 0 means 1 */
	const struct filter *filter; /* may be NULL */
	const struct id_set *ids;    /* only these records; NULL for all */
	/*
	 * For QUERY_ALL; may be absent. Sorts by this key as enum browse_order does. Records that
	 * lack it, or have an array there, come last. Ties go by id.
	 */
	struct span order_by;
	bool descending;
	bool by_insertion; /* QUERY_ALL without order_by: in the order of insertion, not of ids */
	/*
	 * May be absent. With this key, `k` and `offset` count groups: a group is the best
	 * `group_size` hits that have one value, and a record is under each member of its array.
	 * `passages` is 1.
	 */
	struct span group_by;
	size_t group_size;
	size_t k, offset;
	size_t ef; /* 0 for the collection's */
	double max_distance;
	bool exact;
};

static inline struct record_scope query_scope(const struct query *query)
{
	return (struct record_scope){query->filter, query->ids};
}

#define EXCERPT_BYTES 160

/* Those parts of a hit's record that the query asked for. The others are absent. */
struct hit_content {
	struct span metadata, uri, document;
	const float *vector; /* of the best passage; NULL if the record has none */
	size_t dimension;
	struct span passage; /* PART_PASSAGE: the passage, if the hit is on one */
	struct span excerpt; /* PART_EXCERPT: the start of that passage or document, past front
				matter */
	struct span
		snippet; /* PART_SNIPPET: the line that answers best, and perhaps a little more */
	size_t line;	 /* where the snippet starts, or else either of the others; from 1 */
	size_t end_line; /* of the snippet */

	/* The back end does not choose snippets or passages, but gives what they are chosen from.
	 */
	struct span text; /* the document, for PART_SNIPPET and PART_ALL_PASSAGES */
	struct range
		passage_range; /* PART_SNIPPET: passage_without_overlap, if the hit is on one */
	size_t passage_count;  /* PART_ALL_PASSAGES: 0 unless the hit is on a passage */
	const struct range *passages;
	const float *passage_vectors;
};

struct hit {
	struct span id;
	uint64_t version;
	double distance; /* NAN for QUERY_ALL */
	uint32_t passage_index;
	bool is_on_passage; /* the record has passages, and that one is the hit */
	/* In keyword and hybrid search. Then only a hit of the vector side has a distance. */
	bool has_score;
	float score, keyword_score; /* the whole, and the keyword side's part of it */
	struct range section;	    /* of the document, that the keywords found; or empty */
	/* With `passages`: all the sections that have a keyword, best first; NULL if not known. */
	const struct range *sections;
	size_t section_count;
	struct span group; /* its group's value, as JSON; absent unless the query groups */
	const struct hit_content *content; /* NULL until it is fetched */
};

/* Takes the hits of a search. It is called on several threads, but on one at a time for a query. */
struct hit_sink {
	/* The next hits of a query, best first. They last for the call. No lock is held. */
	int (*take)(void *context, size_t query, const struct hit *hits, size_t count,
		    struct error *err);
	/* Drops what was taken for a query, which is answered again since its records changed. */
	void (*restart)(void *context, size_t query);
	void *context;
};

/* Fails now if the query would, for a reason that takes no search to find. */
int records_check_query(struct collection *collection, const struct query *query,
			struct error *err);
/*
 * Answers the queries, on all the processors. Each answer is as of one moment, except that one of
 * more than HITS_AT_ONE_MOMENT_MAX leaves out records that change while it is being fetched.
 */
#define HITS_AT_ONE_MOMENT_MAX 10000
int records_search(struct collection *collection, const struct query *queries, size_t count,
		   const struct hit_sink *sink, const struct cancel *cancel, struct error *err);

/* Upkeep */

enum upkeep_task {
	UPKEEP_FLUSH,	/* make what is committed survive a power cut */
	UPKEEP_SYNC,	/* the same, and erase what was deleted */
	UPKEEP_PURGE,	/* empty the log, and then sync */
	UPKEEP_VACUUM,	/* pack the whole store, and give the space back */
	UPKEEP_REINDEX, /* build the index again */
	/* For a bulk writer: help with indexing until it is not far behind, or is done. */
	UPKEEP_KEEP_UP_INDEX,
	UPKEEP_FINISH_INDEX,
	/* For one whose client waits: help only while what is not indexed would make queries slow.
	 */
	UPKEEP_BOUND_BACKLOG,
};

/* For one collection or, if that is NULL, for them all. */
int store_upkeep(struct store *store, struct collection *collection, enum upkeep_task task,
		 const struct cancel *cancel, struct error *err);

#define STORE_BYTES_UNKNOWN UINT64_MAX

struct collection_stats {
	struct collection_info info;
	char uuid[UUID_SIZE];
	const char *index_state;
	uint64_t index_backlog, index_bytes, index_file_bytes, index_rebuilds;
	unsigned index_code_bits; /* 0 unless a graph is loaded */
	uint64_t passages_embedded;
	uint64_t store_bytes; /* an estimate, with the index file; STORE_BYTES_UNKNOWN if none */
};

struct store_stats {
	uint64_t format;
	uint64_t tenants, databases, collections, snapshots;
	uint64_t records, log_entries;
	uint64_t index_bytes, indexes_loaded;
	uint64_t store_bytes, free_bytes;
};

int collection_get_stats(struct collection *collection, struct collection_stats *out,
			 struct error *err);
int store_get_stats(struct store *store, struct store_stats *out, struct error *err);
