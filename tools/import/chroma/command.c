/* vecfs import-chroma: walks Chroma's catalogue and makes the same tree in a mount. */
#include "store/format/json/text.h"
#include "store/format/name.h"
#include "tools/common/commands.h"
#include "tools/import/chroma/records.h"
#include "tools/import/chroma/transfer.h"
#include "tools/import/job.h"
#include "tools/import/target.h"

#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
	"Usage: vecfs import-chroma CHROMA_DIR MOUNT\n"
	"Copy every tenant, database, collection and record from CHROMA_DIR, the directory that holds\n"
	"chroma.sqlite3, into MOUNT. Stop Chroma first. CHROMA_DIR is only read.\n\n"
	"  -h, --help  show this help\n\n"
	"If anything is damaged or missing, it imports the rest, says what it left out, and exits\n"
	"with 1. Run it again to finish after an interruption.\n";

static void chroma_import_finish(struct chroma_import *import)
{
	embedders_destroy(import->embedders);
	chroma_queue_finish(&import->queue);
	chroma_database_finish(&import->database);
}

/* Makes the directories of the list's current row, and returns a descriptor of the deepest. */
static int make_directories(sqlite3_stmt *list, int mount, struct buffer *label, struct error *err)
{
	int fd = fcntl(mount, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return error_errno(err, "cannot open the mount");
	for (enum chroma_level level = CHROMA_LEVEL_TENANT; level < CHROMA_LEVEL_COUNT && fd >= 0;
	     level++) {
		struct span original = chroma_catalogue_name(list, level);
		char name[NAME_SIZE];

		if (!original.data)
			break;
		CLEANUP(close_fd) int parent = fd;
		if (!original.size || utf8_valid_prefix(original) < original.size)
			return error_set(err, EINVAL,
					 "the catalogue is damaged: a name is empty or not UTF-8");
		bool shortened = name_for_directory(original, name);
		buffer_printf(label, "%s%s", label->size ? "/" : "", name);
		if (shortened && (level == CHROMA_LEVEL_COLLECTION ||
				  !chroma_catalogue_name(list, level + 1).data))
			say("the name \"%s\" is too long for a directory, and is shortened to %s",
			    original.data, name);
		fd = target_enter(parent, name, err);
	}
	return fd;
}

static int import_entry(struct chroma_import *import, sqlite3_stmt *list, int mount,
			struct buffer *label, struct error *err)
{
	CLEANUP(chroma_collection_finish) struct chroma_collection collection = {0};
	CLEANUP(close_fd) int target = make_directories(list, mount, label, err);

	if (target < 0 || buffer_check(label, err) < 0)
		return error_result(err);
	if (!chroma_catalogue_name(list, CHROMA_LEVEL_COLLECTION).data)
		return 0;
	if (chroma_catalogue_describe(&import->database, list, &collection, err) < 0 ||
	    transfer_collection(import, &collection, label->data, target, err) < 0)
		return error_result(err);
	import->collections++;
	return 0;
}

/* Whether a failure would only be repeated for every later collection. */
static bool is_fatal(int rc)
{
	return job_interrupted() || rc == -ENOSPC || rc == -EROFS || rc == -ENOTCONN ||
	       rc == -ENOMEM;
}

static int import_all(struct chroma_import *import, int mount, struct error *err)
{
	CLEANUP(select_finish) sqlite3_stmt *list = NULL;
	int rc = chroma_catalogue_list(&import->database, &list, err);

	if (rc < 0)
		return rc;
	for (rc = select_step(list, err); rc > 0; rc = select_step(list, err)) {
		CLEANUP(buffer_finish) struct buffer label = {0};

		rc = import_entry(import, list, mount, &label, err);
		if (rc >= 0)
			continue;
		if (is_fatal(rc))
			return rc;
		say("%s: not imported in full: %s", label.size ? label.data : "a tenant",
		    err->message);
		import->incomplete = true;
	}
	return rc;
}

static int load_queue(struct chroma_import *import, struct error *err)
{
	int rc = chroma_queue_load(&import->queue, &import->database, err);

	if (rc != -EIO)
		return rc;
	say("cannot read all of the queue: %s", err->message);
	import->incomplete = true;
	return 0;
}

static int say_summary(const struct chroma_import *import, const char *mount)
{
	char trouble[64] = "";

	if (job_interrupted())
		snprintf(trouble, sizeof(trouble), "; interrupted, so run it again to finish");
	else if (import->left_out)
		snprintf(trouble, sizeof(trouble), "; left out %" PRIu64 " record%s",
			 import->left_out, plural(import->left_out));
	else if (import->incomplete)
		snprintf(trouble, sizeof(trouble), "; with the trouble above");
	say("imported %" PRIu64 " record%s and %" PRIu64 " collection%s into %s, in %.1f s%s",
	    import->imported, plural(import->imported), import->collections,
	    plural(import->collections), mount, job_seconds(), trouble);
	return *trouble ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(const char *folder, const char *mount_path)
{
	CLEANUP(chroma_import_finish)
	struct chroma_import import = {.progress = {.label = folder, .unit = "records"}};
	struct error err;

	if (chroma_database_open(&import.database, folder, &err) < 0) {
		error_prepend(&err, "%s: ", folder);
		return say_failure(&err);
	}
	CLEANUP(close_fd) int mount = target_open_mount(mount_path, &err);
	if (mount < 0 || embedders_create(NULL, &import.embedders, &err) < 0 ||
	    load_queue(&import, &err) < 0)
		return say_failure(&err);

	import.total = chroma_records_total(&import.database);
	if (import_all(&import, mount, &err) < 0 && !job_interrupted()) {
		say("stopped early: %s", err.message);
		import.incomplete = true;
	}
	progress_finish(&import.progress);
	return say_summary(&import, mount_path);
}

int import_chroma_main(int argc, char **argv)
{
	int status;

	if (answer_options("import-chroma", help, argc, argv, &status))
		return status;
	if (argc - optind != 2)
		return say_usage("import-chroma", "give Chroma's directory and a mount");
	job_begin();
	return job_end(run(argv[optind], argv[optind + 1]));
}
