#include "store/local/upkeep/janitor.h"

#include "store/local/state/worker.h"
#include "store/local/upkeep/purge.h"
#include "store/local/upkeep/vacuum.h"

#include <stdlib.h>

/*
 * The promise is a second, which has to cover a pause and a pass. A slow pass shortens the next
 * pause, but only to a minimum, since writers wait through part of each pass.
 */
#define PAUSE_SECONDS 0.4
#define PAUSE_SECONDS_MIN 0.15
#define CUTTING_SECONDS 0.03
/* Free space is left for reuse while there is little of it, the more so in a busy store. */
#define KEEP_BYTES ((int64_t)256 << 10)
#define KEEP_ONE_IN_WHEN_BUSY 4

struct janitor {
	struct local_store *store;
	struct worker worker;
	bool may_have_free_space;
	int reported; /* the latest failure, which is not repeated */
};

static int give_back_space(struct janitor *janitor, bool busy, struct error *err)
{
	double deadline = time_elapsed() + CUTTING_SECONDS;
	int64_t total;
	int64_t unused;
	int rc = engine_space(janitor->store->engine, &total, &unused, err);

	if (rc < 0)
		return rc;
	janitor->may_have_free_space = unused > KEEP_BYTES;
	if (unused <= KEEP_BYTES || (busy && unused < total / KEEP_ONE_IN_WHEN_BUSY))
		return 0;
	while ((rc = vacuum_step(janitor->store, err)) > 0 && time_elapsed() < deadline)
		;
	return rc;
}

static double run_pass(void *context)
{
	struct janitor *janitor = context;
	struct local_store *store = janitor->store;
	bool busy = engine_is_dirty(store->engine);
	double started = time_elapsed();
	struct error cutting;
	struct error err;

	/* A failure here is not reported: the space is given back in a later pass. */
	if (busy || janitor->may_have_free_space)
		give_back_space(janitor, busy, &cutting);

	int rc = local_sync_promptly(store, &err);
	if (rc < 0 && rc != janitor->reported)
		report_failure(store, NULL, &err);
	janitor->reported = rc;

	double pause = PAUSE_SECONDS - (time_elapsed() - started);
	return pause > PAUSE_SECONDS_MIN ? pause : PAUSE_SECONDS_MIN;
}

int janitor_start(struct local_store *store, struct janitor **out, struct error *err)
{
	struct janitor *janitor = calloc(1, sizeof(*janitor));

	if (!janitor)
		return error_nomem(err);
	janitor->store = store;
	janitor->may_have_free_space = true;

	int rc = worker_start(&janitor->worker, "vecfs-janitor", run_pass, janitor, err);
	if (rc < 0)
		free(janitor);
	else
		*out = janitor;
	return rc;
}

void janitor_stop(struct janitor *janitor)
{
	struct error err;

	if (!janitor)
		return;
	worker_stop(&janitor->worker);
	if (logs_trim(janitor->store, &err) < 0)
		report_failure(janitor->store, NULL, &err);
	free(janitor);
}
