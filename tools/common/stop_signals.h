/* Stopping a long command in good order. */
#pragma once

#include "index/base/error.h"

/*
 * From here on, the first SIGINT, SIGTERM or SIGHUP interrupts whatever call is waiting. A second
 * of its kind ends the process. SIGPIPE is ignored.
 */
void stop_signals_catch(void);
/* The one that has come, or 0. */
int stop_signal(void);
extern const struct cancel stop_signals_cancel;
