/*
 * A model that runs in this process.
 *
 * Texts are sorted by length and run in small batches, which wastes little on padding and keeps the
 * work in the processor's cache. Callers with several texts take turns, a batch at a time: more at
 * once would add memory but no speed. A single text, as in a search, waits for nobody.
 */
#include "index/base/parallel.h"
#include "index/embed/backend.h"
#include "index/embed/folder.h"
#include "index/embed/module.h"
#include "index/embed/onnx.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#define BATCH_TOKENS 512
#define SORTED_TEXTS 256 /* how many are tokenised and sorted at a time */
#define MOST_THREADS 8	 /* a batch is too small to keep more busy */

/* First come, first served, which a mutex does not promise. */
struct turns {
	pthread_mutex_t lock;
	pthread_cond_t moved;
	unsigned long issued, serving;
};

struct local {
	struct model_folder folder;
	const struct onnx_module *onnx;
	struct encoder *encoder;
	struct turns turns;
};

struct sequence {
	size_t text; /* its place among the caller's */
	size_t length;
	int32_t *ids;
};

struct batch {
	struct local *local;
	const struct sequence *sequences;
	size_t rows, columns;
	struct vectors *vectors;
};

static void turn_take(struct turns *turns)
{
	pthread_mutex_lock(&turns->lock);
	for (unsigned long ticket = turns->issued++; ticket != turns->serving;)
		pthread_cond_wait(&turns->moved, &turns->lock);
	pthread_mutex_unlock(&turns->lock);
}

static void turn_end(struct turns *turns)
{
	pthread_mutex_lock(&turns->lock);
	turns->serving++;
	pthread_cond_broadcast(&turns->moved);
	pthread_mutex_unlock(&turns->lock);
}

/* The mean of the states, at unit length. The sum has the same direction, so nothing is divided. */
static void pool(const float *states, size_t tokens, size_t dimension, float *vector)
{
	double squares = 0;

	for (size_t token = 0; token < tokens; token++)
		for (size_t i = 0; i < dimension; i++)
			vector[i] += states[token * dimension + i];
	for (size_t i = 0; i < dimension; i++)
		squares += (double)vector[i] * vector[i];
	double scale = squares > 0 ? 1 / sqrt(squares) : 1;
	for (size_t i = 0; i < dimension; i++)
		vector[i] = (float)(vector[i] * scale);
}

static int pool_batch(void *context, const float *states, size_t dimension, struct error *err)
{
	const struct batch *batch = context;
	int rc = vectors_prepare(batch->vectors, dimension, err);

	for (size_t row = 0; rc == 0 && row < batch->rows; row++) {
		const struct sequence *sequence = &batch->sequences[row];

		pool(states + row * batch->columns * dimension,
		     batch->local->folder.pool_first_token ? 1 : sequence->length, dimension,
		     batch->vectors->values + sequence->text * dimension);
	}
	return rc;
}

static int run_batch(struct batch *batch, struct error *err)
{
	struct local *local = batch->local;
	size_t cells = batch->rows * batch->columns;
	CLEANUP(free_pointer) int64_t *arrays = calloc(3 * cells, sizeof(*arrays));
	int32_t padding = wordpiece_padding(local->folder.tokeniser);
	bool queued = batch->vectors->count > 1;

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

	if (queued)
		turn_take(&local->turns);
	int rc = local->onnx->run(local->encoder, &input, pool_batch, batch, err);
	if (queued)
		turn_end(&local->turns);
	return rc;
}

static int longest_first(const void *left, const void *right)
{
	const struct sequence *a = left;
	const struct sequence *b = right;

	if (a->length != b->length)
		return a->length > b->length ? -1 : 1;
	return (a->text > b->text) - (a->text < b->text);
}

/* How many sequences run together: none is padded by more than a sixteenth. */
static size_t batch_rows(const struct sequence *sequences, size_t count)
{
	size_t columns = sequences[0].length;
	size_t rows = 1;

	while (rows < count && (rows + 1) * columns <= BATCH_TOKENS &&
	       columns - sequences[rows].length <= 1 + columns / 16)
		rows++;
	return rows;
}

static int run_sequences(struct local *local, struct sequence *sequences, size_t count,
			 const struct cancel *cancel, struct vectors *vectors, struct error *err)
{
	qsort(sequences, count, sizeof(*sequences), longest_first);
	for (size_t done = 0; done < count;) {
		struct batch batch = {
			.local = local,
			.sequences = sequences + done,
			.rows = batch_rows(sequences + done, count - done),
			.columns = sequences[done].length,
			.vectors = vectors,
		};

		if (cancel_check(cancel, err) < 0 || run_batch(&batch, err) < 0)
			return error_result(err);
		done += batch.rows;
	}
	return 0;
}

static int local_run(void *state, const struct span *texts, const struct cancel *cancel,
		     struct vectors *vectors, struct error *err)
{
	struct local *local = state;
	size_t window = local->folder.max_tokens;
	size_t room = vectors->count < SORTED_TEXTS ? vectors->count : SORTED_TEXTS;
	CLEANUP(free_pointer) int32_t *ids = calloc(room * window, sizeof(*ids));
	struct sequence sequences[SORTED_TEXTS];
	int rc = ids ? 0 : error_nomem(err);

	for (size_t text = 0; rc == 0 && text < vectors->count;) {
		size_t count = 0;

		for (; count < room && text < vectors->count; count++, text++) {
			int32_t *own = ids + count * window;
			size_t length =
				wordpiece_encode(local->folder.tokeniser, texts[text], own, window);

			sequences[count] = (struct sequence){text, length, own};
		}
		rc = run_sequences(local, sequences, count, cancel, vectors, err);
	}
	return rc;
}

static void local_close(void *state)
{
	struct local *local = state;

	if (local->encoder)
		local->onnx->close(local->encoder);
	folder_finish(&local->folder);
	free(local);
}

static int load(struct local *local, const struct source *source, struct error *err)
{
	size_t threads = parallel_width() < MOST_THREADS ? parallel_width() : MOST_THREADS;
	const void *table = NULL;

	if (folder_read(source->path, source->max_tokens, &local->folder, err) < 0)
		return error_result(err);
	if (module_load(ONNX_MODULE, &table, err) < 0)
		return error_prefix(
			err,
			"it needs ONNX Runtime; install libonnxruntime-dev, or put micromamba or conda on the PATH, then set up and build vecfs again: ");
	local->onnx = table;
	return local->onnx->open(local->folder.onnx_file.data, threads, &local->encoder, err);
}

static int local_open(const struct source *source, void **state, struct ruler *ruler,
		      struct error *err)
{
	struct local *local = malloc(sizeof(*local));

	if (!local)
		return error_nomem(err);
	*local = (struct local){
		.turns = {.lock = PTHREAD_MUTEX_INITIALIZER, .moved = PTHREAD_COND_INITIALIZER}};
	int rc = load(local, source, err);
	if (rc < 0) {
		local_close(local);
		return rc;
	}
	*ruler = wordpiece_ruler(local->folder.tokeniser, local->folder.max_tokens);
	*state = local;
	return 0;
}

const struct backend_ops local_ops = {local_open, local_close, local_run};
