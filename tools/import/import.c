/* vecfs import: takes the two passes over the files, and tells the user how it went. */
#include "tools/common/commands.h"
#include "tools/import/file_import.h"
#include "tools/import/job.h"
#include "tools/import/target.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int say_stopped(struct file_import *import, const struct error *err)
{
	uint64_t kept = import->sink.kept;
	char where[WHERE_SIZE];

	format_location(import->source->label, &import->handler.location, where);
	say("%s: %s; %" PRIu64 " record%s kept", where,
	    job_interrupted() ? "interrupted" : err->message, kept, plural(kept));
	return EXIT_FAILURE;
}

/* The count of new records is lower than the total if ids existed before, or came twice. */
static int say_summary(const struct file_import *import, uint64_t added)
{
	uint64_t kept = import->sink.kept;
	char skipped[48] = "";

	if (import->skipped)
		snprintf(skipped, sizeof(skipped), ", skipped %" PRIu64 " bad row%s",
			 import->skipped, plural(import->skipped));
	say("imported %" PRIu64 " record%s (%" PRIu64 " new) into %s%s, in %.1f s", kept,
	    plural(kept), added < kept ? added : kept, import->arguments->collection, skipped,
	    job_seconds());
	return import->skipped && !kept ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool is_interrupted(void *context)
{
	return job_interrupted();
}

/* Sets *made to the number of directories that were made for the collection. */
static int prepare(struct file_import *import, size_t *made, struct error *err)
{
	const struct import_arguments *arguments = import->arguments;

	import->source = import->sources = calloc(arguments->file_count, sizeof(*import->sources));
	if (!import->sources)
		return error_nomem(err);
	for (size_t i = 0; i < arguments->file_count; i++) {
		const char *path = arguments->files[i];

		import->sources[i] = (struct source){
			.path = path, .label = strcmp(path, "-") ? path : "stdin", .input.fd = -1};
	}
	for (size_t i = 0; i < arguments->file_count; i++)
		if (strcmp(arguments->files[i], "-") != 0 && access(arguments->files[i], R_OK) < 0)
			return error_errno(err, "cannot read %s", arguments->files[i]);
	if (arguments->ids &&
	    id_list_open(&import->ids, arguments->ids, arguments->read.encoding, err) < 0)
		return error_result(err);
	if (arguments->vectors && vector_file_open(&import->vectors, arguments->vectors,
						   (struct cancel){is_interrupted, NULL}, err) < 0)
		return error_result(err);
	import->sink.collection = target_open_collection(arguments->collection, made, err);
	return import->sink.collection;
}

static int import_files(struct file_import *import, size_t *made)
{
	uint64_t before, after;
	struct error err, ignored;

	if (prepare(import, made, &err) < 0 ||
	    target_count(import->sink.collection, &before, &err) < 0)
		return say_failure(&err);

	int rc = precheck_files(import, &err);
	if (rc == 0)
		rc = store_files(import, &err);
	progress_finish(&import->progress);
	if (sink_sync(&import->sink, rc < 0 ? &ignored : &err) < 0 || rc < 0 ||
	    target_count(import->sink.collection, &after, &err) < 0)
		return say_stopped(import, &err);
	return say_summary(import, after > before ? after - before : 0);
}

static int run(const struct import_arguments *arguments)
{
	struct file_import import = {.arguments = arguments, .sink = {.collection = -1, .fd = -1}};
	size_t made = 0;
	int status = import_files(&import, &made);
	bool kept_none = import.sink.kept == 0;

	file_import_finish(&import);
	if (kept_none)
		target_remove_made(arguments->collection, made);
	return status;
}

int import_main(int argc, char **argv)
{
	CLEANUP(import_arguments_finish) struct import_arguments arguments;
	int status = import_arguments_parse(&arguments, argc, argv);

	if (status != ARGUMENTS_RUN)
		return status;
	job_begin();
	return job_end(run(&arguments));
}
