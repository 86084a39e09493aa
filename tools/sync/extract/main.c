#include "tools/sync/extract/extract.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
	const char *name;
	int (*extract)(struct span file, const char *encoding, struct buffer *text,
		       struct error *err);
} formats[] = {
	{"docx", extract_docx},
	{"odt", extract_odt},
	{"html", extract_html},
	{"ipynb", extract_notebook},
};

int main(int argc, char **argv)
{
	CLEANUP(buffer_finish) struct buffer file = {0};
	CLEANUP(buffer_finish) struct buffer text = {0};
	size_t format = 0;
	struct error err;

	while (argc > 1 && format < COUNT_OF(formats) && strcmp(argv[1], formats[format].name) != 0)
		format++;
	if (argc < 2 || argc > 3 || format == COUNT_OF(formats)) {
		fputs("Usage: vecfs-extract docx|odt|html|ipynb [ENCODING] < FILE\n", stderr);
		return 2;
	}
	if (read_to_end(STDIN_FILENO, SIZE_MAX, &file) < 0) {
		perror("cannot read it");
		return EXIT_FAILURE;
	}
	if (formats[format].extract(buffer_span(&file), argv[2], &text, &err) < 0 ||
	    buffer_check(&text, &err) < 0) {
		fprintf(stderr, "%s\n", err.message);
		return EXTRACT_REFUSED;
	}
	if (write_fully(STDOUT_FILENO, buffer_span(&text)) < 0) {
		perror("cannot write its text");
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
