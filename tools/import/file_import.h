/*
 * The state of one `vecfs import`. It goes over its files twice: precheck.c looks for whatever has
 * two readings, and then store_rows.c stores them. JSON or a matrix that comes alone through a pipe
 * is stored as it arrives, and checked on the way.
 *
 * ECANCELED is a stop for two readings. Rows that have not been sent by then are dropped.
 */
#pragma once

#include "tools/common/terminal.h"
#include "tools/import/arguments.h"
#include "tools/import/id_list.h"
#include "tools/import/model_check.h"
#include "tools/import/seen_ids.h"
#include "tools/import/sink.h"
#include "tools/import/vector_file.h"

#include <jansson.h>
#include <limits.h>

#define WHERE_SIZE (PATH_MAX + 64)

struct source {
	const char *path, *label;
	struct input input;    /* closed between the passes, if it can be opened again */
	reader_function *read; /* once it has been opened */
	bool is_pipe, is_streamed;
	struct table *table; /* if it is one */
	uint64_t rows;	     /* or 0 if that is not known */
};

enum embedding_verdict {
	EMBEDDING_UNCHECKED,
	EMBEDDING_ALLOWED,
	EMBEDDING_REFUSED,
};

struct file_import {
	struct row_handler handler; /* first, so that its callbacks can find the rest */
	const struct import_arguments *arguments;
	struct source *sources; /* one for each file */
	struct source *source;	/* the one that is being read */
	struct id_list ids;
	struct vector_file vectors;
	struct seen_ids seen;
	struct sink sink;
	uint64_t skipped;
	json_t *type_votes; /* by column name; see table.h */

	/* Whether some rows have a vector, and some a text alone, and whether those can be mixed.
	 */
	bool has_vectors, has_bare_texts;
	struct source *first_bare_source; /* with its location, where a stop points */
	struct location first_bare_location;
	struct model_check model_check;
	enum embedding_verdict verdict;
	struct error refusal;

	bool storing;
	struct progress progress;
	uint64_t handled_before; /* rows that were kept or skipped before this file */
	struct buffer id_prefix;
	bool may_collide; /* the collection had records when the file was begun */
	size_t texts_waiting, texts_per_batch; /* on a terminal; see pace_texts */
};

/* Whether a reader gives whole records, with no scan of the file first. */
static inline bool reads_whole_records(reader_function *read)
{
	return read == read_json || read == read_exported_csv;
}

void file_import_finish(struct file_import *import);

/* Makes a source the one that is being read, and opens it unless it is open. */
int file_import_enter(struct file_import *import, struct source *source, struct error *err);
/* Delivers the present source's rows to the handler. */
int file_import_read(struct file_import *import, struct error *err);
void file_import_show_progress(struct file_import *import);
/* Says a note about the present source. It suits the handler's `note`. */
void file_import_note(struct row_handler *handler, const char *message);
/* Checks the number of rows against --ids and --vectors. It suits the handler's `expect`. */
int file_import_expect(struct row_handler *handler, uint64_t rows, struct error *err);

/*
 * Notes the present row's id. If an earlier row had it, that is a stop when the id's column is a
 * guess. Otherwise the earlier row is replaced, which is said when it happens.
 */
int file_import_check_id(struct file_import *import, struct span id, struct error *err);
/* Decides, once rows of both kinds have been seen, whether texts may be embedded. */
int file_import_check_model(struct file_import *import, struct error *err);

void format_location(const char *file, const struct location *location, char where[WHERE_SIZE]);

int precheck_files(struct file_import *import, struct error *err);
int store_files(struct file_import *import, struct error *err);
