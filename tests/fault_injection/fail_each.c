/*
 * Runs the workload once for each N, failing its Nth allocation, or its Nth write or sync. A step
 * must then do just what it does with no fault, or give an error, change all or nothing, and work
 * at a second try. The store must end sound, with no descriptor left open.
 *
 * Usage: fail_each FOLDER ENOMEM|EIO|ENOSPC once|lasting FIRST STRIDE
 */
#include "store/local.h"
#include "store/local/disk/disk.h"
#include "tests/fault_injection/faults.h"
#include "tests/fault_injection/workload.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STEPS_MAX 64
#define DESCRIPTORS_MAX 64

/* Of each step, in the run with no fault. */
static struct buffer outputs[STEPS_MAX], states[STEPS_MAX];
static long target;

static void require(bool holds, const struct step *step, const char *what, const char *detail)
{
	if (holds)
		return;
	printf("N=%ld, step %td (%s): %s: %s\n", target, step - workload_steps, step->name, what,
	       detail);
	fflush(stdout);
	_exit(1);
}

static const char *text_of(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

static bool same(const struct buffer *a, const struct buffer *b)
{
	return strcmp(text_of(a), text_of(b)) == 0;
}

static bool starts_with(const struct buffer *text, const struct buffer *start)
{
	return strncmp(text_of(text), text_of(start), start->size) == 0;
}

static int attempt(struct workload *work, const struct step *step, int fault)
{
	buffer_finish(&work->output);
	fault_plan->code = fault;
	int rc = step->run(work, step);
	fault_plan->code = 0;
	return rc;
}

static void check_state(struct workload *work, const struct step *step, bool may_be_undone)
{
	CLEANUP(buffer_finish) struct buffer state = {0};
	const struct buffer *wanted = &states[step - workload_steps];

	require(workload_describe(work, &state) == 0, step, "cannot read", work->err.message);
	if (may_be_undone && step->in_parts && starts_with(wanted, &state) &&
	    starts_with(&state, wanted - 1))
		return;
	require(same(&state, wanted) ||
			(may_be_undone && step > workload_steps && same(&state, wanted - 1)),
		step, "wrong records", text_of(&state));
}

static void recover(struct workload *work, const struct step *step, int fault, int rc)
{
	/* SQLite does not always pass on why a write failed. */
	require(rc == -fault || (fault == ENOSPC && rc == -EIO), step, strerrorname_np(-rc),
		work->err.message);
	require(work->err.code == -rc && work->err.message[0], step, "no sentence", "");
	check_state(work, step, true);
	rc = attempt(work, step, 0);
	require(rc >= 0 || rc == -step->repeated, step, "the second try failed", work->err.message);
}

static void print_fault(void *context, const char *sentence)
{
	puts(sentence);
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* Returns how many steps gave an error. */
static int run_with_fault(const char *dir, int fault)
{
	struct workload work = {.dir = dir};
	const struct step *step = workload_steps;
	int descriptors = count_descriptors();
	int errors = 0;

	fault_plan->countdown = target;
	fault_plan->failures = 0;
	for (; step->run; step++) {
		int rc = attempt(&work, step, fault_plan->failures ? 0 : fault);

		errors += rc < 0;
		if (rc < 0)
			recover(&work, step, fault, rc);
		require(same(&work.output, &outputs[step - workload_steps]), step, "wrong answer",
			text_of(&work.output));
		if (fault_plan->failures)
			check_state(&work, step, false);
	}
	step--;
	require(store_check(dir, false, print_fault, NULL, &work.err) == 0, step, "unsound", "");
	require(count_descriptors() == descriptors, step, "a descriptor is left open", "");
	disk_remove_tree(dir);
	return errors;
}

static void learn(const char *dir)
{
	struct workload work = {.dir = dir};

	for (const struct step *step = workload_steps; step->run; step++) {
		size_t i = (size_t)(step - workload_steps);

		require(attempt(&work, step, 0) >= 0 && workload_describe(&work, &states[i]) == 0,
			step, "failed with no fault", work.err.message);
		buffer_set(&outputs[i], buffer_span(&work.output));
	}
	disk_remove_tree(dir);
}

int main(int argc, char **argv)
{
	if (argc != 6)
		return 2;

	int fault = !strcmp(argv[2], "ENOMEM") ? ENOMEM : !strcmp(argv[2], "EIO") ? EIO : ENOSPC;
	long stride = strtol(argv[5], NULL, 10);
	long runs = 0;
	long errors = 0;

	fault_plan->lasting = !strcmp(argv[3], "lasting");
	learn(argv[1]);
	for (target = strtol(argv[4], NULL, 10); runs == 0 || fault_plan->failures;
	     target += stride) {
		errors += run_with_fault(argv[1], fault);
		runs++;
	}
	printf("%ld runs, %ld errors\n", runs, errors);
	return 0;
}
