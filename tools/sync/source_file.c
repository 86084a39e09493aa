#include "tools/sync/source_file.h"

#include "index/base/json_tree.h"
#include "store/format/metadata.h"
#include "tools/common/decode.h"
#include "tools/common/terminal.h"
#include "tools/sync/convert.h"
#include "tools/sync/front_matter.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define SAMPLE_SIZE 8000 /* as much as git looks at to tell a binary file */
#define NOTE_EXTENSIONS " md markdown mdown mdx qmd rmd txt "
#define TEXT_EXTENSIONS NOTE_EXTENSIONS "rst org adoc tex csv tsv "

static bool has_extension(const char *path, const char *extensions)
{
	char word[16];

	return snprintf(word, sizeof(word), " %s ", file_extension(path)) < (int)sizeof(word) &&
	       strcasestr(extensions, word);
}

int source_file_open(const struct source_folder *source, const char *path, struct stat *st,
		     struct error *err)
{
	/* Since the scan, it may have become a link or a pipe. */
	int fd =
		openat(source->fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
		return error_errno(err, "cannot open it");
	if (fd >= 0 && fstat(fd, st) == 0 && S_ISREG(st->st_mode))
		return fd;
	close_fd(&fd);
	return error_set(err, ENOENT, "it is gone");
}

bool source_file_is_binary(const struct source_folder *source, const char *path, int fd)
{
	char start[SAMPLE_SIZE];

	if (file_format_of(path) != FILE_PLAIN || has_extension(path, TEXT_EXTENSIONS))
		return false;
	ssize_t size = pread(fd, start, sizeof(start), 0);

	return size > 0 && decode_is_binary((struct span){start, (size_t)size}, source->encoding);
}

static int read_text(const struct source_folder *source, const char *path, int fd,
		     const struct stat *st, struct buffer *text, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer bytes = {0};
	enum file_format format = file_format_of(path);
	size_t limit = format == FILE_PLAIN ? TEXT_LIMIT : CONVERTED_LIMIT;

	if ((uint64_t)st->st_size > limit)
		return error_set(err, EINVAL, "too large: over %zu MiB", limit >> 20);
	if (format != FILE_PLAIN)
		return convert_file(fd, format, source->encoding, text, err);
	if (read_to_end(fd, limit, &bytes) < 0)
		return error_errno(err, "cannot read it");
	int rc = decode_text(buffer_span(&bytes), source->encoding, text, err);

	if (rc == -EILSEQ)
		err->code = EINVAL;
	return rc < 0 ? error_result(err) : 0;
}

/* `dir`, `ext`, `size` and `modified`; NULL without memory. */
static json_t *describe(const char *id, const struct stat *st)
{
	CLEANUP(free_pointer) char *extension = strdup(file_extension(id));
	const char *slash = strrchr(id, '/');
	char modified[FILE_TIME_SIZE];

	if (!extension)
		return NULL;
	for (char *letter = extension; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	file_time_format(st->st_mtim.tv_sec, modified);
	return json_pack("{s:s%,s:s,s:I,s:s}", "dir", slash ? id : ".",
			 slash ? (size_t)(slash - id) : 1, "ext", extension, "size",
			 (json_int_t)st->st_size, "modified", modified);
}

int source_file_read(const struct source_folder *source, const char *path, int fd,
		     const struct stat *st, struct record *record, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer json = {0};
	json_auto_t *metadata = json_object();

	file_id_add(&record->id, span_of(path));
	file_uri_add(&record->uri, source->path, path);
	if (!metadata || record->id.failed || record->uri.failed)
		return error_nomem(err);
	if (read_text(source, path, fd, st, &record->document, err) < 0)
		return error_result(err);

	if (has_extension(path, NOTE_EXTENSIONS) &&
	    front_matter_read(buffer_span(&record->document), metadata, err) < 0) {
		if (err->code != EINVAL)
			return error_result(err);
		say("%s: its front matter is taken as text only: %s", record->id.data,
		    err->message);
	}
	if (json_object_update_new(metadata, describe(record->id.data, st)) < 0)
		return error_nomem(err);
	if (json_tree_print(metadata, &json, err) < 0)
		return error_result(err);
	return metadata_parse(buffer_span(&json), &record->metadata, err);
}
