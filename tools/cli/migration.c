#include "tools/cli/migration.h"

#include "store/local.h"
#include "tools/common/terminal.h"

#include <unistd.h>

#define MIGRATION_QUIET_RECORDS 1000

struct migration_display {
	const char *store;
	struct progress bar;
	uint64_t tenths_said;
	bool has_begun;
};

/* Off a terminal, as in a service's journal, a line for each tenth takes the place of the bar. */
static void show_migration(void *context, uint64_t done, uint64_t total)
{
	struct migration_display *display = context;
	uint64_t tenths = total ? done * 10 / total : 0;

	if (!display->has_begun)
		say("migrating %s from format 1 to format 2: %llu records", display->store,
		    (unsigned long long)total);
	display->has_begun = true;
	progress_update(&display->bar, done, total, done);
	if (!isatty(STDERR_FILENO) && total >= MIGRATION_QUIET_RECORDS &&
	    tenths > display->tenths_said)
		say("migrating: %llu%%", (unsigned long long)tenths * 10);
	display->tenths_said = tenths;
}

int migrate_with_progress(const char *store, struct error *err)
{
	struct migration_display display = {.store = store,
					    .bar = {.label = "migrating", .unit = "records"}};
	int rc = store_migrate(store, show_migration, &display, err);

	progress_finish(&display.bar);
	if (rc > 0)
		say("%s now has format 2", store);
	return rc;
}
