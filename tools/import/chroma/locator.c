/*
 * Chroma keeps a vector in two places: a saved HNSW index, which is current up to some position in
 * its write queue, and the queue's later rows. This loads the first and replays the second. Chroma
 * ignores an add for an id that exists. So if the saved index is lost and the queue has been
 * purged, an add in the queue may or may not have taken effect. A vector that is in doubt is
 * reported as lost, because an old vector under a new document would silently give wrong answers.
 */
#include "tools/import/chroma/locator.h"

#include "tools/import/chroma/pickle.h"
#include "tools/import/chroma/saved_index.h"
#include "tools/import/reader/binary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <uthash.h>

#define PICKLE_NAME "index_metadata.pickle"
#define QUEUE_VERSION_THAT_PURGES 2

enum queue_operation {
	OPERATION_ADD,
	OPERATION_UPDATE,
	OPERATION_UPSERT,
	OPERATION_DELETE,
};

enum presence {
	PRESENCE_UNKNOWN,
	PRESENCE_ABSENT,
	PRESENCE_PRESENT,
};

enum locator_source {
	SOURCE_NONE,
	SOURCE_INDEX,
	SOURCE_QUEUE,
};

struct locator_entry {
	enum presence presence;
	enum locator_source source;
	uint64_t key;  /* a label in the index, or a position in the queue */
	int64_t known; /* the position of the last row that was replayed for it */
	UT_hash_handle hh;
	char id[];
};

struct locator {
	const struct chroma_collection *collection;
	struct locator_entry *entries;
	struct saved_index index;
	int64_t saved;		/* the position up to which the index is in use */
	enum presence unlisted; /* of an id without an entry */
	sqlite3_stmt *row, *record;
};

static void clear_entries(struct locator *locator)
{
	struct locator_entry *entry = locator->entries;

	HASH_CLEAR(hh, locator->entries);
	while (entry) {
		struct locator_entry *next = entry->hh.next;

		free(entry);
		entry = next;
	}
}

void locator_destroy(struct locator *locator)
{
	if (!locator)
		return;
	clear_entries(locator);
	saved_index_finish(&locator->index);
	select_finish(&locator->row);
	select_finish(&locator->record);
	free(locator);
}

static struct locator_entry *find_entry(const struct locator *locator, struct span id)
{
	struct locator_entry *entry;

	HASH_FIND(hh, locator->entries, id.data, id.size, entry);
	return entry;
}

/* NULL if memory runs out. */
static struct locator_entry *find_or_add_entry(struct locator *locator, struct span id)
{
	struct locator_entry *entry = find_entry(locator, id);

	if (entry)
		return entry;
	entry = calloc(1, sizeof(*entry) + id.size);
	if (!entry)
		return NULL;
	entry->presence = locator->unlisted;
	memcpy(entry->id, id.data, id.size);
	HASH_ADD_KEYPTR(hh, locator->entries, entry->id, id.size, entry);
	if (entry->hh.tbl)
		return entry;
	free(entry);
	return NULL;
}

static int load_pickle(struct locator *locator, int folder, struct error *err)
{
	CLEANUP(input_finish) struct input file = {.fd = -1};
	struct pickle_content content;

	if (saved_index_open_file(folder, PICKLE_NAME, &file, err) < 0)
		return error_result(err);
	CLEANUP(free_pointer) char *bytes = malloc(file.size + 1);
	ssize_t size = bytes ? input_read_fully(&file, 0, bytes, file.size, err) : error_nomem(err);
	if (size < 0 || pickle_read((struct span){bytes, (size_t)size}, &content, err) < 0)
		return error_prefix(err, PICKLE_NAME ": ");

	CLEANUP(free_pointer) struct pickle_label *labels = content.labels;
	for (size_t i = 0; i < content.count; i++) {
		struct locator_entry *entry = find_or_add_entry(locator, labels[i].id);

		if (!entry)
			return error_nomem(err);
		entry->presence = PRESENCE_PRESENT;
		entry->source = SOURCE_INDEX;
		entry->key = labels[i].label;
	}
	if (!locator->saved)
		locator->saved = content.max_seq_id;
	return 0;
}

static int open_saved_index(struct locator *locator, int folder, struct error *err)
{
	const struct chroma_collection *collection = locator->collection;
	struct saved_index *index = &locator->index;
	int rc = saved_index_open(index, folder, !strcmp(collection->space, "cosine"), err);

	if (rc == 0 && collection->dimension && (int64_t)index->dimension != collection->dimension)
		rc = error_set(
			err, EINVAL,
			"header.bin: its vectors have %zu values, and the collection's %" PRId64,
			index->dimension, collection->dimension);
	if (rc < 0) {
		saved_index_finish(index);
		return rc;
	}
	if (index->whole < index->count)
		return error_set(err, EINVAL,
				 "data_level0.bin: cut short, with %" PRIu64 " of its %" PRIu64
				 " vectors",
				 index->whole, index->count);
	return 0;
}

/* Loads the saved index. After a failure, the parts of it that can be trusted stay in use. */
static int load_index(struct locator *locator, const struct chroma_database *database,
		      struct error *err)
{
	const struct chroma_segment *segment = &locator->collection->vectors;
	CLEANUP(close_fd)
	int folder = openat(database->folder, segment->id, O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool never_purged =
		database->queue_version < QUEUE_VERSION_THAT_PURGES || !segment->position;

	locator->saved = segment->position;
	locator->unlisted = PRESENCE_ABSENT;
	int rc =
		folder < 0 ? error_errno(err, "cannot open it") : load_pickle(locator, folder, err);
	bool has_ids = rc == 0;
	if (rc == -ENOENT && !segment->position)
		return 0; /* it was never saved */
	if (has_ids)
		rc = open_saved_index(locator, folder, err);
	if (rc < 0 && (never_purged || !has_ids)) {
		clear_entries(locator);
		locator->saved = 0;
		locator->unlisted = never_purged ? PRESENCE_ABSENT : PRESENCE_UNKNOWN;
	}
	return rc;
}

/*
 * Decides whether an id existed before an add, when the queue does not show it. If the record's
 * last write is this add, the add created it. If the record was written later, its vector is in
 * doubt.
 */
static void infer_presence_at_add(struct locator *locator, struct locator_entry *entry,
				  struct span id, int64_t position)
{
	struct error ignored;

	sqlite3_reset(locator->record);
	sqlite3_bind_text(locator->record, 2, id.data, (int)id.size, SQLITE_TRANSIENT);

	int64_t written = select_step(locator->record, &ignored) > 0
				  ? select_position(locator->record, 0)
				  : INT64_MAX;
	entry->presence = written == position ? PRESENCE_ABSENT : PRESENCE_PRESENT;
	if (written > position)
		entry->source = SOURCE_NONE;
}

static int replay_row(struct locator *locator, int64_t position, struct error *err)
{
	struct span id = select_text(locator->row, 0);
	int operation = sqlite3_column_int(locator->row, 1);
	bool has_vector = sqlite3_column_type(locator->row, 2) != SQLITE_NULL;
	struct locator_entry *entry = find_or_add_entry(locator, id.data ? id : span_of(""));

	if (!entry)
		return error_nomem(err);
	entry->known = position;
	if (operation == OPERATION_ADD && entry->presence == PRESENCE_UNKNOWN)
		infer_presence_at_add(locator, entry, id, position);
	if (operation == OPERATION_DELETE) {
		entry->presence = PRESENCE_ABSENT;
		entry->source = SOURCE_NONE;
	} else if (has_vector &&
		   (operation == OPERATION_UPSERT ||
		    operation == (entry->presence == PRESENCE_ABSENT ? OPERATION_ADD
								     : OPERATION_UPDATE))) {
		entry->presence =
			operation == OPERATION_UPDATE ? entry->presence : PRESENCE_PRESENT;
		entry->source = SOURCE_QUEUE;
		entry->key = (uint64_t)position;
	}
	return 0;
}

/* Stops at a row that cannot be read. locator_read then refuses the records written after it. */
static int replay(struct locator *locator, const struct chroma_queue *queue, uint64_t *unapplied,
		  struct error *err)
{
	size_t count;
	const struct queue_row *rows = chroma_queue_rows(queue, locator->collection->id, &count);

	for (size_t i = 0; i < count; i++) {
		*unapplied += rows[i].position > locator->collection->records.position;
		if (rows[i].position <= locator->saved || *unapplied)
			continue;
		select_rewind(locator->row, rows[i].position);
		if (select_step(locator->row, err) <= 0)
			break;
		if (replay_row(locator, rows[i].position, err) < 0)
			return error_result(err);
	}
	return 0;
}

int locator_load(const struct chroma_database *database, const struct chroma_collection *collection,
		 const struct chroma_queue *queue, struct locator **out,
		 struct vector_findings *findings, struct error *err)
{
	struct locator *locator = calloc(1, sizeof(*locator));

	if (!locator)
		return error_nomem(err);
	*locator = (struct locator){.collection = collection, .index = SAVED_INDEX_CLOSED};
	*findings = (struct vector_findings){0};
	if (load_index(locator, database, err) < 0)
		findings->index = *err;
	if (select_prepare(
		    database,
		    "SELECT id, operation, vector, encoding FROM embeddings_queue WHERE seq_id = ?1",
		    NULL, &locator->row, err) < 0 ||
	    select_prepare(
		    database,
		    "SELECT seq_id FROM embeddings WHERE segment_id = ?1 AND embedding_id = ?2",
		    collection->records.id, &locator->record, err) < 0 ||
	    replay(locator, queue, &findings->unapplied, err) < 0) {
		locator_destroy(locator);
		return error_result(err);
	}
	*out = locator;
	return 0;
}

static int read_queued(struct locator *locator, int64_t position, struct record *record,
		       struct error *err)
{
	select_rewind(locator->row, position);
	if (select_step(locator->row, err) < 0)
		return error_result(err);

	const char *bytes = sqlite3_column_blob(locator->row, 2);
	size_t size = (size_t)sqlite3_column_bytes(locator->row, 2),
	       dimension = size / sizeof(float);
	struct span encoding = select_text(locator->row, 3);
	bool integers = span_equal(encoding, span_of("INT32"));
	if (!bytes || size % sizeof(float) ||
	    (!integers && !span_equal(encoding, span_of("FLOAT32"))))
		return error_set(err, EINVAL,
				 "its vector in the queue is damaged, or in an unknown encoding");
	if (record_resize_vector(record, dimension, err) < 0)
		return error_result(err);
	for (size_t i = 0; integers && i < dimension; i++)
		record->vectors[i] = (float)(int32_t)binary_unsigned(bytes + 4 * i, 4, false);
	if (!integers && binary_floats(bytes, FLOAT32_LITTLE, sizeof(float), record->vectors,
				       dimension) < dimension)
		return error_set(err, EINVAL, "its vector in the queue holds NaN or infinity");
	return 0;
}

int locator_read(struct locator *locator, int64_t position, struct record *record,
		 struct error *err)
{
	const struct locator_entry *entry = find_entry(locator, buffer_span(&record->id));

	if (!entry || entry->source == SOURCE_NONE ||
	    (entry->source == SOURCE_INDEX && !locator->index.labels))
		return error_set(err, EINVAL,
				 "its vector is missing from the saved index and the queue");
	if (position > locator->saved && position > entry->known)
		return error_set(
			err, EINVAL,
			"its last write is missing from the queue, so its vector may be out of date");
	if (entry->source == SOURCE_QUEUE)
		return read_queued(locator, (int64_t)entry->key, record, err);
	return saved_index_read(&locator->index, entry->key, record, err);
}
