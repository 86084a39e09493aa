#include "tools/import/reader/input.h"

#include <assert.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	HEAD_SIZE = 4096,
	CHUNK_SIZE = 32768,
};

ssize_t input_read(struct input *input, uint64_t offset, void *data, size_t size, struct error *err)
{
	ssize_t got;

	if (input->cancel.requested && cancel_check(&input->cancel, err) < 0)
		return error_result(err);
	if (input->seekable) {
		got = pread(input->fd, data, size, (off_t)offset);
	} else if (offset < input->head.size) {
		size_t left = input->head.size - offset;

		got = (ssize_t)(left < size ? left : size);
		memcpy(data, input->head.data + offset, (size_t)got);
	} else {
		got = read(input->fd, data, size);
	}
	if (got < 0)
		return error_errno(err, "cannot read");
	input->consumed += (uint64_t)got;
	return got;
}

ssize_t input_read_fully(struct input *input, uint64_t offset, void *data, size_t size,
			 struct error *err)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got =
			input_read(input, offset + done, (char *)data + done, size - done, err);

		if (got < 0)
			return got;
		if (got == 0)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

void input_begin_pass(struct input *input, bool prescanning)
{
	input->consumed = 0;
	input->prescanning = prescanning;
}

int input_adopt(struct input *input, int fd, struct error *err)
{
	struct stat status;

	*input = (struct input){.fd = fd, .cancel = input->cancel};
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, "cannot open");
	if (S_ISDIR(status.st_mode))
		return error_set(
			err, EISDIR,
			"this is a folder; name the files in it, or index its documents with `vecfs sync`, or for Chroma's use `vecfs import-chroma`");
	input->seekable = S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0;
	input->size = input->seekable ? (uint64_t)status.st_size : 0;

	char *head = buffer_reserve(&input->head, HEAD_SIZE);
	if (!head)
		return error_nomem(err);
	ssize_t got = input_read_fully(input, 0, head, HEAD_SIZE, err);
	if (got < 0)
		return (int)got;
	buffer_advance(&input->head, (size_t)got);
	input_begin_pass(input, false);
	return 0;
}

int input_open(struct input *input, const char *path, struct error *err)
{
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);

	return input_adopt(input, fd, err);
}

void input_finish(struct input *input)
{
	close_fd(&input->fd);
	buffer_finish(&input->head);
}

bool input_starts_with(const struct input *input, struct span magic)
{
	return input->head.size >= magic.size && !memcmp(input->head.data, magic.data, magic.size);
}

struct span input_text_head(const struct input *input)
{
	assert(input->start <= input->head.size);
	return (struct span){input->head.data + input->start, input->head.size - input->start};
}

/* Prefers /var/tmp, because /tmp is often kept in memory. */
int open_temporary(struct error *err)
{
	const char *folder = getenv("TMPDIR");
	CLEANUP(buffer_finish) struct buffer path = {0};

	if (!folder || !*folder)
		folder = access("/var/tmp", W_OK) ? "/tmp" : "/var/tmp";
	buffer_printf(&path, "%s/vecfs-import-XXXXXX", folder);
	if (buffer_check(&path, err) < 0)
		return error_result(err);
	int fd = mkostemp(path.data, O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot make a temporary file in %s (set TMPDIR)", folder);
	unlink(path.data);
	return fd;
}

struct temporary_copy {
	int fd;
	const char *encoding; /* NULL to copy bytes as they are */
	iconv_t converter;
	uint64_t line;
};

static void copy_finish(struct temporary_copy *copy)
{
	close_fd(&copy->fd);
	if (copy->encoding)
		iconv_close(copy->converter);
}

/*
 * Converts and writes a chunk. Returns how many bytes at its end are left over, because they are
 * only part of a character.
 */
static ssize_t copy_chunk(struct temporary_copy *copy, char *in, size_t size, bool last,
			  struct error *err)
{
	char converted[4 * CHUNK_SIZE];
	struct span out = {in, size};
	size_t left = 0;

	if (copy->encoding) {
		char *end = converted;
		size_t room = sizeof(converted);

		left = size;
		bool whole = iconv(copy->converter, &in, &left, &end, &room) != (size_t)-1;
		/* Some converters hold a letter back, in case an accent follows it. */
		if (whole && last)
			iconv(copy->converter, NULL, NULL, &end, &room);
		out = (struct span){converted, (size_t)(end - converted)};
		for (size_t i = 0; i < out.size; i++)
			copy->line += converted[i] == '\n';
		if (!whole && (errno != EINVAL || last))
			return error_set(
				err, EILSEQ,
				"line %" PRIu64
				" is not valid %s; name the right encoding with --encoding",
				copy->line, copy->encoding);
	}
	if (write_fully(copy->fd, out) < 0)
		return error_errno(err, "cannot write a temporary file (set TMPDIR)");
	return (ssize_t)left;
}

static int replace_with_copy(struct input *input, struct temporary_copy *copy, struct error *err)
{
	char chunk[CHUNK_SIZE];
	uint64_t offset = 0;
	ssize_t got, left = 0;

	copy->fd = open_temporary(err);
	if (copy->fd < 0)
		return copy->fd;
	input_begin_pass(input, true);
	do {
		got = input_read(input, offset, chunk + left, sizeof(chunk) - (size_t)left, err);
		if (got < 0)
			return (int)got;
		offset += (uint64_t)got;
		size_t size = (size_t)(left + got);
		left = copy_chunk(copy, chunk, size, got == 0, err);
		if (left < 0)
			return (int)left;
		memmove(chunk, chunk + size - left, (size_t)left);
	} while (got > 0);

	int fd = copy->fd;
	uint64_t start = input->start;
	copy->fd = -1;
	lseek(fd, 0, SEEK_SET);
	input_finish(input);
	int rc = input_adopt(input, fd, err);
	input->start = start;
	return rc;
}

int input_make_seekable(struct input *input, struct error *err)
{
	CLEANUP(copy_finish) struct temporary_copy copy = {.fd = -1};

	return input->seekable ? 0 : replace_with_copy(input, &copy, err);
}

static const char *choose_encoding(const struct input *input, const char *given)
{
	static const struct {
		struct span mark;
		const char *encoding;
	} marks[] = {
		{MAGIC("\xEF\xBB\xBF"), NULL},	     {MAGIC("\xFF\xFE\0\0"), "UTF-32LE"},
		{MAGIC("\0\0\xFE\xFF"), "UTF-32BE"}, {MAGIC("\xFF\xFE"), "UTF-16LE"},
		{MAGIC("\xFE\xFF"), "UTF-16BE"},
	};
	const char *head = input->head.data;

	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (input_starts_with(input, marks[i].mark))
			return marks[i].encoding;
	if (given || input->head.size < 4)
		return given;
	if (head[0] && !head[1] && head[2] && !head[3])
		return "UTF-16LE";
	return !head[0] && head[1] && !head[2] && head[3] ? "UTF-16BE" : NULL;
}

int input_decode(struct input *input, const char *encoding, struct error *err)
{
	static const struct span mark = MAGIC("\xEF\xBB\xBF");

	encoding = choose_encoding(input, encoding);
	if (encoding) {
		iconv_t converter = iconv_open("UTF-8", encoding);

		if ((intptr_t)converter == -1)
			return error_set(err, EINVAL, "unknown encoding %s; `iconv -l` lists them",
					 encoding);
		CLEANUP(copy_finish) struct temporary_copy copy = {-1, encoding, converter, 1};
		int rc = replace_with_copy(input, &copy, err);
		if (rc < 0)
			return rc;
	}
	input->start = input_starts_with(input, mark) ? mark.size : 0;
	return 0;
}
