/* What the readers of all formats have in common. A reader knows nothing of the mount. */
#pragma once

#include "store/format/json/text.h"
#include "store/format/record.h"
#include "tools/import/reader/input.h"

#define NOT_UTF8 "the text is not UTF-8; name its encoding, such as --encoding windows-1252"

enum column_role {
	ROLE_ID,
	ROLE_TEXT,
	ROLE_VECTOR,
	ROLE_METADATA,
	ROLE_IGNORED,
};

enum decimal_mark {
	DECIMAL_UNKNOWN,
	DECIMAL_POINT,
	DECIMAL_COMMA,
};

/* What becomes of the spaces round a cell that is not in quotes. */
enum cell_spaces {
	SPACES_UNKNOWN,
	SPACES_DROP,
	SPACES_KEEP,
};

/* The command's options. A member that is zero is detected from the file. */
struct read_options {
	const char *format, *encoding;
	const char *column[ROLE_METADATA]; /* by role; "" for none */
	const char *metadata_column;
	const char *records; /* the path of the member that holds them; "." for the whole value */
	const char **as_text, **ignored;
	size_t as_text_count, ignored_count;
	bool flatten;
	bool hits;	     /* the rows are the lines of an answer */
	bool vectors_beside; /* another file has the vectors, so a row needs no text or vector */
	char delimiter;
	enum decimal_mark decimal;
	enum cell_spaces spaces;
	bool quotes, no_quotes, no_header;
	uint64_t header_line;
};

/* A location in the input. Each member counts from 1, and is 0 where it does not apply. */
struct location {
	uint64_t row; /* among the records, good or bad */
	uint64_t line;
	size_t column;
};

/*
 * The callbacks through which a reader hands over its rows. The reader keeps `location` at the
 * current row, or at the cause of its failure. All but accept and reject may be NULL.
 */
struct row_handler {
	struct location location;
	/* The column that the row's id is from, if its name only suggests an id. Otherwise empty.
	 */
	struct label guessed_id;
	/* Shown each row while a table is scanned. The id is empty if the row has none. */
	int (*preview)(struct row_handler *handler, struct span id, bool has_vector,
		       struct error *err);
	/* Takes a good row. It may change the record, but the reader still owns it. */
	int (*accept)(struct row_handler *handler, struct record *record, struct error *err);
	/* Told of a bad row, whose cause is in err. Returns 0 to go on. */
	int (*reject)(struct row_handler *handler, struct error *err);
	/* Told the number of rows before the first, where it can be known. */
	int (*expect)(struct row_handler *handler, uint64_t rows, struct error *err);
	/* Told of a choice that the user may not expect. */
	void (*note)(struct row_handler *handler, const char *message);
};

PRINTF(2, 3) void row_handler_note(struct row_handler *handler, const char *format, ...);
int row_handler_expect(struct row_handler *handler, uint64_t rows, struct error *err);
/*
 * Whether an error is the fault of one row, so that the next may be fine. ENOTUNIQ is a row that
 * has two readings.
 */
bool is_bad_row(int rc);
/*
 * `rc` is the result of making the record. Calls accept if that succeeded and reject if the row is
 * bad, and returns any other failure.
 */
int row_handler_deliver(struct row_handler *handler, int rc, struct record *record,
			struct error *err);
/* Gives the record one vector, with its values not yet set. */
int record_resize_vector(struct record *record, size_t dimension, struct error *err);

/* Whether --ignore names this path. */
bool read_options_ignore(const struct read_options *options, struct span path);
/* Steps over `name` and the dot after it, if a path such as result.points starts with it. */
bool path_skip(struct span *path, struct span name);

typedef int reader_function(struct input *input, const struct read_options *options,
			    struct row_handler *handler, struct error *err);

reader_function read_json, read_table, read_exported_csv, read_npy, read_fvecs;

bool format_is_known(const char *format);
/* Picks the reader by the flag, the content and the file's name. Makes a text input UTF-8. */
int format_detect(struct input *input, const char *path, const struct read_options *options,
		  reader_function **out, struct error *err);
