#include "tools/import/arguments.h"

#include "store/format/json/text.h"
#include "tools/common/terminal.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char help[] =
	"Usage: vecfs import [OPTION]... COLLECTION FILE...\n"
	"Add the records in each FILE, or in standard input for -, to COLLECTION, a directory in a\n"
	"mount, which is made if it is new. Reads JSON Lines, JSON, Chroma's get() saved as JSON,\n"
	"CSV, TSV, word2vec's text, .npy and .fvecs. A text with no vector is embedded.\n\n"
	"  --skip-bad            leave out bad rows and count them, rather than stop at the first\n"
	"  --format FORMAT       jsonl, json, csv, tsv, npy, fvecs, or hits for a query's answer\n"
	"  --encoding NAME       such as windows-1252 (default: UTF-8, or by the byte-order mark)\n"
	"  --vectors FILE        take the rows' vectors from a matrix, such as an .npy, in order\n"
	"  -h, --help            show this help\n\n"
	"A row with no id gets FILENAME:ROW, counting from 1:\n"
	"  --ids FILE            take the ids from FILE, one a line\n"
	"  --id-prefix TEXT      use TEXT in place of \"FILENAME:\"\n"
	"  --replace             let such an id replace a different record\n\n"
	"A COLUMN is a name, a position from 1, or '' for none. In JSON it is a member's name, or a\n"
	"path such as payload.text:\n"
	"  --id-column COLUMN\n"
	"  --text-column COLUMN\n"
	"  --vector-column COLUMN   also FIRST:LAST, or the stem of numbered columns\n"
	"  --metadata-column NAME   holds an object whose keys are metadata, as \"metadata\" does\n"
	"  --ignore COLUMN       leave this out; may be repeated\n"
	"  --flatten             turn nested metadata into dotted keys\n\n"
	"For JSON:\n"
	"  --records PATH        the array of records, or the object of ids and records; . for all\n\n"
	"For tables:\n"
	"  --as-text COLUMN      keep this metadata as text; may be repeated\n"
	"  --delimiter CHAR      one character, tab or space\n"
	"  --decimal MARK        . or ,\n"
	"  --header-line N       the line that names the columns\n"
	"  --no-header           no line does\n"
	"  --spaces WHAT         keep or drop the spaces round a cell\n"
	"  --quotes              quotes enclose cells\n"
	"  --no-quotes           quotes are plain text\n";

enum {
	OPTION_ID_COLUMN = 256,
	OPTION_TEXT_COLUMN,
	OPTION_VECTOR_COLUMN,
	OPTION_AS_TEXT,
	OPTION_DECIMAL,
	OPTION_DELIMITER,
	OPTION_ENCODING,
	OPTION_FLATTEN,
	OPTION_FORMAT,
	OPTION_HEADER_LINE,
	OPTION_ID_PREFIX,
	OPTION_IDS,
	OPTION_IGNORE,
	OPTION_METADATA_COLUMN,
	OPTION_NO_HEADER,
	OPTION_NO_QUOTES,
	OPTION_QUOTES,
	OPTION_RECORDS,
	OPTION_REPLACE,
	OPTION_SKIP_BAD,
	OPTION_SPACES,
	OPTION_VECTORS,
};

static const struct option options[] = {
	{"as-text", required_argument, NULL, OPTION_AS_TEXT},
	{"decimal", required_argument, NULL, OPTION_DECIMAL},
	{"delimiter", required_argument, NULL, OPTION_DELIMITER},
	{"encoding", required_argument, NULL, OPTION_ENCODING},
	{"flatten", no_argument, NULL, OPTION_FLATTEN},
	{"format", required_argument, NULL, OPTION_FORMAT},
	{"header-line", required_argument, NULL, OPTION_HEADER_LINE},
	{"help", no_argument, NULL, 'h'},
	{"id-column", required_argument, NULL, OPTION_ID_COLUMN},
	{"id-prefix", required_argument, NULL, OPTION_ID_PREFIX},
	{"ids", required_argument, NULL, OPTION_IDS},
	{"ignore", required_argument, NULL, OPTION_IGNORE},
	{"metadata-column", required_argument, NULL, OPTION_METADATA_COLUMN},
	{"no-header", no_argument, NULL, OPTION_NO_HEADER},
	{"no-quotes", no_argument, NULL, OPTION_NO_QUOTES},
	{"quotes", no_argument, NULL, OPTION_QUOTES},
	{"records", required_argument, NULL, OPTION_RECORDS},
	{"replace", no_argument, NULL, OPTION_REPLACE},
	{"skip-bad", no_argument, NULL, OPTION_SKIP_BAD},
	{"spaces", required_argument, NULL, OPTION_SPACES},
	{"text-column", required_argument, NULL, OPTION_TEXT_COLUMN},
	{"vector-column", required_argument, NULL, OPTION_VECTOR_COLUMN},
	{"vectors", required_argument, NULL, OPTION_VECTORS},
	/* Scripts have this abbreviation, which getopt would find ambiguous. */
	{"vector", required_argument, NULL, OPTION_VECTOR_COLUMN},
	{0},
};

/* 0 if the text names none. */
static char parse_delimiter(const char *text)
{
	if (!strcmp(text, "tab") || !strcmp(text, "\\t"))
		return '\t';
	if (!strcmp(text, "space"))
		return ' ';
	return strlen(text) == 1 && !strchr("\"\r\n", *text) && !(*text & 0x80) ? *text : '\0';
}

static enum decimal_mark parse_decimal(const char *text)
{
	if (!strcmp(text, ".") || !strcmp(text, "point"))
		return DECIMAL_POINT;
	return !strcmp(text, ",") || !strcmp(text, "comma") ? DECIMAL_COMMA : DECIMAL_UNKNOWN;
}

/* This and set_option return what is wrong with the value, or NULL. */
static const char *set_read_option(struct read_options *read, int option, const char *value)
{
	switch (option) {
	case OPTION_AS_TEXT:
		read->as_text[read->as_text_count++] = value;
		return NULL;
	case OPTION_DECIMAL:
		read->decimal = parse_decimal(value);
		return read->decimal ? NULL : "--decimal takes . or ,";
	case OPTION_DELIMITER:
		read->delimiter = parse_delimiter(value);
		return read->delimiter ? NULL : "--delimiter takes one character, tab or space";
	case OPTION_ENCODING:
		read->encoding = value;
		return NULL;
	case OPTION_FLATTEN:
		read->flatten = true;
		return NULL;
	case OPTION_IGNORE:
		read->ignored[read->ignored_count++] = value;
		return NULL;
	case OPTION_METADATA_COLUMN:
		read->metadata_column = value;
		return NULL;
	case OPTION_QUOTES:
		read->quotes = true;
		return NULL;
	case OPTION_SPACES:
		read->spaces = !strcmp(value, "keep") ? SPACES_KEEP : SPACES_DROP;
		return !strcmp(value, "keep") || !strcmp(value, "drop")
			       ? NULL
			       : "--spaces takes keep or drop";
	case OPTION_RECORDS:
		read->records = value;
		return *value ? NULL : "--records takes a member's name, a dotted path, or .";
	case OPTION_FORMAT:
		read->format = value;
		read->hits = !strcasecmp(value, "hits");
		return format_is_known(value)
			       ? NULL
			       : "--format takes jsonl, json, csv, tsv, npy, fvecs or hits";
	case OPTION_HEADER_LINE:
		return parse_count(value, &read->header_line) && read->header_line
			       ? NULL
			       : "--header-line takes a line number, from 1";
	case OPTION_NO_HEADER:
		read->no_header = true;
		return NULL;
	case OPTION_NO_QUOTES:
		read->no_quotes = true;
		return NULL;
	default:
		assert(option >= OPTION_ID_COLUMN && option <= OPTION_VECTOR_COLUMN);
		read->column[ROLE_ID + option - OPTION_ID_COLUMN] = value;
		return NULL;
	}
}

static const char *set_option(struct import_arguments *arguments, int option, const char *value)
{
	switch (option) {
	case OPTION_ID_PREFIX:
		arguments->id_prefix = value;
		return utf8_valid_prefix(span_of(value)) == strlen(value)
			       ? NULL
			       : "--id-prefix must be UTF-8";
	case OPTION_IDS:
		arguments->ids = value;
		return NULL;
	case OPTION_VECTORS:
		arguments->vectors = value;
		arguments->read.vectors_beside = true;
		return NULL;
	case OPTION_REPLACE:
		arguments->replace = true;
		return NULL;
	case OPTION_SKIP_BAD:
		arguments->skip_bad = true;
		return NULL;
	default:
		return set_read_option(&arguments->read, option, value);
	}
}

static const char *check_together(const struct import_arguments *arguments)
{
	size_t piped = arguments->ids && !strcmp(arguments->ids, "-");

	piped += arguments->vectors && !strcmp(arguments->vectors, "-");
	for (size_t i = 0; i < arguments->file_count; i++)
		piped += !strcmp(arguments->files[i], "-");
	if (piped > 1)
		return "standard input can be read only once";
	if (arguments->ids && arguments->file_count > 1)
		return "--ids names the rows of one file";
	if (arguments->vectors && arguments->file_count > 1)
		return "--vectors has the vectors of one file";
	if (arguments->read.quotes && arguments->read.no_quotes)
		return "give --quotes or --no-quotes, not both";
	if (arguments->read.no_header && arguments->read.header_line)
		return "give --header-line or --no-header, not both";
	return NULL;
}

int import_arguments_parse(struct import_arguments *arguments, int argc, char **argv)
{
	const char *mistake = NULL;

	*arguments =
		(struct import_arguments){.read.as_text = calloc((size_t)argc, sizeof(char *)),
					  .read.ignored = calloc((size_t)argc, sizeof(char *))};
	if (!arguments->read.as_text || !arguments->read.ignored) {
		say("out of memory");
		return EXIT_FAILURE;
	}
	for (int option;
	     !mistake && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == ':' || option == '?')
			return say_bad_option("import", option, argv);
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		mistake = set_option(arguments, option, optarg);
	}
	if (!mistake && argc - optind < 2)
		mistake = "give a collection and at least one file, or - for standard input";
	if (!mistake) {
		arguments->collection = argv[optind];
		arguments->files = argv + optind + 1;
		arguments->file_count = (size_t)(argc - optind - 1);
		mistake = check_together(arguments);
	}
	return mistake ? say_usage("import", "%s", mistake) : ARGUMENTS_RUN;
}

void import_arguments_finish(struct import_arguments *arguments)
{
	free(arguments->read.as_text);
	free(arguments->read.ignored);
}
