#include "tools/common/file_record.h"

#include "store/format/json/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define SCHEME "file://"

void file_id_add(struct buffer *out, struct span path)
{
	for (;;) {
		size_t valid = utf8_valid_prefix(path);

		buffer_add(out, path.data, valid);
		if (valid == path.size)
			return;
		buffer_printf(out, "\\x%02x", (unsigned char)path.data[valid]);
		path = (struct span){path.data + valid + 1, path.size - valid - 1};
	}
}

static void add_percent_encoded(struct buffer *out, const char *path)
{
	for (; *path; path++) {
		unsigned char byte = (unsigned char)*path;

		if (byte < 0x80 && (isalnum(byte) || strchr("/-._~", byte)))
			buffer_add(out, path, 1);
		else
			buffer_printf(out, "%%%02X", byte);
	}
}

void file_uri_add(struct buffer *out, const char *folder, const char *path)
{
	buffer_add_text(out, SCHEME);
	add_percent_encoded(out, folder);
	buffer_add_text(out, folder[1] ? "/" : "");
	add_percent_encoded(out, path);
}

bool uri_is_file(struct span uri)
{
	return uri.size > strlen(SCHEME) && memcmp(uri.data, SCHEME, strlen(SCHEME)) == 0;
}

bool file_record_path(struct span id, struct span uri, const char *folder, struct buffer *path)
{
	CLEANUP(buffer_finish) struct buffer top = {0};
	CLEANUP(buffer_finish) struct buffer own_id = {0};

	file_uri_add(&top, folder, "");
	if (top.failed || uri.size <= top.size || memcmp(uri.data, top.data, top.size) != 0)
		return false;
	buffer_truncate(path, 0);
	for (size_t at = top.size; at < uri.size; at++) {
		char byte = uri.data[at];

		if (byte == '%' && at + 2 < uri.size) {
			byte = (char)strtol((char[]){uri.data[at + 1], uri.data[at + 2], 0}, NULL,
					    16);
			at += 2;
		}
		if (byte == '\0')
			return false;
		buffer_add(path, &byte, 1);
	}
	if (path->failed)
		return false;
	file_id_add(&own_id, buffer_span(path));
	return !own_id.failed && span_equal(buffer_span(&own_id), id);
}

void file_time_format(int64_t seconds, char out[FILE_TIME_SIZE])
{
	struct tm parts = {0};

	gmtime_r(&(time_t){seconds}, &parts);
	strftime(out, FILE_TIME_SIZE, "%Y-%m-%dT%H:%M:%SZ", &parts);
}

const char *file_extension(const char *path)
{
	const char *name = basename(path);
	const char *dot = strrchr(name, '.');

	return dot && dot != name ? dot + 1 : "";
}

enum file_format file_format_of(const char *path)
{
	static const struct {
		const char *extension;
		enum file_format format;
	} formats[] = {
		{"pdf", FILE_PDF},	  {"docx", FILE_DOCX}, {"odt", FILE_ODT},
		{"html", FILE_HTML},	  {"htm", FILE_HTML},  {"xhtml", FILE_HTML},
		{"ipynb", FILE_NOTEBOOK},
	};
	const char *extension = file_extension(path);

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcasecmp(extension, formats[i].extension) == 0)
			return formats[i].format;
	return FILE_PLAIN;
}
