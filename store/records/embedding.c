/* Splitting the documents of drafts into passages, and getting a vector for each. */
#include "store/records/embedding.h"

#include "index/base/sha256.h"
#include "store/backend.h"
#include "store/format/json/limits.h"

#include <stdio.h>
#include <stdlib.h>

/* A passage's JSON takes at least this for each value of its vector. */
#define BYTES_PER_VALUE_MIN 2
#define LONG_TEXT_PASSAGES 1000
#define SAMPLE_PASSAGES 8

struct embedding_job {
	struct collection *collection;
	const struct cancel *cancel;
	struct embedder *embedder; /* NULL until a draft needs it */
	char name[EMBEDDER_NAME_SIZE];
	size_t dimension;	/* 0 until the collection or the embedder tells */
	draft_reviewer *review; /* NULL unless the collection has an embedder */
	bool is_afresh;		/* it reuses no vector */
	struct buffer texts;	/* struct span: the passages to embed */
	struct buffer slots;	/* struct vector_slot: where each goes */
};

struct vector_slot {
	struct draft *draft;
	size_t part;
};

/* A passage of the record that a draft replaces. */
struct known_passage {
	struct digest digest; /* first, for compare_digests */
	size_t part;
};

static void job_finish(struct embedding_job *job)
{
	buffer_finish(&job->texts);
	buffer_finish(&job->slots);
}

int collection_embedder(struct collection *collection, bool for_write,
			char name[EMBEDDER_NAME_SIZE], struct embedder **out, struct error *err)
{
	const struct store *live = collection->store->live;
	const char *fallback = live->options.embedder ? live->options.embedder : EMBEDDER_DEFAULT;
	struct collection_info info;
	int rc = collection_describe_settings(collection, &info, err);

	if (rc == 0 && !info.embedder[0])
		rc = collection_describe(collection, &info, err);
	if (rc < 0)
		return rc;

	/* The mount's choice must not meet the vectors of a client that has made its own. */
	bool takes_default = for_write && !info.embedder[0] && info.vectors == 0 &&
			     info.client_function != CLIENT_FUNCTION_OTHER;
	if (info.client_function == CLIENT_FUNCTION_DEFAULT)
		fallback = EMBEDDER_DEFAULT;
	snprintf(name, EMBEDDER_NAME_SIZE, "%s", takes_default ? fallback : info.embedder);
	if (!name[0])
		return error_set(
			err, ENODATA,
			"text needs an embedder, and this collection has none; give a vector, or set \"embedder\" in config.json to the model that made its vectors");
	return embedders_find(live->embedders, name, out, err);
}

static void tell_wait(void *context, const char *message)
{
	struct collection *collection = context;
	struct error wait;

	error_fill(&wait, EAGAIN, "%s", message);
	store_tell_failure(collection->store, collection, &wait);
}

int collection_embed(struct collection *collection, struct embedder *embedder,
		     struct embed_request request, struct embeddings *out, struct error *err)
{
	request.owner = collection->ino;
	request.on_wait = tell_wait;
	request.context = collection;
	return embedder_embed(embedder, &request, out, err);
}

int records_check_embedder(struct collection *collection, struct error *err)
{
	char name[EMBEDDER_NAME_SIZE];
	struct embedder *embedder;

	return collection_embedder(collection, true, name, &embedder, err);
}

struct span record_passage_text(const struct record *record, size_t part)
{
	struct span text = buffer_span(&record->document);

	if (!record->has_passages)
		return text;
	return (struct span){text.data + record->passages[part].start,
			     record->passages[part].end - record->passages[part].start};
}

/* The UUID keeps one collection from learning what another holds. */
static struct digest digest_of(const struct embedding_job *job, struct span text)
{
	const char *prefix = embedder_prefix(job->embedder, TEXT_DOCUMENT);
	struct sha256_ctx hash;
	struct digest digest;

	sha256_init(&hash);
	sha256_update(&hash, UUID_SIZE, (const uint8_t *)job->collection->uuid);
	sha256_update(&hash, strlen(job->name) + 1, (const uint8_t *)job->name);
	sha256_update(&hash, strlen(prefix), (const uint8_t *)prefix);
	sha256_update(&hash, text.size, (const uint8_t *)text.data);
	sha256_finish(&hash, digest.bytes, sizeof(digest.bytes));
	return digest;
}

static int compare_digests(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct digest));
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

static int split_document(struct embedding_job *job, struct draft *draft, struct error *err)
{
	struct record *record = &draft->record;
	int rc = job->embedder ? 0
			       : collection_embedder(job->collection, true, job->name,
						     &job->embedder, err);

	if (rc == 0)
		rc = embedder_split(job->embedder, buffer_span(&record->document),
				    &record->passages, &record->vector_count, err);
	if (rc < 0)
		return rc;
	if (record->vector_count == 1 &&
	    record_passage_text(record, 0).size == record->document.size) {
		free(record->passages);
		record->passages = NULL;
		record->has_passages = false;
	}
	memcpy(draft->embedder, job->name, sizeof(draft->embedder));
	draft->digests = calloc(record->vector_count, sizeof(struct digest));
	if (!draft->digests)
		return error_nomem(err);
	for (size_t part = 0; part < record->vector_count; part++)
		draft->digests[part] = digest_of(job, record_passage_text(record, part));
	return job->dimension ? allocate_vectors(record, job->dimension, err) : 0;
}

/* 1 if the passage's vector was to be had from the old version, or from any other record. */
static int reuse_vector(struct embedding_job *job, struct draft *draft, size_t part,
			const struct record *before, const struct known_passage *known,
			size_t known_count, struct error *err)
{
	const struct backend *backend = job->collection->store->backend;
	const struct digest *digest = &draft->digests[part];
	size_t dimension = job->dimension;

	if (!dimension || job->is_afresh)
		return 0;

	float *vector = draft->record.vectors + part * dimension;
	const struct known_passage *match =
		bsearch(digest, known, known_count, sizeof(*known), compare_digests);
	if (match) {
		assert(before->vectors);
		memcpy(vector, before->vectors + match->part * dimension,
		       dimension * sizeof(float));
		return 1;
	}
	return backend->find_vector
		       ? backend->find_vector(job->collection, digest, dimension, vector, err)
		       : 0;
}

/*
 * An edit of a long text keeps the vectors of its other passages, whoever made them. The same text
 * with its vectors left out asks for the embedder's, and only a digest shows which those are.
 */
static bool keeps_old_passages(const struct embedding_job *job, const struct record *before,
			       const struct record *record)
{
	return before->has_passages && before->document.data &&
	       before->dimension == job->dimension &&
	       !span_equal(buffer_span(&before->document), buffer_span(&record->document));
}

static int queue_passages(struct embedding_job *job, struct draft *draft,
			  const struct record *before, struct error *err)
{
	size_t count = keeps_old_passages(job, before, &draft->record) ? before->vector_count : 0;
	CLEANUP(free_pointer) struct known_passage *known = calloc(count + 1, sizeof(*known));

	if (!known)
		return error_nomem(err);
	for (size_t part = 0; part < count; part++)
		known[part] = (struct known_passage){
			digest_of(job, record_passage_text(before, part)), part};
	qsort(known, count, sizeof(*known), compare_digests);

	for (size_t part = 0; part < draft->record.vector_count; part++) {
		struct span text = record_passage_text(&draft->record, part);
		struct vector_slot target = {draft, part};
		int rc = reuse_vector(job, draft, part, before, known, count, err);

		if (rc < 0)
			return rc;
		if (rc == 0) {
			buffer_add(&job->texts, &text, sizeof(text));
			buffer_add(&job->slots, &target, sizeof(target));
		}
	}
	return job->texts.failed || job->slots.failed ? error_nomem(err) : 0;
}

/* Finds out from a few of its passages that a text is too long, to spare embedding them all. */
static int check_will_fit(struct embedding_job *job, const struct record *record, struct error *err)
{
	struct span samples[SAMPLE_PASSAGES];
	struct embed_request request = {.texts = samples,
					.count = SAMPLE_PASSAGES,
					.cancel = job->cancel,
					.is_preview = true};
	struct embeddings made;

	for (size_t i = 0; i < SAMPLE_PASSAGES; i++)
		samples[i] =
			record_passage_text(record, i * (record->vector_count / SAMPLE_PASSAGES));

	int rc = collection_embed(job->collection, job->embedder, request, &made, err);
	CLEANUP(free_pointer) float *vectors = made.values;
	if (rc < 0)
		return rc;

	struct record sampled = {.vector_count = 1,
				 .vectors = vectors,
				 .dimension = made.dimension * SAMPLE_PASSAGES};
	size_t each = record_rendered_size(&sampled) / SAMPLE_PASSAGES;
	if (record->document.size + record->vector_count * each / 100 * 95 <= LIMIT_FILE)
		return 0;
	return too_many_passages(record, err);
}

/* Adds those passages of the draft that need a new vector to the job. */
static int plan(struct embedding_job *job, struct draft *draft, struct error *err)
{
	CLEANUP(record_finish) struct record before = {0};
	struct record *record = &draft->record;
	int rc = job->review ? job->review(job->collection, draft, &before, err) : 0;

	if (rc < 0)
		return rc;
	if (record->vector_count)
		return record_check_passages(record, err);
	if (!record->document.data)
		return error_set(err, EINVAL, "a record needs an \"embedding\" or a \"document\"");
	draft_drop_vectors(draft);
	record->has_passages = true;
	draft->was_embedded = true;
	if (record->document.size == 0)
		return 0;

	size_t queued = job->texts.size;
	rc = split_document(job, draft, err);
	if (rc == 0)
		rc = queue_passages(job, draft, &before, err);
	if (rc < 0 || (job->texts.size - queued) / sizeof(struct span) < LONG_TEXT_PASSAGES)
		return rc;
	return check_will_fit(job, record, err);
}

/* After a failure, *done is how many of the job's passages, from the first, have their vectors. */
static int embed(struct embedding_job *job, size_t *done, struct error *err)
{
	const struct vector_slot *slots = (const struct vector_slot *)job->slots.data;
	struct embed_request request = {.texts = (const struct span *)job->texts.data,
					.count = job->slots.size / sizeof(*slots),
					.cancel = job->cancel};
	struct embeddings made;

	*done = 0;
	if (request.count == 0)
		return 0;

	int rc = collection_embed(job->collection, job->embedder, request, &made, err);
	CLEANUP(free_pointer) float *vectors = made.values;
	size_t dimension = made.dimension;

	job->collection->passages_embedded += made.done;
	if (made.done && job->dimension && dimension != job->dimension)
		return error_set(
			err, EINVAL,
			"embedder %s gives %zu values, but the collection's dimension is %zu",
			job->name, dimension, job->dimension);
	for (; *done < made.done; ++*done) {
		struct record *record = &slots[*done].draft->record;

		if (allocate_vectors(record, dimension, err) < 0)
			return error_result(err);
		memcpy(record->vectors + slots[*done].part * dimension, vectors + *done * dimension,
		       dimension * sizeof(float));
	}
	return rc;
}

static int prepare(struct collection *collection, struct draft *drafts, size_t count,
		   draft_reviewer *review, size_t *ready, const struct cancel *cancel,
		   struct error *err)
{
	CLEANUP(job_finish) struct embedding_job job = {.collection = collection, .cancel = cancel};
	struct collection_info info;
	struct error later;
	size_t planned = 0;
	size_t embedded = 0;
	int rc = collection_describe_settings(collection, &info, err);

	*ready = 0;
	if (rc < 0)
		return rc;
	job.dimension = info.dimension;
	job.review = info.embedder[0] ? review : NULL;
	for (; planned < count; planned++) {
		size_t texts = job.texts.size;
		size_t targets = job.slots.size;

		rc = plan(&job, &drafts[planned], err);
		if (rc < 0) {
			buffer_truncate(&job.texts, texts);
			buffer_truncate(&job.slots, targets);
			break;
		}
	}
	/* The failure of an earlier draft takes the place of a later one's. */
	if (embed(&job, &embedded, &later) < 0) {
		planned = (size_t)(((const struct vector_slot *)job.slots.data)[embedded].draft -
				   drafts);
		*err = later;
		rc = error_result(err);
	}
	for (*ready = 0; *ready < planned; ++*ready)
		if (draft_measure(&drafts[*ready], err) < 0)
			return error_result(err);
	return rc;
}

int embedder_choose(struct collection *collection, const char *name, struct embedder_choice *out,
		    struct error *err)
{
	*out = (struct embedder_choice){0};
	snprintf(out->name, sizeof(out->name), "%s", name);
	return embedders_find(collection->store->live->embedders, name, &out->embedder, err);
}

int drafts_embed_with(struct collection *collection, struct embedder_choice *choice,
		      struct draft *drafts, size_t count, const struct cancel *cancel,
		      struct error *err)
{
	CLEANUP(job_finish)
	struct embedding_job job = {collection, cancel, choice->embedder,
				    .dimension = choice->dimension, .is_afresh = true};
	size_t embedded;
	int rc = 0;

	memcpy(job.name, choice->name, sizeof(job.name));
	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = plan(&job, &drafts[i], err);
	if (rc == 0)
		rc = embed(&job, &embedded, err);
	for (size_t i = 0; rc == 0 && i < count; i++) {
		rc = draft_measure(&drafts[i], err);
		if (drafts[i].record.vector_count)
			choice->dimension = drafts[i].record.dimension;
	}
	return rc;
}

int records_prepare(struct collection *collection, struct draft *drafts, size_t count,
		    draft_reviewer *review, size_t *ready, const struct cancel *cancel,
		    struct error *err)
{
	int rc = prepare(collection, drafts, count, review, ready, cancel, err);

	if (rc < 0)
		activity_count_failure(collection->store, collection, ACTIVITY_WRITE);
	return rc;
}
