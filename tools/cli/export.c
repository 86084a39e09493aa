/* vecfs export: streams a collection's `export` file into JSON Lines, CSV or .npy. */
#include "store/format/json/text.h"
#include "store/format/record.h"
#include "tools/cli/output_file.h"
#include "tools/common/client.h"
#include "tools/common/commands.h"
#include "tools/common/decode.h"
#include "tools/common/terminal.h"
#include "tools/import/job.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/table/exported_csv.h"

#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES ((size_t)1 << 20)
/* An .npy starts with a magic string, a version and the size of the text that follows them. */
#define NPY_START "\x93NUMPY\x01\x00\x76\x00"
#define NPY_TEXT_SIZE 0x76

static const char help[] =
	"Usage: vecfs export COLLECTION FILE [--format FORMAT]\n"
	"Write the records of COLLECTION, a directory in a mount, to FILE, or to standard output\n"
	"for -. `vecfs import` reads each format back.\n\n"
	"  --format FORMAT  jsonl, csv or npy (default: by FILE's name; jsonl for -)\n"
	"  -h, --help       show this help\n\n"
	"jsonl and csv hold all of each record, with its passages. In csv, a text that a\n"
	"spreadsheet would take for a formula has an apostrophe in front.\n"
	"NAME.npy holds a row of float32 for each record, and NAME.ids their ids, one a line. A\n"
	"record that has passages gets the mean of their vectors.\n";

struct exporter {
	const struct export_format *format;
	struct output_file file, ids;
	struct buffer ids_path;
	uint64_t records; /* that were written */

	/* For .npy. */
	size_t dimension;
	uint64_t averaged, without_vector;
};

struct export_format {
	const char *name;
	/* Each appends to what the files have pending. `begin` and `end` are optional. */
	int (*begin)(struct exporter *exporter, struct error *err);
	int (*add)(struct exporter *exporter, struct span record, struct error *err);
	int (*end)(struct exporter *exporter, struct error *err);
};

static int add_json(struct exporter *exporter, struct span record, struct error *err)
{
	buffer_add_span(&exporter->file.pending, record);
	buffer_add_text(&exporter->file.pending, "\n");
	exporter->records++;
	return 0;
}

static int begin_csv(struct exporter *exporter, struct error *err)
{
	exported_csv_add_header(&exporter->file.pending);
	return 0;
}

static int add_csv(struct exporter *exporter, struct span record, struct error *err)
{
	exporter->records++;
	return exported_csv_add_row(&exporter->file.pending, record, err);
}

static void add_npy_header(struct exporter *exporter)
{
	char text[NPY_TEXT_SIZE];

	snprintf(text, sizeof(text),
		 "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRIu64 ", %zu), }",
		 exporter->records, exporter->dimension);
	buffer_add(&exporter->file.pending, NPY_START, sizeof(NPY_START) - 1);
	buffer_printf(&exporter->file.pending, "%-*s\n", NPY_TEXT_SIZE - 1, text);
}

/* The header is written again at the end, when the number of rows is known. */
static int begin_npy(struct exporter *exporter, struct error *err)
{
	const char *path = exporter->file.path;
	size_t stem = strlen(path);

	if (lseek(exporter->file.fd, 0, SEEK_CUR) < 0)
		return error_set(err, ESPIPE,
				 "npy needs a file's name, since the ids go beside it");
	if (stem >= strlen(".npy") && strcasecmp(path + stem - strlen(".npy"), ".npy") == 0)
		stem -= strlen(".npy");
	buffer_printf(&exporter->ids_path, "%.*s.ids", (int)stem, path);
	if (exporter->ids_path.failed)
		return error_nomem(err);
	add_npy_header(exporter);
	return output_file_open(&exporter->ids, exporter->ids_path.data, err);
}

/* Whether --ids would read it back as it is. */
static bool fits_on_a_line(struct span id)
{
	struct span rest = id;

	return span_trim(id).size > 0 && !span_skip(&rest, "\xEF\xBB\xBF") &&
	       !memchr(id.data, '\n', id.size) && !memchr(id.data, '\r', id.size) &&
	       !memchr(id.data, '\0', id.size);
}

static int add_npy(struct exporter *exporter, struct span json, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};

	if (record_parse(json, &record, err) < 0)
		return error_result(err);
	if (record.vector_count == 0) {
		exporter->without_vector++;
		return 0;
	}
	if (!fits_on_a_line(buffer_span(&record.id)))
		return error_set(err, EINVAL,
				 "the id \"%s\" cannot be a line of %s; export to .jsonl or .csv",
				 label_of(buffer_span(&record.id)).text, exporter->ids.path);
	if (exporter->records > 0 && record.dimension != exporter->dimension)
		return error_set(err, EAGAIN,
				 "the collection's dimension changed; export it again");
	for (size_t i = 0; record.vector_count > 1 && i < record.dimension; i++) {
		double sum = 0;

		for (size_t passage = 0; passage < record.vector_count; passage++)
			sum += record.vectors[passage * record.dimension + i];
		record.vectors[i] = (float)(sum / (double)record.vector_count);
	}
	buffer_add(&exporter->file.pending, record.vectors, record.dimension * sizeof(float));
	buffer_printf(&exporter->ids.pending, "%s\n", record.id.data);
	exporter->dimension = record.dimension;
	exporter->averaged += record.vector_count > 1;
	exporter->records++;
	return 0;
}

static int end_npy(struct exporter *exporter, struct error *err)
{
	if (lseek(exporter->file.fd, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot write %s", exporter->file.path);
	add_npy_header(exporter);
	if (exporter->averaged)
		say("%" PRIu64
		    " row%s the mean of a record's passages; .jsonl and .csv keep each one",
		    exporter->averaged, exporter->averaged == 1 ? " is" : "s are each");
	if (exporter->without_vector)
		say("left out %" PRIu64 " record%s with no vector", exporter->without_vector,
		    plural(exporter->without_vector));
	return output_file_commit(&exporter->ids, err);
}

static const struct export_format *format_named(const char *name)
{
	static const struct export_format formats[] = {
		{"jsonl", .add = add_json},
		{"ndjson", .add = add_json},
		{"csv", begin_csv, .add = add_csv},
		{"npy", begin_npy, add_npy, end_npy},
	};

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcasecmp(name, formats[i].name) == 0)
			return &formats[i];
	return NULL;
}

/* Writes the whole lines at the start of `text`, and leaves the rest there. */
static int write_lines(struct exporter *exporter, struct buffer *text, struct error *err)
{
	const char *last_break = memrchr(text->data, '\n', text->size);
	size_t whole = last_break ? (size_t)(last_break + 1 - text->data) : 0;

	for (struct span lines = {text->data, whole}; lines.size > 0;)
		if (exporter->format->add(exporter, take_line(&lines), err) < 0)
			return error_result(err);
	memmove(text->data, text->data + whole, text->size - whole);
	buffer_truncate(text, text->size - whole);
	if (exporter->ids.path && output_file_flush(&exporter->ids, err) < 0)
		return error_result(err);
	return output_file_flush(&exporter->file, err);
}

static int copy_records(struct exporter *exporter, int source, struct error *err)
{
	CLEANUP(progress_finish)
	struct progress progress = {.label = "exporting", .unit = "records"};
	CLEANUP(buffer_finish) struct buffer text = {0};
	bool shows_records = exporter->file.fd < 0 && isatty(STDOUT_FILENO);
	struct stat status = {0};
	uint64_t done = 0;

	fstat(source, &status);
	for (ssize_t size = 1; size > 0;) {
		char *room = buffer_reserve(&text, READ_BYTES);

		if (!room)
			return error_nomem(err);
		size = read(source, room, READ_BYTES);
		if (job_interrupted())
			return error_set(err, EINTR, "interrupted");
		if (size < 0)
			return mount_failure(source, err);
		buffer_advance(&text, (size_t)size);
		if (write_lines(exporter, &text, err) < 0)
			return error_result(err);
		done += (uint64_t)size;
		if (!shows_records)
			progress_update(&progress, done, (uint64_t)status.st_size,
					exporter->records);
	}
	return text.size ? error_set(err, EIO, "the collection's export ends inside a record") : 0;
}

static void exporter_finish(struct exporter *exporter)
{
	output_file_finish(&exporter->file);
	output_file_finish(&exporter->ids);
	buffer_finish(&exporter->ids_path);
}

static int export_collection(const char *collection_path, const char *path,
			     const struct export_format *format, struct error *err)
{
	CLEANUP(exporter_finish) struct exporter exporter = {format, .file.fd = -1, .ids.fd = -1};
	CLEANUP(close_fd) int collection = client_open_collection(collection_path, err);

	if (collection < 0)
		return collection;

	CLEANUP(close_fd) int source = client_open_live(collection, "export", O_RDONLY, err);
	if (source < 0 || client_check_uncached(source, err) < 0 ||
	    output_file_open(&exporter.file, path, err) < 0 ||
	    (format->begin && format->begin(&exporter, err) < 0) ||
	    copy_records(&exporter, source, err) < 0 ||
	    (format->end && format->end(&exporter, err) < 0) ||
	    output_file_commit(&exporter.file, err) < 0)
		return error_result(err);
	if (exporter.file.fd >= 0)
		say("exported %" PRIu64 " record%s to %s%s%s, in %.1f s", exporter.records,
		    plural(exporter.records), path, exporter.ids.path ? " and " : "",
		    exporter.ids.path ? exporter.ids.path : "", job_seconds());
	return 0;
}

int export_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"format", required_argument, NULL, 'f'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	const struct export_format *format = NULL;
	struct error err;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (option != 'f')
			return say_bad_option("export", option, argv);
		format = format_named(optarg);
		if (!format)
			return say_usage("export", "--format takes jsonl, csv or npy, not '%s'",
					 optarg);
	}
	if (argc - optind != 2)
		return say_usage("export", "export takes a COLLECTION and a FILE");

	const char *path = argv[optind + 1];
	const char *dot = strrchr(path, '.');
	if (!format && (dot || strcmp(path, "-") == 0))
		format = format_named(dot ? dot + 1 : "jsonl");
	if (!format)
		return say_usage("export", "%s does not end in .jsonl, .csv or .npy; give --format",
				 path);
	job_begin();
	return job_end(
		client_exit_status(export_collection(argv[optind], path, format, &err), &err));
}
