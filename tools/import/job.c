#include "tools/import/job.h"

#include "index/base/clock.h"
#include "tools/common/terminal.h"

#include <signal.h>
#include <unistd.h>

#define TERMINAL_LINES 20

static volatile sig_atomic_t caught;
static double began;

static void catch_signal(int number)
{
	caught = number;
}

void job_begin(void)
{
	/* No SA_RESTART, so that a read from a quiet pipe gives up too. */
	struct sigaction action = {.sa_handler = catch_signal, .sa_flags = SA_RESETHAND};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	began = time_elapsed();
}

bool job_interrupted(void)
{
	return caught != 0;
}

double job_seconds(void)
{
	return time_elapsed() - began;
}

int job_end(int status)
{
	if (caught)
		raise(caught);
	return status;
}

void job_left_out(const char *where, const char *cause)
{
	static uint64_t count;

	if (++count <= TERMINAL_LINES || !isatty(STDERR_FILENO))
		say("%s: left out: %s", where, cause);
	else if (count == TERMINAL_LINES + 1)
		say("more are left out; send standard error to a file for the whole list");
}
