/*
 * An embedder that runs a model in this process. Texts are sorted by length and run in small
 * batches, which wastes little on padding, keeps the work in the processor's cache and divides it
 * evenly among threads.
 */
#include "index/base/lock.h"
#include "index/base/parallel.h"
#include "index/embed/embedder_ops.h"
#include "index/embed/model_folder.h"
#include "index/embed/model_runner.h"

#include <stdlib.h>
#include <sys/param.h>

#define BATCH_TOKENS 256
#define SORTED_TEXTS 512 /* how many are tokenised and sorted at a time */

struct local {
	struct model_folder folder;
	struct model_runner *runner;
	size_t max_rows; /* in a batch */
};

struct sequence {
	size_t text; /* the index of its text among the caller's */
	size_t length;
	int32_t *ids;
};

/* Sorted sequences, from which threads take batches. */
struct embedding_job {
	const struct local *local;
	const struct cancel *cancel;
	struct sequence *sequences;
	size_t count;
	size_t prompt_tokens; /* how many of each sequence's first tokens are the prefix's */
	bool bulk;

	pthread_mutex_t lock; /* for all below, but for the values of the vectors */
	size_t taken;
	struct embeddings *vectors;
	int rc;
	struct error *err;
};

struct sequence_batch {
	struct embedding_job *job;
	const struct sequence *sequences;
	size_t rows, columns;
};

/* Takes the model's output for a batch, and makes each sequence's vector from it. */
static int pool_batch(void *context, const float *states, size_t width, struct error *err)
{
	const struct sequence_batch *batch = context;
	struct embedding_job *job = batch->job;
	const struct model_head *head = &job->local->folder.head;
	size_t dimension = 0;

	if (model_head_dimension(head, width, &dimension, err) < 0)
		return error_result(err);
	lock_acquire(&job->lock);
	int rc = embeddings_prepare(job->vectors, dimension, err);
	lock_release(&job->lock);

	for (size_t row = 0; rc == 0 && row < batch->rows; row++) {
		const struct sequence *sequence = &batch->sequences[row];
		struct token_states tokens = {
			.values = states + row * batch->columns * width,
			.width = width,
			.count = sequence->length,
			.prompt = job->prompt_tokens,
		};

		rc = model_head_apply(head, &tokens,
				      job->vectors->values + sequence->text * dimension, err);
	}
	return rc;
}

static int run_batch(struct sequence_batch *batch, struct error *err)
{
	const struct local *local = batch->job->local;
	size_t cells = batch->rows * batch->columns;
	CLEANUP(free_pointer) int64_t *arrays = calloc(3 * cells, sizeof(*arrays));
	int32_t padding = local->folder.tokeniser.padding;

	if (!arrays)
		return error_nomem(err);
	struct encoder_input input = {batch->rows, batch->columns, arrays, arrays + cells,
				      arrays + 2 * cells};
	for (size_t cell = 0; cell < cells; cell++) {
		const struct sequence *sequence = &batch->sequences[cell / batch->columns];
		size_t column = cell % batch->columns;

		input.mask[cell] = column < sequence->length;
		input.ids[cell] = input.mask[cell] ? sequence->ids[column] : padding;
	}
	return model_runner_run(local->runner, batch->job->bulk, &input, pool_batch, batch, err);
}

static int longest_first(const void *left, const void *right)
{
	const struct sequence *a = left;
	const struct sequence *b = right;

	if (a->length != b->length)
		return a->length > b->length ? -1 : 1;
	return (a->text > b->text) - (a->text < b->text);
}

/* How many sequences run as one batch, so that none is padded by more than a sixteenth. */
static size_t batch_rows(const struct embedding_job *job, size_t first)
{
	const struct sequence *sequences = job->sequences + first;
	size_t count = MIN(job->count - first, job->local->max_rows);
	size_t columns = sequences[0].length;
	size_t rows = 1;

	while (rows < count && (rows + 1) * columns <= BATCH_TOKENS &&
	       columns - sequences[rows].length <= 1 + columns / 16)
		rows++;
	return rows;
}

static bool take_batch(struct embedding_job *job, struct sequence_batch *batch)
{
	lock_acquire(&job->lock);
	bool more = job->rc == 0 && job->taken < job->count;
	if (more) {
		const struct sequence *first = job->sequences + job->taken;

		*batch = (struct sequence_batch){job, first, batch_rows(job, job->taken),
						 first->length};
		job->taken += batch->rows;
	}
	lock_release(&job->lock);
	return more;
}

/* Returns false if the job has no more batches, or has failed. */
static bool run_next_batch(struct embedding_job *job)
{
	struct sequence_batch batch;
	struct error err;

	if (!take_batch(job, &batch))
		return false;
	if (cancel_check(job->cancel, &err) == 0 && run_batch(&batch, &err) == 0)
		return true;
	lock_acquire(&job->lock);
	*job->err = err;
	job->rc = error_result(&err);
	lock_release(&job->lock);
	return false;
}

static void run_batches(void *context)
{
	while (run_next_batch(context))
		;
}

/*
 * Whether the batches that are left would end sooner side by side, a processor each, than one after
 * another on all the processors. Each goes to the processor that has had the fewest tokens.
 */
static bool is_quicker_side_by_side(const struct embedding_job *job, size_t processors)
{
	size_t loads[processors];
	size_t total = 0;
	size_t heaviest = 0;

	memset(loads, 0, sizeof(loads));
	for (size_t at = job->taken, rows; at < job->count; at += rows) {
		size_t *lightest = loads;

		for (size_t i = 1; i < processors; i++)
			lightest = loads[i] < *lightest ? &loads[i] : lightest;
		rows = batch_rows(job, at);
		*lightest += rows * job->sequences[at].length;
		total += rows * job->sequences[at].length;
		heaviest = MAX(heaviest, *lightest);
	}
	return (double)heaviest * model_runner_lone_speedup(job->local->runner) <= (double)total;
}

/*
 * A small file has too few passages to divide evenly, and its writer waits for them all. So the
 * longest batches run on all the processors, until the rest do divide well.
 */
static void run_job(struct embedding_job *job)
{
	size_t processors = model_runner_max_parallel(job->local->runner);

	qsort(job->sequences, job->count, sizeof(*job->sequences), longest_first);
	job->taken = 0;
	job->bulk = false;
	while (job->count - job->taken < 2 || !is_quicker_side_by_side(job, processors))
		if (!run_next_batch(job))
			return;
	job->bulk = true;
	parallel_run(MIN(job->count - job->taken, processors), run_batches, job);
}

static int local_run(void *state, const struct embed_request *request, struct span prefix,
		     struct embeddings *vectors, struct error *err)
{
	const struct local *local = state;
	const struct tokeniser *tokeniser = &local->folder.tokeniser;
	size_t window = local->folder.max_tokens;
	size_t room = vectors->count < SORTED_TEXTS ? vectors->count : SORTED_TEXTS;
	CLEANUP(free_pointer) int32_t *ids = calloc(room * window, sizeof(*ids));
	struct sequence sequences[SORTED_TEXTS];
	struct embedding_job job = {
		.local = local,
		.cancel = request->cancel,
		.sequences = sequences,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.vectors = vectors,
		.err = err,
	};

	if (!ids)
		return error_nomem(err);
	if (prefix.size)
		job.prompt_tokens = tokeniser->encode(tokeniser->model, prefix, ids, window) - 1;
	for (size_t text = 0; job.rc == 0 && text < vectors->count;) {
		for (job.count = 0; job.count < room && text < vectors->count;
		     job.count++, text++) {
			int32_t *own = ids + job.count * window;
			size_t length = tokeniser->encode(tokeniser->model, request->texts[text],
							  own, window);

			if (length == 0)
				return error_nomem(err);
			sequences[job.count] = (struct sequence){text, length, own};
		}
		run_job(&job);
	}
	if (job.rc < 0 || embeddings_check_finite(vectors, vectors->count, err) < 0)
		return error_result(err);
	vectors->done = vectors->count;
	return 0;
}

static void local_close(void *state)
{
	struct local *local = state;

	model_runner_destroy(local->runner);
	model_folder_finish(&local->folder);
	free(local);
}

static int local_open(const struct embedder_config *config, void **state,
		      struct embedder_traits *traits, struct error *err)
{
	struct local *local = calloc(1, sizeof(*local));

	if (!local)
		return error_nomem(err);
	if (model_folder_read(config, &local->folder, err) < 0 ||
	    model_folder_require_network(config->path, &local->folder, err) < 0 ||
	    model_runner_create(local->folder.onnx_file.data, &local->runner, err) < 0) {
		local_close(local);
		return error_result(err);
	}
	local->max_rows = config->batch_size ? config->batch_size : SIZE_MAX;
	traits->counter = tokeniser_counter(&local->folder.tokeniser, local->folder.max_tokens);
	for (size_t role = 0; role < TEXT_ROLES; role++)
		traits->prompts[role] = local->folder.prompts[role].data;
	*state = local;
	return 0;
}

const struct embedder_ops local_embedder_ops = {local_open, local_close, local_run};
