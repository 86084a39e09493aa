/* Extracting the text of a PDF, an office file, a web page or a notebook, in a child process. */
#pragma once

#include "tools/common/file_record.h"

#define TEXT_LIMIT ((size_t)16 << 20)	    /* a plain file, or what is extracted from another */
#define CONVERTED_LIMIT ((size_t)512 << 20) /* a file that is converted */

/*
 * Sets `text` from the open file. In that of a PDF, each page is one line. EINVAL if the file is at
 * fault, and the message is then the reason to skip it.
 */
int convert_file(int fd, enum file_format format, const char *encoding, struct buffer *text,
		 struct error *err);
