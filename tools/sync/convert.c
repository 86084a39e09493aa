#include "tools/sync/convert.h"

#include "store/format/json/text.h"
#include "tools/common/child.h"
#include "tools/common/decode.h"
#include "tools/common/terminal.h"
#include "tools/sync/extract/extract.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXTRACTOR "vecfs-extract"
#define DEFAULT_SECONDS 60
#define MEMORY_LIMIT ((size_t)2 << 30)

/* AddressSanitizer reserves terabytes of addresses, and so cannot start under such a limit. */
#ifdef __SANITIZE_ADDRESS__
#define EXTRACTOR_MEMORY_LIMIT 0
#else
#define EXTRACTOR_MEMORY_LIMIT MEMORY_LIMIT
#endif

static unsigned time_limit(void)
{
	const char *given = getenv("VECFS_EXTRACT_SECONDS");
	uint64_t seconds;

	return given && parse_count(given, &seconds) && seconds <= INT_MAX ? (unsigned)seconds
									   : DEFAULT_SECONDS;
}

/* It lies with the modules of an installation, or where it was built. */
static int find_extractor(struct buffer *path, struct error *err)
{
	static const char *const folders[] = {MODULE_DIR, "tools/sync"};
	CLEANUP(free_pointer) char *self = realpath("/proc/self/exe", NULL);

	if (!self)
		return error_errno(err, "cannot find this program in /proc");
	*strrchr(self, '/') = '\0';
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		buffer_truncate(path, 0);
		if (folders[i][0] != '/')
			buffer_printf(path, "%s/../", self);
		buffer_printf(path, "%s/" EXTRACTOR, folders[i]);
		if (path->failed || access(path->data, F_OK) == 0)
			return buffer_check(path, err);
	}
	return error_set(err, ENOENT, EXTRACTOR " is not installed");
}

static int explain_status(int status, enum file_format format, const struct buffer *complaints,
			  struct error *err)
{
	struct span rest = buffer_span(complaints);
	struct span last = span_of("");

	while (rest.size > 0)
		last = take_line(&rest);
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		return error_set(err, EINVAL, "extracting its text took over %u s", time_limit());
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ)
		return error_set(err, EINVAL, "too large: it has over %zu MiB of text",
				 TEXT_LIMIT >> 20);
	if (WIFSIGNALED(status))
		return error_set(err, EINVAL, "damaged, or in need of over %zu GiB of memory (%s)",
				 MEMORY_LIMIT >> 30, strsignal(WTERMSIG(status)));
	if (format == FILE_PDF && memmem(last.data, last.size, "Incorrect password", 18))
		return error_set(err, EINVAL, "encrypted");
	/* Statuses from 126 up are the loader's, and say nothing about the file. */
	if (format == FILE_PDF && WEXITSTATUS(status) < 126)
		return error_set(err, EINVAL, "damaged: %.*s", (int)last.size, last.data);
	return error_set(err, WEXITSTATUS(status) == EXTRACT_REFUSED ? EINVAL : EIO, "%.*s",
			 (int)last.size, last.data);
}

/* Appends the text, with a space for each byte that is NUL or not UTF-8. */
static void add_valid(struct buffer *out, struct span text)
{
	size_t at = out->size;

	buffer_add(out, text.data ? text.data : "", text.size);
	while (!out->failed && at < out->size) {
		size_t valid = utf8_valid_prefix((struct span){out->data + at, out->size - at});

		for (size_t end = at + valid; at < end; at++)
			if (out->data[at] == '\0')
				out->data[at] = ' ';
		if (at < out->size)
			out->data[at++] = ' ';
	}
}

/* pdftotext ends each page with a form feed. With a line for a page, any hit's line is its page. */
static int join_pages(struct buffer *text, struct error *err)
{
	size_t kept = 0;
	bool has_words = false, after_space = false;

	for (size_t at = 0; at < text->size; at++) {
		char byte = text->data[at];

		if (byte == '\f') {
			text->data[kept++] = '\n';
			after_space = false;
		} else if ((unsigned char)byte <= ' ') {
			after_space = kept > 0 && text->data[kept - 1] != '\n';
		} else {
			if (after_space)
				text->data[kept++] = ' ';
			text->data[kept++] = byte;
			after_space = false;
			has_words = true;
		}
	}
	buffer_truncate(text, kept);
	return has_words ? 0 : error_set(err, EINVAL, "no text: if it is scanned, run OCR on it");
}

int convert_file(int fd, enum file_format format, const char *encoding, struct buffer *text,
		 struct error *err)
{
	static const char *const names[] = {[FILE_DOCX] = "docx",
					    [FILE_ODT] = "odt",
					    [FILE_HTML] = "html",
					    [FILE_NOTEBOOK] = "ipynb"};
	static const char *const pdftotext[] = {"pdftotext",  "-enc", "UTF-8",
						"/dev/stdin", "-",    NULL};
	CLEANUP(buffer_finish) struct buffer extractor = {0};
	CLEANUP(buffer_finish) struct buffer printed = {0};
	CLEANUP(close_fd) int output = memory_file_create(span_of(""), err);
	CLEANUP(close_fd) int complaints = memory_file_create(span_of(""), err);
	bool is_pdf = format == FILE_PDF;

	assert(format != FILE_PLAIN);
	if (output < 0 || complaints < 0 || (!is_pdf && find_extractor(&extractor, err) < 0))
		return error_result(err);
	const char *const extract[] = {extractor.data, names[format], encoding, NULL};
	struct child child = {
		.argv = is_pdf ? pdftotext : extract,
		.streams = {fd, output, complaints},
		.is_shielded = true,
		.seconds = time_limit(),
		.memory = EXTRACTOR_MEMORY_LIMIT,
		.output = TEXT_LIMIT,
	};
	if (is_pdf)
		child.memory = MEMORY_LIMIT;

	int status = child_run(&child, err);

	if (status == -ENOENT && is_pdf)
		return error_set(err, ENOENT,
				 "reading a PDF needs pdftotext: install poppler-utils");
	if (status < 0 || memory_file_read(status ? complaints : output, &printed, err) < 0)
		return error_result(err);
	if (status != 0)
		return explain_status(status, format, &printed, err);
	buffer_truncate(text, 0);
	add_valid(text, buffer_span(&printed));
	if (text->failed)
		return error_nomem(err);
	return is_pdf ? join_pages(text, err) : 0;
}
