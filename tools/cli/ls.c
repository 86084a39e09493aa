/* vecfs ls: a table of the collections at or below a directory of a mount. */
#include "store/format/display.h"
#include "store/format/json/text.h"
#include "tools/common/answer.h"
#include "tools/common/client.h"
#include "tools/common/commands.h"
#include "tools/common/own_store.h"
#include "tools/common/terminal.h"
#include "tools/import/target.h"

#include <dirent.h>
#include <fcntl.h>
#include <getopt.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <unistd.h>

/* The most that a collection is below any directory: .snapshots, in NAME/TENANT/DATABASE. */
#define LEVELS 4
#define GAP 2

static const char help[] =
	"Usage: vecfs ls [PATH]\n"
	"List the collections at or below PATH, a directory in a mount, with their records, size,\n"
	"dimension, space and embedder. The default is the current directory if that is in a mount,\n"
	"and otherwise your own store. In a pipe the list is TSV, with the size in bytes.\n\n"
	"  -h, --help  show this help\n";

static const struct column {
	const char *heading;
	const char *member;		   /* of stats.json or config.json */
	struct figure (*format)(uint64_t); /* for a number */
} columns[] = {
	{"COLLECTION", "path", NULL},
	{"RECORDS", "records", display_count},
	{"SIZE", "store_bytes", display_size},
	{"DIMENSION", "dimension", display_count},
	{"SPACE", "space", NULL},
	{"EMBEDDER", "embedder", NULL},
};

struct survey {
	json_t *rows;
	bool has_failed; /* for some directory, which has been said */
};

static int add_collection(struct survey *survey, int collection, const char *path,
			  struct error *err)
{
	json_auto_t *row = NULL;
	json_auto_t *config = NULL;

	if (target_read_json(collection, ".live/stats.json", &row, err) < 0 ||
	    target_read_json(collection, "config.json", &config, err) < 0)
		return error_result(err);
	if (json_object_update(row, config) < 0 ||
	    json_object_set_new(row, "path", json_string_nocheck(path)) < 0 ||
	    json_array_append(survey->rows, row) < 0)
		return error_nomem(err);
	return 0;
}

static int is_shown(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN);
}

static void survey_child(struct survey *survey, int parent, const char *parent_path,
			 const char *name, int levels);

/* `path` is what the table calls the directory. */
static int survey_directory(struct survey *survey, int directory, const char *path, int levels,
			    struct error *err)
{
	struct dirent **entries;

	if (faccessat(directory, ".live/query", F_OK, 0) == 0 ||
	    (errno == EACCES && faccessat(directory, "config.json", F_OK, 0) == 0))
		return add_collection(survey, directory, path, err);

	int count = scandirat(directory, ".", &entries, is_shown, alphasort);
	if (count < 0)
		return error_errno(err, "cannot list it");
	for (int i = 0; i < count; i++) {
		if (levels > 0)
			survey_child(survey, directory, path, entries[i]->d_name, levels - 1);
		free(entries[i]);
	}
	free((void *)entries);
	return 0;
}

/* One that cannot be read does not hide the others, and one that has just gone is no failure. */
static void survey_child(struct survey *survey, int parent, const char *parent_path,
			 const char *name, int levels)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct error err;

	if (strcmp(parent_path, ".") != 0)
		buffer_printf(&path, "%s%s", parent_path,
			      parent_path[strlen(parent_path) - 1] == '/' ? "" : "/");
	buffer_add_text(&path, name);

	CLEANUP(close_fd) int fd = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int rc = fd < 0 ? error_errno(&err, "cannot open it") : buffer_check(&path, &err);
	if (rc == 0)
		rc = survey_directory(survey, fd, path.data, levels, &err);
	if (rc == 0 || rc == -ENOENT)
		return;
	say("%s: %s", path.failed ? name : path.data, err.message);
	survey->has_failed = true;
}

static void print_tsv(const json_t *rows, struct buffer *out)
{
	for (size_t row = 0; row < json_array_size(rows); row++) {
		for (size_t i = 0; i < COUNT_OF(columns); i++) {
			const json_t *object = json_array_get(rows, row);
			const json_t *value = json_object_get(object, columns[i].member);

			if (json_is_integer(value))
				buffer_printf(out, "%" JSON_INTEGER_FORMAT,
					      json_integer_value(value));
			else
				text_escape(out, answer_string(object, columns[i].member));
			buffer_add_text(out, i + 1 < COUNT_OF(columns) ? "\t" : "\n");
		}
	}
}

/* Row 0 is the headings. The text may point into `figure`. */
static struct span cell_text(const json_t *rows, size_t row, const struct column *column,
			     struct figure *figure)
{
	const json_t *object = json_array_get(rows, row - 1);
	const json_t *value = json_object_get(object, column->member);

	if (row == 0)
		return span_of(column->heading);
	if (!column->format || !json_is_integer(value))
		return json_is_string(value) ? answer_string(object, column->member) : span_of("-");
	*figure = column->format((uint64_t)json_integer_value(value));
	return span_of(figure->text);
}

static void print_table(const json_t *rows, struct buffer *out)
{
	size_t widths[COUNT_OF(columns)] = {0};
	struct figure figure;

	for (size_t row = 0; row <= json_array_size(rows); row++)
		for (size_t i = 0; i < COUNT_OF(columns); i++)
			widths[i] = MAX(widths[i],
					display_width(cell_text(rows, row, &columns[i], &figure)));
	for (size_t row = 0; row <= json_array_size(rows); row++) {
		size_t pending = 0; /* spaces, added only if something follows them */

		for (size_t i = 0; i < COUNT_OF(columns); i++) {
			struct span text = cell_text(rows, row, &columns[i], &figure);
			size_t slack = widths[i] - display_width(text);

			buffer_printf(out, "%*s", (int)(pending + (columns[i].format ? slack : 0)),
				      "");
			display_add_text(out, text, widths[i]);
			pending = (columns[i].format ? 0 : slack) + GAP;
		}
		buffer_add_text(out, "\n");
	}
}

/* Sets `out` to the collection that a canonical path is inside, if it is inside one. */
static bool find_collection_above(const char *canonical, struct buffer *out)
{
	size_t size = strlen(canonical);

	while (size > 0) {
		size = (size_t)((const char *)memrchr(canonical, '/', size) - canonical);
		buffer_truncate(out, 0);
		buffer_printf(out, "%.*s/.live/query", (int)size, canonical);
		if (!out->failed && access(out->data, F_OK) == 0) {
			buffer_truncate(out, size);
			return true;
		}
	}
	return false;
}

/* 1 in a mount, and 0 on any other FUSE file system, which may be sshfs. Otherwise -1. */
static int is_in_mount(const char *path)
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;

	if (statfs(path, &system) < 0 || system.f_type != FUSE_SUPER_MAGIC)
		return -1;
	return fd >= 0 && client_is_direct(fd);
}

static int list_collections(const char *path, const char *shown_as, struct survey *survey,
			    struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(close_fd) int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0)
		return error_errno(err, "cannot open %s", path);
	if (survey_directory(survey, directory, shown_as, LEVELS, err) < 0)
		return error_prefix(err, "%s: ", path);
	if (!isatty(STDOUT_FILENO))
		print_tsv(survey->rows, &text);
	else if (json_array_size(survey->rows) > 0)
		print_table(survey->rows, &text);
	else if (!survey->has_failed)
		say("there is no collection in %s", path);
	return text.failed ? error_nomem(err) : client_print(buffer_span(&text), err);
}

static int list_own_store(struct survey *survey, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};

	if (own_store_path(&path, err) < 0)
		return error_result(err);
	if (access(path.data, F_OK) < 0)
		return error_set(
			err, ENOENT,
			"you have no store of your own yet; `vecfs sync` makes one, or give a PATH in a mount");
	if (own_store_mount(&path, err) < 0)
		return error_result(err);
	if (isatty(STDOUT_FILENO))
		say("in %s", path.data);
	return list_collections(path.data, isatty(STDOUT_FILENO) ? "." : path.data, survey, err);
}

/* `path` is NULL if none was given. */
static int list(const char *path, struct survey *survey, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer collection = {0};
	CLEANUP(free_pointer) char *canonical = realpath(path ? path : ".", NULL);

	if (!canonical && path)
		return error_errno(err, "cannot open %s", path);
	if (!path && (!canonical || is_in_mount(canonical) < 1))
		return list_own_store(survey, err);
	if (is_in_mount(canonical) < 0)
		return error_set(err, EINVAL, "%s is not in a mount of vecfs", path);
	if (find_collection_above(canonical, &collection))
		return list_collections(collection.data, collection.data, survey, err);
	return list_collections(canonical, path ? path : ".", survey, err);
}

int ls_main(int argc, char **argv)
{
	struct error err;
	int status;

	if (answer_options("ls", help, argc, argv, &status))
		return status;
	if (argc - optind > 1)
		return say_usage("ls", "ls takes at most one PATH");

	json_auto_t *rows = json_array();
	struct survey survey = {.rows = rows};
	int rc = rows ? list(argv[optind], &survey, &err) : error_nomem(&err);

	status = client_exit_status(rc, &err);
	return survey.has_failed ? EXIT_FAILURE : status;
}
