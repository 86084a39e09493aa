#include "store/records/embedding.h"

#include "store/files/past_vectors.h"
#include "store/format/json/limits.h"

#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>

/* A passage's JSON takes at least this for each value of its vector. */
#define BYTES_PER_VALUE_MIN 2
#define LONG_TEXT_PASSAGES 1000
#define SAMPLE_PASSAGES 8
#define TWINS_COMPARED_MAX 32

struct job {
	struct collection *collection;
	const struct cancel *cancel;
	struct embedder *embedder; /* NULL until a draft needs it */
	char name[EMBEDDER_NAME_SIZE];
	size_t dimension; /* 0 until the collection or the embedder tells */
	bool has_embedder;
	struct buffer texts;   /* struct span: the passages to embed */
	struct buffer targets; /* struct target: where each goes */
};

struct target {
	struct draft *draft;
	size_t part;
};

/* A passage of the record that a draft replaces. */
struct known {
	struct digest digest; /* first, for compare_digests */
	size_t part;
};

static void job_finish(struct job *job)
{
	buffer_finish(&job->texts);
	buffer_finish(&job->targets);
}

int collection_embedder(struct collection *collection, bool for_write,
			char name[EMBEDDER_NAME_SIZE], struct embedder **out, struct error *err)
{
	const char *fallback = collection->store->live->options.embedder;

	pthread_rwlock_rdlock(&collection->lock);
	bool takes_default =
		for_write && !collection->settings.embedder[0] && collection->counts.vectors == 0;
	snprintf(name, EMBEDDER_NAME_SIZE, "%s",
		 takes_default ? fallback : collection->settings.embedder);
	pthread_rwlock_unlock(&collection->lock);
	if (!name[0])
		return error_set(
			err, ENODATA,
			"text needs an embedder, and this collection has none; give a vector, or set \"embedder\" in config.json to the model that made its vectors");
	return embedders_find(collection->store->live->embedders, name, out, err);
}

static struct span passage_text(const struct record *record, size_t part)
{
	struct span text = buffer_span(&record->document);

	if (!record->has_passages)
		return text;
	return (struct span){text.data + record->passages[part].start,
			     record->passages[part].end - record->passages[part].start};
}

/* The UUID keeps one collection from learning what another holds. */
static struct digest digest_of(const struct job *job, struct span text)
{
	struct sha256_ctx hash;
	struct digest digest;

	sha256_init(&hash);
	sha256_update(&hash, UUID_SIZE, (const uint8_t *)job->collection->uuid);
	sha256_update(&hash, strlen(job->name) + 1, (const uint8_t *)job->name);
	sha256_update(&hash, text.size, (const uint8_t *)text.data);
	sha256_digest(&hash, sizeof(digest.bytes), digest.bytes);
	return digest;
}

static int compare_digests(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct digest));
}

/* Loads the record with this id or, as an editor leaves it, the one with "~" added; if any. */
static int load_predecessor(struct job *job, struct span id, struct record *out, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	uint64_t collection = job->collection->ino;
	struct record_row stored;
	int rc = collection_read(job->collection, &reader, err);

	if (rc < 0)
		return rc;
	if ((rc = record_find(reader.db, collection, id, &stored, err)) == 0)
		rc = record_find_backup(reader.db, collection, id, &stored, err);
	if (rc <= 0)
		return rc;
	rc = record_load(reader.db, &stored, LOAD_DOCUMENT | LOAD_VECTORS, out, NULL, err);
	if (rc != -EIO)
		return rc;
	record_finish(out);
	return 0;
}

/*
 * `sed -i` writes its edit under a name of its own, where only the vectors tell that it is one.
 * Returns 1 if some record has them. It also finds restored records, which have no fingerprint.
 */
static int has_twin(struct job *job, const struct record *record, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	int rc = collection_read(job->collection, &reader, err);

	if (rc < 0)
		return rc;
	SQL(sql, reader.db,
	    SELECT_RECORD_ROW "WHERE collection = ? AND vectors = ? AND has_passages",
	    INT(job->collection->ino), INT(record->vector_count));
	while ((rc = sql_step(&sql, err)) > 0) {
		CLEANUP(record_finish) struct record other = {0};
		struct record_row stored = record_row_read(&sql);

		if ((rc = record_load(reader.db, &stored, LOAD_VECTORS, &other, NULL, err)) < 0)
			return rc;
		if (records_share_vectors(record, &other))
			return 1;
	}
	return rc;
}

/* What the records that vecfs embedded, and that are there now, tell of a record's vectors. */
static int find_origin(struct job *job, const struct record *record, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	enum vector_origin origin = ORIGIN_UNKNOWN;
	int rc = collection_read(job->collection, &reader, err);

	if (rc < 0)
		return rc;
	SQL(sql, reader.db, SELECT_RECORD_ROW "WHERE collection = ? AND fingerprint = ? LIMIT ?",
	    INT(job->collection->ino), INT(record_fingerprint(record)), INT(TWINS_COMPARED_MAX));
	while ((rc = sql_step(&sql, err)) > 0) {
		CLEANUP(record_finish) struct record twin = {0};
		struct record_row stored = record_row_read(&sql);

		rc = record_load(reader.db, &stored, LOAD_DOCUMENT, &twin, NULL, err);
		if (rc < 0 && rc != -EIO)
			return rc;
		if (rc == 0 &&
		    span_equal(buffer_span(&twin.document), buffer_span(&record->document)))
			return ORIGIN_THIS_TEXT;
		if (rc == 0)
			origin = ORIGIN_OTHER_TEXT;
	}
	return rc < 0 ? rc : (int)origin;
}

/* 1 if the vectors are missing or left over from another text, 0 if they are the record's own. */
static int needs_embedding(struct job *job, struct draft *draft, const struct record *before,
			   struct error *err)
{
	const struct record *record = &draft->record;
	struct error twin_err;

	if (record->vector_count == 0)
		return 1;
	if (!job->has_embedder || !record->document.data)
		return record_check_passages(record, err);

	bool keeps_vectors = records_share_vectors(record, before);
	if (keeps_vectors &&
	    !span_equal(buffer_span(&record->document), buffer_span(&before->document)))
		return 1;

	int present = find_origin(job, record, err);
	if (present < 0)
		return present;

	/* Texts that differ only in what the model ignores have the same vector, each by right. */
	struct past_vectors *past = job->collection->store->past_vectors;
	int removed = (int)past_vectors_find(past, job->collection->ino, (struct span){0}, record);
	int of_this_id = (int)past_vectors_find(past, job->collection->ino,
						buffer_span(&record->id), record);
	if (present == ORIGIN_THIS_TEXT || removed == ORIGIN_THIS_TEXT)
		draft->was_embedded = true;
	else if (!keeps_vectors && of_this_id != ORIGIN_THIS_TEXT &&
		 (present == ORIGIN_OTHER_TEXT || removed == ORIGIN_OTHER_TEXT ||
		  of_this_id == ORIGIN_OTHER_TEXT))
		return 1;

	int rc = record_check_passages(record, err);
	return rc < 0 && has_twin(job, record, &twin_err) > 0 ? 1 : rc;
}

static int too_many_passages(const struct record *record, struct error *err)
{
	return error_set(err, EFBIG,
			 "the text makes %zu passages, too many for a record of 64 MiB; split it",
			 record->vector_count);
}

static int allocate_vectors(struct record *record, size_t dimension, struct error *err)
{
	if (record->vectors)
		return 0;
	if (record->vector_count > LIMIT_FILE / BYTES_PER_VALUE_MIN / dimension)
		return too_many_passages(record, err);
	record->dimension = dimension;
	record->vectors = calloc(record->vector_count, dimension * sizeof(float));
	return record->vectors ? 0 : error_nomem(err);
}

static int split(struct job *job, struct draft *draft, struct error *err)
{
	struct record *record = &draft->record;
	int rc = job->embedder ? 0
			       : collection_embedder(job->collection, true, job->name,
						     &job->embedder, err);

	if (rc < 0 || (rc = embedder_split(job->embedder, buffer_span(&record->document),
					   &record->passages, &record->vector_count, err)) < 0)
		return rc;
	if (record->vector_count == 1 && passage_text(record, 0).size == record->document.size) {
		free(record->passages);
		record->passages = NULL;
		record->has_passages = false;
	}
	memcpy(draft->embedder, job->name, sizeof(draft->embedder));
	if (!(draft->digests = calloc(record->vector_count, sizeof(struct digest))))
		return error_nomem(err);
	for (size_t part = 0; part < record->vector_count; part++)
		draft->digests[part] = digest_of(job, passage_text(record, part));
	return job->dimension ? allocate_vectors(record, job->dimension, err) : 0;
}

/* 1 if the passage's vector was to be had from the old version, or from any other record. */
static int reuse(struct job *job, struct draft *draft, size_t part, const struct record *before,
		 const struct known *known, size_t known_count, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	const struct digest *digest = &draft->digests[part];
	size_t dimension = job->dimension;

	if (!dimension)
		return 0;

	float *vector = draft->record.vectors + part * dimension;
	const struct known *match =
		bsearch(digest, known, known_count, sizeof(*known), compare_digests);
	if (match) {
		memcpy(vector, before->vectors + match->part * dimension,
		       dimension * sizeof(float));
		return 1;
	}

	int rc = collection_read(job->collection, &reader, err);
	return rc < 0 ? rc : vector_by_digest(reader.db, digest, dimension, vector, err);
}

/*
 * An edit of a long text keeps the vectors of its other passages, whoever made them. The same text
 * with its vectors left out asks for the embedder's, and only a digest shows which those are.
 */
static bool lends_passages(const struct job *job, const struct record *before,
			   const struct record *record)
{
	return before->has_passages && before->document.data &&
	       before->dimension == job->dimension &&
	       !span_equal(buffer_span(&before->document), buffer_span(&record->document));
}

static int queue_passages(struct job *job, struct draft *draft, const struct record *before,
			  struct error *err)
{
	size_t count = lends_passages(job, before, &draft->record) ? before->vector_count : 0;
	CLEANUP(free_pointer) struct known *known = calloc(count + 1, sizeof(*known));

	if (!known)
		return error_nomem(err);
	for (size_t part = 0; part < count; part++)
		known[part] = (struct known){digest_of(job, passage_text(before, part)), part};
	qsort(known, count, sizeof(*known), compare_digests);

	for (size_t part = 0; part < draft->record.vector_count; part++) {
		struct span text = passage_text(&draft->record, part);
		struct target target = {draft, part};
		int rc = reuse(job, draft, part, before, known, count, err);

		if (rc < 0)
			return rc;
		if (rc == 0) {
			buffer_add(&job->texts, &text, sizeof(text));
			buffer_add(&job->targets, &target, sizeof(target));
		}
	}
	return job->texts.failed || job->targets.failed ? error_nomem(err) : 0;
}

/* Finds out from a few of its passages that a text is too long, to spare embedding them all. */
static int check_will_fit(struct job *job, const struct record *record, struct error *err)
{
	CLEANUP(free_pointer) float *vectors = NULL;
	struct span samples[SAMPLE_PASSAGES];
	struct record sampled = {.vector_count = 1};

	for (size_t i = 0; i < SAMPLE_PASSAGES; i++)
		samples[i] = passage_text(record, i * (record->vector_count / SAMPLE_PASSAGES));

	int rc = embedder_run(job->embedder, samples, SAMPLE_PASSAGES, job->cancel, &vectors,
			      &sampled.dimension, err);
	if (rc < 0)
		return rc;
	sampled.vectors = vectors;
	sampled.dimension *= SAMPLE_PASSAGES;

	size_t each = record_rendered_size(&sampled) / SAMPLE_PASSAGES;
	if (record->document.size + record->vector_count * each / 100 * 95 <= LIMIT_FILE)
		return 0;
	return too_many_passages(record, err);
}

static int plan(struct job *job, struct draft *draft, struct error *err)
{
	CLEANUP(record_finish) struct record before = {0};
	struct record *record = &draft->record;
	int rc = 0;

	if (job->has_embedder && record->document.data)
		rc = load_predecessor(job, buffer_span(&record->id), &before, err);
	if (rc < 0 || (rc = needs_embedding(job, draft, &before, err)) <= 0)
		return rc;
	if (!record->document.data)
		return error_set(err, EINVAL, "a record needs an \"embedding\" or a \"document\"");

	free(record->vectors);
	free(record->passages);
	free(draft->digests);
	record->vectors = NULL;
	record->passages = NULL;
	draft->digests = NULL;
	record->vector_count = record->dimension = 0;
	record->has_passages = true;
	draft->was_embedded = true;
	if (record->document.size == 0)
		return 0;

	size_t queued = job->texts.size;
	if ((rc = split(job, draft, err)) < 0 ||
	    (rc = queue_passages(job, draft, &before, err)) < 0)
		return rc;
	if ((job->texts.size - queued) / sizeof(struct span) < LONG_TEXT_PASSAGES)
		return 0;
	return check_will_fit(job, record, err);
}

static int embed(struct job *job, struct error *err)
{
	const struct target *targets = (const struct target *)job->targets.data;
	size_t count = job->targets.size / sizeof(*targets);
	CLEANUP(free_pointer) float *vectors = NULL;
	size_t dimension;

	if (count == 0)
		return 0;

	int rc = embedder_run(job->embedder, (const struct span *)job->texts.data, count,
			      job->cancel, &vectors, &dimension, err);
	if (rc < 0)
		return rc;
	job->collection->passages_embedded += count;
	if (job->dimension && dimension != job->dimension)
		return error_set(
			err, EINVAL,
			"embedder %s gives %zu values, but the collection's dimension is %zu",
			job->name, dimension, job->dimension);
	for (size_t i = 0; i < count; i++) {
		struct record *record = &targets[i].draft->record;

		if ((rc = allocate_vectors(record, dimension, err)) < 0)
			return rc;
		memcpy(record->vectors + targets[i].part * dimension, vectors + i * dimension,
		       dimension * sizeof(float));
	}
	return 0;
}

int drafts_prepare(struct collection *collection, struct draft *drafts, size_t count, size_t *ready,
		   const struct cancel *cancel, struct error *err)
{
	CLEANUP(job_finish) struct job job = {.collection = collection, .cancel = cancel};
	struct error later;
	size_t planned = 0;
	int rc = 0;

	pthread_rwlock_rdlock(&collection->lock);
	job.dimension = collection->settings.dimension;
	job.has_embedder = collection->settings.embedder[0];
	pthread_rwlock_unlock(&collection->lock);

	for (; planned < count; planned++) {
		size_t texts = job.texts.size;
		size_t targets = job.targets.size;

		if ((rc = plan(&job, &drafts[planned], err)) < 0) {
			buffer_truncate(&job.texts, texts);
			buffer_truncate(&job.targets, targets);
			break;
		}
	}
	/* The failure of an earlier draft takes the place of a later one's. */
	if (embed(&job, &later) < 0) {
		planned = (size_t)(((const struct target *)job.targets.data)->draft - drafts);
		*err = later;
		rc = error_result(err);
	}
	for (*ready = 0; *ready < planned; ++*ready)
		if (draft_measure(&drafts[*ready], err) < 0)
			return error_result(err);
	return rc;
}
