/*
 * How a synced file is named in its record. The id is its path below the folder, and the uri is its
 * whole path, exactly. A record is one that sync made if the two agree.
 */
#pragma once

#include "index/base/bytes.h"

/* Appends the id of a path: the path itself, with any byte that is not UTF-8 as \xNN. */
void file_id_add(struct buffer *out, struct span path);
/* Appends the file: URI of `path` below `folder`, which is canonical. */
void file_uri_add(struct buffer *out, const char *folder, const char *path);
/* Whether a uri, which may be absent, is that of a file. */
bool uri_is_file(struct span uri);
/* Whether sync made this record from a file in `folder`. If so, `path` is set to its path there. */
bool file_record_path(struct span id, struct span uri, const char *folder, struct buffer *path);

#define FILE_TIME_SIZE 32

/* Writes a time as the metadata key `modified` has it. */
void file_time_format(int64_t seconds, char out[FILE_TIME_SIZE]);

enum file_format {
	FILE_PLAIN,
	FILE_PDF,
	FILE_DOCX,
	FILE_ODT,
	FILE_HTML,
	FILE_NOTEBOOK,
};

/* What follows the last dot of the path's name, or "" if that has none after its start. */
const char *file_extension(const char *path);
/* By the extension. The record of any file but a plain one holds the text that was extracted. */
enum file_format file_format_of(const char *path);
