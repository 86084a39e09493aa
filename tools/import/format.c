/* Tells which format a file is in. */
#include "tools/import/json/json_scan.h"
#include "tools/import/reader/numeral.h"
#include "tools/import/reader/reader.h"
#include "tools/import/table/exported_csv.h"

#include <strings.h>

#define DOCUMENT_ADVICE "a document, not a file of records; index its folder with `vecfs sync`"

static reader_function *reader_named(const char *name)
{
	static const struct {
		const char *name;
		reader_function *read;
	} formats[] = {
		{"jsonl", read_json},  {"ndjson", read_json}, {"json", read_json},
		{"csv", read_table},   {"tsv", read_table},   {"npy", read_npy},
		{"fvecs", read_fvecs}, {"hits", read_json},
	};

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (!strcasecmp(name, formats[i].name))
			return formats[i].read;
	return NULL;
}

bool format_is_known(const char *format)
{
	return reader_named(format) != NULL;
}

static int refuse_unsupported(const struct input *input, struct error *err)
{
	static const struct {
		struct span magic;
		const char *advice;
	} unsupported[] = {
		{MAGIC("\x1F\x8B\x08"), "compressed with gzip; pipe it through zcat"},
		{MAGIC("\x28\xB5\x2F\xFD"), "compressed with zstd; pipe it through zstdcat"},
		{MAGIC("\xFD\x37zXZ"), "compressed with xz; pipe it through xzcat"},
		{MAGIC("BZh91AY&SY"), "compressed with bzip2; pipe it through bzcat"},
		{MAGIC("PK\x03\x04"), "a zip archive; save a spreadsheet as CSV, or unzip an .npz"},
		{MAGIC("%PDF-"),
		 "a PDF: " DOCUMENT_ADVICE
		 ", or write the output of pdftotext to the collection's documents/"},
		{MAGIC("\xD0\xCF\x11\xE0"), "an Excel workbook; save it as CSV"},
		{MAGIC("PAR1\x15"), "Parquet; convert it to JSON Lines or CSV"},
		{MAGIC("\x89HDF"), "HDF5; save its matrix as .npy"},
		{MAGIC("SQLite format 3"),
		 "an SQLite database; for Chroma's, use vecfs import-chroma"},
	};

	for (size_t i = 0; i < COUNT_OF(unsupported); i++)
		if (input_starts_with(input, unsupported[i].magic))
			return error_set(err, EINVAL, "the file is %s", unsupported[i].advice);
	return 0;
}

/*
 * A .fvecs file starts with a small 32-bit integer, whose upper two bytes are NUL. No text starts
 * so, except UTF-32 with its byte-order mark.
 */
static bool looks_like_fvecs(const struct input *input)
{
	return input->head.size >= 8 && !input->head.data[2] && !input->head.data[3] &&
	       !input_starts_with(input, (struct span)MAGIC("\xFF\xFE"));
}

static bool looks_like_json(const struct input *input)
{
	struct scanner scanner;

	scanner_init_memory(&scanner, input_text_head(input));
	int first = json_scan_peek(&scanner);
	return first == '{' || first == '[';
}

/* A chat gives a table or JSON as Markdown, so the content can still show it to be records. */
static bool is_document(const struct input *input, const char *extension)
{
	static const char *const extensions[] = {"md",	 "markdown", "mdx",  "rst",  "adoc",
						 "org",	 "tex",	     "html", "htm",  "rtf",
						 "docx", "odt",	     "epub", "pptx", "doc"};
	struct span head = span_trim(input_text_head(input));

	if (span_skip(&head, "```csv") || span_skip(&head, "```tsv") || span_skip(&head, "{\"") ||
	    span_skip(&head, "[{"))
		return false;
	for (size_t i = 0; i < COUNT_OF(extensions); i++)
		if (!strcasecmp(extension, extensions[i]))
			return true;
	return false;
}

/* The head may end inside a character, so its last three bytes prove nothing. */
static bool is_binary(struct span head)
{
	return memchr(head.data, '\0', head.size) && utf8_valid_prefix(head) + 3 < head.size;
}

int format_detect(struct input *input, const char *path, const struct read_options *options,
		  reader_function **out, struct error *err)
{
	const char *dot = strrchr(path, '.');
	const char *name = options->format ? options->format : dot ? dot + 1 : "";
	reader_function *read = reader_named(name);

	if (!strcasecmp(name, "ivecs") || !strcasecmp(name, "bvecs"))
		return error_set(err, EINVAL,
				 "a .%s file holds integers; convert it to .fvecs or .npy", name);
	if (is_document(input, name))
		return error_set(
			err, EINVAL,
			"a .%s file is " DOCUMENT_ADVICE
			", or copy its text into the collection's documents/; if it is a table, give --format csv",
			name);
	if (refuse_unsupported(input, err) < 0)
		return error_result(err);
	if (input_starts_with(input, (struct span)MAGIC("\x93NUMPY")))
		read = read_npy;
	else if (!read && looks_like_fvecs(input))
		read = read_fvecs;

	if (read != read_npy && read != read_fvecs &&
	    input_decode(input, options->encoding, err) < 0)
		return error_result(err);
	if (input_text_head(input).size == 0)
		return error_set(err, EINVAL, "the file is empty");
	if (!read && is_binary(input_text_head(input)))
		return error_set(
			err, EINVAL,
			"the file is binary, and not .npy or .fvecs; save it as one of those, or as JSON Lines or CSV");
	if (!read)
		read = looks_like_json(input) ? read_json : read_table;
	if (options->records && read != read_json)
		return error_set(err, EINVAL,
				 "--records is for JSON, and this file is not read as that");
	*out = read == read_table && exported_csv_recognise(input, options) ? read_exported_csv
									    : read;
	return 0;
}
