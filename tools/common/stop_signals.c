#include "tools/common/stop_signals.h"

#include "index/base/bytes.h"

#include <signal.h>

static volatile sig_atomic_t received;

static void note_signal(int number)
{
	received = number;
}

static bool is_stopping(void *context)
{
	return received != 0;
}

const struct cancel stop_signals_cancel = {is_stopping, NULL};

int stop_signal(void)
{
	return received;
}

void stop_signals_catch(void)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
	struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND}, former;

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (sigaction(numbers[i], NULL, &former) == 0 && former.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
}
